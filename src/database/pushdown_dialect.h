/* What each engine adds to pushdown.c. PostgreSQL and MySQL hash rows on the server. For the others, the
 * keys and versions are read and hashed here. */
#pragma once

#include "database/driver.h"
#include "database/pushdown.h"

/* The parts that statements are made of. The rows are named q. */
struct pushdown_statements {
    struct buffer from;      /* the table, or the query in brackets */
    struct db_layout layout; /* of all the source's columns */
    struct buffer identity;  /* what the basis is a digest of */
    uint64_t seed;

    /* Places in the layout: of the key, and of all that the fingerprint covers, in order of name. */
    size_t *key, key_count;
    size_t *hashed, hashed_count;

    /* On the server. */
    struct buffer key_hash, fingerprint; /* expressions that give signed 64-bit integers */
    const char *locator;                 /* another, or NULL */

    /* On the client: a file of every row's fingerprint and key, or -1. */
    int listing;
    uint64_t listing_bytes;

    size_t next_wanted;    /* the first that no statement has asked for */
    struct bucket fetched; /* what came for them */
};

struct number_reader;

struct pushdown_dialect {
    size_t rows_per_fetch;

    /* Within a transaction, which it starts if there is none: fills `layout` and appends to `identity`.
     * It may set the obstacle and the locator. */
    db_pushdown_step *describe;

    /* Ends that transaction, and starts one that has one snapshot. NULL if the first has. */
    db_pushdown_step *restart;

    db_pushdown_step *sum, *list;

    /* Appends a condition that holds for these rows. */
    bool (*add_condition)(struct db_pushdown *pushdown, const struct db *db, struct listed_rows rows,
                          struct buffer *sql, struct error *err);

    /* The rest is NULL unless the server hashes. This fills `key_hash` and `fingerprint`. */
    void (*write_hashes)(struct db_pushdown *pushdown, const struct db *db);

    /* Appends a condition that holds for the rows of the chosen buckets. */
    void (*add_bucket_test)(const struct db_pushdown *pushdown, struct buffer *sql);

    /* Streams a result, and gives pushdown_take_numbers() each cell. */
    bool (*read_numbers)(struct db *db, const char *sql, struct number_reader *reader, struct error *err);
};

/* Appends q.NAME. */
void pushdown_add_column(const struct db_pushdown *pushdown, const struct db *db, size_t place,
                         struct buffer *sql);

/* Fills `layout` and appends it to `identity`, by a scan that ends in the clause `no_rows`. */
bool pushdown_describe_columns(struct db_pushdown *pushdown, struct db *db, const char *no_rows,
                               struct error *err);

/* Appends all that the query returns to `identity`. */
bool pushdown_identify(struct db_pushdown *pushdown, struct db *db, const char *sql, struct error *err);

/* The rest serve a server that hashes. */

db_pushdown_step pushdown_sum_on_server, pushdown_list_on_server;

/* Appends the expression for a row's bucket. */
void pushdown_add_bucket(const struct db_pushdown *pushdown, struct buffer *sql);

/* Appends the fingerprints, with commas. */
void pushdown_add_fingerprints(struct listed_rows rows, struct buffer *sql);

/* The integers of one row of a result, modulo 2^64. */
struct number_reader {
    uint64_t numbers[4];
    size_t count;
    struct db_pushdown *pushdown;
    void (*take_row)(struct number_reader *reader);
};

/* Takes each integer that stands in the text. */
void pushdown_take_numbers(struct number_reader *reader, struct bytes text);
void pushdown_end_row(struct number_reader *reader);

/* For a fetch that the client must check: adds these packed rows to `fetched`. */
void client_pushdown_tally(struct db_pushdown *pushdown, struct bytes rows);
