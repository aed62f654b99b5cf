#include "stream/scope_holds.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/log.h"
#include "base/memory.h"

static uint64_t id_of(const json_t *stored)
{
    return (uint64_t)json_doc_get_int64(stored, "number");
}

static json_t *to_json(const struct hold *hold)
{
    const struct held_scopes *scopes = &hold->scopes;
    json_t *report = report_to_json(&hold->report);
    json_object_del(report, "schema");
    json_object_del(report, "end_offsets");
    return json_pack("{sI sI so so sb sb sO? so sI so so so}", "number", (json_int_t)scopes->id, "since_seq",
                     (json_int_t)scopes->since_seq, "settings_digest",
                     json_doc_hex64(scopes->settings_digest), "columns_digest",
                     json_doc_hex64(scopes->columns_digest), "takes_rest", scopes->takes_rest, "has_rows",
                     scopes->has_rows, "snapshot", scopes->location, "digest", json_doc_hex64(scopes->digest),
                     "ts_ms", (json_int_t)scopes->ts_ms, "time", snapshot_time_to_json(hold->time), "report",
                     report, "replaced", hold_replaced_to_json(hold));
}

bool scope_holds_load(const struct stream_meta *meta, size_t index, struct hold *out)
{
    const json_t *stored = json_array_get(meta->scopes.holds, index),
                 *replaced = json_object_get(stored, "replaced");
    json_t *location = json_object_get(stored, "snapshot");

    hold_clear(out);
    if (!stored)
        return false;
    /* An approval checks every scope against its record, so a member that is missing can only fail it. */
    report_from_json(&(struct required){0}, json_object_get(stored, "report"), &out->report);
    out->time = snapshot_time_from_json(json_object_get(stored, "time"));
    out->scopes = (struct held_scopes){.id = id_of(stored),
                                       .since_seq = (uint64_t)json_doc_get_int64(stored, "since_seq"),
                                       .columns_digest = json_doc_get_hex64(stored, "columns_digest"),
                                       .settings_digest = json_doc_get_hex64(stored, "settings_digest"),
                                       .takes_rest = json_is_true(json_object_get(stored, "takes_rest")),
                                       .has_rows = json_is_true(json_object_get(stored, "has_rows")),
                                       .location = json_is_object(location) ? json_incref(location) : NULL,
                                       .digest = json_doc_get_hex64(stored, "digest"),
                                       .ts_ms = json_doc_get_int64(stored, "ts_ms")};
    for (size_t i = 0; i < json_array_size(replaced); i++) {
        const json_t *earlier = json_array_get(replaced, i);
        if (json_doc_get_string(earlier, "id"))
            hold_add_replaced(out, json_doc_get_string(earlier, "id"),
                              json_doc_get_hex64(earlier, "absent_digest"));
    }
    return true;
}

const struct hold *scope_holds_next(const struct stream_meta *meta, const struct hold *whole, size_t index,
                                    struct hold *room)
{
    if (hold_is_set(whole) && !whole->scopes.id)
        return index ? NULL : whole;
    return scope_holds_load(meta, index, room) ? room : NULL;
}

bool scope_holds_has(const struct stream_meta *meta, uint64_t id)
{
    for (size_t i = id ? scope_holds_count(meta) : 0; i-- > 0;)
        if (id_of(json_array_get(meta->scopes.holds, i)) == id)
            return true;
    return false;
}

static void replace_holds(struct stream_meta *meta, json_t *holds)
{
    scopes_meta_drop_holds(&meta->scopes);
    if (json_array_size(holds))
        meta->scopes.holds = holds;
    else
        json_decref(holds);
}

static bool has_scope(const json_t *scopes, const json_t *scope)
{
    for (size_t i = 0; i < json_array_size(scopes); i++)
        if (json_equal(json_array_get(scopes, i), scope))
            return true;
    return false;
}

static void remove_scopes(struct report *report, const json_t *taken, uint64_t count)
{
    json_t *left = json_array();
    for (size_t i = 0; i < json_array_size(report->scopes); i++)
        if (!has_scope(taken, json_array_get(report->scopes, i)))
            json_array_append(left, json_array_get(report->scopes, i));
    json_decref(report->scopes);
    report->scopes = left;
    report->scope_count -= MIN_OF(count, report->scope_count);
}

static void inherit_approvals(struct hold *heir, const struct hold *replaced)
{
    for (size_t i = 0; i < replaced->replaced_count; i++)
        hold_add_replaced(heir, replaced->replaced[i].id, replaced->replaced[i].absent_digest);
    hold_add_replaced(heir, replaced->report.snapshot, replaced->report.absent_digest);
    heir->scopes.since_seq = replaced->scopes.since_seq;
}

static uint64_t digest_settings(const struct plan_summary *summary)
{
    struct buffer text = {0};
    json_doc_write(&text, json_pack("[O?]", summary->settings));
    uint64_t digest = digest_quick(buffer_bytes(&text), 0);
    buffer_free(&text);
    return digest;
}

/* The holds that are left. `heir` may be NULL. */
static json_t *release(const struct stream_meta *meta, const struct plan_summary *summary, struct hold *heir)
{
    json_t *left = json_array();
    struct hold hold = {0};
    uint64_t settings_digest = digest_settings(summary);

    for (size_t i = 0; i < scope_holds_count(meta); i++) {
        json_t *stored = json_array_get(meta->scopes.holds, i);
        char name[24];
        if (json_doc_get_hex64(stored, "settings_digest") != settings_digest)
            continue;
        (void)snprintf(name, sizeof name, "%" PRIu64, id_of(stored));
        uint64_t count = (uint64_t)json_doc_get_int64(summary->released, name);
        if (!count) {
            json_array_append(left, stored);
            continue;
        }
        scope_holds_load(meta, i, &hold);
        remove_scopes(&hold.report, summary->scopes, count);
        if (hold.report.scope_count)
            json_array_append_new(left, to_json(&hold));
        else if (heir && heir->report.absent_digest == hold.report.absent_digest)
            inherit_approvals(heir, &hold);
    }
    hold_clear(&hold);
    return left;
}

void scope_holds_release(struct stream_meta *meta, const struct plan_summary *summary)
{
    if (scope_holds_count(meta))
        replace_holds(meta, release(meta, summary, NULL));
}

void scope_holds_add(struct stream_meta *meta, const struct plan_summary *summary, struct hold *hold)
{
    json_t *holds = release(meta, summary, hold);

    hold->scopes.settings_digest = digest_settings(summary);
    json_array_append_new(holds, to_json(hold));
    if (json_array_size(holds) > SCOPE_HOLDS_KEPT) {
        log_warning("%s: more than %d snapshots are held, so the oldest, %s, can no longer be approved",
                    summary->stream, SCOPE_HOLDS_KEPT,
                    json_doc_get_string(json_object_get(json_array_get(holds, 0), "report"), "snapshot"));
        json_array_remove(holds, 0);
    }
    replace_holds(meta, holds);
    meta->scopes.last_hold_id = hold->scopes.id;
    meta->scopes.is_used = true;
}

void scope_holds_remove(struct stream_meta *meta, uint64_t id)
{
    json_t *left = json_array();
    for (size_t i = 0; i < scope_holds_count(meta); i++)
        if (id_of(json_array_get(meta->scopes.holds, i)) != id)
            json_array_append(left, json_array_get(meta->scopes.holds, i));
    replace_holds(meta, left);
}

bool scope_holds_check_approval(const struct stream_meta *meta, const struct hold *hold, const char *id,
                                struct error *err)
{
    if (hold_check_approval(hold, id, err))
        return true;
    if (scope_holds_count(meta) < 2 || !id || strcmp(id, hold->report.snapshot) == 0)
        return false;
    error_put(err, ERROR_INPUT, "snapshot %s is not held, or cannot be approved", id);
    return error_hint(err, "`snapcdc held` lists the %zu that are held", scope_holds_count(meta));
}
