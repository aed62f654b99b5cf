/* Reading the members that a stored JSON object must have, so that a missing one never passes for 0.
 *
 * Read them all, then call required_check() once. */
#pragma once

#include "json/doc.h"

/* Zero it to begin. */
struct required {
    const char *missing; /* the first member that was absent or of another type */
};

/* Each gives 0, "" or NULL for a missing member, and notes its name, which must outlive `required`. */
int64_t required_int64(struct required *required, const json_t *object, const char *name);
uint64_t required_count(struct required *required, const json_t *object, const char *name);
uint64_t required_hex64(struct required *required, const json_t *object, const char *name);
const char *required_string(struct required *required, const json_t *object, const char *name);
json_t *required_object(struct required *required, const json_t *object, const char *name);

/* The index of a string in a list that ends in NULL. Another string counts as missing. */
int required_choice(struct required *required, const json_t *object, const char *name,
                    const char *const *choices);

/* For a member that the caller found wrong by itself. */
void required_note(struct required *required, const char *name);

/* An error of the given kind that names the first missing member, if there was one. */
bool required_check(const struct required *required, enum error_kind kind, struct error *err);
