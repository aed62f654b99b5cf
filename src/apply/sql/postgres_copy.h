/* Rows in the text format of PostgreSQL's COPY. */
#pragma once

#include "apply/sql/sql.h"
#include "json/parse.h"

/* Set `nul`, and zero the rest. */
struct copy_writer {
    enum nul_handling nul;
    struct buffer out;
    struct buffer cell, item, mended;
    struct json_parser *parser;
    struct arena arena;
};

void copy_add_row(struct copy_writer *writer, const struct table_column *columns, const struct value *values,
                  size_t count);
void copy_free(struct copy_writer *writer);
