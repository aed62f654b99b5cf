/* The newest event of each key that a table has had from topics, deleted keys included. */
#pragma once

#include "apply/edits.h"
#include "apply/sql/meta_tables.h"

/* Within a transaction: sets the `order` of each edit of this topic, and records those that are newest.
 * Only with `history` is an edit left ORDER_LATE, and it then has its `until_ms`. */
bool key_versions_order(const struct meta_tables *meta, const char *topic, bool history, struct edits *edits,
                        struct error *err);
