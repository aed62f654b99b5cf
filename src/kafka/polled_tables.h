/* The tables that an app's workers have polled, as the streams' checkpoints record them. */
#pragma once

#include "kafka/cluster.h"

struct polled_tables_request {
    const char *app;
    uint64_t source_id; /* as in struct poll_options; tables of other databases are left out */

    /* Streams for which it is true are left out too, without reading their checkpoints. May be NULL. */
    bool (*skips)(void *context, const char *stream);
    void *context;
};

/* Appends the label of each table that has a stream of its own name. */
bool polled_tables_list(struct cluster *cluster, const struct polled_tables_request *request,
                        struct strings *out, struct error *err);
