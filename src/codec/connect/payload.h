/* The payload of a Connect envelope, read by its schema. A value that does not fit is ERROR_INPUT. */
#pragma once

#include "codec/avro/schema.h"
#include "json/parse.h"

struct connect_scratch {
    struct json_parser *parser;
    struct arena arena; /* holds the parsed payload and the results */
    struct buffer decoded;
};

/* Replaces *value with its canonical value under the logical types. */
bool connect_convert(const struct schema *schema, struct connect_scratch *scratch, struct value *value,
                     struct error *err);

/* Sets all of *row, even if it fails. */
bool connect_convert_row(const struct schema *schema, struct connect_scratch *scratch,
                         const struct value *payload, struct row *row, struct error *err);
