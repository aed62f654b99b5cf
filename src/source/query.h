/* A database's table or query as one snapshot. */
#pragma once

#include "codec/source.h"
#include "database/scan.h"

struct query_options {
    const char *url;
    struct db_scan scan;
    int64_t timeout_ms; /* 0 for none */
};

/* Checks the URL, and copies the options. The source connects when it is first read, and disconnects
 * after the last row. If the database fails, or the time runs out, reading fails with ERROR_RETRY or
 * ERROR_SYSTEM: the source never just ends early. */
bool query_source_open(const struct query_options *options, struct source **out, struct error *err);
