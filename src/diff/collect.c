/* Threads take turns to read a batch, each into its own buffer, and then work side by side. */
#include "diff/collect_internal.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/stop.h"
#include "base/threads.h"
#include "diff/dedup.h"

enum { THREAD_MIN_BYTES = 12 * 1024 * 1024, BIN_SET_PERCENT = 75, SORT_PERCENT = 20, COPIES_PERCENT = 5 };

/* A row is huge from this fraction of the memory, and large if one on each thread would add up to that. */
enum { HUGE_ROW_SHARE = 64, LARGE_ROW_MIN_BYTES = BATCH_BYTES / 2, LARGE_BATCH_MIN_BYTES = 2 * BATCH_BYTES };

struct reading {
    struct collector *collector;
    struct source *source;
    pthread_mutex_t source_lock; /* over the next two, and the archive */
    bool ended;
    uint64_t batches;

    pthread_mutex_t lock; /* over the rest */
    pthread_cond_t turn_changed;
    uint64_t turn;     /* the batch whose rows the tap takes next */
    uint64_t finished; /* batches */
    uint64_t rows;
    struct first_failure failure;
    bool lacked_key;
};

/* The rows that the merge reads again, as 1 << op, where the op is what the store as it stands would make. */
static unsigned ops_read_again(const struct pipeline *pipeline, enum reset reset)
{
    unsigned ops = reset == RESET_BASELINE ? 0 : pipeline->policy.emit;
    if (pipeline->rules.keep == KEEP_ROWS)
        ops |= 1U << OP_NEW | 1U << OP_CHANGED;
    return reset != RESET_NONE && ops & 1U << OP_NEW ? ~0U : ops;
}

/* Whether a row that is known to be identical needs nothing but to be counted. */
static bool may_leave_out_rows(const struct pipeline *pipeline, const struct stream_meta *meta)
{
    return pipeline->rules.key.count && !pipeline->rules.key_from_content && !pipeline->rules.watermark &&
           !rules_have_masks(&pipeline->rules) && !(pipeline->policy.emit & 1U << OP_IDENTICAL) &&
           stream_meta_reset_for(meta, pipeline) == RESET_NONE;
}

static void open_threads(struct collector *collector)
{
    const struct pipeline *pipeline = collector->pipeline;
    const struct workspace *workspace = &pipeline->workspace;
    for (size_t i = 0; i < collector->thread_count; i++) {
        struct collect_thread *thread = collector->threads[i] = memory_new(1, sizeof *thread);
        thread->collector = collector;
        thread->hash_batch = (struct hash_batch){.bin_set = &thread->bin_set, .pipeline = pipeline};
        collector->bin_sets[i] = &thread->bin_set;
        bin_set_init(&thread->bin_set, workspace->dir,
                     workspace->memory_bytes / 100 * BIN_SET_PERCENT / collector->thread_count);
    }
}

bool collector_open(const struct pipeline *pipeline, const struct stream_meta *meta, struct reference *store,
                    struct collector **out, struct error *err)
{
    const struct workspace *workspace = &pipeline->workspace;
    struct collector *collector = memory_new(1, sizeof *collector);
    json_t *settings = rules_to_json(&pipeline->rules);
    bool same_settings = json_equal(settings, meta->settings);
    json_decref(settings);
    *collector = (struct collector){
        .reference = {.open = collector_open_cursor, .is_snapshot = true},
        .pipeline = pipeline,
        .tap_backlog = spool_new(workspace->dir, NULL),
        .store = pipeline->rules.key.count ? store : NULL, /* rows with no key are read in their own order */
        .ops_read_again = ops_read_again(pipeline, stream_meta_reset_for(meta, pipeline)),
        .raw_input.copy = spool_new(workspace->dir, NULL),
        .watermark =
            stream_meta_reset_for(meta, pipeline) == RESET_NONE ? memory_string(meta->watermark) : NULL,
        .names_must_exist = !same_settings || !meta->columns.count,
        .thread_count = MAX_OF(MIN_OF(workspace->threads, workspace->memory_bytes / THREAD_MIN_BYTES), 1),
    };
    collector->huge_row_bytes = MAX_OF(workspace->memory_bytes / HUGE_ROW_SHARE, MIB);
    collector->large_row_bytes =
        MAX_OF(collector->huge_row_bytes / collector->thread_count, LARGE_ROW_MIN_BYTES);
    collector->large_row_lock = memory_new(1, sizeof(pthread_mutex_t));
    pthread_mutex_init(collector->large_row_lock, NULL);
    collector->threads = memory_new(collector->thread_count, sizeof(void *));
    collector->bin_sets = memory_new(collector->thread_count + 1, sizeof(void *));
    bin_set_init(&collector->copies, workspace->dir, workspace->memory_bytes / 100 * COPIES_PERCENT);
    open_threads(collector);
    if (same_settings && may_leave_out_rows(pipeline, meta))
        collector->unchanged =
            (struct unchanged){.stored = {.keys = meta->state.count, .note = json_incref(meta->source_note)},
                               .reference = store};
    if (!compiled_rules_compile(&pipeline->rules, &meta->columns, &collector->compiled, err)) {
        collector_close(collector);
        return false;
    }
    *out = collector;
    return true;
}

size_t collector_sort_bytes(const struct collector *collector)
{
    return collector->pipeline->workspace.memory_bytes / 100 * SORT_PERCENT / collector->thread_count;
}

static void collect_stats_free(struct collect_stats *stats)
{
    buffer_free(&stats->highest_number);
    buffer_free(&stats->highest_time);
}

static void free_rows(struct collector *collector)
{
    for (size_t i = 0; i < collector->thread_count; i++) {
        struct collect_thread *thread = collector->threads[i];
        collect_thread_release(thread);
        bin_set_free(&thread->bin_set);
        inference_free(&thread->inference);
        collect_stats_free(&thread->stats);
        free(thread);
    }
    inference_free(&collector->inference);
    collect_stats_free(&collector->stats);
    collector->stats = (struct collect_stats){0};
}

void collector_close(struct collector *collector)
{
    if (!collector)
        return;
    free_rows(collector);
    free(collector->threads);
    free(collector->bin_sets);
    bin_set_free(&collector->copies);
    free(collector->large_row_lock);
    inference_free(&collector->declared);
    json_decref((json_t *)collector->unchanged.stored.note);
    raw_input_free(&collector->raw_input);
    spool_free(&collector->tap_backlog);
    compiled_rules_free(&collector->compiled);
    free(collector->watermark);
    free(collector);
}

void collector_tap(struct collector *collector, const struct collect_tap *tap)
{
    collector->tap = *tap;
    collector->compiled.as_input = tap->take_rows != NULL;
}

static bool is_same_rule(const struct rule *a, const struct rule *b)
{
    /* A masked column must be on both sides, or one of them may have it under another name. */
    return a->rule_kind == b->rule_kind && a->rule_kind != RULE_MASK &&
           text_equal_caseless(a->name.whole, b->name.whole);
}

bool collector_follow(struct collector *collector, struct collector *older, struct error *err)
{
    const struct compiled_rules *own = &collector->compiled, *theirs = &older->compiled;
    inference_merge(&collector->inference, &(struct schema_inference){0}, own->start[RULE_COUNT]);
    for (size_t j = 0; j < theirs->start[RULE_COUNT]; j++) {
        bool was_seen = older->inference.rule_seen[j];
        for (size_t i = 0; i < own->start[RULE_COUNT]; i++) {
            if (is_same_rule(&own->rules[i], &theirs->rules[j])) {
                collector->inference.rule_seen[i] |= was_seen;
                older->inference.rule_seen[j] = true; /* it is checked with this side's */
            }
        }
    }
    collector->names_must_exist = true;
    collector->older = older;
    collector->has_huge_row = older->has_huge_row;
    return collector_check_names(older, RULE_COUNT, err);
}

/* Of several failures the one earliest in the input is kept, so that the error does not depend on the
 * threads' timing. */
static void fail(struct reading *reading, const struct collect_thread *thread, uint64_t address,
                 const struct error *err)
{
    pthread_mutex_lock(&reading->lock);
    if (!reading->failure.count || address < reading->failure.address) {
        reading->failure = (struct first_failure){1, address, *err};
        reading->lacked_key = thread->lacked_key;
    }
    pthread_cond_broadcast(&reading->turn_changed);
    pthread_mutex_unlock(&reading->lock);
}

/* Returns false once there is nothing more to do. */
static bool finish_batch(struct reading *reading, uint64_t rows)
{
    pthread_mutex_lock(&reading->lock);
    bool failed = reading->failure.count;
    reading->finished++;
    reading->rows += rows;
    if (rows)
        log_progress("read %" PRIu64 " rows", reading->rows);
    pthread_cond_broadcast(&reading->turn_changed);
    pthread_mutex_unlock(&reading->lock);
    return !failed;
}

static void learn_spellings(struct collector *collector, const struct codec *codec)
{
    if (codec != collector->last_codec && codec->shape && codec->shape->caseless) {
        if (!collector->last_codec)
            compiled_rules_respell(&collector->compiled);
        compiled_rules_learn(&collector->compiled, codec->shape);
    }
    collector->last_codec = codec;
}

/* With the source's lock. */
static bool take_batch(struct reading *reading, struct collect_thread *thread, struct batch_ref *ref,
                       uint64_t *number)
{
    struct raw_input *raw_input = &reading->collector->raw_input;
    struct batch *batch = &thread->batch;
    struct error err;
    *batch = (struct batch){.data = batch->data, .fd = -1};
    batch->data.size = 0;
    if (reading->ended)
        return false;
    bool ok = stop_check(&err) && reading->source->next(reading->source, batch, &err) &&
              (!batch->codec || raw_input_add(raw_input, batch, ref, &err));
    if (!ok && rules_have_masks(&reading->collector->pipeline->rules))
        mask_quoted_text(&err);
    if (!ok)
        fail(reading, thread, raw_input->size, &err);
    reading->ended = !ok || !batch->codec;
    if (!reading->ended)
        learn_spellings(reading->collector, batch->codec);
    *number = reading->batches++;
    return !reading->ended;
}

static bool pass_to_tap(struct reading *reading, struct collect_thread *thread, uint64_t number,
                        struct error *err)
{
    pthread_mutex_lock(&reading->lock);
    while (reading->turn != number && !reading->failure.count)
        pthread_cond_wait(&reading->turn_changed, &reading->lock);
    bool wanted = !reading->failure.count;
    pthread_mutex_unlock(&reading->lock);
    if (wanted && !collector_pass_to_tap(reading->collector, thread, err))
        return false;
    thread->tapped.size = 0;
    pthread_mutex_lock(&reading->lock);
    reading->turn++;
    pthread_cond_broadcast(&reading->turn_changed);
    pthread_mutex_unlock(&reading->lock);
    return true;
}

/* Returns false once there is nothing more to do. */
static bool read_batch(struct reading *reading, struct collect_thread *thread, const struct batch_ref *ref,
                       uint64_t number)
{
    struct collector *collector = reading->collector;
    struct error err;
    uint64_t at = ref->address, rows_before = thread->stats.rows, carried = thread->hash_batch.carried;
    bool ok = collect_batch(thread, ref->address, &at, &err);
    uint64_t rows = thread->stats.rows - rows_before;
    bool needs_copy = thread->hash_batch.carried - carried < rows || !thread->batch.codec->rows_know_place;
    if (!ok || (needs_copy && !raw_input_fill(&collector->raw_input, ref, &err)) ||
        (collector->tap.take_rows && !pass_to_tap(reading, thread, number, &err)))
        fail(reading, thread, at, &err);
    return finish_batch(reading, rows);
}

/* Spills the bins of both sides of a comparison, while no thread uses them. Small ones stay in memory. */
static bool spill_bin_sets(struct collector *collector, struct error *err)
{
    for (; collector; collector = collector->older)
        for (size_t i = 0; i < collector->thread_count; i++)
            if (collector->bin_sets[i]->used_bytes >= MIB && !bin_set_park(collector->bin_sets[i], err))
                return false;
    return true;
}

/* With the source's lock, so that no later batch is read meanwhile. */
static bool read_large_batch(struct reading *reading, struct collect_thread *thread,
                             const struct batch_ref *ref, uint64_t number)
{
    struct collector *collector = reading->collector;
    struct error err;
    memory_return_large_blocks();
    if (thread->batch.data.size > collector->huge_row_bytes) {
        collector->has_huge_row = true;
        pthread_mutex_lock(&reading->lock);
        while (reading->finished < number)
            pthread_cond_wait(&reading->turn_changed, &reading->lock);
        pthread_mutex_unlock(&reading->lock);
        if (!spill_bin_sets(collector, &err)) {
            fail(reading, thread, ref->address, &err);
            return finish_batch(reading, 0);
        }
    }
    bool goes_on = read_batch(reading, thread, ref, number);
    collect_thread_release(thread);
    return goes_on;
}

static void read_batches(void *context, size_t index)
{
    struct reading *reading = context;
    struct collector *collector = reading->collector;
    struct collect_thread *thread = collector->threads[index];
    struct batch_ref ref = {0};
    uint64_t number = 0;
    change_sampler_begin(&thread->hash_batch.sampler, collector->store, collector->ops_read_again);
    for (bool goes_on = true; goes_on;) {
        pthread_mutex_lock(&reading->source_lock);
        goes_on = take_batch(reading, thread, &ref, &number);
        bool is_large =
            goes_on && thread->batch.data.size > MAX_OF(collector->large_row_bytes, LARGE_BATCH_MIN_BYTES);
        if (is_large)
            goes_on = read_large_batch(reading, thread, &ref, number);
        pthread_mutex_unlock(&reading->source_lock);
        if (goes_on && !is_large)
            goes_on = read_batch(reading, thread, &ref, number);
    }
    change_sampler_end(&thread->hash_batch.sampler);
}

bool collector_read(struct collector *collector, struct source *source, struct error *err)
{
    struct reading reading = {.collector = collector,
                              .source = source,
                              .source_lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .turn_changed = PTHREAD_COND_INITIALIZER,
                              .rows = collector_rows(collector)};
    if (!unchanged_begin(&collector->unchanged, source, err))
        return false;
    threads_run(collector->thread_count, read_batches, &reading);
    unchanged_end(&collector->unchanged, source);
    log_progress_end();
    if (!reading.failure.count)
        return !collector->has_huge_row || spill_bin_sets(collector, err);
    if (reading.lacked_key && collector->names_must_exist) {
        collector_end(collector);
        if (!collector_check_names(collector, RULE_KEY, err))
            return false;
    }
    *err = reading.failure.err;
    return false;
}

bool collector_read_again(struct collector *collector, struct error *err)
{
    log_debug("reading the snapshot again, with no row left out");
    free_rows(collector);
    open_threads(collector);
    collector->unchanged.reference = NULL;
    collector->unchanged.rows = 0;
    return collector_read(collector, collector->unchanged.source, err);
}

bool collector_declare(struct collector *collector, const struct shape *shape, struct error *err)
{
    if (shape->columns.count > LIMIT_COLUMNS)
        return error_set(err, ERROR_INPUT, "it declares more than %d columns, which is the limit",
                         LIMIT_COLUMNS);
    struct row_encoder *encoder = row_encoder_new(&collector->compiled, &collector->declared);
    row_encoder_meet(encoder, shape, 0);
    row_encoder_free(encoder);
    return true;
}

bool collector_park(struct collector *collector, struct error *err)
{
    for (size_t i = 0; i < collector->thread_count; i++) {
        collect_thread_release(collector->threads[i]);
        if (!bin_set_park(collector->bin_sets[i], err))
            return false;
    }
    return !collector->raw_input.copy.size || spool_to_disk(&collector->raw_input.copy, err);
}

uint64_t collector_rows(const struct collector *collector)
{
    uint64_t rows = collector->unchanged.rows;
    for (size_t i = 0; i < collector->thread_count; i++)
        rows += collector->threads[i]->stats.rows;
    return rows;
}

uint64_t collector_digest(const struct collector *collector)
{
    uint64_t digest = 0;
    for (size_t i = 0; i < collector->thread_count; i++)
        digest += collector->threads[i]->stats.digest + collector->threads[i]->hash_batch.digest;
    return digest;
}

bool collector_check(struct collector *collector, struct columns *columns, struct error *err)
{
    collector_end(collector);
    if (!collector_check_names(collector, RULE_COUNT, err) || !collector_check_rows(collector, err) ||
        (collector->pipeline->policy.duplicates == DUPLICATES_REJECT && !dedup_check(collector, err)))
        return false;
    inference_columns(&collector->inference, columns);
    return true;
}

bool collector_reference(struct collector *collector, struct reference **out, struct stream_meta *meta,
                         struct error *err)
{
    collector_end(collector);
    *meta = (struct stream_meta){.settings = rules_to_json(&collector->pipeline->rules),
                                 .state.count = collector->stats.rows};
    inference_columns(&collector->inference, &meta->columns);
    *out = &collector->reference;
    return collector_check_rows(collector, err) && collector_number_copies(collector, err);
}
