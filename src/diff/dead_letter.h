/* A skipped row, with its place and the cause, as one JSON object. */
#pragma once

#include "base/buffer.h"

struct dead_letter {
    const char *stream, *snapshot;
    struct bytes place, cause, raw;
    bool masked; /* `raw` is then the masked row as JSON, or empty if it could not be masked */
};

/* With a limit other than 0, the row is clipped so that the letter fits in a message of that size. */
void dead_letter_write(const struct dead_letter *letter, size_t limit_bytes, struct buffer *out);
