/* The tables and views of a connected database, and their primary keys. */
#pragma once

#include "database/db.h"

struct db_table {
    char *schema; /* MySQL's database; empty where there is none */
    char *name;
    bool is_view;
    bool is_partition; /* its rows are also those of a partitioned table */
    bool is_system;    /* the database's own, or one of `apply`'s */
    bool is_visible;   /* found with no schema, as on PostgreSQL's search path */
};

/* In order of schema and name. A zeroed struct is empty. */
struct db_tables {
    struct db_table *items;
    size_t count, capacity;
};

bool db_list_tables(struct db *db, struct db_tables *out, struct error *err);
void db_tables_free(struct db_tables *tables);

/* `name` is NAME or SCHEMA.NAME, as the catalog spells them or else in any letter case. Either part may
 * be in SQL's double quotes. If none fits it is ERROR_SYSTEM, and if several do, ERROR_USAGE. */
bool db_find_table(const struct db_tables *tables, const char *name, const struct db_table **out,
                   struct error *err);

/* Appends the columns in the key's order; none if there is no primary key. */
bool db_primary_key(struct db *db, const struct db_table *table, struct strings *out, struct error *err);

/* SCHEMA.NAME, or NAME alone, for people. The caller frees it. */
char *db_table_label(const struct db_table *table);
