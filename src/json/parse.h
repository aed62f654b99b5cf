/* JSON text to values, on simdjson. Everything is validated, and no number passes through a double. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "json/value.h"

/* For one thread at a time. */
struct json_parser;

struct json_parser *json_parser_new(void);
void json_parser_free(struct json_parser *parser); /* accepts NULL */

/* Parses one document of any kind. BUFFER_SLACK_BYTES after `text` must be readable, as they are
 * inside any buffer or arena. *out borrows from `text` and the arena. Bad syntax, a repeated
 * member and nesting past LIMIT_NESTING are ERROR_INPUT. */
bool json_parse(struct json_parser *parser, struct bytes text, struct arena *arena, struct value *out,
                struct error *err);

/* Allows that many more levels, for documents that wrap a row: events and envelopes. */
void json_parser_allow_wrapping(struct json_parser *parser, unsigned levels);

/* An object whose names may repeat, so that the rest of a bad row can still be read. */
struct json_members {
    const struct member *members;
    size_t count;
    const uint32_t *flawed; /* the members with a repeated name somewhere inside their value */
    size_t flawed_count;
    struct bytes repeated; /* one such name */
};

/* As json_parse(), for a document that must be an object. *out also borrows from the parser,
 * until its next use. 32 bytes can be read from the start of each name, text and number. */
bool json_parse_object(struct json_parser *parser, struct bytes text, struct arena *arena,
                       struct json_members *out, struct error *err);

bool json_valid_utf8(struct bytes text);
