#include "shard/decide.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"
#include "shard/log_backend.h"
#include "shard/topic_loss.h"

enum { QUEUED_REPORTS = 500 };

/* A snapshot whose rows are in the input topic. */
struct topic_snapshot {
    struct stream_snapshot base; /* first, to be cast */
    struct publisher *publisher;
    struct input_reader *reader;
    struct snapshot *records;  /* the boundary's until it is decided, or our own if it is read again */
    char *id, *covers, *since; /* outlive `records` */

    bool is_reread; /* from a checkpoint, so its rows must read as they did */
    uint64_t digest;
};

bool decide_confirm_topics(struct publisher *publisher, struct input_reader *reader, struct error *err)
{
    return input_reader_confirm(reader, err) && topic_loss_confirm_outputs(publisher, err);
}

static bool collect(struct stream_snapshot *base, struct collector **out, struct error *err)
{
    struct topic_snapshot *snapshot = (struct topic_snapshot *)base;
    const struct snapshot *records = snapshot->records;
    struct collected collected;

    const struct shard_options *options = snapshot->publisher->options;
    if (options->boundary.by_partition && options->boundary.scoped && !records->covers) {
        error_put(err, ERROR_INPUT, "it does not declare its scope, which --shards partition needs");
        return error_hint(
            err,
            "a shard that gets no row of a scope could not tell that it is empty; send it with --covers");
    }
    bool ok = input_reader_collect(snapshot->reader, snapshot->records,
                                   snapshot->is_reread || base->needs_every_row, &collected, err);
    *out = collected.collector;
    base->is_gone = collected.gone;
    base->rows = records->rows;
    if (!ok || (input_reader_unconfirmed(snapshot->reader) &&
                !decide_confirm_topics(snapshot->publisher, snapshot->reader, err)))
        return false;
    if (!snapshot->is_reread) {
        base->ts_ms = collected.ts_ms;
    } else if (collector_digest(collected.collector) != snapshot->digest) {
        base->is_gone = true;
        return error_set(err, ERROR_INPUT, "its rows no longer read as they did");
    }
    base->time = checkpoint_snapshot_time(records->time, records->first_ms, base->ts_ms);
    return true;
}

/* With no count to check, the first snapshot of a topic that was made again may have lost its start. */
static bool check_start(struct stream_snapshot *base, const struct plan_summary *summary, struct error *err)
{
    const struct publisher *publisher = ((struct topic_snapshot *)base)->publisher;
    if (!publisher->epoch.checkpoint.input_remade || publisher->options->boundary.kind != BOUNDARY_GAP ||
        !summary->absent)
        return true;
    base->is_gone = true;
    error_put(err, ERROR_INPUT, "it lacks keys, and its first rows may have been deleted with topic %s",
              publisher->options->topic);
    return error_hint(err, "nothing was published; the next scan brings the table up to date");
}

static void mark_decided(struct publisher *publisher, struct input_reader *reader, struct snapshot *records)
{
    boundary_mark_decided(input_reader_boundary(reader), records);
    publisher->epoch.checkpoint.input_remade = false;
    publisher->epoch.dirty = true;
}

static void pass_over(struct publisher *publisher, struct input_reader *reader,
                      const struct boundary_result *result)
{
    static const enum status statuses[] = {[SNAPSHOT_INCOMPLETE] = STATUS_INCOMPLETE,
                                           [SNAPSHOT_REJECTED] = STATUS_REJECTED,
                                           [SNAPSHOT_SKIPPED] = STATUS_SKIPPED};
    struct stream stream = log_backend_stream(publisher);
    struct stream_snapshot snapshot = {.id = result->snapshot->id,
                                       .started_ms = publisher->log->wall_ms(publisher->log),
                                       .rows = result->snapshot->rows,
                                       .covers = result->snapshot->covers,
                                       .order_ms = result->snapshot->first_ms};

    /* This backend only queues the report, which cannot fail. */
    if (result->status != SNAPSHOT_LATE_MARKERS)
        stream_pass_over(&stream, &snapshot, statuses[result->status], &result->cause, &(struct error){0});
    mark_decided(publisher, reader, result->snapshot);
}

static void warn_if_late(const struct topic_snapshot *snapshot)
{
    struct stream stream = log_backend_stream(snapshot->publisher);
    struct predecessors before = stream_predecessors(&stream);
    if (boundary_is_late(input_reader_boundary(snapshot->reader), snapshot->records))
        log_warning("%s: snapshot %s has earlier timestamps than snapshot %s, but was complete after it",
                    stream.name, snapshot->id, before.held.id ? before.held.id : before.applied.id);
}

static void decided(struct stream_snapshot *base, enum status status)
{
    struct topic_snapshot *snapshot = (struct topic_snapshot *)base;
    struct boundary_result older;

    if (status != STATUS_SKIPPED)
        warn_if_late(snapshot);
    if (status == STATUS_APPLIED || status == STATUS_HELD) {
        while (boundary_overtake(input_reader_boundary(snapshot->reader), snapshot->records, &older))
            pass_over(snapshot->publisher, snapshot->reader, &older);
        base->location = snapshot_to_json(snapshot->records);
    }
    /* It was complete and its time was checked, so it counts as the newest whatever its timestamps. */
    base->order_ms = MAX_OF(base->order_ms, snapshot->publisher->epoch.outcome.order_ms);
    mark_decided(snapshot->publisher, snapshot->reader, snapshot->records);
    snapshot->records = NULL;
}

static struct topic_snapshot topic_snapshot_of(struct publisher *publisher, struct input_reader *reader,
                                               struct snapshot *records)
{
    static const struct snapshot_input input = {collect, check_start, decided};
    char *id = memory_string(records->id), *covers = memory_string(records->covers),
         *since = memory_string(records->since);
    return (struct topic_snapshot){
        .base = {.id = id,
                 .time = checkpoint_snapshot_time(records->time, records->first_ms, records->first_ms),
                 .started_ms = publisher->log->wall_ms(publisher->log),
                 .rows = records->rows,
                 .covers = covers,
                 .since = since,
                 .began_ms = records->first_ms,
                 .input = &input,
                 .order_ms = records->first_ms},
        .publisher = publisher,
        .reader = reader,
        .records = records,
        .id = id,
        .covers = covers,
        .since = since};
}

static struct topic_snapshot snapshot_of_ref(struct publisher *publisher, struct input_reader *reader,
                                             const struct snapshot_ref *ref)
{
    struct topic_snapshot snapshot =
        topic_snapshot_of(publisher, reader, snapshot_from_json(ref->location, input_reader_range(reader)));
    snapshot.base.ts_ms = ref->ts_ms;
    snapshot.base.location = json_incref(ref->location);
    if (!json_object_get(ref->location, "ranges"))
        snapshot.base.input = NULL;
    snapshot.is_reread = true;
    snapshot.digest = ref->digest;
    return snapshot;
}

static void topic_snapshot_free(struct topic_snapshot *snapshot)
{
    stream_snapshot_free(&snapshot->base);
    if (snapshot->is_reread)
        snapshot_free(snapshot->records);
    free(snapshot->id);
    free(snapshot->covers);
    free(snapshot->since);
}

static bool decide_complete(struct publisher *publisher, struct input_reader *reader,
                            struct snapshot *records, struct error *err)
{
    struct stream stream = log_backend_stream(publisher);
    struct topic_snapshot snapshot = topic_snapshot_of(publisher, reader, records);

    bool ok = stream_decide(&stream, &snapshot.base, &(struct decision){0}, err);
    if (!ok && snapshot.records)
        error_put_place(err, "snapshot %s", snapshot.id);
    topic_snapshot_free(&snapshot);
    return ok;
}

static bool next_result(struct publisher *publisher, struct boundary *boundary,
                        struct boundary_result *result)
{
    struct stream stream = log_backend_stream(publisher);
    struct predecessors before = stream_predecessors(&stream);

    boundary_set_predecessors(boundary, &before);
    if (!boundary_next(boundary, result))
        return false;
    const struct snapshot *other =
        result->snapshot->repeat ? NULL : boundary_logged_earlier(boundary, result->snapshot);
    if (other)
        log_warning("%s: snapshot %s is before snapshot %s in the log, but after it by timestamp, and so is "
                    "taken after it; check the producers' clocks",
                    stream.name, other->id, result->snapshot->id);
    return true;
}

bool decide_waiting(struct publisher *publisher, struct input_reader *reader, int64_t deadline_ms, bool *any,
                    struct error *err)
{
    struct boundary_result result;

    *any = false;
    while ((!*any || publisher->log->steady_ms(publisher->log) < deadline_ms) &&
           publisher->epoch.reports.count < QUEUED_REPORTS &&
           next_result(publisher, input_reader_boundary(reader), &result)) {
        if (!*any && !decide_confirm_topics(publisher, reader, err))
            return false;
        *any = true;
        if (result.status != SNAPSHOT_COMPLETE)
            pass_over(publisher, reader, &result);
        else if (!decide_complete(publisher, reader, result.snapshot, err))
            return false;
    }
    return !publisher->epoch.dirty || publisher_commit(publisher, err);
}

bool decide_approve(struct publisher *publisher, struct input_reader *reader, uint64_t ticket,
                    struct error *err)
{
    struct topic_snapshot snapshot = snapshot_of_ref(publisher, reader, &publisher->epoch.checkpoint.held);
    bool ok = log_backend_approve(publisher, &snapshot.base, ticket, err);
    topic_snapshot_free(&snapshot);
    return ok;
}

bool decide_show_held(struct publisher *publisher, struct input_reader *reader, struct error *err)
{
    struct checkpoint *checkpoint = &publisher->epoch.checkpoint;
    bool ok = true;
    for (size_t i = 0; ok && checkpoint_select_hold(checkpoint, i); i++) {
        struct topic_snapshot snapshot = snapshot_of_ref(publisher, reader, &checkpoint->held);
        ok = log_backend_show_held(publisher, &snapshot.base, err);
        topic_snapshot_free(&snapshot);
    }
    return ok;
}

bool decide_resume(struct publisher *publisher, struct input_reader *reader, struct error *err)
{
    struct topic_snapshot snapshot =
        snapshot_of_ref(publisher, reader, &publisher->epoch.checkpoint.progress->snapshot);
    bool ok = log_backend_resume(publisher, &snapshot.base, err);
    topic_snapshot_free(&snapshot);
    return ok;
}
