/* Takes events in order, sends each to its table, and decides when to commit and when to try
 * refused rows again. An applier is for one thread. */
#pragma once

#include "apply/books.h"

/* The struct only borrows, and outlives the applier. */
struct apply_options {
    const char *url;
    const char *table;                     /* [SCHEMA.]NAME, with backslash escapes and perhaps {stream} */
    const char *stream;                    /* for {stream}; NULL to take each event's */
    const char *topic;                     /* NULL for files */
    const char *hash_column, *time_column; /* each may be NULL */
    bool history;
    size_t memory_bytes;
    int64_t retry_limit_ms; /* with a database that is down; -1 for no limit */
};

struct applier;

/* The caller closes *out, even on failure. */
bool applier_open(const struct apply_options *options, enum database_use use, struct applier **out,
                  struct error *err);
void applier_close(struct applier *applier); /* accepts NULL; what is not committed is dropped */

/* For DATABASE_READ: writes the refused rows to standard output. */
bool applier_print_failed(struct applier *applier, struct error *err);

/* The rest is for DATABASE_WRITE. Of a topic: how far it has been taken, at first as the database has it. */
const struct offsets *applier_offsets(const struct applier *applier);

/* The same for each table in turn, as it was when it was opened; NULL past the last. */
const struct offsets *applier_table_offsets(const struct applier *applier, size_t index);

/* Before any event is added: see target_rewind(). It never rewinds the tables of a pattern. */
bool applier_rewind(struct applier *applier, int64_t first_ts_ms, bool *rewound, struct error *err);

/* Whether each event's stream picks its table. */
bool applier_needs_stream(const struct applier *applier);

/* `record` is NULL for files. An event that is applied already is skipped. A full batch is committed in
 * the background, so its failure is that of a later call. */
bool applier_add(struct applier *applier, const struct change *change, const struct record *record,
                 struct error *err);

/* Notes that a partition has no event before this offset that has not been added. */
void applier_advance(struct applier *applier, size_t partition, int64_t next_offset);

/* Moves past a record that is not to be added. */
void applier_pass(struct applier *applier, const struct record *record);

/* Commits what has been added. */
bool applier_commit(struct applier *applier, struct error *err);

/* The input has paused, or has ended: commits, tries refused rows again if that is due, and logs what was
 * done. Call it again and again while the input is quiet. */
enum applier_rest { APPLIER_PAUSE, APPLIER_END };
bool applier_rest(struct applier *applier, enum applier_rest rest, struct error *err);
