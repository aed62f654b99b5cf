#include "capture/remove.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"
#include "capture/state_folder.h"
#include "cli/commands/commands.h"
#include "cli/commands/control.h"
#include "cli/commands/folders.h"
#include "cli/options/connection.h"
#include "cli/options/polling.h"
#include "cli/options/settings.h"
#include "kafka/control_client.h"
#include "kafka/names.h"
#include "kafka/stream_removal.h"

/* `shards` is empty if the state cannot be read, which is a reason to remove it. */
static void describe(const char *stream, const char *place, const struct status_list *shards,
                     const struct options *options)
{
    struct buffer contents = {0};
    uint64_t keys = 0;
    bool is_publishing = false;

    for (size_t i = 0; i < shards->count; i++) {
        keys += shards->items[i].meta.state.count;
        is_publishing |= shards->items[i].is_publishing;
    }
    if (shards->count)
        buffer_format(&contents, ", with %" PRIu64 " key%s", keys, keys == 1 ? "" : "s");
    log_info("%s: this %s delete %s%s", stream, options_flag(options, OPTION_YES) ? "will" : "would", place,
             buffer_string(&contents));
    if (is_publishing)
        log_warning("%s: a snapshot is partly published, and the rest of it is never sent", stream);
    log_info("%s: its input and its changes stay; if it is run again, every row is new, and rows that went "
             "meanwhile are never deleted",
             stream);
    buffer_free(&contents);
}

bool local_remove(const struct invocation *invocation, struct error *err)
{
    const struct options *options = invocation->streams[0];
    struct status_list status = {0};
    char *dir = NULL;

    bool ok = folders_one(invocation, &dir, err) && capture_remove_check(dir, err);
    if (ok && !capture_state_status(dir, status_list_add(&status), &(struct error){0}))
        status_list_free(&status);
    if (ok)
        describe(capture_state_stream(dir), dir, &status, options);
    ok = ok && (!control_is_confirmed(options) || capture_remove(dir, err));
    status_list_free(&status);
    free(dir);
    return ok;
}

/* A cache is STREAM@APP.SHARD, and an app's name has no dot. */
static bool find_caches(const struct invocation *invocation, const struct stream_removal *removal,
                        struct strings *out, struct error *err)
{
    char *start = memory_format("%s@%s.", removal->stream, removal->app);
    struct strings folders = {0};
    bool ok = true;

    folders_list(invocation, FOLDERS_OF_CAPTURE_OR_RUN, &folders);
    for (size_t i = 0; ok && i < folders.count; i++) {
        if (!text_starts_with(bytes_of(capture_state_stream(folders.items[i])), bytes_of(start)))
            continue;
        strings_add(out, bytes_of(folders.items[i]));
        ok = capture_remove_check(folders.items[i], err);
    }
    strings_free(&folders);
    free(start);
    return ok;
}

static void describe_in_kafka(const struct stream_removal *removal, const struct strings *caches,
                              const struct options *options)
{
    struct control_options settings = {removal->cluster, removal->app,
                                       .block_limit_ms = options_number(options, OPTION_BROKER_TIMEOUT)};
    struct control_client *client = NULL;
    struct buffer place = {0};
    struct error ignored;

    if (removal->shards)
        buffer_format(&place, "the topic %s", removal->state_topic);
    for (size_t i = 0; i < caches->count; i++)
        buffer_format(&place, "%s%s", place.size ? " and " : "", caches->items[i]);
    bool is_read = removal->shards && control_client_open(&settings, &client, &ignored) &&
                   control_client_add_stream(client, removal->stream, NULL, false, &ignored);
    describe(removal->stream, place.size ? buffer_string(&place) : "the notice of its failure",
             is_read ? control_client_shards(client) : &(struct status_list){0}, options);
    log_info("%s: caches under another --state stay; run this on each worker's machine to delete them",
             removal->stream);
    control_client_close(client);
    buffer_free(&place);
}

static bool pick_name(const struct options *options, const char **out, struct error *err)
{
    bool is_unnamed = polling_is_meant(options) && !options_given(options, OPTION_TABLES);
    *out = options_stream(options) || !is_unnamed ? options_stream(options) : DEFAULT_STREAM;
    return *out || error_set(err, ERROR_USAGE, "remove works on one stream; name it with --stream");
}

bool cluster_remove(const struct invocation *invocation, struct error *err)
{
    const struct options *options = invocation->streams[0];
    const char *app = options_text(options, OPTION_APP), *stream = NULL;
    struct stream_removal removal = {0};
    struct cluster *cluster = NULL;
    struct strings caches = {0};

    bool ok = invocation_one_stream(invocation, &options, err) && pick_name(options, &stream, err) &&
              names_check_app(app, err) && connection_cluster(options, &cluster, err) &&
              stream_removal_prepare(cluster, app, stream, &removal, err) &&
              find_caches(invocation, &removal, &caches, err);
    if (ok && !removal.shards && !caches.count && !removal.withdrawals.count) {
        error_put(err, ERROR_USAGE, "there is nothing to remove: the topic %s does not exist",
                  removal.state_topic);
        ok = error_hint(err, "check --app and --stream; `snapcdc status` lists the app's streams");
    }
    if (ok)
        describe_in_kafka(&removal, &caches, options);
    if (ok && control_is_confirmed(options)) {
        ok = stream_removal_execute(&removal, err);
        for (size_t i = 0; ok && i < caches.count; i++)
            ok = capture_remove(caches.items[i], err);
    }
    strings_free(&caches);
    stream_removal_free(&removal);
    cluster_close(cluster);
    return ok;
}
