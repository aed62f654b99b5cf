/* A database as a destination. Its targets are tables, whose rows and position commit together. */
#pragma once

#include "apply/destination.h"
#include "apply/sql/connection.h"

/* The columns that apply adds to the stream's. */
enum extra { EXTRA_HASH, EXTRA_TIME, EXTRA_DELETED, EXTRA_VALID_FROM, EXTRA_VALID_TO, EXTRA_COUNT };

struct sql_destination {
    struct destination base;
    struct connection *connection;
    char *schema;
    const char *extras[EXTRA_COUNT]; /* names; NULL where not wanted */
    struct strings untracked;        /* without escapes */
};

bool sql_destination_takes(const char *url);
bool sql_destination_new(const struct apply_options *options, enum apply_access access,
                         struct destination **out, struct error *err);

/* destination_retry() with a connection. A failed attempt ends the connection, and so its transaction. */
bool sql_destination_retry(const struct sql_destination *destination, destination_attempt *attempt,
                           void *context, struct error *err);
