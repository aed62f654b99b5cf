/* Rows in the text format of PostgreSQL's COPY. */
#pragma once

#include "apply/database.h"
#include "json/parse.h"

/* A zeroed struct is ready for use. */
struct copy_writer {
    struct buffer out;
    struct buffer cell, item;
    struct json_parser *parser;
    struct arena arena;
};

void copy_add_row(struct copy_writer *writer, const struct table_column *columns, const struct value *values,
                  size_t count);
void copy_free(struct copy_writer *writer);
