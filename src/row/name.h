/* A column as an option names it: `a.b` is that very column or else a path into
 * nested objects, and a backslash makes the next character plain. */
#pragma once

#include "base/arena.h"
#include "base/text.h"
#include "json/value.h"

struct name {
    struct bytes whole; /* without escapes; terminated */
    struct bytes *parts;
    size_t depth;
};

/* The result lives in the arena. */
struct name name_parse(struct bytes text, struct arena *arena);

/* Splits at commas that are not escaped, trims, drops empty items, and keeps the escapes. */
void name_split_list(struct bytes text, struct strings *out);

/* Splits NAME=ARGUMENT at the last sign that is not escaped. False if there is none, or no argument. */
bool name_split_pair(struct bytes text, struct bytes *name, struct bytes *argument);

/* Appends each name of a list without its escapes. */
void name_unescape_all(const struct strings *names, struct strings *out);

/* These follow a name's parts after the first, inside the value of the column that the first
 * names. Edits copy the objects that they change to the arena. */

/* NULL if it is not there. */
const struct value *name_get(const struct name *name, const struct value *column);

/* Replaces it if it is there; with NULL, removes it. */
void name_set(const struct name *name, struct value *column, const struct value *value, struct arena *arena);

/* Copies it from one value to another, making objects on the way, unless it is null or missing. */
void name_graft(const struct name *name, const struct value *from, struct value *to, struct arena *arena);
