/* Builds a plan: threads take bins in turn and join them with the reference, and their totals become the
 * summary. */
#include "diff/plan.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/stop.h"
#include "base/threads.h"
#include "diff/limits.h"
#include "diff/merge_join.h"

enum { FEW_KEYS = 8192 };

struct job {
    struct join_settings settings;
    size_t range_count;
    pthread_mutex_t lock; /* over the rest */
    size_t next_range;
    struct join_totals totals;
    json_t *columns_changed; /* or NULL */
    struct first_failure failure;
};

static bool take_range(struct job *job, size_t *range)
{
    pthread_mutex_lock(&job->lock);
    *range = job->next_range++;
    bool taken = *range < job->range_count && !job->failure.count;
    if (taken)
        log_progress("compared %zu%%", *range * 100 / job->range_count);
    pthread_mutex_unlock(&job->lock);
    return taken;
}

static void add_totals(struct join_totals *into, const struct join_totals *from)
{
    for (size_t op = 0; op < OP_COUNT; op++)
        into->counts.ops[op] += from->counts.ops[op];
    into->counts.duplicates += from->counts.duplicates;
    into->counts.bad_rows += from->counts.bad_rows;
    into->counts.deletes_withheld += from->counts.deletes_withheld;
    into->stored.count += from->stored.count;
    into->stored.checksum += from->stored.checksum;
    into->events += from->events;
    into->event_ops |= from->event_ops;
    into->absent += from->absent;
    into->absent_digest += from->absent_digest;
    into->marks += from->marks;
    into->same_fingerprint += from->same_fingerprint;
    into->unchanged += from->unchanged;
    into->unchanged_digest += from->unchanged_digest;
}

static void join_ranges(void *context, size_t thread)
{
    struct job *job = context;
    struct merge_join join;
    struct error err;
    size_t range = 0, bins = BIN_COUNT / job->range_count;
    (void)thread;
    bool ok = merge_join_open(&join, &job->settings, &err);
    while (ok && take_range(job, &range))
        ok = stop_check(&err) && merge_join_bins(&join, range, range * bins, range * bins + bins - 1, &err);
    join.totals.counts.duplicates = join.dedup.duplicates;
    pthread_mutex_lock(&job->lock);
    add_totals(&job->totals, &join.totals);
    if (join.column_changes)
        column_changes_add_to(join.column_changes, job->columns_changed);
    if (!ok && (!job->failure.count || range < job->failure.address))
        job->failure = (struct first_failure){1, range, err};
    pthread_mutex_unlock(&job->lock);
    merge_join_close(&join);
}

static bool pin_types(const struct output_options *output, const struct stream_meta *meta,
                      struct plan_summary *summary, struct error *err)
{
    struct envelope envelope = {
        .stream = summary->stream, .key = &summary->key, .columns = &summary->columns};
    /* A new topic has no consumer with an older schema. */
    if (!output->topic || bytes_equal(bytes_of(output->topic), bytes_of(meta->output_topic))) {
        envelope.previous = &summary->previous_columns;
        envelope.pinned = &meta->pinned_types;
    }
    return writer_pin_types(output, &envelope, &summary->pinned_types, err);
}

static bool begin_summary(const struct collector *collector, const struct plan_request *request,
                          struct plan_summary *summary, struct error *err)
{
    const struct pipeline *pipeline = collector->pipeline;
    const struct source *source = collector->unchanged.source;
    *summary = (struct plan_summary){
        .stream = memory_string(pipeline->stream),
        .snapshot = memory_string(request->snapshot),
        .seq = request->meta->seq + 1,
        .ts_ms = request->ts_ms,
        .time = request->time,
        .source_note = source ? json_incref(source->pushdown->note) : NULL,
        .reset = stream_meta_reset_for(request->meta, pipeline),
        .settings = rules_to_json(&pipeline->rules),
        .output_topic = memory_string(pipeline->output.topic),
        .destination = memory_string(request->destination),
        .hop_hash = pipeline->rules.hop.enabled,
    };
    rules_key_names(summary->settings, &summary->key);
    bool ok = collector_summarize(collector, request->meta, summary, err);
    /* Another snapshot was applied while this one was read, and its rows may have fingerprints of the same
     * seed. */
    if (collector->unchanged.basis && !unchanged_is_current(&collector->unchanged, request->meta)) {
        free(summary->fingerprint_basis);
        summary->fingerprint_basis = NULL;
    }
    return ok && column_changes_check(&pipeline->policy.tolerances, &summary->key, &summary->columns,
                                      &summary->previous_columns, err);
}

static bool changes_key(const struct stream_meta *meta, const struct plan_summary *summary)
{
    return meta->settings && !rules_same_key(meta->settings, summary->settings);
}

static void count_pushdown(const struct job *job, struct plan_summary *summary)
{
    uint64_t shared = job->settings.request->shared_rows, missed = job->totals.same_fingerprint;
    summary->counts.rows += shared;
    summary->counts.ops[OP_IDENTICAL] += shared;
    summary->counts.not_fetched = shared;
    summary->stored += shared;
    if (!job->settings.collector->unchanged.source)
        return;
    summary->counts.not_fetched += job->totals.unchanged;
    if (missed)
        log_warning("%s: reading every row found %" PRIu64 " change%s that --pushdown had missed; lower "
                    "--full-every, or use --pushdown hash",
                    summary->stream, missed, missed == 1 ? "" : "s");
}

static void end_summary(const struct job *job, struct plan_summary *summary)
{
    const struct collect_stats *stats = &job->settings.collector->stats;
    const struct stream_meta *meta = job->settings.request->meta;
    const struct join_totals *totals = &job->totals;
    if (!job->settings.collector->pipeline->hash_key) /* it would reveal the key */
        summary->digest = collector_digest(job->settings.collector) + totals->unchanged_digest;
    summary->unchanged = totals->unchanged;
    summary->counts = totals->counts;
    summary->counts.rows = stats->rows;
    summary->counts.filtered_out = stats->filtered_out;
    summary->counts.bad_rows += stats->bad.count;
    summary->counts.ops[OP_IDENTICAL] += stats->below_watermark;
    summary->events = totals->events;
    summary->event_ops = totals->event_ops;
    summary->stored = totals->stored.count;
    count_pushdown(job, summary);
    summary->absent = totals->absent;
    summary->absent_digest = totals->absent_digest;
    summary->marks = totals->marks;
    summary->emits_deletes = job->settings.emit & 1U << OP_DELETED;
    if (changes_key(meta, summary))
        summary->absent = summary->stored -
                          MIN_OF(summary->stored, stats->rows - stats->filtered_out -
                                                      totals->counts.duplicates - summary->counts.bad_rows);
    for (size_t i = 0; i < summary->columns_lost.count; i++)
        summary->absent_digest += digest_quick(bytes_of(summary->columns_lost.items[i]), 2);
    for (size_t i = 0; i < summary->masks_missing.count; i++)
        summary->absent_digest +=
            digest_quick(bytes_of(summary->masks_missing.items[i]), 3 + summary->withheld);
    for (size_t i = 0;
         job->settings.collector->pipeline->policy.hold_new_columns && i < summary->columns_added.count; i++)
        summary->absent_digest += digest_quick(bytes_of(summary->columns_added.items[i]), 5);
    if (summary->withheld)
        summary->digest = 0; /* it covers values that may be secret */
    /* Approving one flood must not let another through. */
    if (limits_exceed_changes(&job->settings.collector->pipeline->policy, summary))
        summary->absent_digest += summary->digest;
}

static struct state_checksum expected_state(const struct plan_request *request)
{
    return request->scope == SCOPE_NONE ? request->meta->state : request->scope_state;
}

static bool check_reference(const struct job *job, struct error *err)
{
    const struct plan_request *request = job->settings.request;
    struct state_checksum found = job->totals.stored, expected = expected_state(request);
    if (request->reference->is_snapshot ||
        (found.count == expected.count && found.checksum == expected.checksum))
        return true;
    error_set(err, ERROR_DAMAGED,
              "the state is damaged: its %" PRIu64 " keys do not add up to the checksum of the %" PRIu64
              " that it should have",
              found.count, expected.count);
    return error_hint(err,
                      "nothing was published; put a backup in its place with `snapcdc state restore --yes`");
}

static bool run_join(struct job *job, struct error *err)
{
    const struct collector *collector = job->settings.collector;
    bool is_small = collector->stats.rows + expected_state(job->settings.request).count < FEW_KEYS;
    job->range_count = is_small ? 1 : BIN_COUNT;
    threads_run(is_small ? 1 : collector->thread_count, join_ranges, job);
    log_progress_end();
    if (job->failure.count)
        *err = job->failure.err;
    if (job->failure.count || !check_reference(job, err))
        return false;
    return job->totals.unchanged == collector->unchanged.rows ||
           error_set(err, ERROR_INPUT, "a row that was left out is repeated, or is not in the state");
}

/* If rows were left out, any fault that the join finds in the input sets *needs_every_row: it may be a key
 * that is repeated among them, or may hide one. */
static bool build(struct collector *collector, const struct plan_request *request, struct plan **out,
                  bool *needs_every_row, struct error *err)
{
    const struct pipeline *pipeline = collector->pipeline;
    struct plan_summary *summary;
    struct plan *plan = plan_new(pipeline->workspace.dir, request->draft_path, &summary);
    struct writer *writer = NULL;
    collector_end(collector);
    bool ok = unchanged_seal(&collector->unchanged, err) &&
              collector_check_names(collector, RULE_COUNT, err) && collector_check_rows(collector, err) &&
              collector_number_copies(collector, err) && begin_summary(collector, request, summary, err) &&
              pin_types(&pipeline->output, request->meta, summary, err) &&
              plan_writer(plan, &pipeline->output, &writer, err);
    struct job job = {
        .settings = {.collector = collector,
                     .request = request,
                     .plan = plan,
                     .writer =
                         ok && (request->message_limit_bytes || writer_may_refuse(writer)) ? writer : NULL,
                     .seq = summary->seq,
                     .reset = summary->reset,
                     .emit = summary->reset == RESET_BASELINE ? 0 : pipeline->policy.emit,
                     .last_refreshed_digest = unchanged_last_refreshed_digest(&collector->unchanged),
                     .deletes_at_once = reset_replaces_state(summary->reset) &&
                                        (!collector->stats.lost_keys || changes_key(request->meta, summary)),
                     .delete_after = collector->stats.lost_keys ? 0 : pipeline->policy.delete_after},
        .columns_changed = pipeline->rules.keep == KEEP_ROWS ? json_object() : NULL,
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    /* The skipped rows may have the widest values of a column that has become a number. */
    *needs_every_row = ok && collector->unchanged.rows && summary->columns_retyped.count;
    if (ok && !*needs_every_row && !summary->withheld) {
        ok = run_join(&job, err);
        *needs_every_row = !ok && collector->unchanged.rows && err->kind == ERROR_INPUT;
    }
    summary->columns_changed = job.columns_changed ? column_changes_sorted(job.columns_changed) : NULL;
    json_decref(job.columns_changed);
    writer_close(writer);
    collector->has_warned = true;
    if (!ok || *needs_every_row) {
        plan_free(plan);
        return false;
    }
    end_summary(&job, summary);
    log_debug("%s: %" PRIu64 " unchanged rows were not decoded", pipeline->stream, summary->unchanged);
    plan_seal(plan);
    *out = plan;
    return true;
}

bool plan_build(struct collector *collector, const struct plan_request *request, struct plan **out,
                struct error *err)
{
    const struct stream_meta *meta = request->meta;
    bool needs_every_row =
        collector->unchanged.rows && (request->resume || request->scope != SCOPE_NONE ||
                                      !unchanged_is_current(&collector->unchanged, meta) ||
                                      stream_meta_reset_for(meta, collector->pipeline) != RESET_NONE);
    if (!needs_every_row && build(collector, request, out, &needs_every_row, err))
        return true;
    return needs_every_row && collector_read_again(collector, err) &&
           build(collector, request, out, &needs_every_row, err);
}
