/* What is known of one key, and the cursor that the join reads such entries from. */
#pragma once

#include "base/digest.h"
#include "base/error.h"

/* The scope of every key of a stream that has no scopes, and the one that holds a record for each scope. */
#define SCOPE_NONE ((uint64_t)0)
#define SCOPE_RECORDS UINT64_MAX

enum { WINDOW_MAX_BYTES = 255 };

/* Entries are ordered by scope, then by digest, and then by key bytes. */
struct position {
    uint64_t scope;   /* see scope_id() */
    uint64_t digest;  /* of the key; see position_of() */
    struct bytes key; /* the key object as canonical JSON, which is also the record key */
};

/* A position's scope and digest as one number, which orders it but for its key. */
typedef uint128 position_prefix;

/* Both ends are included. */
struct position_range {
    position_prefix low, high;
};

#define RANGE_ALL ((struct position_range){0, ~(position_prefix)0})

struct entry {
    struct position at;
    struct bytes hash;
    struct bytes row; /* as last sent, in JSON; no bytes unless rows are kept */

    /* For --delete-after: absent from `absent_run` snapshots running, the last being
     * `absent_seq`. A mark counts only in the snapshot after `absent_seq`, so a key that returns needs no
     * write. */
    uint64_t absent_seq;
    uint64_t absent_run;

    struct bytes window; /* the row's last value of the --window column, or no bytes */

    /* Of the row as its source had it, or no bytes. It is a local cache: it is no part of the checksum or of
     * the state topic, and losing it costs only time. */
    struct bytes fingerprint;
};

/* A bit of `absent_run`, from `reset --resync --keys`: the key's row is sent as new when it is next seen. */
#define ENTRY_RESEND ((uint64_t)1 << 31)

static inline uint64_t entry_absences(const struct entry *entry)
{
    return entry->absent_run & ~ENTRY_RESEND;
}

static inline bool entry_awaits_resend(const struct entry *entry)
{
    return entry->absent_run & ENTRY_RESEND;
}

/* The size and checksum of a set of entries, whatever their order. */
struct state_checksum {
    uint64_t count;
    uint64_t checksum; /* the sum of entry_checksum(), modulo 2^64 */
};

static inline struct position position_in(uint64_t scope, struct bytes key)
{
    return (struct position){scope, digest_quick(key, 0), key};
}

static inline struct position position_of(struct bytes key)
{
    return position_in(SCOPE_NONE, key);
}

static inline position_prefix prefix_of(uint64_t scope, uint64_t digest)
{
    return (position_prefix)scope << 64 | digest;
}

static inline struct position_range range_in_scope(uint64_t scope, uint64_t low_digest, uint64_t high_digest)
{
    return (struct position_range){prefix_of(scope, low_digest), prefix_of(scope, high_digest)};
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
    if (a.scope != b.scope)
        return a.scope < b.scope ? -1 : 1;
    if (a.digest != b.digest)
        return a.digest < b.digest ? -1 : 1;
    return short_equal(a.key, b.key) ? 0 : bytes_compare(a.key, b.key);
}

/* Leaves out the absence mark, so that equal tables have equal checksums. */
static inline uint64_t entry_checksum(const struct entry *entry)
{
    uint64_t checksum = digest_quick(entry->hash, entry->at.digest ^ entry->at.scope);
    if (entry->window.size)
        checksum = digest_quick(entry->window, checksum);
    return entry->row.size ? digest_quick(entry->row, checksum) : checksum;
}

/* A scope's record is part of the checksum, but is not counted as a key. */
static inline void state_checksum_add(struct state_checksum *sum, const struct entry *entry)
{
    sum->count += entry->at.scope != SCOPE_RECORDS;
    sum->checksum += entry_checksum(entry);
}

/* A row's part of a snapshot's digest. With a product, the digest changes when two keys swap their rows. */
static inline uint64_t row_digest(uint64_t key_digest, struct bytes hash)
{
    return (bytes_get_be64(hash.data) | 1) * (key_digest | 1);
}

struct fingerprint;
struct fingerprint_table;

/* Of the entries that a cursor has passed over. */
struct passed_entries {
    struct state_checksum sum;
    uint64_t rows_digest; /* the sum of row_digest() */
};

/* For one thread. */
struct cursor {
    /* Limits it to a range, and goes to its start. The cost does not depend on what lies outside it. */
    bool (*seek)(struct cursor *cursor, struct position_range range, struct error *err);

    /* *entry is NULL at the end, and otherwise borrowed until the cursor moves. */
    bool (*next)(struct cursor *cursor, const struct entry **entry, struct error *err);

    /* Two shortcuts for calls of next(), where entries have no scopes. Either may be NULL, and may stop at
     * any entry. The first gives the next entries' fingerprints, and returns how many. The second passes over
     * entries whose digests are below `limit` and whose fingerprints the table has seen. */
    size_t (*take_fingerprints)(struct cursor *cursor, struct fingerprint *out, size_t most);
    struct passed_entries (*pass_seen)(struct cursor *cursor, const struct fingerprint_table *table,
                                       uint64_t limit);

    /* If not NULL, an entry may come without its hash, and this fills in the current one's. */
    bool (*load_hash)(struct cursor *cursor, struct error *err);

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

    /* If not NULL, a faster cursor whose entries come in any order, and may repeat a key. */
    bool (*open_unordered)(struct reference *reference, struct cursor **out, struct error *err);
    bool is_snapshot; /* and so has no recorded checksum to add up to */
};
