/* Keys that a person has typed, to be found among a stream's.
 *
 * The order of members does not count, and a number equals its text, since a key from CSV is text. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/text.h"
#include "json/value.h"

/* A zeroed struct is empty. For one thread at a time. */
struct key_set {
    struct strings keys; /* sorted; each is JSON with sorted members, and text for every number */
    struct json_parser *parser;
    struct arena arena;
    struct buffer scratch;
};

void key_set_free(struct key_set *set);

/* Adds JSON Lines of key objects. Unless `names` is NULL, each must have exactly those members. A line that
 * is wrong is ERROR_USAGE, with its number. */
bool key_set_read(struct key_set *set, struct bytes lines, const struct strings *names, struct error *err);

/* Adds one key object, which may span lines. */
bool key_set_add(struct key_set *set, struct bytes json, struct error *err);

/* Appends lines that key_set_read() takes. */
void key_set_write(const struct key_set *set, struct buffer *out);

bool key_set_has(struct key_set *set, const struct value *key);
bool key_set_has_json(struct key_set *set, struct bytes key);
