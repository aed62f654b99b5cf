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
#include "diff/scope_join.h"
#include "row/window.h"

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

static bool join_range(const struct job *job, struct merge_join *join, size_t range, struct error *err)
{
    size_t bins = BIN_COUNT / job->range_count, first = range * bins, last = first + bins - 1;
    if (job->settings.collector->pipeline->rules.scope.count)
        return scope_join_bins(join, range, first, last, err);
    if (!merge_join_bins(join, range, first, last, err))
        return false;
    return !job->settings.sweeps || last + 1 < BIN_COUNT ||
           (scope_join_sweep_rest(join, SCOPE_NONE + 1, err) && merge_join_end_range(join, err));
}

static void join_ranges(void *context, size_t thread)
{
    struct job *job = context;
    struct merge_join join;
    struct error err;
    size_t range = 0;
    (void)thread;
    bool ok = merge_join_open(&join, &job->settings, &err);
    while (ok && take_range(job, &range))
        ok = stop_check(&err) && join_range(job, &join, range, &err);
    join.totals.counts.duplicates = join.dedup.duplicates;
    pthread_mutex_lock(&job->lock);
    join_totals_add(&job->totals, &join.totals);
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
        .since = memory_string(request->since),
        .forgets_spared = request->forgets_spared,
        .sweeps = stream_meta_sweeps(request->meta, pipeline),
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
    join_totals_summarize(totals, summary);
    summary->counts.rows = stats->rows;
    summary->counts.filtered_out = stats->filtered_out;
    summary->counts.bad_rows += stats->bad.count;
    summary->counts.ops[OP_IDENTICAL] += stats->below_watermark;
    count_pushdown(job, summary);
    summary->emits_deletes = job->settings.collector->pipeline->policy.emit & 1U << OP_DELETED;
    summary->lacks_since =
        job->settings.collector->pipeline->rules.window && !summary->since && !job->settings.changes_key;
    if (changes_key(meta, summary))
        summary->absent = summary->stored -
                          MIN_OF(summary->stored, stats->rows - stats->filtered_out -
                                                      totals->counts.duplicates - summary->counts.bad_rows);
    for (size_t i = 0; i < summary->columns_lost.count; i++)
        summary->columns_digest += digest_quick(bytes_of(summary->columns_lost.items[i]), 2);
    for (size_t i = 0; i < summary->masks_missing.count; i++)
        summary->columns_digest +=
            digest_quick(bytes_of(summary->masks_missing.items[i]), 3 + summary->withheld);
    for (size_t i = 0;
         job->settings.collector->pipeline->policy.hold_new_columns && i < summary->columns_added.count; i++)
        summary->columns_digest += digest_quick(bytes_of(summary->columns_added.items[i]), 5);
    summary->absent_digest = totals->absent_digest + summary->columns_digest;
    if (summary->withheld)
        summary->digest = 0; /* it covers values that may be secret */
    /* Approving one flood must not let another through. */
    if (limits_exceed_changes(&job->settings.collector->pipeline->policy, summary))
        summary->absent_digest += summary->digest;
}

/* Where only some scopes are read, each has been checked against its record. */
static bool check_reference(const struct job *job, struct error *err)
{
    const struct plan_request *request = job->settings.request;
    struct state_checksum found = job->totals.stored, expected = request->meta->state;
    return request->reference->is_snapshot ||
           (job->settings.collector->pipeline->rules.scope.count && !job->settings.sweeps) ||
           (found.count == expected.count && found.checksum == expected.checksum) ||
           merge_join_refuse_state(found, expected, err);
}

/* Appends the lowest window value that the snapshot speaks for, if it is limited by one. */
static bool find_window_start(const struct collector *collector, const struct plan_request *request,
                              struct buffer *out, struct error *err)
{
    const struct rules *rules = &collector->pipeline->rules;
    if (!request->since)
        return true;
    if (!rules->window) {
        error_put(err, ERROR_INPUT, "it has a --since, but the stream has no --window");
        return error_hint(err, "nothing was published; give the stream a --window, and reset it");
    }
    enum window_end end = request->time.is_date ? WINDOW_ENDS_WITH_DAY : WINDOW_ENDS_AT_INSTANT;
    if (!window_write_start(rules, request->since, snapshot_time_end_ms(request->time), end, out, err))
        return false;
    enum window_kind kind = window_kind_of(buffer_bytes(out));
    if (!out->size || !(collector->stats.window_kinds & ~(unsigned)kind))
        return true;
    error_put(err, ERROR_INPUT, "--since %s is a %s, but column %s holds %s", request->since,
              kind == WINDOW_NUMBER ? "number" : "time", rules->window,
              kind == WINDOW_NUMBER ? "times" : "numbers");
    return error_hint(
        err, "nothing was published; give --since as the column has it, or read the column with --type");
}

static struct join_settings join_settings_of(const struct collector *collector,
                                             const struct plan_request *request,
                                             const struct plan_summary *summary, struct bytes window_start)
{
    struct join_settings settings = {
        .collector = collector,
        .request = request,
        .seq = summary->seq,
        .previous_seq = summary->seq - 1,
        .changes_key = changes_key(request->meta, summary),
        .sweeps = summary->sweeps,
        .forgets_spared = request->forgets_spared,
        .withheld = summary->withheld,
        .last_refreshed_digest = unchanged_last_refreshed_digest(&collector->unchanged),
        .delete_after = collector->stats.lost_keys ? 0 : collector->pipeline->policy.delete_after};
    /* No later snapshot could delete a key of the old kind. */
    if (!settings.changes_key)
        settings.window_start = window_start;
    join_settings_take_reset(&settings, summary->reset);
    return settings;
}

static bool run_join(struct job *job, struct error *err)
{
    const struct collector *collector = job->settings.collector;
    /* The size of a scope is not known before its record is read, and its rows are a fair guess. */
    uint64_t stored = collector->pipeline->rules.scope.count && !job->settings.sweeps
                          ? collector->stats.rows
                          : job->settings.request->meta->state.count;
    bool is_small = collector->stats.rows + stored < FEW_KEYS;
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
    struct buffer window_start = {0};
    collector_end(collector);
    bool ok = unchanged_seal(&collector->unchanged, err) &&
              collector_check_names(collector, RULE_COUNT, err) && collector_check_rows(collector, err) &&
              collector_number_copies(collector, err) &&
              find_window_start(collector, request, &window_start, err) &&
              collector_add_covered(collector, err) && begin_summary(collector, request, summary, err) &&
              pin_types(&pipeline->output, request->meta, summary, err) &&
              plan_writer(plan, &pipeline->output, &writer, err);
    struct job job = {.columns_changed = pipeline->rules.keep == KEEP_ROWS ? json_object() : NULL,
                      .lock = PTHREAD_MUTEX_INITIALIZER};
    if (ok)
        job.settings = join_settings_of(collector, request, summary, buffer_bytes(&window_start));
    job.settings.plan = plan;
    job.settings.writer = ok && (request->message_limit_bytes || writer_may_refuse(writer)) ? writer : NULL;
    /* The skipped rows may have the widest values of a column that has become a number. */
    *needs_every_row = ok && collector->unchanged.rows && summary->columns_retyped.count;
    if (ok && !*needs_every_row && (!summary->withheld || pipeline->rules.scope.count)) {
        ok = run_join(&job, err);
        *needs_every_row = !ok && collector->unchanged.rows && err->kind == ERROR_INPUT;
    }
    summary->columns_changed = job.columns_changed ? column_changes_sorted(job.columns_changed) : NULL;
    json_decref(job.columns_changed);
    writer_close(writer);
    buffer_free(&window_start);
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
        collector->unchanged.rows && (request->resume || !unchanged_is_current(&collector->unchanged, meta) ||
                                      stream_meta_reset_for(meta, collector->pipeline) != RESET_NONE);
    if (!needs_every_row && build(collector, request, out, &needs_every_row, err))
        return true;
    return needs_every_row && collector_read_again(collector, err) &&
           build(collector, request, out, &needs_every_row, err);
}
