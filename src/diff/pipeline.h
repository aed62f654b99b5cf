/* Everything that the user decides about one stream's way from rows to events.
 *
 *   collector_read      decode, hash and collect a snapshot      collect.h
 *   plan_build          compare it with the state, into a plan            plan.h
 *   guard_check         hold it, or let it through                      guard.h
 *   plan_next           publish and store each item                     plan.h
 *   stream_meta_advance note that it is applied                         stream_meta.h
 *
 * `run`, `capture` and `diff` all take these steps. The struct only borrows. */
#pragma once

#include "base/keyed_hash.h"
#include "codec/input.h"
#include "event/writer.h"
#include "row/rules.h"

enum limit_kind { LIMIT_IS_OFF, LIMIT_IS_DEFAULT, LIMIT_IS_COUNT, LIMIT_IS_PERCENT };

struct limit {
    enum limit_kind kind;
    double amount;
};

enum duplicates { DUPLICATES_REJECT, DUPLICATES_FIRST, DUPLICATES_LAST, DUPLICATES_MAX, DUPLICATES_MIN };

struct policy {
    struct limit max_deletes, max_changes;
    bool hold_lost_columns, hold_new_columns;
    bool json_loses_columns; /* a column that no row has is lost, even with no header or schema */
    enum duplicates duplicates;
    bool skip_bad_rows;
    const char *dead_letter;   /* a topic, with {stream}, or a file; or NULL */
    uint64_t delete_after;     /* 0 for never */
    int64_t expect_rows;       /* -1 for any number */
    struct strings tolerances; /* only for `diff`; see tolerance.h */
    const char *max_state_age; /* as it was given, or NULL */
    int64_t max_state_age_ms;
    unsigned emit; /* 1 << op */
};

struct workspace {
    const char *dir;     /* for files that have no name */
    size_t memory_bytes; /* for one collector and its plan */
    size_t threads;      /* with 1, all work is done on the caller's */
};

struct pipeline {
    const char *stream;
    struct input_options input;
    struct rules rules;
    struct policy policy;
    struct output_options output;
    struct workspace workspace;

    /* For a snapshot whose markers do not say: --covers as covers_from_pairs() gives it, and --since. Or
     * NULL. */
    const char *covers, *since;
    struct strings covered_columns;

    /* Or NULL. Where no state is kept, rows are compared by keyed_hash(), and only those that make an
     * event are given the hash that the rules name. */
    struct hash_key *hash_key;

    /* Every option that can affect how bytes become a key and a hash, as text. NULL turns off the
     * fingerprints of raw rows. */
    char *decoding_options;
};
