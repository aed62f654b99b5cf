/* Decoding a collected row again, from its item. */
#pragma once

#include "diff/collect_internal.h"

/* For one thread. Zero it, and set the collector. */
struct fetcher {
    const struct collector *collector;
    struct decoders decoders;
    struct row_encoder *encoder; /* has the row, after fetch_row() */
    struct decoder *decoder;     /* has its raw bytes and origin, after any fetch */
    struct bytes hash;           /* the one for its event, after fetch_row() */
    char hash_room[DIGEST_MAX_BYTES];
    char item_hash[DIGEST_MAX_BYTES]; /* as an item would hold it, after fetch_row() of a skimmed row */
    const struct codec *tweak_codec;  /* whose fingerprint_tweak() is kept, or NULL */
    uint128 tweak;
    struct buffer data, encoded;
    bool has_large_row;
};

/* Frees its buffers and decoders, which are allocated again when needed. `hash` stays. */
void fetcher_release(struct fetcher *fetcher);

/* Work on rows of this size goes between these two, which let one thread at a time have a large row. */
void fetcher_begin(struct fetcher *fetcher, size_t row_bytes);
void fetcher_end(struct fetcher *fetcher);

/* Fails if the row is not what it was, since the file has changed. */
bool fetch_row(struct fetcher *fetcher, const struct item *item, struct error *err);

/* After fetch_row(): replaces the buffer's content by the row as JSON. */
void fetcher_write_row(struct fetcher *fetcher, const struct item *item, struct buffer *out);

/* For bad rows too. */
bool fetch_raw(struct fetcher *fetcher, const struct item *item, struct error *err);

/* Appends a row, good or bad, as JSON with its masks applied; or nothing, if it is too broken for that. */
bool fetch_masked(struct fetcher *fetcher, const struct item *item, struct buffer *out, struct error *err);

/* Appends where the row is. Slow for files. */
bool fetch_place(struct fetcher *fetcher, const struct item *item, struct buffer *out, struct error *err);
