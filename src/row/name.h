/* A column as an option names it: `a.b` is that very column or else a path into nested objects,
 * `a[].b` is a path into each item of an array, and a backslash makes the next character plain. */
#pragma once

#include "base/arena.h"
#include "base/text.h"
#include "json/value.h"

struct name {
    struct bytes whole;  /* without escapes; terminated */
    struct bytes *parts; /* the column, then each member or `[]` */
    bool *is_each_item;  /* by part: it is `[]` */
    size_t depth;
    bool is_repeated; /* some part is `[]`, so the path can lead to many values */
};

/* The result lives in the arena. */
struct name name_parse(struct bytes text, struct arena *arena);

/* Splits at commas that are not escaped, trims, drops empty items, and keeps the escapes. */
void name_split_list(struct bytes text, struct strings *out);

/* Splits NAME=ARGUMENT at the last sign that is not escaped. False if there is none, or no argument. */
bool name_split_pair(struct bytes text, struct bytes *name, struct bytes *argument);

/* Appends each name of a list without its escapes. */
void name_unescape_all(const struct strings *names, struct strings *out);

/* For names without escapes, in any letter case: whether `inner` is `outer`, or a path into it. */
bool name_contains(struct bytes outer, struct bytes inner);

static inline bool name_overlaps(struct bytes a, struct bytes b)
{
    return name_contains(a, b) || name_contains(b, a);
}

/* These follow a name's parts after the first, inside the value of the column that the first
 * names. Edits copy the objects and arrays that they change to the arena. */

/* NULL if it is not there. A repeated name gives an array of all the values that it leads to. */
const struct value *name_get(const struct name *name, const struct value *column, struct arena *arena);

/* Replaces it if it is there; with NULL, removes it. For a repeated name, `value` is an array as long as the
 * one from name_get(). */
void name_set(const struct name *name, struct value *column, const struct value *value, struct arena *arena);

/* Copies it from one value to another, making objects on the way, unless it is null or missing. */
void name_copy(const struct name *name, const struct value *from, struct value *to, struct arena *arena);

/* Each makes *value a copy in the arena, and returns its items or members, to be changed. */
struct value *value_own_items(struct value *array, struct arena *arena);
struct member *value_own_members(struct value *object, struct arena *arena);
