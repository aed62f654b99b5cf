#include "shard/pump.h"

#include "shard/scan.h"

bool pump_once(struct input_reader *reader, struct batch *batch, struct error *err)
{
    struct topic_log *log = reader->log;
    bool awaited = reader->wanted_count || boundary_in_round(reader->boundary);
    struct topic_item item;

    if (!log->poll(log, awaited ? SCAN_WAIT_MS : reader->wait_ms, &item, err))
        return false;
    bool came = item.kind != POLLED_NOTHING;
    if (came && !(reader->wanted_count ? reread_item : input_reader_scan_item)(reader, &item, batch, err))
        return false;

    /* Records that were waited for may come far apart, so each of those looks at the clock. */
    bool pulse_due = !came || ++reader->polls % SCAN_PULSE_RECORDS == 0;
    if (!reader->wanted_count && (pulse_due || (!awaited && reader->wait_ms)))
        reader->ended |= (!came && !awaited) || log->steady_ms(log) >= reader->deadline_ms;
    return !pulse_due || scan_pulse(&reader->options->hooks, err);
}

bool pump_next_batch(struct source *source, struct batch *batch, struct error *err)
{
    struct input_reader *reader = (struct input_reader *)source;
    if (reader->pool.live && snapshot_buffer_take(reader->pool.live, batch))
        return true;
    while (reader->pool.live && !reader->ended && batch->data.size < BATCH_BYTES)
        if (!pump_once(reader, batch, err)) {
            reader->breakdown = *err;
            return false;
        }
    return true;
}

static bool check_placement(void *context, struct bytes key, const struct origin *origin, struct error *err)
{
    const struct input_reader *reader = context;
    int32_t home = reader->log->partition_of(key, (int32_t)reader->partitions);
    if (home == origin->partition)
        return true;
    error_put(err, ERROR_INPUT, "key %.*s belongs in partition %d", BYTES_ARGS(text_clip(key, 200)), home);
    return error_hint(err,
                      "--shards partition needs rows keyed as `snapcdc send` does it, with the same --key, "
                      "and the same --type and --rename of its columns");
}

void pump_reap(struct input_reader *reader)
{
    if (reader->pool.live)
        return;
    collector_close(reader->collector);
    reader->collector = NULL;
}

void input_reader_recollect(struct input_reader *reader)
{
    if (reader->pool.live)
        snapshot_buffer_drop(reader->pool.live);
    pump_reap(reader);
}

bool pump_make_live(struct input_reader *reader, struct snapshot_buffer *buffered, struct error *err)
{
    reader->rising = NULL;
    if (reader->pool.live == buffered)
        return true;
    input_reader_recollect(reader);
    if (!collector_open(reader->options->pipeline, reader->meta, reader->store, &reader->collector, err))
        return false;
    if (reader->options->boundary.by_partition)
        collector_tap(reader->collector,
                      &(struct collect_tap){.context = reader, .check_key = check_placement});
    reader->pool.live = buffered;
    return true;
}

bool pump_run(struct input_reader *reader, struct error *err)
{
    do {
        pump_reap(reader);
        if (reader->rising && !pump_make_live(reader, reader->rising, err))
            return false;
        if (!reader->pool.live) {
            if (!reader->ended && !pump_once(reader, NULL, err))
                return false;
        } else if (!collector_read(reader->collector, &reader->source, err)) {
            /* Of two failures the collector gives the earlier, but a bad row must not hide a lost record. */
            if (reader->breakdown.kind != ERROR_NONE)
                *err = reader->breakdown;
            if (err->kind != ERROR_INPUT)
                return false;
            if (reader->pool.live)
                snapshot_buffer_fail(reader->pool.live, err);
        }
    } while (!reader->ended || reader->rising);
    pump_reap(reader);
    return true;
}
