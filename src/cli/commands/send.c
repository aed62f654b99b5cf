#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/fault.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/stop.h"
#include "boundary/marks.h"
#include "cli/commands/commands.h"
#include "cli/options/connection.h"
#include "cli/options/database_streams.h"
#include "cli/options/settings.h"
#include "diff/collect.h"
#include "diff/older.h"
#include "kafka/producer.h"

enum { ATTEMPT_BYTES = 6, MOST_HEADERS = 8 };

struct waiting {
    struct bytes key, value;
    const struct waiting *next;
};

/* One partition's. */
struct share {
    uint64_t rows;
    const struct waiting *first;
};

struct sending {
    const char *topic;
    char *id;
    struct buffer attempt;
    struct snapshot_time time;
    struct buffer time_text;
    struct topic_info info;
    struct producer *producer;
    struct share *shares;
    struct waiting *waiting;
    size_t waiting_capacity;
    uint64_t rows;
    uint64_t batches;
    bool caseless;
};

/* The headers of a row, which a marker has too. The last is the time, which only a partition's first row
 * needs. */
static struct message start_message(const struct sending *sending, bool caseless,
                                    struct message_header headers[MOST_HEADERS])
{
    headers[0] = (struct message_header){MARK_SNAPSHOT, bytes_of(sending->id)};
    headers[1] = (struct message_header){MARK_ATTEMPT, buffer_bytes(&sending->attempt)};
    size_t count = 2;
    if (caseless)
        headers[count++] = (struct message_header){MARK_CASELESS, BYTES("1")};
    headers[count++] = (struct message_header){sending->time.source == TIME_AS_OF ? MARK_AS_OF : MARK_READ_AT,
                                               buffer_bytes(&sending->time_text)};
    return (struct message){.topic = sending->topic, .headers = headers, .header_count = count};
}

/* Links a batch's rows into a chain for each partition. Sent chain by chain, the records that librdkafka
 * writes and frees together lie together in memory. */
static void chain_rows(struct sending *sending, struct bytes rows)
{
    int32_t partitions = sending->info.partitions;
    /* Rows with no key keep to one partition for a batch, which fills Kafka's batches too. */
    int32_t turn = (int32_t)(sending->batches++ % (uint64_t)partitions);
    size_t count = 0;
    for (struct waiting row = {0};
         bytes_take_sized(&rows, &row.key) && bytes_take_sized(&rows, &row.value);) {
        sending->waiting = memory_grow(sending->waiting, &sending->waiting_capacity, count + 1, sizeof row);
        sending->waiting[count++] = row;
    }
    while (count-- > 0) {
        struct waiting *row = &sending->waiting[count];
        struct share *share =
            &sending->shares[row->key.size ? producer_partition_of(row->key, partitions) : turn];
        row->next = share->first;
        share->first = row;
    }
}

static bool take_rows(void *context, struct bytes rows, bool caseless, struct error *err)
{
    struct sending *sending = context;
    struct message_header headers[MOST_HEADERS];
    struct message message = start_message(sending, caseless, headers);
    size_t header_count = message.header_count;
    sending->caseless |= caseless;
    chain_rows(sending, rows);
    for (int32_t partition = 0; partition < sending->info.partitions; partition++) {
        for (struct share *share = &sending->shares[partition]; share->first;
             share->first = share->first->next) {
            message.key = share->first->key.size ? share->first->key : (struct bytes){0};
            message.value = share->first->value;
            message.header_count = share->rows ? header_count - 1 : header_count;
            if (!producer_send(sending->producer, &message, partition, 0, err))
                return false;
            share->rows++;
            sending->rows++;
        }
    }
    return true;
}

static bool send_markers(struct sending *sending, const struct columns *columns,
                         const struct options *options, struct error *err)
{
    struct message_header headers[MOST_HEADERS];
    struct message marker = start_message(sending, sending->caseless, headers);
    struct buffer rows = {0}, partition_rows = {0}, described = {0};
    text_add_int64(&rows, (int64_t)sending->rows);
    headers[marker.header_count++] = (struct message_header){MARK_ROWS, buffer_bytes(&rows)};
    struct message_header *own_count = &headers[marker.header_count++];
    *own_count = (struct message_header){MARK_PARTITION_ROWS, buffer_bytes(&rows)};
    if (options_given(options, OPTION_OLDER))
        headers[marker.header_count++] =
            (struct message_header){MARK_OLDER, bytes_of(sending->time.apply_older ? "apply" : "skip")};
    json_doc_write(&described, columns_to_json(columns));
    headers[marker.header_count++] = (struct message_header){MARK_COLUMNS, buffer_bytes(&described)};

    bool ok = true;
    if (message_size(&marker) > sending->info.limit_bytes) {
        error_put(err, ERROR_INPUT, "the list of %zu columns takes %zu bytes, and the topic %s accepts %zu",
                  columns->count, message_size(&marker), sending->topic, sending->info.limit_bytes);
        ok = error_hint(err, "raise max.message.bytes on the topic");
    }
    for (int32_t partition = 0; ok && partition < sending->info.partitions; partition++) {
        partition_rows.size = 0;
        text_add_int64(&partition_rows, (int64_t)sending->shares[partition].rows);
        own_count->value = buffer_bytes(&partition_rows);
        ok = producer_send(sending->producer, &marker, partition, 0, err);
    }
    buffer_free(&rows);
    buffer_free(&partition_rows);
    buffer_free(&described);
    if (!ok || !producer_flush(sending->producer, err))
        return false;
    /* Snapshots are ordered by their timestamps, so the next one must not share this millisecond. The
     * snapshot is sent, whether or not a stop cuts the pause short. */
    stop_sleep(2, &(struct error){0});
    return true;
}

static bool open_topic(struct sending *sending, struct cluster *cluster, const struct options *options,
                       struct error *err)
{
    struct topic_request request = {.topic = sending->topic,
                                    .role = TOPIC_PLAIN,
                                    .create = !options_flag(options, OPTION_NO_CREATE_TOPICS)};
    if (!connection_partitions(options, &request.partitions, err) ||
        !topic_ensure(cluster, &request, &sending->info, err))
        return false;
    if (sending->info.compacts) {
        error_put(err, ERROR_USAGE, "the topic %s is compacted, so it cannot hold whole snapshots",
                  sending->topic);
        return error_hint(err, "name another topic, or set cleanup.policy=delete on it");
    }
    sending->shares = memory_new((size_t)sending->info.partitions, sizeof *sending->shares);
    struct producer_options chosen = {.memory_bytes = (size_t)options_number(options, OPTION_MEMORY) / 8,
                                      .limit_bytes = sending->info.limit_bytes};
    return producer_open(cluster, &chosen, &sending->producer, err);
}

static bool send_snapshot(struct sending *sending, const struct pipeline *pipeline, struct source *source,
                          const struct options *options, struct error *err)
{
    struct message_header headers[MOST_HEADERS];
    struct message empty = start_message(sending, true, headers);
    if (message_size(&empty) >= sending->info.limit_bytes)
        return error_set(err, ERROR_USAGE,
                         "the topic %s accepts only %zu bytes, which leaves no room for a row",
                         sending->topic, sending->info.limit_bytes);
    struct collector *collector;
    if (!collector_open(pipeline, &(struct stream_meta){0}, NULL, &collector, err))
        return false;
    collector_tap(collector,
                  &(struct collect_tap){.context = sending,
                                        .take_rows = take_rows,
                                        .row_limit_bytes = sending->info.limit_bytes - message_size(&empty)});
    struct columns columns = {0};
    bool ok = collector_read(collector, source, err) && collector_check(collector, &columns, err) &&
              producer_flush(sending->producer, err);
    fault_point("send.rows");
    ok = ok && send_markers(sending, &columns, options, err);
    columns_free(&columns);
    collector_close(collector);
    return ok;
}

static bool send_stream(const struct invocation *invocation, struct error *err)
{
    const struct options *options;
    if (!invocation_one_stream(invocation, &options, err) || !options_require(options, OPTION_TOPIC, err))
        return false;
    struct sending sending = {.topic = options_text(options, OPTION_TOPIC),
                              .id = settings_snapshot_id(options),
                              .time = settings_snapshot_time(options, TIME_READ)};
    text_add_int64(&sending.time_text, sending.time.ms);
    older_warn_of_future(sending.topic, sending.id, sending.time, clock_wall_ms());
    char random[ATTEMPT_BYTES];
    digest_random(random, sizeof random);
    text_add_base64(&sending.attempt, (struct bytes){random, sizeof random});

    struct pipeline pipeline = {0};
    struct cluster *cluster = NULL;
    struct source *source = NULL;
    bool ok = settings_pipeline(options, COMMAND_SEND, TO_TOPIC, &pipeline, err) &&
              connection_cluster(options, &cluster, err) &&
              settings_source(options, &invocation->operands, &pipeline.input, &source, err) &&
              open_topic(&sending, cluster, options, err) &&
              send_snapshot(&sending, &pipeline, source, options, err);
    if (ok)
        log_info("sent %s to %s: %" PRIu64 " row%s", sending.id, sending.topic, sending.rows,
                 sending.rows == 1 ? "" : "s");
    else if (err->kind == ERROR_STOPPED)
        log_warning("stopped: %s may be incomplete, and is then never applied", sending.id);

    producer_close(sending.producer);
    if (source)
        source->close(source);
    cluster_close(cluster);
    settings_free(&pipeline);
    free(sending.shares);
    free(sending.waiting);
    buffer_free(&sending.attempt);
    buffer_free(&sending.time_text);
    free(sending.id);
    return ok;
}

bool command_send(const struct invocation *invocation, struct error *err)
{
    return database_streams_each(invocation, NULL, send_stream, err);
}
