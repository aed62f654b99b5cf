/* The user's choices on how to read input. The struct only borrows. */
#pragma once

#include "base/text.h"

enum input_format { INPUT_AUTO, INPUT_CSV, INPUT_TSV, INPUT_JSON, INPUT_JSONL, INPUT_CONNECT, INPUT_AVRO };

struct registry;

struct input_options {
    enum input_format format;
    const char *rows_at;       /* or NULL */
    const char *schema_file;   /* --input-schema, or NULL */
    struct registry *registry; /* or NULL */

    /* Text files. */
    const char *encoding; /* an iconv name, or NULL for UTF-8 */
    char delimiter;       /* 0 to detect */
    int64_t skip_lines;   /* -1 to detect */
    struct strings columns;
    struct strings nulls;
    bool quoted_empty_is_text;

    /* Topics. */
    bool key_from_record;
    struct strings key;    /* the members of the key; a lone value in the record key takes the only name */
    struct strings hidden; /* columns to leave out of rows: they held the snapshot's id or count */
};
