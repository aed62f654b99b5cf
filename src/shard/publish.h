/* A plan's items into transactions. Events, their state records and a checkpoint commit together. */
#pragma once

#include "shard/publisher.h"

/* Sends and stores the items, and commits all but the last transaction. It keeps the cursor in the
 * checkpoint's `progress`. `writer` is NULL in the read-only modes. */
bool publish_items(struct publisher *publisher, struct plan *plan, const struct writer *writer,
                   struct error *err);

/* Only the records with which a held plan marks its scopes. It commits nothing. */
bool publish_scope_records(struct publisher *publisher, struct plan *plan, struct error *err);
