/* A workbook's text: the shared strings, and the markup that they have in common with inline ones. */
#pragma once

#include "codec/xlsx/part.h"
#include "io/spill_buffer.h"

/* Gathers the runs of one string, without formatting or phonetic guides. A zeroed struct is ready. */
struct rich_text {
    struct buffer text;
    bool in_text, in_phonetic;
};

/* For each start and end tag inside the string. */
void rich_text_tag(struct rich_text *rich, const char *local_name, bool is_start);
bool rich_text_add(struct rich_text *rich, struct bytes text, struct error *err);

/* Decodes escapes such as _x000D_. Call it once, when the string is whole. */
void rich_text_unescape(struct rich_text *rich);

/* Takes a bounded amount of memory, and temporary files beyond it. A zeroed struct is an empty table. */
struct shared_strings {
    struct spill_buffer text;
    struct spill_buffer bounds; /* 8 bytes for each string's start, and for the end of the last */
    uint64_t count;
};

bool shared_strings_read(const struct xlsx_package *package, const char *path, struct shared_strings *strings,
                         struct error *err);

/* Replaces the content of `out`. An index past the end is ERROR_INPUT. */
bool shared_strings_get(struct shared_strings *strings, uint64_t index, struct buffer *out,
                        struct error *err);
void shared_strings_free(struct shared_strings *strings);
