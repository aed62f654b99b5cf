/* `status`, `held`, `approve` and `reset` on streams in Kafka. */
#include "base/log.h"
#include "cli/commands/commands.h"
#include "cli/commands/control.h"
#include "cli/options/connection.h"
#include "cli/options/service.h"
#include "cli/options/settings.h"
#include "kafka/control_client.h"
#include "kafka/names.h"

struct control {
    struct cluster *cluster;
    struct control_client *client;
};

/* Reads the status of the invocation's streams. The caller closes *out, even on failure. */
static bool control_open(const struct invocation *invocation, struct control *out, struct error *err)
{
    const struct options *first = invocation->streams[0];
    struct control_options settings = {.app = options_text(first, OPTION_APP),
                                       .block_limit_ms = options_number(first, OPTION_BROKER_TIMEOUT),
                                       .wait_ms = options_number(first, OPTION_WAIT),
                                       .create_topics = !options_flag(first, OPTION_NO_CREATE_TOPICS)};

    *out = (struct control){0};
    bool ok = names_check_app(settings.app, err) && connection_check_shared(invocation, err) &&
              connection_cluster(first, &out->cluster, err) && options_require(first, OPTION_TOPIC, err);
    settings.cluster = out->cluster;
    ok = ok && control_client_open(&settings, &out->client, err);
    for (size_t i = 0; ok && i < invocation->stream_count; i++) {
        const struct options *options = invocation->streams[i];
        ok = options_require(options, OPTION_TOPIC, err) &&
             control_client_add_stream(out->client, options_stream(options),
                                       options_text(options, OPTION_TOPIC),
                                       options_number(options, OPTION_SHARDS) > 0, err);
    }
    return ok;
}

static void control_close(struct control *control)
{
    control_client_close(control->client);
    cluster_close(control->cluster);
}

bool cluster_status(const struct invocation *invocation, struct error *err)
{
    struct control control;
    bool ok = control_open(invocation, &control, err) &&
              control_print_status(control_client_shards(control.client), invocation->streams[0], err);
    control_close(&control);
    return ok;
}

static bool print_held_events(const struct invocation *invocation, struct error *err)
{
    struct service service;
    bool ok = service_open(invocation, SHARD_SHOW_HELD, &service, err);
    if (!ok && settings_lack_key(invocation->streams[0]))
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
        if (hold_is_set(&shards->items[i].hold))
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
    control_close(&control);
    return ok && (!has_events || print_held_events(invocation, err));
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
    bool ok = !control_confirm_reset(options_stream(options), reset, awaited, keys, options) ||
              control_client_reset(client, reset, awaited, err);
    json_decref(awaited);
    json_decref(given);
    return ok;
}

bool cluster_reset(const struct invocation *invocation, struct error *err)
{
    const struct options *options;
    struct control control = {0};
    enum reset reset;
    bool ok = invocation_one_stream(invocation, &options, err) && settings_reset(options, &reset, err) &&
              control_open(invocation, &control, err) &&
              confirm_and_reset(control.client, reset, options, err);
    control_close(&control);
    return ok;
}
