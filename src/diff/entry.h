/* What is known of one key, and the cursor that the join reads such entries from. */
#pragma once

#include "base/digest.h"
#include "base/error.h"

/* Entries are ordered by digest, and equal digests by key bytes. */
struct position {
    uint64_t digest;  /* of the key; see position_of() */
    struct bytes key; /* the key object as canonical JSON, which is also the record key */
};

struct entry {
    struct position at;
    struct bytes hash;
    struct bytes row; /* as last sent, in JSON; no bytes unless rows are kept */

    /* For --delete-after: absent from `absent_run` snapshots running, the last being
     * `absent_seq`. A mark counts only in the snapshot after `absent_seq`, so a key that returns needs no
     * write. */
    uint64_t absent_seq;
    uint64_t absent_run;
};

/* The size and checksum of a set of entries, whatever their order. */
struct state_checksum {
    uint64_t count;
    uint64_t checksum; /* the sum of entry_checksum(), modulo 2^64 */
};

static inline struct position position_of(struct bytes key)
{
    return (struct position){digest_quick(key, 0), key};
}

/* bytes_equal() for keys and hashes, which are short enough for a call to cost more than the work. */
static inline bool short_equal(struct bytes a, struct bytes b)
{
    if (a.size != b.size || a.size < sizeof(uint64_t))
        return bytes_equal(a, b);
    size_t last = a.size - sizeof(uint64_t);
    uint64_t differs = bytes_get_be64(a.data + last) ^ bytes_get_be64(b.data + last);
    for (size_t at = 0; at < last; at += sizeof(uint64_t))
        differs |= bytes_get_be64(a.data + at) ^ bytes_get_be64(b.data + at);
    return !differs;
}

static inline int position_compare(struct position a, struct position b)
{
    if (a.digest != b.digest)
        return a.digest < b.digest ? -1 : 1;
    return short_equal(a.key, b.key) ? 0 : bytes_compare(a.key, b.key);
}

/* Leaves out the absence mark, so that equal tables have equal checksums. */
static inline uint64_t entry_checksum(const struct entry *entry)
{
    uint64_t checksum = digest_quick(entry->hash, entry->at.digest);
    return entry->row.size ? digest_quick(entry->row, checksum) : checksum;
}

/* For one thread. */
struct cursor {
    /* Limits it to the digests from `low` to `high`, both included, and goes to their start. */
    bool (*seek)(struct cursor *cursor, uint64_t low, uint64_t high, struct error *err);

    /* *entry is NULL at the end, and otherwise borrowed until the cursor moves. */
    bool (*next)(struct cursor *cursor, const struct entry **entry, struct error *err);

    /* If not NULL, entries come without their rows, and this fetches the current one's. It also replaces
     * the entry's hash with the one for its event. */
    bool (*load_row)(struct cursor *cursor, struct bytes *row, struct error *err);
    void (*close)(struct cursor *cursor);
    size_t unloaded_bytes; /* with load_row: the current row's size in its input */
};

/* What a snapshot is compared with: the store, or an older snapshot. Several
 * cursors may be open at once, on different threads, while it does not change. */
struct reference {
    bool (*open)(struct reference *reference, struct cursor **out, struct error *err);
};
