#include "codec/registry/client.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "codec/avro/logical.h"
#include "codec/protobuf/file.h"
#include "codec/registry/http.h"

enum { REFERENCES_LIMIT = 1000 };

/* A missing schema is remembered for a moment, or each of its rows would cost a call. */
enum { MISSES = 16, MISS_LIFE_MS = 5000 };

struct schema_id {
    char bytes[REGISTRY_GUID_BYTES];
    char side; /* a key and a value may be of different contexts */
};

struct known {
    struct schema_id id;
    struct registry_schema schema;
};

struct miss {
    struct schema_id id;
    int64_t until_ms;
    struct error error;
};

struct registry {
    struct registry_http *http;
    char *topic;          /* or NULL */
    pthread_mutex_t lock; /* guards the rest, and is never held during a call */
    struct known *known;
    size_t known_count, known_capacity;
    struct miss misses[MISSES];
    size_t miss_count;
};

struct registry *registry_new(const struct registry_options *options)
{
    struct registry *registry = memory_new(1, sizeof *registry);
    registry->http = registry_http_new(options);
    registry->topic = memory_string(options->topic);
    pthread_mutex_init(&registry->lock, NULL);
    return registry;
}

static void free_schema(struct registry_schema *schema)
{
    schema_free(schema->avro);
    proto_file_free(schema->protobuf);
}

void registry_free(struct registry *registry)
{
    if (!registry)
        return;
    for (size_t i = 0; i < registry->known_count; i++)
        free_schema(&registry->known[i].schema);
    free(registry->known);
    free(registry->topic);
    pthread_mutex_destroy(&registry->lock);
    registry_http_free(registry->http);
    free(registry);
}

static bool lacks(const char *what, struct error *err)
{
    error_put(err, ERROR_SYSTEM, "the registry's reply has no %s", what);
    return error_hint(err, "check that --registry names a schema registry");
}

bool registry_ping(struct registry *registry, struct error *err)
{
    json_t *reply;
    bool ok = registry_http_call(registry->http, "/subjects?limit=1", NULL, &reply, err) &&
              (json_is_array(reply) || lacks("list of subjects", err));
    json_decref(reply);
    return ok;
}

static bool is_id(const json_t *id)
{
    return json_is_integer(id) && json_integer_value(id) >= 0 && json_integer_value(id) <= INT32_MAX;
}

bool registry_register(struct registry *registry, const char *subject, struct bytes schema, int32_t *id,
                       struct error *err)
{
    struct buffer path = {0}, body = {0};
    registry_http_add_versions_path(&path, subject);
    json_doc_write(&body, json_pack("{ss%}", "schema", schema.data, schema.size));
    json_t *reply;
    bool ok = registry_http_call(registry->http, buffer_string(&path), buffer_string(&body), &reply, err) &&
              (is_id(json_object_get(reply, "id")) || lacks("id", err));
    *id = (int32_t)json_doc_get_int64(reply, "id");
    json_decref(reply);
    buffer_free(&path);
    buffer_free(&body);
    return ok || error_wrap(err, "subject %s", subject);
}

bool registry_latest(struct registry *registry, const char *subject, json_t **schema, struct error *err)
{
    struct buffer path = {0};
    registry_http_add_versions_path(&path, subject);
    buffer_add_string(&path, "/latest");
    json_t *reply;
    bool answered = registry_http_call(registry->http, buffer_string(&path), NULL, &reply, err);
    const char *text = json_doc_get_string(reply, "schema");
    *schema = text ? json_loads(text, JSON_ALLOW_NUL, NULL) : NULL;
    json_decref(reply);
    buffer_free(&path);
    return answered || err->kind == ERROR_INPUT || err->kind == ERROR_SYSTEM ||
           error_wrap(err, "subject %s", subject);
}

static bool get_schema(const struct registry *registry, const char *path, json_t **reply, struct error *err)
{
    return registry_http_call(registry->http, path, NULL, reply, err) &&
           (json_doc_get_string(*reply, "schema") || lacks("schema", err));
}

/* The schemas that one uses, each after those that it uses itself. */
struct references {
    struct strings names, texts;
    json_t *seen;
    bool by_name;
};

/* The ":.CONTEXT:" in front of a subject, or `otherwise`. */
static struct bytes context_of(const char *subject, struct bytes otherwise)
{
    const char *end = subject && strncmp(subject, ":.", 2) == 0 ? strchr(subject + 1, ':') : NULL;
    return end ? (struct bytes){subject, (size_t)(end + 1 - subject)} : otherwise;
}

/* A reference that names no context is of `context`, which is that of its user. */
static bool get_references(const struct registry *registry, const json_t *user, struct bytes context,
                           struct references *out, struct error *err)
{
    const json_t *references = json_object_get(user, "references");
    struct buffer path = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < json_array_size(references); i++) {
        const json_t *reference = json_array_get(references, i);
        const char *subject = json_doc_get_string(reference, "subject");
        path.size = 0;
        char *qualified = memory_format("%.*s%s", context_of(subject, BYTES("")).size ? 0 : (int)context.size,
                                        context.data, subject ? subject : "");
        registry_http_add_versions_path(&path, qualified);
        free(qualified);
        buffer_format(&path, "/%" PRId64, json_doc_get_int64(reference, "version"));
        /* A Protobuf import goes by its name, and one subject may be imported under two. */
        const char *name = json_doc_get_string(reference, "name");
        name = name && out->by_name ? name : buffer_string(&path);
        if (json_object_get(out->seen, name))
            continue;
        json_object_set_new(out->seen, name, json_true());
        json_t *reply = NULL;
        ok = (json_object_size(out->seen) <= REFERENCES_LIMIT ||
              error_set(err, ERROR_INPUT, "it is past the limit of %d references", REFERENCES_LIMIT)) &&
             get_schema(registry, buffer_string(&path), &reply, err) &&
             get_references(registry, reply, context_of(subject, context), out, err);
        if (ok) {
            strings_add(&out->names, bytes_of(name));
            strings_add(&out->texts, bytes_of(json_doc_get_string(reply, "schema")));
        }
        json_decref(reply);
    }
    buffer_free(&path);
    return ok;
}

static bool compile_reply(const struct registry *registry, const json_t *reply,
                          struct registry_schema *schema, struct error *err)
{
    const char *type = json_doc_get_string(reply, "schemaType");
    bool is_protobuf = type && strcmp(type, "PROTOBUF") == 0;
    if (type && !is_protobuf && strcmp(type, "AVRO") != 0)
        return strcmp(type, "JSON") == 0 ||
               error_set(err, ERROR_INPUT, "its type is %.20s, and only Avro, Protobuf and JSON can be read",
                         type);
    struct bytes text = bytes_of(json_doc_get_string(reply, "schema"));
    struct references references = {.seen = json_object(), .by_name = is_protobuf};
    bool ok =
        get_references(registry, reply, context_of(json_doc_get_string(reply, "subject"), BYTES("")),
                       &references, err) &&
        (is_protobuf ? proto_file_compile(text, &references.names, &references.texts, &schema->protobuf, err)
                     : schema_compile(text, &references.texts, &schema->avro, err));
    json_decref(references.seen);
    strings_free(&references.names);
    strings_free(&references.texts);
    return ok;
}

/* An id is unique only within a context, which the registry finds from the subject. Under another naming
 * strategy the topic has no subject, and the id is then one of the default context. */
static bool get_by_id(const struct registry *registry, const char *path, enum record_side side,
                      json_t **reply, struct error *err)
{
    if (!registry->topic)
        return get_schema(registry, path, reply, err);
    struct buffer query = {0};
    buffer_format(&query, "%s?subject=", path);
    registry_http_add_escaped(&query, registry->topic);
    buffer_add_string(&query, side == RECORD_KEY ? "-key" : "-value");
    bool ok = get_schema(registry, buffer_string(&query), reply, err);
    buffer_free(&query);
    if (ok || (err->kind != ERROR_INPUT && err->kind != ERROR_SYSTEM))
        return ok;
    json_decref(*reply);
    return get_schema(registry, path, reply, err);
}

static bool fetch(const struct registry *registry, struct bytes id, enum record_side side,
                  struct registry_schema *schema, struct error *err)
{
    struct buffer name = {0};
    if (id.size == REGISTRY_GUID_BYTES) {
        logical_add_uuid(&name, bytes_from(id, 1));
    } else {
        uint32_t number;
        memcpy(&number, id.data + 1, sizeof number);
        text_add_int64(&name, (int32_t)be32toh(number));
    }
    char *path = memory_format("/schemas/%s/%s", id.size == REGISTRY_GUID_BYTES ? "guids" : "ids",
                               buffer_string(&name));
    json_t *reply;
    bool ok = (get_by_id(registry, path, side, &reply, err) && compile_reply(registry, reply, schema, err)) ||
              error_wrap(err, "schema %s", name.data);
    json_decref(reply);
    free(path);
    buffer_free(&name);
    return ok;
}

static bool find_cached(const struct registry *registry, const struct schema_id *id,
                        struct registry_schema *schema)
{
    for (size_t i = 0; i < registry->known_count; i++)
        if (memcmp(&registry->known[i].id, id, sizeof *id) == 0) {
            *schema = registry->known[i].schema;
            return true;
        }
    return false;
}

static bool find_cached_miss(const struct registry *registry, const struct schema_id *id, struct error *err)
{
    int64_t now_ms = clock_steady_ms();
    for (const struct miss *miss = registry->misses; miss < registry->misses + MISSES; miss++)
        if (miss->until_ms > now_ms && memcmp(&miss->id, id, sizeof *id) == 0) {
            *err = miss->error;
            return true;
        }
    return false;
}

bool registry_find(struct registry *registry, struct bytes id, enum record_side side,
                   struct registry_schema *schema, struct error *err)
{
    struct known entry = {.id.side = (char)side};
    memcpy(entry.id.bytes, id.data, MIN_OF(id.size, sizeof entry.id.bytes));
    pthread_mutex_lock(&registry->lock);
    bool found = find_cached(registry, &entry.id, schema);
    bool missed = !found && find_cached_miss(registry, &entry.id, err);
    pthread_mutex_unlock(&registry->lock);
    if (found || missed)
        return found;

    bool ok = fetch(registry, id, side, &entry.schema, err);
    pthread_mutex_lock(&registry->lock);
    if (find_cached(registry, &entry.id, schema)) {
        free_schema(&entry.schema); /* another thread was quicker */
        ok = true;
    } else if (ok) {
        registry->known =
            memory_grow(registry->known, &registry->known_capacity, registry->known_count + 1, sizeof entry);
        registry->known[registry->known_count++] = entry;
        *schema = entry.schema;
    } else if (err->kind == ERROR_INPUT) {
        registry->misses[registry->miss_count++ % MISSES] =
            (struct miss){.id = entry.id, .until_ms = clock_steady_ms() + MISS_LIFE_MS, .error = *err};
    }
    pthread_mutex_unlock(&registry->lock);
    return ok;
}
