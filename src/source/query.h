/* A database's table or query as one snapshot. */
#pragma once

#include "codec/source.h"
#include "database/pushdown.h"

struct query_options {
    const char *url;
    struct db_scan scan;
    int64_t timeout_ms;                 /* 0 for none */
    const struct pushdown_terms *terms; /* or NULL */
};

/* Checks the URL, and copies the options. The source connects when it is first read, and disconnects
 * after the last row. If the database fails, or the time runs out, reading fails with ERROR_RETRY or
 * ERROR_SYSTEM: the source never just ends early. */
bool query_source_open(const struct query_options *options, struct source **out, struct error *err);

/* The rest is for a source with terms. Its rows have fingerprints, unless the terms have a shared seed. */

/* Before it is first read: runs a step on the connection, and waits for it. */
void query_source_start(struct source *source, db_pushdown_step *step);
bool query_source_wait(struct source *source, struct error *err);

/* To be used only until the source is read, and not while a step runs. */
struct db_pushdown *query_source_pushdown(struct source *source);

/* Once it has ended: whether the rows that it gave are those that were wanted. With a shared seed, reading
 * fails if they are not. */
bool query_source_is_whole(const struct source *source);
