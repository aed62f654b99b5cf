/* A shard that reads its source itself, on a schedule.
 *
 * It fences before it reads, so a reading is published only if no other worker has published since it began.
 *
 * A reading cannot be repeated. One whose publishing was interrupted is therefore reported as incomplete, and
 * a new poll sends the rest. The plan of one that is held is kept on disk for `approve`; where that file is
 * missing, the source is read again, and published if it is held for the very same keys and columns. */
#include "shard/shard_kind.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "base/memory.h"
#include "shard/commands.h"
#include "shard/log_backend.h"
#include "shard/partition_read.h"
#include "shard/topic_loss.h"

enum {
    LONG_AGO_MS = 1,    /* as the time of the last poll, makes the next one due under any schedule */
    ATTEMPTS_A_POLL = 2 /* if publishing keeps failing, the source is then left alone until the next poll */
};

struct polled_shard {
    struct shard base;
    bool is_open;
    bool is_woken;
    int64_t last_ms;   /* when the last poll began, whether or not it failed; 0 until it is known */
    unsigned attempts; /* at the poll that is due */
    bool has_polled;
};

/* One reading of the source. */
struct reading {
    struct stream_snapshot base; /* first, to be cast */
    struct shard *shard;
    char *id;
    struct source *source; /* its codecs must outlive the collector */
    bool log_failed;       /* so the failure is the shard's, and not the source's */
    bool is_decided;
};

static bool collect(struct stream_snapshot *base, struct collector **out, struct error *err)
{
    struct reading *reading = (struct reading *)base;
    struct shard *shard = reading->shard;
    const struct poll_options *poll = shard->options.poll;
    struct epoch *epoch = &shard->publisher.epoch;
    struct error log_error;

    bool ok =
        poll->open(poll->context, &shard->pipeline.input, &reading->source, err) &&
        collector_open(&shard->pipeline, &epoch->checkpoint.meta, store_reference(epoch->store), out, err) &&
        collector_read(*out, reading->source, err);
    base->rows = *out ? collector_rows(*out) : 0;
    if (topic_loss_confirm_outputs(&shard->publisher, &log_error))
        return ok;
    reading->log_failed = true;
    *err = log_error;
    return false;
}

/* The plan is saved before the hold is committed. If that never happens, load_held() will not take it. */
static void decided(struct stream_snapshot *base, enum status status)
{
    struct reading *reading = (struct reading *)base;
    struct shard *shard = reading->shard;
    struct error err;

    reading->is_decided = true;
    shard->publisher.epoch.checkpoint.poll.started_ms = base->started_ms;
    if (status == STATUS_HELD && publisher_writes(&shard->publisher) &&
        !plan_save(base->plan, shard->options.held_path, &err))
        log_warning("%s: %s; approving snapshot %s will read the source again", shard->pipeline.stream,
                    err.message, base->id);
}

static struct reading reading_begin(struct shard *shard)
{
    static const struct snapshot_input input = {.collect = collect, .decided = decided};
    int64_t now_ms = shard->log->wall_ms(shard->log);
    char *id = poll_snapshot_id(now_ms);
    return (struct reading){.base = {.id = id,
                                     .time = {.source = TIME_ARRIVAL, .ms = now_ms},
                                     .ts_ms = now_ms,
                                     .started_ms = now_ms,
                                     .input = &input,
                                     .order_ms = MAX_OF(now_ms, shard->publisher.epoch.outcome.order_ms)},
                            .shard = shard,
                            .id = id};
}

static void reading_end(struct reading *reading)
{
    stream_snapshot_free(&reading->base);
    if (reading->source)
        reading->source->close(reading->source);
    free(reading->id);
}

/* Whether the shard can go on after this failure, which came before anything was sent. */
static bool fails_only_the_poll(const struct reading *reading, const struct error *err)
{
    return !reading->log_failed && !reading->is_decided && !reading->shard->publisher.epoch.in_transaction &&
           !reading->shard->publisher.epoch.checkpoint.progress &&
           (err->kind == ERROR_SYSTEM || err->kind == ERROR_RETRY || err->kind == ERROR_USAGE ||
            err->kind == ERROR_INPUT);
}

static bool poll(struct polled_shard *polled, struct error *err)
{
    struct publisher *publisher = &polled->base.publisher;
    struct stream stream = log_backend_stream(publisher);
    struct reading reading = reading_begin(&polled->base);
    int64_t started_ms = reading.base.started_ms;
    struct collector *none = NULL;

    bool ok = polled->base.options.poll->is_unusable
                  ? collect(&reading.base, &none, err)
                  : stream_decide(&stream, &reading.base, &(struct decision){0}, err);
    if (!ok && fails_only_the_poll(&reading, err)) {
        struct error cause = *err;
        ok = stream_pass_over(&stream, &reading.base, STATUS_FAILED, &cause, err);
        publisher->epoch.outcome.cause.kind = cause.kind == ERROR_USAGE ? ERROR_USAGE : ERROR_SYSTEM;
    }
    reading_end(&reading);
    ok = ok && (!publisher->epoch.dirty || publisher_commit(publisher, err));
    if (ok || ++polled->attempts >= ATTEMPTS_A_POLL) {
        polled->last_ms = started_ms;
        polled->attempts = 0;
    }
    polled->has_polled = ok;
    return ok;
}

/* Gives the reading the saved plan of the held snapshot, if this disk has it. */
static void load_held(struct reading *reading)
{
    const struct shard *shard = reading->shard;
    const struct checkpoint *checkpoint = &shard->publisher.epoch.checkpoint;
    struct plan *plan = NULL;

    if (!shard->options.held_path || !plan_load(shard->options.held_path, &plan, &(struct error){0}))
        return;
    const struct plan_summary *summary = plan_summary(plan);
    if (strcmp(summary->snapshot, checkpoint->hold.report.snapshot) != 0 ||
        summary->digest != checkpoint->held.digest || summary->hold_id != checkpoint->hold.scopes.id ||
        (!summary->hold_id && summary->seq != checkpoint->meta.seq + 1)) {
        plan_free(plan);
        return;
    }
    reading->base.plan = plan;
    free(reading->id);
    reading->base.id = reading->id = memory_string(summary->snapshot);
    reading->base.time = summary->time;
}

static bool approve(void *context, uint64_t ticket, struct error *err)
{
    struct polled_shard *polled = context;
    struct publisher *publisher = &polled->base.publisher;
    struct reading reading = reading_begin(&polled->base);
    uint64_t seq = publisher->epoch.checkpoint.meta.seq;

    load_held(&reading);
    bool ok = log_backend_approve(publisher, &reading.base, ticket, err);
    if (!ok && publisher->epoch.checkpoint.meta.seq == seq && fails_only_the_poll(&reading, err)) {
        publisher_add_outcome(publisher, ticket, err->message);
        ok = true;
    }
    /* The source has changed, so the hold is dropped. A poll shows what there is to approve now. */
    if (ok && publisher->epoch.checkpoint.meta.seq == seq && !hold_is_set(&publisher->epoch.checkpoint.hold))
        polled->last_ms = publisher->epoch.checkpoint.poll.started_ms = LONG_AGO_MS;
    reading_end(&reading);
    return ok;
}

static bool show_held(struct shard *shard, struct error *err)
{
    const struct hold *hold = &shard->publisher.epoch.checkpoint.hold;
    const struct shard_hooks *hooks = &shard->options.hooks;
    struct reading reading = reading_begin(shard);

    load_held(&reading);
    if (!reading.base.plan)
        log_info("%s: the rows of snapshot %s are not on this disk, so the source is read again",
                 shard->pipeline.stream, hold->report.snapshot);
    bool ok = log_backend_show_held(&shard->publisher, &reading.base, err);
    if (!ok && reading.base.plan &&
        plan_summary(reading.base.plan)->absent_digest != hold->report.absent_digest) {
        log_warning("%s: the source has changed since snapshot %s was held; these are the events that it "
                    "would give now",
                    shard->pipeline.stream, hold->report.snapshot);
        plan_approve(reading.base.plan);
        ok = !hooks->preview || hooks->preview(hooks->context, reading.base.plan, err);
    }
    reading_end(&reading);
    return ok;
}

static bool show_all_held(struct shard *shard, struct error *err)
{
    for (size_t i = 0; checkpoint_select_hold(&shard->publisher.epoch.checkpoint, i); i++)
        if (!show_held(shard, err))
            return false;
    return true;
}

static bool abandon_interrupted(struct polled_shard *polled, struct error *err)
{
    struct publisher *publisher = &polled->base.publisher;
    struct stream_snapshot gone = {0};

    /* If it was this shard's own poll, that is still due, unless it has had its attempts. */
    if (publisher->epoch.checkpoint.progress->has_ticket)
        polled->last_ms = LONG_AGO_MS;
    publisher->epoch.checkpoint.poll.started_ms = LONG_AGO_MS;
    bool ok = log_backend_resume(publisher, &gone, err);
    stream_snapshot_free(&gone);
    return ok;
}

/* Deals with what the last owner left, and with what happened to the topics since. */
static bool recover(struct polled_shard *polled, struct error *err)
{
    struct publisher *publisher = &polled->base.publisher;
    const struct checkpoint *checkpoint = &publisher->epoch.checkpoint;
    bool lost_output = false;

    if (publisher_writes(publisher) && !publisher_prepare_topics(publisher, err))
        return false;
    if (polled->base.options.poll->is_unusable)
        return true;
    return (!publisher_writes(publisher) || topic_loss_find_outputs(publisher, &lost_output, err)) &&
           (!checkpoint->progress || abandon_interrupted(polled, err)) &&
           (!lost_output || topic_loss_commit_outputs(publisher, err)) &&
           commands_confirm_position(publisher, err) && commands_execute(publisher, approve, polled, err) &&
           checkpoint_check_output(checkpoint, err);
}

/* The first time of a new stream is committed, so that a restart does not miss it. */
static bool start_schedule(struct polled_shard *polled, struct error *err)
{
    struct publisher *publisher = &polled->base.publisher;
    struct poll_record *record = &publisher->epoch.checkpoint.poll;
    const struct poll_options *poll = polled->base.options.poll;
    bool is_new = !record->started_ms && poll->schedule;

    if (is_new)
        record->started_ms = schedule_start_ms(poll->schedule, poll->since_ms);
    if (!polled->last_ms && poll->schedule) {
        int64_t now_ms = publisher->log->wall_ms(publisher->log);
        polled->last_ms = record->started_ms;
        poll_log_wait(polled->base.pipeline.stream, schedule_due_ms(poll->schedule, polled->last_ms, now_ms),
                      now_ms);
    }
    return !is_new || !record->started_ms || publisher_commit(publisher, err);
}

static bool open_shard(struct polled_shard *polled, struct error *err)
{
    struct shard *shard = &polled->base;
    struct checkpoint *checkpoint = &shard->publisher.epoch.checkpoint;
    const struct poll_options *poll = shard->options.poll;

    if (!publisher_open(&shard->publisher, 0, err))
        return false;
    polled->is_open = true;
    checkpoint->poll.is_polled = true;
    checkpoint->poll.source_id = poll->source_id;
    publisher_measure(&shard->publisher);
    return (shard->options.mode == SHARD_SHOW_HELD || recover(polled, err)) &&
           (poll->is_unusable || stream_meta_check(&checkpoint->meta, &shard->pipeline, err)) &&
           start_schedule(polled, err);
}

/* 0 if it is due. */
static int64_t time_to_poll_ms(const struct polled_shard *polled)
{
    const struct schedule *schedule = polled->base.options.poll->schedule;
    int64_t now_ms = polled->base.log->wall_ms(polled->base.log);
    if (!schedule)
        return 0;
    int64_t due_ms = schedule_due_ms(schedule, polled->last_ms, now_ms);
    return MIN_OF(MAX_OF(due_ms - now_ms, 0), INT32_MAX);
}

static bool work(struct polled_shard *polled, struct error *err)
{
    struct shard *shard = &polled->base;
    const struct checkpoint *checkpoint = &shard->publisher.epoch.checkpoint;
    const struct poll_options *options = shard->options.poll;

    if (!polled->is_open
            ? !open_shard(polled, err)
            : !options->is_unusable && !commands_execute(&shard->publisher, approve, polled, err))
        return false;
    if (shard->options.mode == SHARD_SHOW_HELD)
        return show_all_held(shard, err);
    if (!time_to_poll_ms(polled) && (options->schedule || !polled->has_polled) && !poll(polled, err))
        return false;
    if (publisher_writes(&shard->publisher) && !hold_is_set(&checkpoint->hold) &&
        !checkpoint->meta.scopes.holds)
        unlink(shard->options.held_path);
    return true;
}

static bool step(struct shard *shard, int64_t wait_ms, enum shard_progress *progress, struct error *err)
{
    struct polled_shard *polled = (struct polled_shard *)shard;
    bool has_work = polled->is_woken || !time_to_poll_ms(polled);

    (void)wait_ms;
    if (!shard_heartbeat(&shard->options.hooks, err) || (has_work && !work(polled, err)))
        return false;
    polled->is_woken = false;
    shard->publisher.stats.wake_ms = shard->log->steady_ms(shard->log) + time_to_poll_ms(polled);
    shard->publisher.stats.is_open = polled->is_open;
    *progress = shard->options.poll->schedule ? SHARD_IDLE : SHARD_DONE;
    return true;
}

static void wake(struct shard *shard)
{
    ((struct polled_shard *)shard)->is_woken = true;
}

/* After a failure the next step opens it again, to end any transaction and finish any command. */
static void close_shard(struct shard *shard)
{
    struct polled_shard *polled = (struct polled_shard *)shard;
    publisher_close(&shard->publisher);
    polled->is_open = shard->publisher.stats.is_open = false;
    polled->is_woken = true;
}

static bool park(struct shard *shard, enum shard_parking parking, struct error *err)
{
    struct polled_shard *polled = (struct polled_shard *)shard;
    (void)err;
    if (polled->is_open && parking == PARK_CLOSED) {
        close_shard(shard);
        shard->log->abort(shard->log);
        polled->is_woken = false;
    } else if (polled->is_open) {
        store_release_memory(shard->publisher.epoch.store);
    }
    return true;
}

struct shard *polled_shard_new(void)
{
    struct polled_shard *polled = memory_new(1, sizeof *polled);
    polled->base = (struct shard){.step = step, .wake = wake, .park = park, .close = close_shard};
    polled->is_woken = true;
    return &polled->base;
}
