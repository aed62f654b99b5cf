/* The streams that an app's workers have polled from one database, as their checkpoints record them. */
#pragma once

#include "kafka/cluster.h"

struct polled_tables_request {
    const char *app;
    uint64_t source_id; /* as in struct poll_options; tables of other databases are left out */

    const struct strings *patterns; /* as --tables; a stream of a table that they do not match is left out */

    /* Streams for which it is true are left out too, without reading their checkpoints. May be NULL. */
    bool (*skips)(void *context, const char *stream);
    void *context;
};

/* Appends the name of each stream to `streams`, and to `tables` the label of each table that has a stream of
 * its own name. Either may be NULL. */
bool polled_tables_list(struct cluster *cluster, const struct polled_tables_request *request,
                        struct strings *streams, struct strings *tables, struct error *err);
