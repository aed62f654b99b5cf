#include "stream/status.h"

#include <stdlib.h>

#include "base/memory.h"
#include "stream/scope_holds.h"

enum { OUTCOMES_KEPT = 16 };

void command_outcomes_add(struct command_outcomes *outcomes, uint64_t ticket, const char *refusal)
{
    if (outcomes->count == OUTCOMES_KEPT) {
        free(outcomes->items[0].refusal);
        memmove(outcomes->items, outcomes->items + 1, --outcomes->count * sizeof *outcomes->items);
    }
    outcomes->items = memory_resize(outcomes->items, outcomes->count + 1, sizeof *outcomes->items);
    outcomes->items[outcomes->count++] = (struct command_outcome){ticket, memory_string(refusal)};
}

void command_outcomes_free(struct command_outcomes *outcomes)
{
    for (size_t i = 0; i < outcomes->count; i++)
        free(outcomes->items[i].refusal);
    free(outcomes->items);
    *outcomes = (struct command_outcomes){0};
}

const struct command_outcome *command_outcomes_find(const struct command_outcomes *outcomes, uint64_t ticket)
{
    for (size_t i = 0; i < outcomes->count; i++)
        if (outcomes->items[i].ticket == ticket)
            return &outcomes->items[i];
    return NULL;
}

json_t *command_outcomes_to_json(const struct command_outcomes *outcomes)
{
    json_t *json = json_array();
    for (size_t i = 0; i < outcomes->count; i++)
        json_array_append_new(json, json_pack("{so so}", "ticket", json_doc_hex64(outcomes->items[i].ticket),
                                              "refusal", json_doc_string(outcomes->items[i].refusal)));
    return json;
}

void stream_status_free(struct stream_status *status)
{
    free(status->stream);
    stream_meta_free(&status->meta);
    hold_clear(&status->hold);
    report_list_free(&status->reports);
    command_outcomes_free(&status->commands);
    free(status->lost_output);
    free(status->failure);
    *status = (struct stream_status){0};
}

/* The cause, if the last poll failed; or NULL. */
static const char *failure_of(const struct stream_status *status)
{
    const struct report *last =
        status->reports.count ? &status->reports.items[status->reports.count - 1] : NULL;
    return last && last->status == STATUS_FAILED ? last->reason : NULL;
}

bool stream_status_is_held(const struct stream_status *status)
{
    return hold_is_set(&status->hold) || scope_holds_count(&status->meta);
}

json_t *stream_status_holds_to_json(const struct stream_status *status)
{
    json_t *reports = json_array();
    struct hold room = {0};
    const struct hold *hold;
    for (size_t i = 0; (hold = scope_holds_next(&status->meta, &status->hold, i, &room)); i++)
        json_array_append_new(reports, report_to_json(&hold->report));
    return reports;
}

const char *stream_status_phase(const struct stream_status *status)
{
    if (status->is_publishing)
        return "publishing";
    if (failure_of(status))
        return "failed";
    if (stream_status_is_held(status))
        return "held";
    if (!status->has_started)
        return "new";
    return status->lag > 0 ? "reading" : "idle";
}

const char *stream_status_failure(const struct stream_status *status)
{
    return status->failure ? status->failure : failure_of(status);
}

char *stream_failure_text(const struct error *error)
{
    return memory_format("%s%s%s", error->message, *error->hint ? "; " : "", error->hint);
}

const char *stream_status_health(const struct stream_status *status)
{
    if (stream_status_failure(status) || status->lost_output)
        return "failed";
    return status->worker == WORKER_ABSENT ? "no worker" : "ok";
}

json_t *stream_status_to_json(const struct stream_status *status)
{
    const struct stream_meta *meta = &status->meta;
    const char *pending = meta->reset == RESET_NONE ? NULL : reset_names[meta->reset];
    /* With none pending, the first release has "none" for a local stream and null for one in Kafka, and
     * scripts may rely on either. `pending_reset` is the same for both. */
    const char *reset = status->is_local ? reset_names[meta->reset] : pending;
    json_t *json =
        json_pack("{so si ss sI sI ss? sI}", "stream", json_doc_string(status->stream), "shard",
                  status->shard, "phase", stream_status_phase(status), "seq", (json_int_t)meta->seq, "keys",
                  (json_int_t)meta->state.count, "reset", reset, "applied_ms", (json_int_t)meta->applied_ms);
    json_object_set_new(json, "lag", status->lag < 0 ? json_null() : json_integer(status->lag));
    json_t *holds = stream_status_holds_to_json(status);
    json_object_set(json, "held", json_array_size(holds) ? json_array_get(holds, 0) : json_null());
    json_object_set_new(json, "holds", holds);
    json_object_set_new(json, "failure", json_doc_string(stream_status_failure(status)));
    json_object_set_new(json, "health", json_string(stream_status_health(status)));
    json_object_set_new(json, "worker",
                        status->worker == WORKER_UNKNOWN ? json_null()
                                                         : json_boolean(status->worker == WORKER_PRESENT));
    json_object_set_new(json, "reports", report_list_to_json(&status->reports));
    json_object_set_new(json, "replaced", hold_replaced_to_json(&status->hold));
    json_object_set_new(json, "commands", command_outcomes_to_json(&status->commands));
    json_object_set_new(json, "pending_reset", json_doc_string(pending));
    json_object_set_new(json, "later_reset", stream_meta_later_reset_to_json(meta));
    json_object_set_new(json, "lost_output", json_doc_string(status->lost_output));
    return json;
}

struct stream_status *status_list_add(struct status_list *list)
{
    list->items = memory_resize(list->items, list->count + 1, sizeof *list->items);
    list->items[list->count] = (struct stream_status){0};
    return &list->items[list->count++];
}

void status_list_free(struct status_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        stream_status_free(&list->items[i]);
    free(list->items);
    *list = (struct status_list){0};
}
