#include "shard/snapshot_buffer.h"

#include <stdlib.h>

#include "base/memory.h"
#include "boundary/marks.h"

/* A guess at what records_add() puts around a key and value. */
enum { RECORD_OVERHEAD_BYTES = 32 };

static void account(struct snapshot_buffer *buffered, size_t before, size_t after)
{
    buffered->held_bytes += after - before;
    buffered->pool->used_bytes += after - before;
}

static void empty(struct snapshot_buffer *buffered)
{
    for (size_t i = buffered->taken; i < buffered->count; i++)
        buffer_free(&buffered->batches[i].data);
    free(buffered->batches);
    buffer_free(&buffered->columns);
    buffer_free(&buffered->masked);
    buffered->batches = NULL;
    buffered->count = buffered->capacity = buffered->taken = 0;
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
    if (buffered->count == buffered->taken ||
        buffered->batches[buffered->count - 1].data.size >= BATCH_BYTES / 2) {
        buffered->batches = memory_grow(buffered->batches, &buffered->capacity, buffered->count + 1,
                                        sizeof *buffered->batches);
        buffered->batches[buffered->count++] = (struct batch){.fd = -1};
    }
    return &buffered->batches[buffered->count - 1];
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
    if (pool->used_bytes > pool->limit_bytes && buffered != pool->live)
        snapshot_buffer_drop(buffered);
    return true;
}

bool snapshot_buffer_take(struct snapshot_buffer *buffered, struct batch *batch)
{
    if (buffered->taken == buffered->count)
        return false;
    struct batch *oldest = &buffered->batches[buffered->taken++];
    batch->codec = oldest->codec;
    batch->first = oldest->first;
    buffer_set(&batch->data, buffer_bytes(&oldest->data));
    account(buffered, oldest->data.capacity, 0);
    buffer_free(&oldest->data);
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
