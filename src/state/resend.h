/* `reset --resync --keys`: marks a few entries, so that their rows are sent again. */
#pragma once

#include "row/key_set.h"
#include "state/store.h"

/* Reads the whole store, and puts each of these keys back with ENTRY_RESEND and no fingerprint. That changes
 * no checksum. `marked`, which may be NULL, is given each such entry. The caller commits. */
bool resend_mark(struct store *store, struct key_set *keys, entry_function *marked, void *context,
                 size_t *count, struct error *err);

/* Only counts those of the keys that the store has. */
bool resend_count(struct store *store, struct key_set *keys, size_t *count, struct error *err);
