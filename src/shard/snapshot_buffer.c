#include "shard/snapshot_buffer.h"

#include <stdlib.h>

#include "base/memory.h"
#include "boundary/marks.h"

/* A guess at what records_add() puts around a key and value. */
enum { RECORD_OVERHEAD_BYTES = 32 };

/* Above the size at which a snapshot becomes live, so that a shard that keeps up spills nothing. */
#define SPILL_FROM_BYTES (2 * MIB)

enum { DISK_TIMES_MEMORY = 64 }; /* the spool's limit, as a multiple of the pool's */

static void account(struct snapshot_buffer *buffered, size_t before, size_t after)
{
    buffered->held_bytes += after - before;
    buffered->pool->used_bytes += after - before;
}

static void free_batch(struct buffer_pool *pool, struct buffered_batch *item)
{
    buffer_free(&item->batch.data);
    if (item->spilled_bytes && --pool->spilled_batches == 0)
        spool_free(&pool->spool);
}

static void empty(struct snapshot_buffer *buffered)
{
    for (size_t i = buffered->taken; i < buffered->count; i++)
        free_batch(buffered->pool, &buffered->batches[i]);
    free(buffered->batches);
    buffer_free(&buffered->columns);
    buffer_free(&buffered->masked);
    buffered->batches = NULL;
    buffered->count = buffered->capacity = buffered->taken = buffered->spilled = 0;
    account(buffered, buffered->held_bytes, 0);
    if (buffered->pool->live == buffered)
        buffered->pool->live = NULL;
}

struct snapshot_buffer *snapshot_buffer_start(struct buffer_pool *pool, struct snapshot *snapshot)
{
    struct snapshot_buffer *buffered = memory_new(1, sizeof *buffered);
    buffered->pool = pool;
    buffered->snapshot = snapshot;
    if (snapshot->buffered)
        snapshot_buffer_release(snapshot->buffered);
    snapshot->buffered = buffered;
    return buffered;
}

void snapshot_buffer_release(void *buffered)
{
    empty(buffered);
    free(((struct snapshot_buffer *)buffered)->failure);
    free(buffered);
}

void snapshot_buffer_drop(struct snapshot_buffer *buffered)
{
    empty(buffered);
    buffered->dropped = true;
}

void snapshot_buffer_fail(struct snapshot_buffer *buffered, const struct error *cause)
{
    empty(buffered);
    if (!buffered->failure)
        buffered->failure = memcpy(memory_new(1, sizeof *cause), cause, sizeof *cause);
}

static void add_marker(struct snapshot_buffer *buffered, const struct record_info *info)
{
    if (info->columns.size && !buffered->columns.size) {
        buffer_add_bytes(&buffered->columns, info->columns);
        account(buffered, 0, buffered->columns.capacity);
        buffer_set(&buffered->masked, info->record.masked);
        buffered->caseless = info->record.caseless;
    }
    if (!info->as_of.data)
        return;
    buffered->has_as_of = text_to_int64(info->as_of, &buffered->as_of_ms);
    if (!buffered->has_as_of) {
        struct error cause;
        error_put(&cause, ERROR_INPUT, "its marker's " MARK_AS_OF " is not a number of milliseconds");
        snapshot_buffer_fail(buffered, &cause);
    }
}

static bool add_row(const struct buffer_pool *pool, const struct record_info *info, struct batch *batch,
                    struct error *err)
{
    if (info->packed.data && pool->tables) {
        error_put(err, ERROR_INPUT, "the record is from send --pack, and holds only a part of its table");
        return error_hint(err, "leave out --boundary message");
    }
    if (info->packed.data)
        return records_add_pack(pool->records, &info->record, info->observation.packed_rows, batch, err);
    if (pool->tables)
        return records_add_table(pool->records, &info->record, batch, err);
    records_add(pool->records, &info->record, batch);
    return true;
}

static struct batch *last_batch(struct snapshot_buffer *buffered)
{
    if (buffered->count == MAX_OF(buffered->taken, buffered->spilled) ||
        buffered->batches[buffered->count - 1].batch.data.size >= BATCH_BYTES / 2) {
        buffered->batches = memory_grow(buffered->batches, &buffered->capacity, buffered->count + 1,
                                        sizeof *buffered->batches);
        buffered->batches[buffered->count++] = (struct buffered_batch){.batch.fd = -1};
    }
    return &buffered->batches[buffered->count - 1].batch;
}

/* Moves the batches below `end` to disk. The topic has them too, so a full disk only drops the snapshot. */
static void spill(struct snapshot_buffer *buffered, size_t end)
{
    struct buffer_pool *pool = buffered->pool;
    struct error ignored;

    for (; buffered->spilled < end; buffered->spilled++) {
        struct buffered_batch *item = &buffered->batches[buffered->spilled];
        struct buffer *data = &item->batch.data;
        if (!data->size)
            continue;
        item->batch.offset = pool->spool.size;
        item->spilled_bytes = data->size;
        pool->spilled_batches++;
        if ((pool->spool.size + data->size) / DISK_TIMES_MEMORY > pool->limit_bytes ||
            !spool_to_disk(&pool->spool, &ignored) ||
            !spool_append(&pool->spool, buffer_bytes(data), &ignored)) {
            snapshot_buffer_drop(buffered);
            return;
        }
        account(buffered, data->capacity, 0);
        buffer_free(data);
    }
}

void snapshot_buffer_evict(struct snapshot_buffer *buffered)
{
    if (buffered->spilled)
        spill(buffered, buffered->count);
    else
        snapshot_buffer_drop(buffered);
}

/* For a snapshot that is not live. */
static void keep_within_limit(struct snapshot_buffer *buffered)
{
    const struct buffer_pool *pool = buffered->pool;
    if (buffered->count &&
        (buffered->spilled || buffered->held_bytes > MIN_OF(SPILL_FROM_BYTES, pool->limit_bytes / 4 * 3))) {
        bool last_is_full = buffered->batches[buffered->count - 1].batch.data.size >=
                            MIN_OF((size_t)BATCH_BYTES / 2, pool->limit_bytes / 4);
        spill(buffered, buffered->count - !last_is_full);
    }
    if (pool->used_bytes > pool->limit_bytes)
        snapshot_buffer_drop(buffered);
}

bool snapshot_buffer_add(struct snapshot_buffer *buffered, const struct record_info *info,
                         struct batch *batch, struct error *err)
{
    struct buffer_pool *pool = buffered->pool;
    uint64_t rows = observation_rows(&info->observation);

    buffered->rows += rows;
    buffered->seen_bytes +=
        info->record.key.size + info->record.value.size + MAX_OF(rows, 1U) * RECORD_OVERHEAD_BYTES;
    if (buffered->dropped || buffered->failure)
        return true;
    if (info->observation.marker) {
        add_marker(buffered, info);
    } else {
        bool direct = batch && buffered == pool->live;
        struct batch *to = direct ? batch : last_batch(buffered);
        size_t before = to->data.capacity;
        bool added = add_row(pool, info, to, err);
        if (!direct)
            account(buffered, before, to->data.capacity);
        if (!added && err->kind != ERROR_INPUT)
            return false;
        if (!added)
            snapshot_buffer_fail(buffered, err);
    }
    if (buffered != pool->live)
        keep_within_limit(buffered);
    return true;
}

bool snapshot_buffer_take(struct snapshot_buffer *buffered, struct batch *batch, struct error *err)
{
    while (!batch->codec && buffered->taken < buffered->count) {
        struct buffered_batch *oldest = &buffered->batches[buffered->taken];
        buffer_set(&batch->data, buffer_bytes(&oldest->batch.data));
        if (oldest->spilled_bytes && !spool_read(&buffered->pool->spool, oldest->batch.offset,
                                                 oldest->spilled_bytes, &batch->data, err))
            return false;
        batch->codec = oldest->batch.codec;
        batch->first = oldest->batch.first;
        account(buffered, oldest->batch.data.capacity, 0);
        free_batch(buffered->pool, oldest);
        buffered->taken++;
    }
    return true;
}

bool snapshot_buffer_declare(const struct snapshot_buffer *buffered, struct collector *collector,
                             struct error *err)
{
    struct shape shape = {.caseless = buffered->caseless, .masked = buffer_bytes(&buffered->masked)};
    json_t *json;

    if (!buffered->columns.size)
        return true;
    if (!json_doc_parse(buffer_bytes(&buffered->columns), ERROR_INPUT, &json, err))
        return error_wrap(err, "its marker's " MARK_COLUMNS);
    shape.id = shape_new_id();
    columns_from_json(json, &shape.columns);
    json_decref(json);
    bool ok = collector_declare(collector, &shape, err);
    columns_free(&shape.columns);
    return ok;
}
