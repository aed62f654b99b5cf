#include "shard/input_reader.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "shard/input_source.h"

#define PARKED_BYTES (256 * KIB) /* of buffered records that a parked shard may keep */

struct input_reader {
    struct input_topic topic;
    struct input_source input;
    const struct stream_meta *meta;
    struct reference *store;
    bool needs_every_row;        /* of the snapshot that is being collected */
    struct collector *collector; /* of the live snapshot, or NULL */
};

bool input_reader_open(const struct shard_options *options, struct topic_log *log,
                       const struct stream_meta *meta, struct reference *store, const json_t *saved,
                       struct input_reader **out, struct error *err)
{
    struct input_reader *reader = memory_new(1, sizeof *reader);
    reader->meta = meta;
    reader->store = store;
    input_source_init(&reader->input, &reader->topic);
    if (!input_topic_open(&reader->topic, options, log, saved, err)) {
        input_reader_close(reader);
        return false;
    }
    *out = reader;
    return true;
}

void input_reader_close(struct input_reader *reader)
{
    if (!reader)
        return;
    collector_close(reader->collector);
    input_topic_close(&reader->topic);
    free(reader);
}

static bool check_placement(void *context, struct bytes key, const struct origin *origin, struct error *err)
{
    const struct input_topic *topic = context;
    int32_t home = topic->log->partition_of(key, (int32_t)topic->partitions);
    if (home == origin->partition)
        return true;
    error_put(err, ERROR_INPUT, "key %.*s belongs in partition %d", BYTES_ARGS(text_clip(key, 200)), home);
    return error_hint(err,
                      "--shards partition needs rows keyed as `snapcdc send` does it, with the same --key, "
                      "and the same --type, --rename and --mask of its columns");
}

/* A snapshot can stop being live while the collector reads it, so its collector is closed afterwards. */
static void close_stale_collector(struct input_reader *reader)
{
    if (reader->topic.pool.live)
        return;
    collector_close(reader->collector);
    reader->collector = NULL;
}

void input_reader_discard_collected(struct input_reader *reader)
{
    if (reader->topic.pool.live)
        snapshot_buffer_drop(reader->topic.pool.live);
    close_stale_collector(reader);
}

/* Opens a collector for the snapshot, and drops the one that was live if it is another. */
static bool make_live(struct input_reader *reader, struct snapshot_buffer *buffered, struct error *err)
{
    reader->input.progress.ready = NULL;
    if (reader->topic.pool.live == buffered)
        return true;
    input_reader_discard_collected(reader);
    if (!collector_open(reader->topic.options->pipeline, reader->meta, reader->store, &reader->collector,
                        err))
        return false;
    collector_copy_only_changed(reader->collector);
    if (reader->needs_every_row)
        collector_decode_all(reader->collector);
    if (reader->topic.options->boundary.by_partition)
        collector_tap(reader->collector,
                      &(struct collect_tap){.context = &reader->topic, .check_key = check_placement});
    reader->topic.pool.live = buffered;
    buffered->is_covered = buffered->snapshot->covers != NULL;
    struct error cause;
    if (buffered->is_covered && !collector_cover(reader->collector, buffered->snapshot->covers, &cause))
        snapshot_buffer_fail(buffered, &cause);
    return true;
}

/* Gives the collector the live snapshot's rows as they come. A bad row fails the snapshot, not the call. */
static bool collect_live(struct input_reader *reader, struct error *err)
{
    if (collector_read(reader->collector, &reader->input.source, err))
        return true;
    /* Of two failures the collector gives the earlier, but a bad row must not hide a lost record. */
    if (reader->input.failure.kind != ERROR_NONE)
        *err = reader->input.failure;
    if (err->kind != ERROR_INPUT)
        return false;
    if (reader->topic.pool.live)
        snapshot_buffer_fail(reader->topic.pool.live, err);
    return true;
}

/* Afterwards the collector has every buffered row of the live snapshot. */
static bool read_until_ended(struct input_reader *reader, struct error *err)
{
    const struct read_progress *progress = &reader->input.progress;
    do {
        close_stale_collector(reader);
        if (progress->ready && !make_live(reader, progress->ready, err))
            return false;
        if (reader->topic.pool.live ? !collect_live(reader, err)
                                    : !progress->ended && !input_source_poll(&reader->input, err))
            return false;
    } while (!progress->ended || progress->ready);
    close_stale_collector(reader);
    return true;
}

bool input_reader_read(struct input_reader *reader, int64_t wait_ms, int64_t deadline_ms, bool *got,
                       struct error *err)
{
    struct input_source *input = &reader->input;
    input->progress = (struct read_progress){0};
    input->wait_ms = wait_ms;
    input->deadline_ms = deadline_ms;

    /* The first poll is made here, so that an idle shard starts no threads. */
    if (!forward_read_resume(&reader->topic, err) || !input_source_poll(input, err) ||
        ((input->progress.received || !input->progress.ended) && !read_until_ended(reader, err)))
        return false;
    *got = input->progress.received;
    return true;
}

static bool collect_reread(struct input_reader *reader, struct snapshot *snapshot, struct error *err)
{
    struct input_topic *topic = &reader->topic;
    struct reread reread;

    reread_init(&reread, topic, snapshot);
    bool ok = make_live(reader, snapshot->buffered, err) && reread_seek(&reread, err);
    reader->input.reread = &reread;
    reader->input.progress.ended = !reread.partitions_left;
    ok = ok && read_until_ended(reader, err) &&
         topic->log->read(topic->log, topic->options->topic, (struct partition_offsets){0}, err);
    reader->input.reread = NULL;
    reread_free(&reread);
    return ok;
}

static bool collect_buffered(struct input_reader *reader, struct snapshot_buffer *buffered, struct error *err)
{
    reader->input.progress.ended = true;
    return make_live(reader, buffered, err) && read_until_ended(reader, err);
}

static bool collect(struct input_reader *reader, struct snapshot *snapshot, struct collected *out,
                    struct error *err)
{
    struct snapshot_buffer *buffered = snapshot->buffered;
    /* Its rows were read before a marker told their scope. */
    bool is_stale = buffered && snapshot->covers && !buffered->is_covered &&
                    (buffered->failure || buffered == reader->topic.pool.live);
    if (!buffered || is_stale || (buffered->dropped && !buffered->failure)) {
        if (!collect_reread(reader, snapshot, err))
            return false;
    } else if (!buffered->failure && !collect_buffered(reader, buffered, err)) {
        return false;
    }
    buffered = snapshot->buffered;
    out->gone = buffered->rows != snapshot->rows;
    if (out->gone) {
        error_put(err, ERROR_INPUT, "only %" PRIu64 " of its %" PRIu64 " records are still in topic %s",
                  buffered->rows, snapshot->rows, reader->topic.options->topic);
        return error_hint(err, "keep the topic's records for longer, and do not compact it");
    }
    if (buffered->failure) {
        *err = *buffered->failure;
        return false;
    }
    out->ts_ms = buffered->has_as_of ? buffered->as_of_ms : snapshot->first_ms;
    if (!snapshot_buffer_declare(buffered, reader->collector, err))
        return false;
    out->collector = reader->collector;
    reader->collector = NULL;
    return true;
}

bool input_reader_collect(struct input_reader *reader, struct snapshot *snapshot, bool needs_every_row,
                          struct collected *out, struct error *err)
{
    *out = (struct collected){0};
    reader->needs_every_row = needs_every_row;
    bool ok = collect(reader, snapshot, out, err);
    reader->needs_every_row = false;
    if (snapshot->buffered)
        snapshot_buffer_release(snapshot->buffered);
    snapshot->buffered = NULL;
    close_stale_collector(reader);
    return ok;
}

bool input_reader_begin_pass(struct input_reader *reader, bool *resized, struct error *err)
{
    return forward_read_begin_pass(&reader->topic, resized, err);
}

bool input_reader_confirm(struct input_reader *reader, struct error *err)
{
    return input_topic_confirm(&reader->topic, err);
}

void input_reader_load_anchors(struct input_reader *reader, const json_t *anchors, const struct rules *rules)
{
    reader->topic.anchors.omits_content = rules_have_masks(rules);
    anchor_tracker_init(&reader->topic.anchors, reader->topic.partitions, anchors);
}

json_t *input_reader_save_anchors(const struct input_reader *reader)
{
    return anchors_to_json(reader->topic.anchors.confirmed, reader->topic.anchors.count);
}

bool input_reader_unconfirmed(const struct input_reader *reader)
{
    return reader->topic.unconfirmed;
}

bool input_reader_find_behind(const struct input_reader *reader, int32_t *partition, int64_t *position)
{
    for (size_t index = 0; index < reader->topic.range.count; index++) {
        *partition = input_topic_partition(&reader->topic, index);
        *position = boundary_position(reader->topic.boundary, *partition);
        if (*position < reader->topic.ends[*partition])
            return true;
    }
    return false;
}

void input_reader_require_seek(struct input_reader *reader)
{
    reader->topic.positioned = false;
}

bool input_reader_park(struct input_reader *reader, struct error *err)
{
    size_t count;
    struct snapshot *const *pending = boundary_pending(reader->topic.boundary, &count);

    reader->topic.positioned = false;
    close_stale_collector(reader);
    while (count-- > 0 && reader->topic.pool.used_bytes > PARKED_BYTES)
        if (pending[count]->buffered && pending[count]->buffered != reader->topic.pool.live)
            snapshot_buffer_evict(pending[count]->buffered);
    return !reader->collector || collector_park(reader->collector, err);
}

struct boundary *input_reader_boundary(const struct input_reader *reader)
{
    return reader->topic.boundary;
}

struct partition_range input_reader_range(const struct input_reader *reader)
{
    return reader->topic.range;
}

size_t input_reader_partitions(const struct input_reader *reader)
{
    return reader->topic.partitions;
}

int64_t input_reader_lag(const struct input_reader *reader)
{
    int64_t lag = 0;
    for (size_t index = 0; index < reader->topic.range.count; index++) {
        int32_t partition = input_topic_partition(&reader->topic, index);
        lag +=
            MAX_OF(reader->topic.ends[partition] - boundary_position(reader->topic.boundary, partition), 0);
    }
    return lag;
}
