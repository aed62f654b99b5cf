#include "diff/ledger.h"

#include <stdlib.h>

#include "base/memory.h"
#include "diff/plan.h"

const char *const reset_names[] = {"none", "baseline", "resync", "refill", NULL};

void ledger_free(struct ledger *ledger)
{
    json_decref(ledger->settings);
    free(ledger->output_topic);
    free(ledger->watermark);
    free(ledger->snapshot);
    json_decref(ledger->awaited);
    columns_free(&ledger->columns);
    columns_free(&ledger->pinned_types);
    *ledger = (struct ledger){0};
}

void ledger_copy(struct ledger *to, const struct ledger *from)
{
    struct ledger copy = *from;
    json_incref(copy.settings);
    json_incref(copy.awaited);
    copy.output_topic = memory_string(from->output_topic);
    copy.watermark = memory_string(from->watermark);
    copy.snapshot = memory_string(from->snapshot);
    copy.columns = copy.pinned_types = (struct columns){0};
    columns_copy(&copy.pinned_types, &from->pinned_types);
    columns_copy(&copy.columns, &from->columns);
    ledger_free(to);
    *to = copy;
}

json_t *ledger_later_reset_to_json(const struct ledger *ledger)
{
    if (!ledger->awaited)
        return json_null();
    return json_pack("{s:s,s:O}", "reset", reset_names[ledger->later_reset], "settings", ledger->awaited);
}

static void read_later_reset(const json_t *json, struct ledger *ledger)
{
    int reset = text_find(reset_names, bytes_of(cold_get_string(json, "reset")));
    if (reset <= RESET_NONE)
        return;
    ledger->later_reset = (enum reset)reset;
    ledger->awaited = json_incref(json_object_get(json, "settings"));
}

json_t *ledger_to_json(const struct ledger *ledger)
{
    json_t *json =
        json_pack("{s:O?,s:o,s:I,s:I,s:o,s:o,s:o,s:s,s:I,s:o,s:o,s:o}", "settings", ledger->settings,
                  "output_topic", cold_string(ledger->output_topic), "seq", (json_int_t)ledger->seq, "keys",
                  (json_int_t)ledger->state.count, "checksum", cold_hex64(ledger->state.checksum), "columns",
                  columns_to_json(&ledger->columns), "watermark", cold_string(ledger->watermark), "reset",
                  reset_names[ledger->reset], "applied_ms", (json_int_t)ledger->applied_ms, "snapshot",
                  cold_string(ledger->snapshot), "time", snapshot_time_to_json(ledger->time), "later_reset",
                  ledger_later_reset_to_json(ledger));
    if (ledger->pinned_types.count)
        json_object_set_new(json, "pinned_types", columns_to_json(&ledger->pinned_types));
    return json;
}

bool ledger_from_json(const json_t *json, struct ledger *out, struct error *err)
{
    int reset = text_find(reset_names, bytes_of(cold_get_string(json, "reset")));
    json_t *settings = json_object_get(json, "settings");
    if (reset < 0 || !cold_get_string(json, "checksum"))
        return error_set(err, ERROR_DAMAGED, "the state's record of its last snapshot is not whole");
    *out = (struct ledger){
        .settings = json_is_object(settings) ? json_incref(settings) : NULL,
        .output_topic = memory_string(cold_get_string(json, "output_topic")),
        .seq = (uint64_t)cold_get_int64(json, "seq"),
        .state = {(uint64_t)cold_get_int64(json, "keys"), cold_get_hex64(json, "checksum")},
        .watermark = memory_string(cold_get_string(json, "watermark")),
        .reset = (enum reset)reset,
        .applied_ms = cold_get_int64(json, "applied_ms"),
        .snapshot = memory_string(cold_get_string(json, "snapshot")),
        .time = snapshot_time_from_json(json_object_get(json, "time")),
    };
    columns_from_json(json_object_get(json, "columns"), &out->columns);
    read_later_reset(json_object_get(json, "later_reset"), out);
    columns_from_json(json_object_get(json, "pinned_types"), &out->pinned_types);
    return true;
}

/* The members of `wanted` that these settings do not have, or NULL. With no topic, any topic will do. */
static json_t *find_unmet(json_t *wanted, const json_t *settings, const char *topic)
{
    json_t *unmet = NULL;
    for (void *at = json_object_iter(wanted); at; at = json_object_iter_next(wanted, at)) {
        const char *name = json_object_iter_key(at);
        json_t *value = json_object_iter_value(at);
        if (strcmp(name, "output-topic") == 0
                ? !topic || bytes_equal(bytes_of(topic), bytes_of(json_string_value(value)))
                : json_equal(value, json_object_get(settings, name)))
            continue;
        unmet = unmet ? unmet : json_object();
        json_object_set(unmet, name, value);
    }
    return unmet;
}

json_t *ledger_new_settings(const struct ledger *ledger, json_t *given)
{
    return ledger->settings ? find_unmet(given, ledger->settings, ledger->output_topic) : NULL;
}

static bool are_awaited(const struct ledger *ledger, const json_t *settings, const char *topic)
{
    json_t *unmet = find_unmet(ledger->awaited, settings, topic);
    bool met = ledger->awaited && !unmet;
    json_decref(unmet);
    return met;
}

enum reset ledger_reset_for(const struct ledger *ledger, const struct pipeline *pipeline)
{
    if (!ledger->awaited)
        return ledger->reset;
    json_t *settings = rules_to_json(&pipeline->rules);
    bool is_due = are_awaited(ledger, settings, pipeline->output.topic);
    json_decref(settings);
    return is_due ? ledger->later_reset : ledger->reset;
}

bool ledger_check(const struct ledger *ledger, const struct pipeline *pipeline, struct error *err)
{
    if (!ledger->settings)
        return true;
    struct buffer difference = {0};
    json_t *now = rules_to_json(&pipeline->rules);
    const char *topic = pipeline->output.topic;
    bool same_key = rules_same_key(ledger->settings, now);
    enum reset reset = ledger_reset_for(ledger, pipeline);
    bool covered = same_key ? reset != RESET_NONE : reset_replaces_state(reset);
    if (!rules_difference(ledger->settings, now, &difference) && topic && ledger->output_topic &&
        strcmp(topic, ledger->output_topic) != 0)
        buffer_format(&difference, "--output-topic %s, but this run has --output-topic %s",
                      ledger->output_topic, topic);
    bool ok = covered || !difference.size;
    if (!ok) {
        error_set(err, ERROR_USAGE, "the state was made with %s", buffer_string(&difference));
        error_put_hint(
            err,
            "go back to those settings, or run `snapcdc reset %s or `snapcdc reset --baseline` to send "
            "nothing",
            same_key ? "--resync` to send every row again, `snapcdc reset --refill` to delete them first,"
                     : "--refill` to delete every old key and send every row again,");
    }
    buffer_free(&difference);
    json_decref(now);
    return ok;
}

static void set_last_snapshot(struct ledger *ledger, const char *snapshot, struct snapshot_time time)
{
    free(ledger->snapshot);
    ledger->snapshot = memory_string(snapshot);
    ledger->time = time;
}

void ledger_reset(struct ledger *ledger, enum reset reset, json_t *awaited)
{
    if (!awaited)
        ledger->reset = reset;
    ledger->later_reset = awaited ? reset : RESET_NONE;
    json_decref(ledger->awaited);
    ledger->awaited = json_incref(awaited);
    set_last_snapshot(ledger, NULL, (struct snapshot_time){0});
}

void ledger_abandon(struct ledger *ledger, const struct plan_summary *summary)
{
    ledger->seq = summary->seq;
    set_last_snapshot(ledger, summary->snapshot, summary->time);
    if (!ledger->settings) {
        ledger->settings = json_incref(summary->settings);
        ledger->output_topic = memory_string(summary->output_topic);
        columns_copy(&ledger->columns, &summary->columns);
    }
}

void ledger_advance(struct ledger *ledger, const struct plan_summary *summary, int64_t now_ms)
{
    bool still_awaits = !are_awaited(ledger, summary->settings, summary->output_topic);
    ledger_copy(ledger,
                &(struct ledger){
                    .settings = summary->settings,
                    .output_topic = summary->output_topic ? summary->output_topic : ledger->output_topic,
                    .seq = summary->seq,
                    .state = ledger->state,
                    .columns = summary->columns,
                    .pinned_types = summary->pinned_types,
                    .watermark = summary->watermark,
                    .applied_ms = now_ms,
                    .snapshot = summary->snapshot,
                    .time = summary->time,
                    .later_reset = still_awaits ? ledger->later_reset : RESET_NONE,
                    .awaited = still_awaits ? ledger->awaited : NULL,
                });
}
