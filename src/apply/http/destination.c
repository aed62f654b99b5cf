#include "apply/http/destination.h"

#include <dirent.h>
#include <stdlib.h>

#include "apply/http/target.h"
#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"

/* Bounds what is sent again after a kill. Each commit waits for its slowest request, and syncs the disk. */
enum { REQUESTS_PER_TRANSFER = 16, COMMIT_INTERVAL_MS = 5000 };

struct http_destination {
    struct destination base;
    struct endpoint endpoint;
    char *root;
    const char *stream;          /* NULL if no option names one */
    const struct target *target; /* the last that was opened */
};

static char *folder_of(const struct http_destination *destination, const char *stream)
{
    return memory_format("%s/%s/%s", destination->root, stream, destination->endpoint.digest);
}

static void list_folder(const char *path, struct strings *names)
{
    struct dirent **entries = NULL;
    int count = scandir(path, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        if (entries[i]->d_name[0] != '.')
            strings_add(names, bytes_of(entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
}

/* Each request connects for itself. */
static bool connect_to_endpoint(struct destination *base, struct error *err)
{
    (void)err;
    const char *stream = ((struct http_destination *)base)->stream;
    base->pattern = memory_string(stream ? stream : "default");
    return true;
}

static bool list(struct destination *base, struct strings *names, struct error *err)
{
    const struct http_destination *destination = (struct http_destination *)base;
    struct strings streams = {0};
    list_folder(destination->root, &streams);
    for (size_t i = 0; i < streams.count; i++) {
        char *folder = folder_of(destination, streams.items[i]);
        if (file_exists(folder) &&
            (!destination->stream || strcmp(destination->stream, streams.items[i]) == 0))
            strings_add(names, bytes_of(streams.items[i]));
        free(folder);
    }
    strings_free(&streams);
    if (names->count)
        return true;
    error_put(err, ERROR_USAGE, "%s has no record of this endpoint", base->options->endpoint.state_dir);
    return error_hint(err, "give the URL, --state and any --stream as they were given before");
}

static bool read_offsets(struct destination *base, struct offsets *out, struct error *err)
{
    (void)err;
    const struct offsets *stored = &((struct http_destination *)base)->target->offsets;
    for (size_t i = 0; i < stored->count; i++)
        *offsets_at(out, i) = stored->items[i];
    return true;
}

static void warn_of_new(const struct http_destination *destination, const char *stream)
{
    char *parent = memory_format("%s/%s", destination->root, stream);
    struct strings others = {0};
    list_folder(parent, &others);
    if (others.count)
        log_warning("stream %s has been delivered to another URL, whose position and refused events stay in "
                    "%s/%s; this one starts afresh in %s",
                    stream, parent, others.items[0], destination->endpoint.digest);
    if (destination->base.options->changes_only)
        log_warning("the endpoint is new to stream %s, and gets only the changes; `snapcdc reset --resync` "
                    "makes the next snapshot send every row",
                    stream);
    strings_free(&others);
    free(parent);
}

static bool open_target(struct destination *base, const char *name, struct target **out, struct error *err)
{
    struct http_destination *destination = (struct http_destination *)base;
    char *folder = folder_of(destination, name);
    if (!file_exists(folder))
        warn_of_new(destination, name);
    bool ok = http_target_open(&destination->endpoint, base->access, folder, name, out, err);
    destination->target = ok ? *out : NULL;
    free(folder);
    return ok;
}

static void close_destination(struct destination *base)
{
    struct http_destination *destination = (struct http_destination *)base;
    endpoint_free(&destination->endpoint);
    free(destination->root);
    free(base->pattern);
    free(destination);
}

bool http_destination_takes(const char *url)
{
    return strncasecmp(url, "http://", strlen("http://")) == 0 ||
           strncasecmp(url, "https://", strlen("https://")) == 0;
}

static size_t events_in_commit(const struct endpoint *endpoint)
{
    const struct endpoint_options *options = &endpoint->options->endpoint;
    size_t requests = REQUESTS_PER_TRANSFER * options->concurrency;
    if (endpoint->interval_ms * (double)requests > COMMIT_INTERVAL_MS)
        requests = 1 + (size_t)(COMMIT_INTERVAL_MS / endpoint->interval_ms);
    return requests * options->batch_size;
}

bool http_destination_new(const struct apply_options *options, enum apply_access access,
                          struct destination **out, struct error *err)
{
    static const struct destination_calls calls = {connect_to_endpoint, list, read_offsets, open_target,
                                                   close_destination};
    struct http_destination *destination = memory_new(1, sizeof *destination);
    destination->base = (struct destination){.calls = &calls,
                                             .options = options,
                                             .access = access,
                                             .name = "the endpoint",
                                             .noun = "stream",
                                             .whole_events = true};
    if (!endpoint_init(options, &destination->endpoint, err)) {
        close_destination(&destination->base);
        return false;
    }
    destination->base.batch_limit = events_in_commit(&destination->endpoint);
    destination->root = memory_format("%s/@http", options->endpoint.state_dir);
    destination->stream = options->stream ? options->stream : options->endpoint.stream;
    *out = &destination->base;
    return true;
}
