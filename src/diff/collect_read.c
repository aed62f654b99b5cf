/* Threads take turns to read a batch, each into its own buffer, and then work side by side. */
#include "diff/collect_internal.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/stop.h"
#include "base/threads.h"

enum { LARGE_BATCH_MIN_BYTES = 2 * BATCH_BYTES };

struct finished_batch {
    uint64_t address, rows;
};

struct reading {
    struct collector *collector;
    struct source *source; /* NULL to read the raw input again */
    size_t large_batch_bytes;
    pthread_mutex_t source_lock; /* over the next two, and the raw input */
    bool ended;
    uint64_t batches;

    pthread_mutex_t lock; /* over the rest */
    pthread_cond_t turn_changed;
    uint64_t turn;     /* the batch whose rows the tap takes next */
    uint64_t finished; /* batches */
    uint64_t rows;
    struct finished_batch *recent; /* since the last time that no earlier batch was unfinished */
    size_t recent_count, recent_capacity;
    uint64_t highest_finished;
    struct first_failure failure;
    bool lacked_key;
};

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
static bool finish_batch(struct reading *reading, uint64_t number, struct finished_batch batch)
{
    pthread_mutex_lock(&reading->lock);
    bool failed = reading->failure.count;
    reading->finished++;
    reading->highest_finished = MAX_OF(reading->highest_finished, number);
    reading->recent =
        memory_grow(reading->recent, &reading->recent_capacity, reading->recent_count + 1, sizeof batch);
    reading->recent[reading->recent_count++] = batch;
    if (!failed && reading->finished > reading->highest_finished)
        reading->recent_count = 0;
    reading->rows += batch.rows;
    if (batch.rows)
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
    bool ok = stop_check(&err) &&
              (reading->source ? reading->source->next(reading->source, batch, &err) &&
                                     (!batch->codec || raw_input_add(raw_input, batch, ref, &err))
                               : raw_input_segment(raw_input, reading->batches, batch, ref, &err));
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
    uint64_t skipped = thread->stats.skipped;
    bool ok = collect_batch(thread, ref->address, &at, &err);
    uint64_t rows = thread->stats.rows - rows_before;
    bool needs_copy = thread->hash_batch.carried - carried + thread->stats.skipped - skipped < rows ||
                      !thread->batch.codec->rows_know_place ||
                      (collector->unchanged.table.size && !collector->copies_only_changed);
    if (!ok || (needs_copy && !raw_input_fill(&collector->raw_input, ref, &err)) ||
        (collector->tap.take_rows && !pass_to_tap(reading, thread, number, &err)))
        fail(reading, thread, at, &err);
    return finish_batch(reading, number, (struct finished_batch){ref->address, rows});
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
    memory_return_promptly();
    if (thread->batch.data.size > collector->huge_row_bytes) {
        collector->has_huge_row = true;
        pthread_mutex_lock(&reading->lock);
        while (reading->finished < number)
            pthread_cond_wait(&reading->turn_changed, &reading->lock);
        pthread_mutex_unlock(&reading->lock);
        if (!spill_bin_sets(collector, &err)) {
            fail(reading, thread, ref->address, &err);
            return finish_batch(reading, number, (struct finished_batch){ref->address, 0});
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
        bool is_large = goes_on && thread->batch.data.size > reading->large_batch_bytes;
        if (is_large)
            goes_on = read_large_batch(reading, thread, &ref, number);
        pthread_mutex_unlock(&reading->source_lock);
        if (goes_on && !is_large)
            goes_on = read_batch(reading, thread, &ref, number);
    }
    change_sampler_end(&thread->hash_batch.sampler);
}

static bool read_all(struct collector *collector, struct source *source, struct error *err)
{
    struct reading reading = {.collector = collector,
                              .source = source,
                              .large_batch_bytes = MAX_OF(collector->large_row_bytes,
                                                          source ? LARGE_BATCH_MIN_BYTES : SEGMENT_BYTES),
                              .source_lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .turn_changed = PTHREAD_COND_INITIALIZER,
                              .rows = collector_rows(collector)};
    threads_run(collector->thread_count, read_batches, &reading);
    for (size_t i = 0; reading.failure.count && i < reading.recent_count; i++)
        if (reading.recent[i].address > reading.failure.address)
            collector->rows_past_failure += reading.recent[i].rows;
    free(reading.recent);
    uint64_t skipped = 0;
    for (size_t i = 0; i < collector->thread_count; i++)
        skipped += collector->threads[i]->stats.skipped;
    unchanged_end(&collector->unchanged, skipped);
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

bool collector_read(struct collector *collector, struct source *source, struct error *err)
{
    return unchanged_begin(&collector->unchanged, source, err) && read_all(collector, source, err);
}

bool collector_read_raw_input(struct collector *collector, struct error *err)
{
    return read_all(collector, NULL, err);
}
