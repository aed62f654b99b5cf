/* One table, and the transactions that change it.
 *
 * Every transaction replaces a random mark in the table's row of the books. So after a lost
 * connection the mark tells whether a commit went through, and a mark that this process did
 * not write means that another is at work, which is ERROR_LOCKED. */
#pragma once

#include "apply/books.h"
#include "apply/mapping.h"

/* What the tables of one command share. The struct only borrows. */
struct site {
    struct database *db;
    const char *schema, *pattern; /* --table, where it was found; {stream} is still to be filled in */
    const char *extras[EXTRA_COUNT];
    const char *topic;      /* or NULL */
    int64_t retry_limit_ms; /* with a database that is down; -1 for no limit */
};

typedef bool site_step(void *context, struct error *err);

/* Connects and takes the step, again and again while the database is down or busy. */
bool site_persist(const struct site *site, site_step *step, void *context, struct error *err);

struct target {
    const struct site *site;
    struct books books;
    char *name;
    char mark[BOOKS_MARK_SIZE];
    struct offsets offsets; /* in the site's topic, when it was opened */
};

/* If the table has been dropped, all that the books say of it is dropped too. */
bool target_open(const struct site *site, const char *name, struct target **out, struct error *err);
void target_close(struct target *target); /* accepts NULL */

/* One transaction: the edits, if any, as merge_sort() left them, and the position after them, if any. */
bool target_commit(struct target *target, struct edits *edits, const struct offsets *offsets,
                   const struct passage *passage, struct error *err);

/* Forgets the position if reading the topic again would leave the table as it should be, and says whether
 * it did. That takes a key and no other topic; with history, also no change since `first_ts_ms`, the time of
 * the topic's earliest event. */
bool target_rewind(struct target *target, int64_t first_ts_ms, bool *rewound, struct error *err);

struct retry_counts {
    uint64_t written, deleted;
    int64_t left;
};

/* Tries the refused rows again. `edits` is empty, before and after. */
bool target_retry(struct target *target, struct edits *edits, struct retry_counts *counts, struct error *err);

/* Writes the refused rows to standard output, as json events with `table` and `error`. */
bool target_print_failed(const struct books *books, struct error *err);
