/* Scratch memory that is released all at once, so that a row costs no malloc.
 *
 * A zeroed struct is an empty arena. What it hands out never moves, and is
 * followed by BUFFER_SLACK_BYTES that can be read. */
#pragma once

#include "base/bytes.h"

struct arena {
    struct arena_block *block;
    size_t used;
    size_t capacity;
};

/* Aligned for any pointer or 64-bit integer, and not zeroed. */
__attribute__((returns_nonnull)) void *arena_alloc(struct arena *arena, size_t size);

/* The copy is terminated. */
struct bytes arena_copy(struct arena *arena, struct bytes bytes);

/* Ends the life of everything handed out, and keeps the largest block for reuse. */
void arena_reset(struct arena *arena);
void arena_free(struct arena *arena);
