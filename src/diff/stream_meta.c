#include "diff/stream_meta.h"

#include <stdlib.h>

#include "base/memory.h"
#include "diff/plan.h"
#include "json/required.h"

const char *const reset_names[] = {"none", "baseline", "resync", "refill", NULL};

void stream_meta_free(struct stream_meta *meta)
{
    json_decref(meta->settings);
    json_decref(meta->source_note);
    free(meta->output_topic);
    free(meta->watermark);
    free(meta->fingerprint_basis);
    free(meta->snapshot);
    json_decref(meta->awaited);
    scopes_meta_free(&meta->scopes);
    columns_free(&meta->columns);
    columns_free(&meta->pinned_types);
    *meta = (struct stream_meta){0};
}

void stream_meta_copy(struct stream_meta *to, const struct stream_meta *from)
{
    struct stream_meta copy = *from;
    json_incref(copy.settings);
    json_incref(copy.source_note);
    json_incref(copy.awaited);
    copy.scopes = scopes_meta_copy(&from->scopes);
    copy.output_topic = memory_string(from->output_topic);
    copy.watermark = memory_string(from->watermark);
    copy.fingerprint_basis = memory_string(from->fingerprint_basis);
    copy.snapshot = memory_string(from->snapshot);
    copy.columns = copy.pinned_types = (struct columns){0};
    columns_copy(&copy.pinned_types, &from->pinned_types);
    columns_copy(&copy.columns, &from->columns);
    stream_meta_free(to);
    *to = copy;
}

json_t *stream_meta_later_reset_to_json(const struct stream_meta *meta)
{
    if (!meta->awaited)
        return json_null();
    return json_pack("{s:s,s:O}", "reset", reset_names[meta->later_reset], "settings", meta->awaited);
}

static void read_later_reset(const json_t *json, struct stream_meta *meta)
{
    int reset = text_find(reset_names, bytes_of(json_doc_get_string(json, "reset")));
    if (reset <= RESET_NONE)
        return;
    meta->later_reset = (enum reset)reset;
    meta->awaited = json_incref(json_object_get(json, "settings"));
}

json_t *stream_meta_to_json(const struct stream_meta *meta)
{
    json_t *json =
        json_pack("{s:O?,s:o,s:I,s:I,s:o,s:o,s:o,s:s,s:I,s:o,s:o,s:o}", "settings", meta->settings,
                  "output_topic", json_doc_string(meta->output_topic), "seq", (json_int_t)meta->seq, "keys",
                  (json_int_t)meta->state.count, "checksum", json_doc_hex64(meta->state.checksum), "columns",
                  columns_to_json(&meta->columns), "watermark", json_doc_string(meta->watermark), "reset",
                  reset_names[meta->reset], "applied_ms", (json_int_t)meta->applied_ms, "snapshot",
                  json_doc_string(meta->snapshot), "time", snapshot_time_to_json(meta->time), "later_reset",
                  stream_meta_later_reset_to_json(meta));
    if (meta->fingerprint_basis)
        json_object_set_new(json, "fingerprint_basis", json_string(meta->fingerprint_basis));
    if (meta->source_note)
        json_object_set(json, "source_note", meta->source_note);
    if (meta->refill_abandoned)
        json_object_set_new(json, "refill_abandoned", json_true());
    if (meta->scopes.is_used)
        json_object_set_new(json, "scopes", scopes_meta_to_json(&meta->scopes));
    if (meta->pinned_types.count)
        json_object_set_new(json, "pinned_types", columns_to_json(&meta->pinned_types));
    return json;
}

bool stream_meta_from_json(const json_t *json, struct stream_meta *out, struct error *err)
{
    struct required required = {0};
    int reset = required_choice(&required, json, "reset", reset_names);
    uint64_t seq = required_count(&required, json, "seq");
    struct state_checksum state = {required_count(&required, json, "keys"),
                                   required_hex64(&required, json, "checksum")};
    int64_t applied_ms = required_int64(&required, json, "applied_ms");
    json_t *settings = json_object_get(json, "settings");
    if (!settings)
        required_note(&required, "settings");
    if (!required_check(&required, ERROR_DAMAGED, err))
        return error_wrap(err, "the state's record of its last snapshot is not whole");
    struct scopes_meta scopes;
    if (!scopes_meta_from_json(json_object_get(json, "scopes"), &scopes, err))
        return false;
    *out = (struct stream_meta){
        .settings = json_is_object(settings) ? json_incref(settings) : NULL,
        .output_topic = memory_string(json_doc_get_string(json, "output_topic")),
        .seq = seq,
        .state = state,
        .watermark = memory_string(json_doc_get_string(json, "watermark")),
        .reset = (enum reset)reset,
        .fingerprint_basis = memory_string(json_doc_get_string(json, "fingerprint_basis")),
        .source_note = json_incref(json_object_get(json, "source_note")),
        .applied_ms = applied_ms,
        .snapshot = memory_string(json_doc_get_string(json, "snapshot")),
        .time = snapshot_time_from_json(json_object_get(json, "time")),
        .refill_abandoned = json_is_true(json_object_get(json, "refill_abandoned")),
        .scopes = scopes,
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

json_t *stream_meta_new_settings(const struct stream_meta *meta, json_t *given)
{
    return meta->settings ? find_unmet(given, meta->settings, meta->output_topic) : NULL;
}

static bool are_awaited(const struct stream_meta *meta, const json_t *settings, const char *topic)
{
    json_t *unmet = find_unmet(meta->awaited, settings, topic);
    bool met = meta->awaited && !unmet;
    json_decref(unmet);
    return met;
}

enum reset stream_meta_reset_for(const struct stream_meta *meta, const struct pipeline *pipeline)
{
    if (!meta->awaited)
        return meta->reset;
    json_t *settings = rules_to_json(&pipeline->rules);
    bool is_due = are_awaited(meta, settings, pipeline->output.topic);
    json_decref(settings);
    return is_due ? meta->later_reset : meta->reset;
}

bool stream_meta_sweeps(const struct stream_meta *meta, const struct pipeline *pipeline)
{
    bool is_scoped = pipeline->rules.scope.count;
    if (meta->scopes.must_sweep && !is_scoped)
        return true;
    if (!meta->settings || !(is_scoped || rules_are_scoped(meta->settings)) ||
        !reset_replaces_state(stream_meta_reset_for(meta, pipeline)))
        return false;
    json_t *settings = rules_to_json(&pipeline->rules);
    bool sweeps = meta->scopes.must_sweep || !rules_same_key(meta->settings, settings);
    json_decref(settings);
    return sweeps;
}

bool stream_meta_check(const struct stream_meta *meta, const struct pipeline *pipeline, struct error *err)
{
    if (!meta->settings)
        return true;
    struct buffer difference = {0};
    json_t *now = rules_to_json(&pipeline->rules);
    const char *topic = pipeline->output.topic;
    bool same_key = rules_same_key(meta->settings, now);
    enum reset reset = stream_meta_reset_for(meta, pipeline);
    bool covered = same_key ? reset != RESET_NONE : reset_replaces_state(reset);
    if (!rules_difference(meta->settings, now, &difference) && topic && meta->output_topic &&
        strcmp(topic, meta->output_topic) != 0)
        buffer_format(&difference, "--output-topic %s, but this run has --output-topic %s",
                      meta->output_topic, topic);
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

static void set_last_snapshot(struct stream_meta *meta, const char *snapshot, struct snapshot_time time)
{
    free(meta->snapshot);
    meta->snapshot = memory_string(snapshot);
    meta->time = time;
}

void stream_meta_reset(struct stream_meta *meta, enum reset reset, json_t *awaited)
{
    reset = stream_meta_needed_reset(meta, reset);
    meta->scopes.untimed_seq = meta->seq;
    scopes_meta_drop_holds(&meta->scopes);
    if (!awaited)
        meta->reset = reset;
    meta->later_reset = awaited ? reset : RESET_NONE;
    json_decref(meta->awaited);
    meta->awaited = json_incref(awaited);
    set_last_snapshot(meta, NULL, (struct snapshot_time){0});
}

void stream_meta_abandon(struct stream_meta *meta, const struct plan_summary *summary)
{
    meta->seq = summary->seq;
    free(meta->fingerprint_basis);
    meta->fingerprint_basis = NULL; /* it does not describe the rows that were stored */
    meta->refill_abandoned |= summary->reset == RESET_REFILL;
    meta->scopes.is_used |= rules_allow_parts(summary->settings);
    meta->scopes.must_sweep |= summary->sweeps;
    if (rules_are_scoped(summary->settings) || summary->sweeps)
        scopes_meta_abandon(&meta->scopes, summary->seq);
    set_last_snapshot(meta, summary->snapshot, summary->time);
    if (!meta->settings) {
        meta->settings = json_incref(summary->settings);
        meta->output_topic = memory_string(summary->output_topic);
        columns_copy(&meta->columns, &summary->columns);
    }
}

static void advance_scopes(struct stream_meta *meta, const struct plan_summary *summary)
{
    struct scopes_meta *scopes = &meta->scopes;
    scopes->is_used |= rules_allow_parts(summary->settings);
    scopes->must_sweep &= !summary->sweeps;
    if (summary->reset == RESET_NONE)
        return;
    scopes->reset = summary->reset;
    scopes->reset_seq = summary->seq;
    scopes->forgets_spared |= summary->forgets_spared;
}

void stream_meta_advance(struct stream_meta *meta, const struct plan_summary *summary, int64_t now_ms)
{
    bool still_awaits = !are_awaited(meta, summary->settings, summary->output_topic);
    advance_scopes(meta, summary);
    stream_meta_copy(meta,
                     &(struct stream_meta){
                         .settings = summary->settings,
                         .output_topic = summary->output_topic ? summary->output_topic : meta->output_topic,
                         .seq = summary->seq,
                         .state = meta->state,
                         .columns = summary->columns,
                         .pinned_types = summary->pinned_types,
                         .watermark = summary->watermark,
                         .source_note = summary->source_note,
                         .fingerprint_basis = summary->fingerprint_basis,
                         .applied_ms = now_ms,
                         .snapshot = summary->snapshot,
                         .time = summary->time,
                         .later_reset = still_awaits ? meta->later_reset : RESET_NONE,
                         .awaited = still_awaits ? meta->awaited : NULL,
                         .scopes = meta->scopes,
                     });
}
