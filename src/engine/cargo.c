#include "engine/cargo.h"

#include <stdlib.h>

#include "base/memory.h"
#include "boundary/marks.h"

/* A guess at what records_add() puts around a key and value. */
enum { RECORD_OVERHEAD_BYTES = 32 };

static void account(struct cargo *cargo, size_t before, size_t after)
{
    cargo->held_bytes += after - before;
    cargo->stash->used_bytes += after - before;
}

static void empty(struct cargo *cargo)
{
    for (size_t i = cargo->taken; i < cargo->count; i++)
        buffer_free(&cargo->batches[i].data);
    free(cargo->batches);
    buffer_free(&cargo->columns);
    cargo->batches = NULL;
    cargo->count = cargo->capacity = cargo->taken = 0;
    account(cargo, cargo->held_bytes, 0);
    if (cargo->stash->live == cargo)
        cargo->stash->live = NULL;
}

struct cargo *cargo_start(struct stash *stash, struct snapshot *snapshot)
{
    struct cargo *cargo = memory_new(1, sizeof *cargo);
    cargo->stash = stash;
    if (snapshot->cargo)
        cargo_release(snapshot->cargo);
    snapshot->cargo = cargo;
    return cargo;
}

void cargo_release(void *cargo)
{
    empty(cargo);
    free(((struct cargo *)cargo)->failure);
    free(cargo);
}

void cargo_drop(struct cargo *cargo)
{
    empty(cargo);
    cargo->dropped = true;
}

void cargo_fail(struct cargo *cargo, const struct error *cause)
{
    empty(cargo);
    if (!cargo->failure)
        cargo->failure = memcpy(memory_new(1, sizeof *cause), cause, sizeof *cause);
}

static void add_marker(struct cargo *cargo, const struct sight *sight)
{
    if (sight->columns.size && !cargo->columns.size) {
        buffer_add_bytes(&cargo->columns, sight->columns);
        account(cargo, 0, cargo->columns.capacity);
        cargo->caseless = sight->record.caseless;
    }
    if (!sight->as_of.data)
        return;
    cargo->has_as_of = text_to_int64(sight->as_of, &cargo->as_of_ms);
    if (!cargo->has_as_of) {
        struct error cause;
        error_put(&cause, ERROR_INPUT, "its marker's " MARK_AS_OF " is not a number of milliseconds");
        cargo_fail(cargo, &cause);
    }
}

static bool add_row(const struct stash *stash, const struct sight *sight, struct batch *batch,
                    struct error *err)
{
    if (stash->tables)
        return records_add_table(stash->records, &sight->record, batch, err);
    records_add(stash->records, &sight->record, batch);
    return true;
}

static struct batch *last_batch(struct cargo *cargo)
{
    if (cargo->count == cargo->taken || cargo->batches[cargo->count - 1].data.size >= BATCH_BYTES / 2) {
        cargo->batches =
            memory_grow(cargo->batches, &cargo->capacity, cargo->count + 1, sizeof *cargo->batches);
        cargo->batches[cargo->count++] = (struct batch){.fd = -1};
    }
    return &cargo->batches[cargo->count - 1];
}

bool cargo_add(struct cargo *cargo, const struct sight *sight, struct batch *batch, struct error *err)
{
    struct stash *stash = cargo->stash;

    cargo->rows += !sight->sighting.marker;
    cargo->seen_bytes += sight->record.key.size + sight->record.value.size + RECORD_OVERHEAD_BYTES;
    if (cargo->dropped || cargo->failure)
        return true;
    if (sight->sighting.marker) {
        add_marker(cargo, sight);
    } else {
        bool direct = batch && cargo == stash->live;
        struct batch *to = direct ? batch : last_batch(cargo);
        size_t before = to->data.capacity;
        bool added = add_row(stash, sight, to, err);
        if (!direct)
            account(cargo, before, to->data.capacity);
        if (!added && err->kind != ERROR_INPUT)
            return false;
        if (!added)
            cargo_fail(cargo, err);
    }
    if (stash->used_bytes > stash->limit_bytes && cargo != stash->live)
        cargo_drop(cargo);
    return true;
}

bool cargo_take(struct cargo *cargo, struct batch *batch)
{
    if (cargo->taken == cargo->count)
        return false;
    struct batch *oldest = &cargo->batches[cargo->taken++];
    batch->codec = oldest->codec;
    batch->first = oldest->first;
    buffer_set(&batch->data, buffer_bytes(&oldest->data));
    account(cargo, oldest->data.capacity, 0);
    buffer_free(&oldest->data);
    return true;
}

bool cargo_declare(const struct cargo *cargo, struct collector *collector, struct error *err)
{
    struct shape shape = {.caseless = cargo->caseless};
    json_t *json;

    if (!cargo->columns.size)
        return true;
    if (!cold_parse(buffer_bytes(&cargo->columns), ERROR_INPUT, &json, err))
        return error_wrap(err, "its marker's " MARK_COLUMNS);
    shape.id = shape_new_id();
    columns_from_json(json, &shape.columns);
    json_decref(json);
    bool ok = collector_declare(collector, &shape, err);
    columns_free(&shape.columns);
    return ok;
}
