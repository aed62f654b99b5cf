/* A table's columns as the database has them now, and names for new ones. */
#pragma once

#include "apply/sql/connection.h"

/* A zeroed struct is empty, as is the catalog of a missing table. */
struct catalog {
    struct table_column *columns;
    size_t count;
    struct db_result rows;
};

/* Replaces *catalog. */
bool catalog_read(struct connection *connection, struct table_name table, struct catalog *catalog,
                  struct error *err);
void catalog_free(struct catalog *catalog);

/* The column of exactly this name, or NULL. */
const struct table_column *catalog_find(const struct catalog *catalog, struct bytes name);

/* The same, or else one whose name differs in case, or was cut short by the database. */
const struct table_column *catalog_match(const struct catalog *catalog, const struct dialect *dialect,
                                         struct bytes name);

/* Whether a table or column can have this name. */
bool catalog_allows_name(const struct dialect *dialect, struct bytes name);

/* `name` if a column can have it beside those `taken`; otherwise what is usable of it, and a digest.
 * The caller frees it. */
char *catalog_free_name(const struct dialect *dialect, struct bytes name, const struct strings *taken);

/* Whether the database refuses a second row with the same values, none null, in these columns. */
bool catalog_is_unique(struct connection *connection, struct table_name table, const struct table_column *key,
                       size_t key_count, bool *unique, struct error *err);

/* ERROR_USAGE if the table is stored so that a transaction cannot roll it back. */
bool catalog_check_engine(struct connection *connection, struct table_name table, struct error *err);
