/* The user's choices on how to read input. The struct only borrows. */
#pragma once

#include "base/text.h"

enum input_format {
    INPUT_AUTO,
    INPUT_CSV,
    INPUT_TSV,
    INPUT_JSON,
    INPUT_JSONL,
    INPUT_CONNECT,
    INPUT_AVRO,
    INPUT_PARQUET,
    INPUT_XLSX,
    INPUT_XML,
};

struct registry;

struct input_options {
    enum input_format format;
    const char *rows_at;       /* or NULL */
    const char *schema_file;   /* --input-schema, or NULL */
    struct registry *registry; /* or NULL */
    size_t threads;            /* for a format that decodes columns side by side; 0 for every core */

    const char *sheet;      /* or NULL */
    struct strings members; /* patterns of the files to read in an archive */

    /* Text files. */
    struct strings widths; /* NAME:N, for fixed width */
    const char *encoding;  /* an iconv name, or NULL for UTF-8 */
    const char *delimiter; /* NULL to detect */
    bool quote_given;      /* or else it is the double quote */
    char quote;            /* 0 for none */
    char escape;           /* 0 for none */
    const char *comment;   /* what starts a line to skip, or NULL */
    bool footer_given;     /* even as 0 lines */
    int64_t footer_lines;
    bool footer_counts_rows;
    int64_t skip_lines; /* -1 to detect */
    struct strings columns;
    struct strings nulls;
    bool quoted_empty_is_text;

    /* Topics. */
    bool key_from_record;
    struct strings key;    /* the members of the key; a lone value in the record key takes the only name */
    struct strings hidden; /* columns to leave out of rows: they held the snapshot's id or count */
};

/* Whether --null names the text. */
static inline bool input_spells_null(const struct input_options *options, struct bytes text)
{
    for (size_t i = 0; i < options->nulls.count; i++)
        if (bytes_equal(text, bytes_of(options->nulls.items[i])))
            return true;
    return false;
}
