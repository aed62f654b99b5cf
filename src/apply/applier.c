#include "apply/applier.h"

#include <inttypes.h>
#include <stdlib.h>

#include "apply/committer.h"
#include "apply/failed.h"
#include "apply/file_position.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"

/* Retries that take longer than a second may use a tenth of the time. */
enum { QUICK_RETRY_MS = 1000, RETRY_SHARE = 10 };

/* With no new events, refused rows are tried at intervals that double. */
enum { FIRST_QUIET_RETRY_MS = 1000, LONGEST_QUIET_RETRY_MS = 30000 };

struct event_counts {
    uint64_t written, deleted, refused;
    uint64_t skipped; /* applied before */
    uint64_t stale;   /* older than their key's newest */
};

/* An open target, with its counts and the schedule of its retries. */
struct route {
    char *asked; /* the name, which the destination may spell in another case */
    struct target *target;
    uint64_t seq;  /* the highest met */
    int64_t added; /* events */
    bool skipped_any;
    bool retry_due;
    int64_t retry_after_ms;
    int64_t retried_ms, quiet_retry_ms;
    int64_t failed;
    struct event_counts counts; /* since the last log line */
    struct route *next;
};

struct applier {
    const struct apply_options *options;
    struct destination *destination;
    struct route *routes;
    struct route *current; /* that the edits are for */
    struct buffer stream;  /* that chose it; for whole events, the last that was named */
    struct edits edits;
    struct offsets offsets;
    bool offsets_moved;
    struct file_position file_position;
    struct committer committer;
    struct route *committing; /* whose batch the committer has; NULL once that is counted */
};

bool applier_needs_stream(const struct applier *applier)
{
    return strstr(applier->destination->pattern, STREAM_TOKEN) != NULL;
}

static bool find_route(struct applier *applier, const char *name, struct route **out, struct error *err)
{
    for (*out = applier->routes; *out; *out = (*out)->next)
        if (strcmp((*out)->asked, name) == 0)
            return true;
    struct target *target = NULL;
    if (!applier->destination->calls->open(applier->destination, name, &target, err))
        return false;
    for (*out = applier->routes; *out; *out = (*out)->next) {
        if (strcmp((*out)->target->name, target->name) == 0) {
            target->calls->close(target);
            return true;
        }
    }
    *out = memory_new(1, sizeof **out);
    **out = (struct route){
        .asked = memory_string(name), .target = target, .retry_due = true, .next = applier->routes};
    applier->routes = *out;
    return true;
}

static bool open_targets(struct applier *applier, struct error *err)
{
    struct destination *destination = applier->destination;
    struct strings names = {0};
    bool ok = applier_needs_stream(applier)
                  ? destination->calls->list(destination, &names, err)
                  : find_route(applier, destination->pattern, &applier->current, err);
    for (size_t i = 0; ok && i < names.count; i++)
        ok = find_route(applier, names.items[i], &applier->current, err);
    strings_free(&names);
    return ok && (!applier->routes || !applier->options->topic ||
                  destination->calls->read_offsets(destination, &applier->offsets, err));
}

bool applier_check(const struct apply_options *options, struct error *err)
{
    struct destination *destination = NULL;
    bool ok = destination_new(options, APPLY_WRITE, &destination, err);
    if (destination)
        destination->calls->close(destination);
    return ok;
}

bool applier_open(const struct apply_options *options, struct applier **out, struct error *err)
{
    struct applier *applier = *out = memory_new(1, sizeof *applier);
    applier->options = options;
    memory_return_promptly(); /* tcmalloc would keep the batches' freed blocks, and nearly double the memory
                               */
    if (!destination_new(options, APPLY_WRITE, &applier->destination, err))
        return false;
    applier->edits.whole_events = applier->committer.edits.whole_events = applier->destination->whole_events;
    if (applier->destination->whole_events)
        buffer_set(&applier->stream, bytes_of(options->stream));
    return applier->destination->calls->connect(applier->destination, err) && open_targets(applier, err);
}

void applier_close(struct applier *applier)
{
    if (!applier)
        return;
    committer_free(&applier->committer);
    while (applier->routes) {
        struct route *route = applier->routes;
        applier->routes = route->next;
        route->target->calls->close(route->target);
        free(route->asked);
        free(route);
    }
    if (applier->destination)
        applier->destination->calls->close(applier->destination);
    free(applier->offsets.items);
    buffer_free(&applier->stream);
    edits_free(&applier->edits);
    file_position_free(&applier->file_position);
    free(applier);
}

const struct offsets *applier_offsets(const struct applier *applier)
{
    return &applier->offsets;
}

const struct offsets *applier_target_offsets(const struct applier *applier, size_t index)
{
    const struct route *route = applier->routes;
    while (route && index--)
        route = route->next;
    return route ? &route->target->offsets : NULL;
}

bool applier_rewind(struct applier *applier, int64_t first_ts_ms, bool *rewound, struct error *err)
{
    *rewound = false;
    struct target *target = applier_needs_stream(applier) ? NULL : applier->current->target;
    if (target && target->calls->rewind && !target->calls->rewind(target, first_ts_ms, rewound, err))
        return false;
    if (*rewound)
        applier->offsets.count = 0;
    return true;
}

void applier_advance(struct applier *applier, size_t partition, int64_t next_offset)
{
    struct partition_offset *position = offsets_at(&applier->offsets, partition);
    if (next_offset <= position->next)
        return;
    position->next = next_offset;
    applier->offsets_moved = true;
}

void applier_skip(struct applier *applier, const struct record *record)
{
    size_t partition = (size_t)record->origin.partition;
    offsets_at(&applier->offsets, partition)->last = offsets_describe(record);
    applier_advance(applier, partition, record->origin.offset + 1);
}

/* Waits for the last batch, and counts its events. */
static bool wait_for_commit(struct applier *applier, struct error *err)
{
    struct edits *edits = &applier->committer.edits;
    struct route *route = applier->committing;
    if (!committer_wait(&applier->committer, err))
        return false;
    if (!route)
        return true;
    struct event_counts *counts = &route->counts, before = *counts;
    for (const struct edit *edit = edits->items; edit < edits->items + edits->count; edit++) {
        if (edit->refusal)
            counts->refused++;
        else if (edit->order == ORDER_STALE)
            counts->stale++;
        else
            ++*(edit->op == OP_DELETED ? &counts->deleted : &counts->written);
    }
    struct apply_stats *stats = applier->options->stats;
    if (stats) {
        stats->written += (int64_t)(counts->written - before.written);
        stats->deleted += (int64_t)(counts->deleted - before.deleted);
        stats->refused += (int64_t)(counts->refused - before.refused);
    }
    route->retry_due = route->retry_due || edits->count;
    applier->committing = NULL;
    edits_clear(edits);
    log_progress("%s %s: %" PRIu64 " events", applier->destination->noun, route->target->name,
                 counts->written + counts->deleted + counts->refused);
    return true;
}

/* A commit in the background has the destination, and borrows the segment's texts. Reading touches those
 * only at a new target, snapshot or segment, and each of those begins with applier_commit(). */
static bool start_commit(struct applier *applier, enum commit_mode mode, struct error *err)
{
    edits_sort(&applier->edits);
    if (!wait_for_commit(applier, err))
        return false;
    if (!applier->current || (!applier->edits.count && !applier->offsets_moved))
        return true;
    committer_prepare(&applier->committer, applier->current->target, &applier->edits,
                      applier->options->topic
                          ? (struct input_position){.offsets = &applier->offsets}
                          : (struct input_position){.segment = &applier->file_position.segment});
    applier->committing = applier->current;
    applier->offsets_moved = false;
    committer_start(&applier->committer, mode);
    return true;
}

bool applier_commit(struct applier *applier, struct error *err)
{
    return start_commit(applier, COMMIT_NOW, err) && wait_for_commit(applier, err);
}

/* An event that was refused counts as what became of it. */
static void count_retried(struct event_counts *counts, const struct retry_counts *retried)
{
    uint64_t written = MIN_OF(counts->refused, retried->written);
    uint64_t deleted = MIN_OF(counts->refused - written, retried->deleted);
    counts->written += written;
    counts->deleted += deleted;
    counts->refused = MIN_OF(counts->refused - written - deleted, (uint64_t)retried->left);
}

static bool retry(struct applier *applier, struct route *route, enum applier_input input, struct error *err)
{
    int64_t start_ms = clock_steady_ms();
    bool due = route->retry_due || (route->failed && start_ms >= route->retried_ms + route->quiet_retry_ms);
    if (!due || (input == APPLIER_PAUSE && start_ms < route->retry_after_ms))
        return true;
    int64_t before = route->failed;
    struct retry_counts retried = {0};
    if (!failed_retry(route->target, &applier->edits, &retried, err))
        return false;
    count_retried(&route->counts, &retried);
    struct apply_stats *stats = applier->options->stats;
    if (stats) {
        stats->written += (int64_t)retried.written;
        stats->deleted += (int64_t)retried.deleted;
        stats->kept += retried.left - before;
    }
    route->failed = retried.left;
    route->retried_ms = clock_steady_ms();
    route->quiet_retry_ms =
        route->retry_due ? FIRST_QUIET_RETRY_MS : MIN_OF(2 * route->quiet_retry_ms, LONGEST_QUIET_RETRY_MS);
    int64_t took_ms = route->retried_ms - start_ms;
    route->retry_after_ms = route->failed && took_ms > QUICK_RETRY_MS ? start_ms + RETRY_SHARE * took_ms : 0;
    route->retry_due = false;
    if (route->failed && route->failed != before)
        log_warning("%s %s: %s refuses %" PRId64 " of the rows; apply --failed shows them and why",
                    applier->destination->noun, route->target->name, applier->destination->name,
                    route->failed);
    else if (before && !route->failed)
        log_info("%s %s: no row is refused any more", applier->destination->noun, route->target->name);
    return true;
}

static bool choose_route(struct applier *applier, const struct change *change, struct error *err)
{
    if (!applier_needs_stream(applier) ||
        (applier->stream.size && bytes_equal(buffer_bytes(&applier->stream), change->stream)))
        return true;
    if (!change->stream.size || memchr(change->stream.data, 0, change->stream.size)) {
        error_put(err, ERROR_INPUT, "an event names no stream for {stream} in --table");
        return error_hint(err, "pass --stream");
    }
    if (!applier_commit(applier, err))
        return false;
    buffer_set(&applier->stream, change->stream);
    char *name = destination_expand(applier->destination->pattern, buffer_string(&applier->stream));
    bool ok = find_route(applier, name, &applier->current, err);
    free(name);
    return ok;
}

static bool check_event(const struct change *change, struct error *err)
{
    bool tombstone = change->format == OUTPUT_UPSERT && change->op == OP_DELETED;
    if (change->format > OUTPUT_DEBEZIUM_CONNECT && !tombstone) {
        error_put(err, ERROR_INPUT, "apply reads only json, avro and debezium events");
        return error_hint(err, "publish with --output-format json or avro");
    }
    bool keyed = false;
    for (uint32_t i = 0; change->key.kind == VALUE_OBJECT && i < change->key.size; i++)
        keyed = keyed || change->key.members[i].value.kind != VALUE_NULL;
    if (keyed || (change->key.kind == VALUE_NULL && change->op != OP_DELETED))
        return true;
    return error_set(err, ERROR_INPUT, "the event's key is wholly null");
}

static bool is_applied(struct applier *applier, const struct change *change, const struct origin *origin,
                       bool *applied, struct error *err)
{
    struct target *target = applier->current->target;
    if (origin) {
        *applied = origin->offset < offsets_get(&target->offsets, (size_t)origin->partition).next;
        return true;
    }
    bool starts = file_position_next(&applier->file_position, change);
    return (!starts || applier_commit(applier, err)) &&
           file_position_check(&applier->file_position, target, change, starts, applied, err);
}

/* There are two batches, and an arena's blocks double, so each can take twice what it holds. */
static bool is_full(const struct applier *applier)
{
    return applier->edits.size_bytes >= applier->options->memory_bytes / 8 ||
           applier->edits.count == applier->destination->batch_limit;
}

static bool add_event(struct applier *applier, const struct change *change, const struct record *record,
                      struct error *err)
{
    const struct origin *origin = record ? &record->origin : NULL;
    bool applied = false;
    if (!check_event(change, err) || !choose_route(applier, change, err) ||
        !is_applied(applier, change, origin, &applied, err))
        return false;
    struct route *route = applier->current;
    if (applied) {
        route->counts.skipped++;
        route->skipped_any = true;
        if (record)
            applier_skip(applier, record);
        return true;
    }
    if (change->seq > route->seq) {
        if (route->seq && !(applier_commit(applier, err) && retry(applier, route, APPLIER_PAUSE, err)))
            return false;
        route->seq = change->seq;
    }
    route->added++;
    while (!edits_add(&applier->edits, change, origin))
        if (!applier_commit(applier, err))
            return false;
    if (record)
        applier_skip(applier, record);
    else
        file_position_advance(&applier->file_position);
    return !is_full(applier) || start_commit(applier, COMMIT_IN_BACKGROUND, err);
}

bool applier_add(struct applier *applier, const struct change *change, const struct record *record,
                 struct error *err)
{
    if (!applier->destination->whole_events)
        return add_event(applier, change, record, err);

    /* A tombstone may name no stream, and must still be ordered among its key's events. */
    struct change named = *change;
    if (change->stream.size)
        buffer_set(&applier->stream, change->stream);
    named.stream = buffer_bytes(&applier->stream);
    return add_event(applier, &named, record, err);
}

bool applier_declare(struct applier *applier, const struct change *change, struct error *err)
{
    if (!choose_route(applier, change, err))
        return false;
    struct target *target = applier->current->target;
    edits_declare(&applier->edits, change);
    bool ok = target->calls->commit(target, &applier->edits, (struct input_position){0}, err);
    edits_clear(&applier->edits);
    return ok;
}

static void log_counts(const char *noun, struct route *route)
{
    struct event_counts *counts = &route->counts;
    struct buffer stale = {0};
    if (counts->stale)
        buffer_format(&stale, ", %" PRIu64 " older than the %s's", counts->stale, noun);
    log_info("%s %s: %" PRIu64 " written, %" PRIu64 " deleted, %" PRIu64 " refused, %" PRIu64
             " applied before%s",
             noun, route->target->name, counts->written, counts->deleted, counts->refused, counts->skipped,
             buffer_string(&stale));
    buffer_free(&stale);
    *counts = (struct event_counts){0};
}

/* A stream's first snapshot has no deletes, so it cannot end what another tool left current. */
static bool check_takeover(const struct applier *applier, struct route *route, struct error *err)
{
    struct target *target = route->target;
    int64_t live = 0;
    if (!applier->options->history || applier->options->topic || route->seq != 1 || route->skipped_any ||
        !target->calls->count_live)
        return true;
    if (!target->calls->count_live(target, &live, err))
        return false;
    if (live > route->added)
        log_warning("table %s: %" PRId64
                    " of its current versions have keys that the stream's first snapshot "
                    "lacks, and no event will end them; end them with an UPDATE if those rows are gone",
                    target->name, live - route->added);
    return true;
}

bool applier_flush(struct applier *applier, enum applier_input input, struct error *err)
{
    if (!applier_commit(applier, err))
        return false;
    for (struct route *route = applier->routes; route; route = route->next) {
        const struct event_counts *counts = &route->counts;
        if (!retry(applier, route, input, err) ||
            (input == APPLIER_END && !check_takeover(applier, route, err)))
            return false;
        if (input == APPLIER_END || counts->written || counts->deleted || counts->refused ||
            counts->skipped || counts->stale)
            log_counts(applier->destination->noun, route);
    }
    return true;
}
