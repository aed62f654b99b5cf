/* The key of a row that has none of its own: {"_hash": the row's hash in hex, "_copy": N}, where N counts
 * equal rows from 1. */
#pragma once

#include "base/digest.h"
#include "base/text.h"
#include "row/columns.h"

/* Its members, as --key would name them. */
extern const struct strings content_key_names;

/* The member of that name, with its type; or NULL. */
const struct column *content_key_column(struct bytes name);

/* Appends the key of the first copy, with room for a hash of this kind. */
void content_key_reserve(struct buffer *out, enum digest_kind kind);

/* Fills in such a key with the hash of the encoded row. */
void content_key_fill(char *key, enum digest_kind kind, struct bytes encoded);

/* Appends the key of another copy. */
void content_key_add_copy(struct buffer *out, struct bytes first_key, uint64_t copy);

/* Adds a key's members to the JSON object that is all of `row`. */
void content_key_add_to_row(struct buffer *row, struct bytes key);
