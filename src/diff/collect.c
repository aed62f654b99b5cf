#include "diff/collect_internal.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"
#include "diff/dedup.h"

enum { THREAD_MIN_BYTES = 12 * 1024 * 1024, BIN_SET_PERCENT = 75, SORT_PERCENT = 20, COPIES_PERCENT = 5 };

/* A row is huge from this fraction of the memory, and large if one on each thread would add up to that. */
enum { HUGE_ROW_SHARE = 64, LARGE_ROW_MIN_BYTES = BATCH_BYTES / 2 };

/* Reading one row again by its address costs about as much as reading three in order. */
enum { REREAD_SHARE = 3, REREAD_MIN_ROWS = 4096 };

/* The rows that the join reads again, as 1 << op, where the op is what the store as it stands would make. */
static unsigned ops_read_again(const struct pipeline *pipeline, enum reset reset)
{
    unsigned ops = reset == RESET_BASELINE ? 0 : pipeline->policy.emit;
    if (pipeline->rules.keep == KEEP_ROWS)
        ops |= 1U << OP_NEW | 1U << OP_CHANGED;
    return reset != RESET_NONE && ops & 1U << OP_NEW ? ~0U : ops;
}

/* For each thread. The table of fingerprints has its memory first. */
static size_t memory_share(const struct collector *collector, size_t percent)
{
    return (collector->pipeline->workspace.memory_bytes - collector->unchanged.table_bytes) / 100 * percent /
           collector->thread_count;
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
        bin_set_init(&thread->bin_set, workspace->dir, memory_share(collector, BIN_SET_PERCENT));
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
        .reference = {.open = collector_open_cursor,
                      .open_unordered = collector_open_unordered_cursor,
                      .is_snapshot = true},
        .pipeline = pipeline,
        .tap_backlog = spool_new(workspace->dir, NULL),
        /* Rows with no key are read in their own order, and a snapshot cannot look one key up. */
        .store = pipeline->rules.key.count && store && !store->is_snapshot ? store : NULL,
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
    bool ok = compiled_rules_compile(&pipeline->rules, &meta->columns, &collector->compiled, err) &&
              (!pipeline->covers || collector_cover(collector, pipeline->covers, err));
    if (ok)
        unchanged_open(&collector->unchanged, pipeline, meta, store, collector->compiled.start[RULE_COUNT]);
    open_threads(collector);
    if (!ok) {
        collector_close(collector);
        return false;
    }
    *out = collector;
    return true;
}

size_t collector_sort_bytes(const struct collector *collector)
{
    return memory_share(collector, SORT_PERCENT);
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
    inference_free(&collector->inference);
    inference_free(&collector->declared);
    unchanged_close(&collector->unchanged);
    raw_input_free(&collector->raw_input);
    spool_free(&collector->tap_backlog);
    compiled_rules_free(&collector->compiled);
    free(collector->watermark);
    buffer_free(&collector->covered);
    free(collector);
}

void collector_tap(struct collector *collector, const struct collect_tap *tap)
{
    collector->tap = *tap;
    if (tap->take_rows || tap->check_key) { /* it must see every row */
        unchanged_disable(&collector->unchanged);
        free(collector->unchanged.key);
        collector->unchanged.key = NULL;
    }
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

static uint64_t fingerprint_sum(const struct collector *collector)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < collector->thread_count; i++)
        sum += collector->threads[i]->stats.fingerprint_sum;
    return sum;
}

bool collector_read_again(struct collector *collector, struct error *err)
{
    struct unchanged *unchanged = &collector->unchanged;
    const uint64_t sum = fingerprint_sum(collector);
    log_debug("%s: reading the snapshot again, with no row left out", collector->pipeline->stream);
    collector->lacks_rows = collector->copies_only_changed;
    if (collector->lacks_rows)
        return error_set(err, ERROR_RETRY, "the snapshot must be read again");
    free_rows(collector);
    inference_forget_columns(&collector->inference);
    unchanged_disable(unchanged);
    open_threads(collector);
    if (unchanged->source)
        return collector_read(collector, unchanged->source, err);
    return collector_read_raw_input(collector, err) &&
           (fingerprint_sum(collector) == sum || raw_input_refuse_changed(err));
}

void collector_skim(struct collector *collector)
{
    collector->skims = true;
}

bool collector_hash_older_if_needed(struct collector *collector, struct error *err)
{
    struct collector *older = collector->older;
    uint64_t decoded = collector_rows(collector) - collector->unchanged.rows;
    if (older->stats.skimmed < REREAD_MIN_ROWS || decoded < older->stats.skimmed / REREAD_SHARE)
        return true;
    older->skims = false;
    if (!collector_read_again(older, err))
        return false;
    collector_end(older);
    return true;
}

void collector_decode_all(struct collector *collector)
{
    unchanged_disable(&collector->unchanged);
}

void collector_copy_only_changed(struct collector *collector)
{
    collector->copies_only_changed = true;
}

bool collector_lacks_rows(const struct collector *collector)
{
    return collector && collector->lacks_rows;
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
    return (!collector->raw_input.copy.size || spool_to_disk(&collector->raw_input.copy, err)) &&
           fingerprint_table_park(&collector->unchanged.table, collector->pipeline->workspace.dir, err);
}

uint64_t collector_rows(const struct collector *collector)
{
    uint64_t rows = collector->unchanged.source ? collector->unchanged.rows : 0;
    for (size_t i = 0; i < collector->thread_count; i++)
        rows += collector->threads[i]->stats.rows;
    return rows - collector->rows_past_failure;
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
    meta->fingerprint_basis = collector_fingerprint_basis(collector, &meta->columns);
    *out = &collector->reference;
    return collector_check_rows(collector, err) && collector_number_copies(collector, err);
}
