/* How a source leaves out the rows that it knows to be unchanged, as a database can.
 *
 * The source gives each row a fingerprint, in decoder->fingerprint, and the state keeps it with the row's
 * key. Equal fingerprints must mean the same key and the same row. So a fingerprint also covers whatever else
 * decides the row, such as the table's identity and its columns' types: an old one may be offered at any
 * later time. Fingerprints are a local cache, and any key may lack one. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"
#include "json/doc.h"

enum { FINGERPRINT_MAX_BYTES = 16 };

/* `key` is the key object as JSON. `fingerprint` has no bytes if the key has none. */
typedef bool fingerprint_visitor(void *context, struct bytes key, struct bytes fingerprint,
                                 struct error *err);

/* What the snapshot will be compared with. */
struct stored_fingerprints {
    uint64_t keys;
    size_t memory_bytes; /* for the source to use before its first batch */
    const json_t *note;  /* the source's `note` for the last applied snapshot, or NULL */

    /* Reads the whole state. It may be called several times, until the source has ended. */
    bool (*each)(const struct stored_fingerprints *stored, fingerprint_visitor *visit, void *context,
                 struct error *err);
};

struct pushdown {
    /* Called before the source's first batch. With a NULL `stored`, the source must give every row.
     *
     * If the rows that it gave and those that it left out do not fit together, as when a key is in both,
     * this is called again with NULL after the source has ended, and the source starts over. A source can
     * force that, by finding fewer fingerprints unchanged than `unchanged_rows` says. */
    bool (*begin)(struct pushdown *pushdown, const struct stored_fingerprints *stored, struct error *err);

    /* Once the source has ended, from any thread: whether it left out the row with this stored
     * fingerprint. */
    bool (*is_unchanged)(const struct pushdown *pushdown, struct bytes fingerprint);

    /* The source sets these by the time it ends. It gives its codec even so, in a batch with no rows. */
    uint64_t unchanged_rows;
    json_t *note; /* or NULL; the source keeps its reference */
};
