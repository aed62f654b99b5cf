/* How a fetched row gives its fingerprint, and the hash of its key. */
#pragma once

#include "base/buffer.h"
#include "json/value.h"

struct row_fingerprint {
    uint64_t key_hash, fingerprint;
};

/* A zeroed struct gives none. It owns `columns`. */
struct fingerprint_rule {
    size_t width; /* of the row itself */

    /* With no columns, the server has computed both, and they follow the row's cells. Otherwise these
     * cells are hashed: the key's, and then the version. */
    size_t *columns;
    size_t column_count;
    uint64_t seed;
};

struct row_fingerprint fingerprint_of_row(const struct fingerprint_rule *rule, const struct value *cells,
                                          struct buffer *scratch);

/* As the state keeps it. Its size tells it from a fingerprint of raw bytes. */
enum { STORED_FINGERPRINT_BYTES = 12 };
void fingerprint_store(struct row_fingerprint row, char out[STORED_FINGERPRINT_BYTES]);

/* False if these bytes are no such fingerprint. */
bool fingerprint_load(struct bytes stored, struct row_fingerprint *out);
