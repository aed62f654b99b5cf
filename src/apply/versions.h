/* The newest event of each key that a table has had from topics, deleted keys included. */
#pragma once

#include "apply/books.h"

/* Within a transaction: sets the `order` of each edit of this topic, and records those that are newest.
 * Only with `history` is an edit left ORDER_LATE, and it then has its `until_ms`. */
bool versions_judge(const struct books *books, const char *topic, bool history, struct edits *edits,
                    struct error *err);
