/* A Confluent-compatible schema registry, with a cache. Safe to share between threads.
 *
 * One that cannot be reached, or answers 5xx, 408 or 429, is ERROR_RETRY. Refused credentials
 * are ERROR_SYSTEM. A schema that it lacks or refuses is ERROR_INPUT. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

struct registry_options {
    const char *url;
    const char *auth;    /* USER:PASSWORD, or NULL */
    const char *token;   /* or NULL */
    const char *ca_file; /* or NULL */
};

struct registry;

/* Copies the options, and makes no request. */
struct registry *registry_new(const struct registry_options *options);
void registry_free(struct registry *registry); /* accepts NULL */

/* Proves that it answers and accepts the credentials. */
bool registry_ping(struct registry *registry, struct error *err);

bool registry_register(struct registry *registry, const char *subject, struct bytes schema, int32_t *id,
                       struct error *err);
