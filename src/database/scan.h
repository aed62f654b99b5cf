/* Reading every row of a table or query, as of one moment, without holding them all. */
#pragma once

#include "database/db.h"
#include "row/columns.h"

struct db_scan {
    const char *schema, *table; /* as the catalog spells them; or NULL */
    const char *query;          /* or NULL */
    bool allow_hidden_rows;     /* by row-level security */
    bool has_few_rows;          /* so that a driver may hold them all */
};

enum db_row_format {
    DB_ROWS_PACKED, /* codec/packed/writer.h */
    DB_ROWS_COPY,   /* PostgreSQL's COPY text, a line for each row; postgres_values.h reads its cells */
};

/* How the rows come. A zeroed struct is empty. */
struct db_layout {
    struct columns columns; /* declared, with distinct names in UTF-8 */
    enum db_row_format format;
    struct postgres_type *copy_types; /* for DB_ROWS_COPY: one for each column */
};

/* Starts the query, and before a connection's first one a read-only transaction. Another scan may follow once
 * this one has ended. */
bool db_scan_begin(struct db *db, const struct db_scan *scan, struct db_layout *out, struct error *err);
void db_layout_free(struct db_layout *layout);

/* Appends whole rows until `rows` has at least `wanted_bytes`, and adds them to *count. It sets *ended
 * only once the database has said that the query succeeded. */
bool db_scan_fetch(struct db *db, size_t wanted_bytes, struct buffer *rows, uint64_t *count, bool *ended,
                   struct error *err);
