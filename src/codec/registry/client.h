/* A Confluent-compatible schema registry, with a cache. Safe to share between threads.
 *
 * One that cannot be reached, is busy or is read-only is ERROR_RETRY. Only a schema that it lacks, or finds
 * invalid or incompatible, is ERROR_INPUT. Unusable options are ERROR_USAGE, and any other answer is
 * ERROR_SYSTEM. No message holds a secret. */
#pragma once

#include "base/bytes.h"
#include "io/process.h"
#include "json/doc.h"

struct registry_options {
    const char *url; /* one, or several with commas between them */

    /* Each of these may be NULL. */
    const char *auth; /* USER:PASSWORD */
    const char *token;
    const char *ca_file, *cert_file, *key_file;
    struct shell_command token_command;
    const struct strings *headers; /* NAME=VALUE */
    const char *topic; /* that is read; its subjects tell the registry which context an id is of */
};

enum record_side { RECORD_VALUE, RECORD_KEY };

struct registry;
struct proto_file;
struct schema;

/* Copies the options, and makes no request. */
struct registry *registry_new(const struct registry_options *options);
void registry_free(struct registry *registry); /* accepts NULL */

/* Proves that it answers and accepts the credentials. */
bool registry_ping(struct registry *registry, struct error *err);

/* A schema's id as Confluent's serializers write it: byte 0 and a big-endian number, or byte 1 and a GUID. */
enum { REGISTRY_NUMBER_BYTES = 5, REGISTRY_GUID_BYTES = 17 };

/* The size of the id that `data` starts with, or 0. */
static inline size_t registry_id_size(struct bytes data)
{
    if (data.size >= REGISTRY_NUMBER_BYTES && data.data[0] == 0)
        return REGISTRY_NUMBER_BYTES;
    return data.size >= REGISTRY_GUID_BYTES && data.data[0] == 1 ? REGISTRY_GUID_BYTES : 0;
}

/* At most one is set. Neither is for a JSON Schema, whose records are plain JSON. */
struct registry_schema {
    struct schema *avro;
    struct proto_file *protobuf;
};

/* What *schema points to lives as long as the registry. */
bool registry_find(struct registry *registry, struct bytes id, enum record_side side,
                   struct registry_schema *schema, struct error *err);

bool registry_register(struct registry *registry, const char *subject, struct bytes schema, int32_t *id,
                       struct error *err);

/* A subject's newest schema, which the caller owns. It is NULL if the registry shows none, as for a new
 * subject or a user who may only write. */
bool registry_latest(struct registry *registry, const char *subject, json_t **schema, struct error *err);
