/* The tables in which apply keeps its own records, in the schema of the table that they are about.
 * They are a stored format: docs/apply.md describes it, and BOOKS_FORMAT numbers it.
 *
 * Whatever writes here does so within the caller's transaction. */
#pragma once

#include "apply/database.h"
#include "apply/edits.h"
#include "apply/offsets.h"

enum {
    BOOKS_FORMAT = 2,
    BOOKS_MARK_SIZE = 17,
    BOOKS_LISTED_IDS = 2000, /* in one statement */
};

/* Format 1 had the first four. */
enum book {
    BOOK_TABLES,
    BOOK_POSITIONS,
    BOOK_PASSAGES,
    BOOK_FAILED,
    BOOK_LAST_RECORDS,
    BOOK_VERSIONS,
    BOOK_COUNT
};

struct books {
    struct database *db;
    struct table_name table; /* whose records these are */
};

/* Events of one snapshot that were read from files one after another. */
struct passage {
    struct stamp stamp;
    uint64_t snapshot_digest, first_digest;
    uint64_t events; /* how many are applied */
    uint64_t digest; /* of those */
};

bool books_is_own_name(const char *name);
struct table_name books_table(const struct books *books, enum book book);

/* Adds an edit's id to a list for books_ask_ids(). */
void books_list_id(struct buffer *ids, const char *id);

/* Runs `verb`, which is DELETE or a SELECT with its columns, on the table's rows that have these ids, and
 * empties the list. `out` may be NULL. */
bool books_ask_ids(const struct books *books, enum book book, const char *verb, struct buffer *ids,
                   struct answer *out, struct error *err);

/* Says whether the tables exist. ERROR_STATE if they are of a later format. */
bool books_check(const struct books *books, bool *exist, struct error *err);

/* Creates those that are missing, which is all that a move from format 1 takes. */
bool books_create(const struct books *books, struct error *err);

/* Locks the table's row, and gives its mark and layout; no row if it has none. */
bool books_lock(const struct books *books, struct answer *out, struct error *err);

/* Adds the table's row, or changes it. `pattern` is the --table that named it. */
bool books_set(const struct books *books, const char *pattern, const char *mark, const char *layout,
               struct error *err);

/* Removes all that is recorded of the table, and the position of its pattern. */
bool books_forget(const struct books *books, struct error *err);

/* The names of the tables that `books->table.name` has named, as a pattern or as itself. */
bool books_list(const struct books *books, struct answer *out, struct error *err);

bool books_read_offsets(const struct books *books, const char *topic, struct offsets *out, struct error *err);

/* Never moves an offset back. */
bool books_write_offsets(const struct books *books, const char *topic, const struct offsets *offsets,
                         struct error *err);

/* Of how many topics the table has a position. */
bool books_count_topics(const struct books *books, int64_t *count, struct error *err);
bool books_forget_offsets(const struct books *books, struct error *err);

/* Fills `events` and `digest` from the two digests that name the passage; 0 if it is unknown. */
bool books_read_passage(const struct books *books, struct passage *passage, struct error *err);
bool books_write_passage(const struct books *books, const struct passage *passage, struct error *err);

/* Whether a snapshot of the same stream that follows the passage's has been applied. */
bool books_is_overtaken(const struct books *books, const struct passage *passage, bool *overtaken,
                        struct error *err);

bool books_count_failed(const struct books *books, int64_t *count, struct error *err);

/* Removes the earlier failures that these edits replace, and adds the edits that were refused. */
bool books_write_failed(const struct books *books, const struct edits *edits, struct error *err);

/* The next few MiB of failures whose id is after this one, as id, event and error. Start with "". */
bool books_read_failed(const struct books *books, const char *after_id, struct answer *out,
                       struct error *err);
