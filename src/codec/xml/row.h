/* Builds one row from the events inside its element. docs/xml.md gives the mapping. */
#pragma once

#include "base/arena.h"
#include "codec/input.h"
#include "codec/xml/parser.h"
#include "json/value.h"

/* Zero it, and set `options`. */
struct xml_row {
    const struct input_options *options;
    size_t depth; /* of the open elements, the row's own included */
    struct xml_level {
        size_t first_field, text_at;
        bool is_nil, has_schema_type;
    } levels[XML_LIMIT_NESTING];
    struct xml_field *fields; /* the attributes and finished children of the open elements */
    size_t field_count, field_capacity;
    struct buffer text;             /* of the open elements */
    struct strings schema_prefixes; /* that stand for XML Schema's instance namespace */
    struct arena arena;
    size_t size_bytes;
};

/* For every element, in a row or not. */
void xml_row_note_namespaces(struct xml_row *row, const char **attributes);

/* Each fails, with no place, if the row passes the limit on its size. */
bool xml_row_start(struct xml_row *row, const char **attributes, struct error *err);
bool xml_row_text(struct xml_row *row, struct bytes text, struct error *err);

/* When the row's own element ends, this appends the row to `out` as a line of JSON. */
bool xml_row_end(struct xml_row *row, const char *name, struct buffer *out, struct error *err);

void xml_row_free(struct xml_row *row);
