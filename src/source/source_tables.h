/* Which tables of a database to read, and what each one's stream takes from it. */
#pragma once

#include "database/catalog.h"

struct source_table {
    char *schema, *name;
    char *label;        /* SCHEMA.NAME, as messages and the state have it */
    char *stream;       /* the name, with an underscore for each character that a stream's cannot have */
    struct strings key; /* the columns of its primary key, if it has one */
    char *key_failure;  /* why those could not be read, or NULL */
};

/* A zeroed struct is empty. */
struct source_tables {
    struct source_table *items;
    size_t count;
    struct strings missing; /* of the known tables, and of the patterns that have no wildcard */
};

struct table_request {
    const char *url;
    int64_t timeout_ms;             /* 0 for none */
    const char *name;               /* one table or view, as db_find_table() takes it; or NULL */
    const struct strings *patterns; /* or else these */
    const struct strings *known;    /* with patterns: the labels of tables that were read before; or NULL */
};

/* Connects, looks and disconnects. Two tables that would have the same stream are ERROR_USAGE. */
bool source_tables_find(const struct table_request *request, struct source_tables *out, struct error *err);
void source_table_free(struct source_table *table);
void source_tables_free(struct source_tables *tables);

/* Whether the patterns choose a table. A pattern is NAME or SCHEMA.NAME in any letter case, in which *
 * stands for any characters. NAME alone is looked for where the database would look for it. A pattern with
 * ! in front leaves tables out, of any schema, whatever its place in the list. Views, partitions and
 * system tables are chosen only by a pattern with no wildcard. */
bool source_tables_match(const struct strings *patterns, const struct db_table *table);

/* The same for an ordinary table that is known only by its label. */
bool source_tables_match_label(const struct strings *patterns, const char *label);

/* The name of the stream that a table of this label, or this name, would have. The caller frees it. */
char *source_tables_stream_of(const char *label);
