/* The webhook-id of every request that has had no final answer, in a file.
 *
 * A receiver may drop a request whose id it has seen. So a body that may have arrived keeps its id, even
 * after a kill, and one that was answered never has that id again. The file is not synced: without it, a
 * body only gets a new id. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

enum { REQUEST_ID_BYTES = 16, REQUEST_ID_SLOTS = 256 };

struct request_ids {
    int fd;
    struct request_id {
        char body_digest[REQUEST_ID_BYTES], id[REQUEST_ID_BYTES]; /* zero in a free slot */
    } slots[REQUEST_ID_SLOTS];
    bool in_use[REQUEST_ID_SLOTS]; /* by a request of this process */
};

/* The caller closes *out, even on failure. */
bool request_ids_open(const char *path, struct request_ids *out, struct error *err);
void request_ids_close(struct request_ids *ids);

/* Gives the slot that has the body's id. Fewer than REQUEST_ID_SLOTS may be in use. */
bool request_ids_take(struct request_ids *ids, struct bytes body, size_t *slot, struct error *err);

/* After a final answer. */
bool request_ids_release(struct request_ids *ids, size_t slot, struct error *err);
