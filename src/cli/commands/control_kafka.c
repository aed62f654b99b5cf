/* `status`, `held`, `approve` and `reset` on streams in Kafka. */
#include "base/log.h"
#include "base/memory.h"
#include "cli/commands/commands.h"
#include "cli/commands/control.h"
#include "cli/options/connection.h"
#include "cli/options/polling.h"
#include "cli/options/service.h"
#include "cli/options/settings.h"
#include "kafka/control_client.h"
#include "kafka/names.h"
#include "kafka/polled_tables.h"

/* A command is one record, in which JSON's escapes can double the keys. */
enum { MOST_KEY_KIB = 480 };

struct control {
    struct cluster *cluster;
    struct control_client *client;
    struct strings names; /* of the streams of --tables, or of all the app's */
};

static bool means_all_tables(const struct options *options)
{
    return options_given(options, OPTION_TABLES) && !options_given(options, OPTION_STREAM);
}

/* They are taken from Kafka, so that this works while the database is down. */
static bool add_tables(struct control *control, const struct options *options, struct error *err)
{
    struct polled_tables_request request = {.app = options_text(options, OPTION_APP),
                                            .source_id = polling_source_id(options),
                                            .patterns = options_list(options, OPTION_TABLES)};
    bool ok = options_require(options, OPTION_SOURCE, err) &&
              polled_tables_list(control->cluster, &request, &control->names, NULL, err);
    if (ok && !control->names.count)
        log_warning("no worker has polled any of these tables; check --app, --source and --tables");
    for (size_t i = 0; ok && i < control->names.count; i++)
        ok = control_client_add_stream(control->client, control->names.items[i], NULL, false, err);
    return ok;
}

static bool means_whole_app(const struct invocation *invocation)
{
    const struct options *first = invocation->streams[0];
    bool only_looks = invocation->command == COMMAND_STATUS ||
                      (invocation->command == COMMAND_HELD && !options_flag(first, OPTION_EVENTS));
    return only_looks && !options_stream(first) && !polling_is_meant(first);
}

static bool add_whole_app(struct control *control, const char *app, struct error *err)
{
    bool ok = control_client_list_streams(control->client, &control->names, err);
    if (ok && !control->names.count)
        log_warning("the app %s has no streams; check --app and --brokers", app);
    for (size_t i = 0; ok && i < control->names.count; i++)
        ok = control_client_add_stream(control->client, control->names.items[i], NULL, false, err);
    return ok;
}

static const char *stream_name(const struct options *options)
{
    return options_stream(options) ? options_stream(options) : DEFAULT_STREAM;
}

static bool add_stream(struct control *control, const struct options *options, struct error *err)
{
    if (polling_is_meant(options))
        return control_client_add_stream(control->client, stream_name(options), NULL, false, err);
    return options_require(options, OPTION_TOPIC, err) &&
           control_client_add_stream(control->client, options_stream(options),
                                     options_text(options, OPTION_TOPIC),
                                     options_number(options, OPTION_SHARDS) > 0, err);
}

/* Reads the status of the invocation's streams. The caller closes *out, even on failure. */
static bool control_open(const struct invocation *invocation, struct control *out, struct error *err)
{
    const struct options *first = invocation->streams[0];
    struct control_options settings = {.app = options_text(first, OPTION_APP),
                                       .block_limit_ms = options_number(first, OPTION_BROKER_TIMEOUT),
                                       .wait_ms = options_number(first, OPTION_WAIT),
                                       .create_topics = !options_flag(first, OPTION_NO_CREATE_TOPICS),
                                       .keeps_unreadable = invocation->command == COMMAND_STATUS &&
                                                           means_whole_app(invocation)};

    *out = (struct control){0};
    bool ok =
        names_check_app(settings.app, err) && connection_check_shared(invocation, err) &&
        connection_cluster(first, &out->cluster, err) &&
        (means_whole_app(invocation) || polling_is_meant(first) || options_require(first, OPTION_TOPIC, err));
    settings.cluster = out->cluster;
    ok = ok && control_client_open(&settings, &out->client, err);
    if (ok && means_whole_app(invocation))
        return add_whole_app(out, settings.app, err);
    if (ok && means_all_tables(invocation->shared))
        return add_tables(out, invocation->shared, err);
    for (size_t i = 0; ok && i < invocation->stream_count; i++)
        ok = add_stream(out, invocation->streams[i], err);
    return ok;
}

static void control_close(struct control *control)
{
    control_client_close(control->client);
    cluster_close(control->cluster);
    strings_free(&control->names);
}

bool cluster_status(const struct invocation *invocation, struct error *err)
{
    struct control control;
    bool ok = control_open(invocation, &control, err) && control_client_read_health(control.client, err) &&
              control_print_status(control_client_shards(control.client), invocation->streams[0], err);
    control_close(&control);
    return ok;
}

/* Showing a stream's events takes restoring its state, which the others can be spared. */
static void keep_held_streams(struct worker_options *worker, const struct status_list *shards)
{
    size_t kept = 0;
    for (size_t i = 0; i < worker->stream_count; i++) {
        bool is_held = false;
        for (const struct stream_status *shard = shards->items; shard < shards->items + shards->count;
             shard++)
            is_held |= stream_status_is_held(shard) &&
                       strcmp(shard->stream, worker->streams[i]->pipeline.stream) == 0;
        if (is_held)
            worker->streams[kept++] = worker->streams[i];
    }
    worker->stream_count = kept;
}

static bool print_held_events(const struct invocation *invocation, const struct status_list *shards,
                              struct error *err)
{
    struct service service;
    bool ok = service_open(invocation, SHARD_SHOW_HELD, &service, err);
    keep_held_streams(&service.worker, shards);
    if (!ok && settings_lack_key(invocation->streams[0]) && !polling_is_meant(invocation->streams[0]))
        error_put_hint(err,
                       "held --events compares the snapshot again, so give it the settings that run has");
    /* That a snapshot is held is what was asked about, and no failure. */
    ok = ok && (service_run(&service, err) || err->kind == ERROR_HELD);
    service_close(&service);
    return ok;
}

static bool any_held(const struct status_list *shards)
{
    for (size_t i = 0; i < shards->count; i++)
        if (stream_status_is_held(&shards->items[i]))
            return true;
    log_info("no snapshot is held");
    return false;
}

bool cluster_held(const struct invocation *invocation, struct error *err)
{
    const struct options *options = invocation->streams[0];
    struct control control;
    bool has_events = false, ok = control_open(invocation, &control, err);
    if (ok && options_flag(options, OPTION_EVENTS))
        has_events = any_held(control_client_shards(control.client));
    else if (ok)
        ok = control_print_held(control_client_shards(control.client), options, err);
    ok = ok && (!has_events || print_held_events(invocation, control_client_shards(control.client), err));
    control_close(&control);
    return ok;
}

bool cluster_approve(const struct invocation *invocation, struct error *err)
{
    struct control control = {0};
    struct approval approval;
    bool ok = control_approval(invocation, &approval, err) && control_open(invocation, &control, err) &&
              control_client_approve(control.client, &approval, err);
    control_close(&control);
    return ok;
}

static bool confirm_and_reset(struct control_client *client, enum reset reset, const struct options *options,
                              struct error *err)
{
    const struct status_list *shards = control_client_shards(client);
    json_t *given = settings_given(options),
           *awaited = stream_meta_new_settings(&shards->items[0].meta, given);
    uint64_t keys = 0;

    for (size_t i = 0; i < shards->count; i++)
        keys += shards->items[i].meta.state.count;
    bool ok =
        !control_confirm_reset(stream_name(options), stream_meta_needed_reset(&shards->items[0].meta, reset),
                               awaited, keys, options) ||
        control_client_reset(client, reset, awaited, err);
    json_decref(awaited);
    json_decref(given);
    return ok;
}

static bool confirm_and_resend(struct control_client *client, enum reset reset, const struct options *options,
                               struct error *err)
{
    const struct status_list *shards = control_client_shards(client);
    const struct stream_meta *meta = &shards->items[0].meta;
    struct key_set keys = {0};
    struct buffer lines = {0};

    for (size_t i = 1; i < shards->count && !meta->settings; i++)
        meta = &shards->items[i].meta;
    bool ok = control_read_keys(options, reset, meta, &keys, err);
    for (size_t i = 0; ok && i < shards->count; i++)
        ok = control_check_no_plan(stream_status_is_held(&shards->items[i]), err);
    key_set_write(&keys, &lines);
    if (ok && lines.size > MOST_KEY_KIB * KIB) {
        error_put(err, ERROR_USAGE, "the keys take more than the %d KiB that one command holds",
                  MOST_KEY_KIB);
        ok = error_hint(err, "split the file and reset once for each part, or leave out --keys");
    }
    if (ok)
        log_info("the next snapshot of %s %s send up to %zu keys again, as new", stream_name(options),
                 options_flag(options, OPTION_YES) ? "will" : "would", keys.keys.count);
    ok = ok && (!control_is_confirmed(options) || control_client_resend(client, buffer_string(&lines), err));
    buffer_free(&lines);
    key_set_free(&keys);
    return ok;
}

bool cluster_reset(const struct invocation *invocation, struct error *err)
{
    const struct options *options;
    struct control control = {0};
    enum reset reset;
    if (means_all_tables(invocation->shared))
        return error_set(err, ERROR_USAGE, "reset works on one stream; pick one of --tables with --stream");
    bool ok = invocation_one_stream(invocation, &options, err) && settings_reset(options, &reset, err) &&
              control_open(invocation, &control, err) &&
              (options_given(options, OPTION_KEYS) ? confirm_and_resend
                                                   : confirm_and_reset)(control.client, reset, options, err);
    control_close(&control);
    return ok;
}
