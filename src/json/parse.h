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

bool json_valid_utf8(struct bytes text);
