#include "send/send.h"

#include <stdlib.h>

#include "base/fault.h"
#include "base/memory.h"
#include "base/stop.h"
#include "boundary/marks.h"
#include "codec/record/pack.h"
#include "kafka/producer.h"
#include "row/mask_header.h"

enum { ATTEMPT_BYTES = 6, MOST_HEADERS = 12 };

enum {
    PACK_BYTES = 64 * 1024, /* larger ones are no faster, and make the reader's batches uneven */
    PACK_HEADER_BYTES = 32, /* at most, for MARK_PACKED */
};

struct queued_row {
    struct bytes key, value;
    const struct queued_row *next;
};

struct partition_queue {
    uint64_t rows; /* sent so far */
    const struct queued_row *first;
    struct buffer pack; /* not sent yet */
    uint32_t packed_rows;
};

struct sender {
    const struct send_options *options;
    const struct pipeline *pipeline;
    struct buffer attempt;
    struct buffer time_text;
    struct buffer masked; /* the value of MARK_MASKED, or empty */
    struct topic_info info;
    struct producer *producer;
    struct partition_queue *queues; /* by partition */
    struct queued_row *batch_rows;
    size_t batch_capacity;
    uint64_t rows;
    uint64_t batches;
    size_t pack_bytes;   /* the most in a pack */
    bool packs_caseless; /* of the rows in the packs that are not sent yet */
    bool caseless;
};

/* The headers of a row, which a marker has too. The time and the scope come last, and only a partition's
 * first row needs them. */
static struct message start_message(const struct sender *sender, bool caseless,
                                    struct message_header headers[MOST_HEADERS])
{
    headers[0] = (struct message_header){MARK_SNAPSHOT, bytes_of(sender->options->snapshot)};
    headers[1] = (struct message_header){MARK_ATTEMPT, buffer_bytes(&sender->attempt)};
    size_t count = 2;
    if (caseless)
        headers[count++] = (struct message_header){MARK_CASELESS, BYTES("1")};
    if (sender->masked.size)
        headers[count++] = (struct message_header){MARK_MASKED, buffer_bytes(&sender->masked)};
    headers[count++] =
        (struct message_header){sender->options->time.source == TIME_AS_OF ? MARK_AS_OF : MARK_READ_AT,
                                buffer_bytes(&sender->time_text)};
    if (sender->pipeline->covers)
        headers[count++] = (struct message_header){MARK_COVERS, bytes_of(sender->pipeline->covers)};
    return (struct message){.topic = sender->options->topic, .headers = headers, .header_count = count};
}

/* Sorts a batch's rows into a list for each partition. If they are sent one partition at a time, the records
 * that librdkafka writes and frees together lie together in memory. */
static void queue_by_partition(struct sender *sender, struct bytes rows)
{
    int32_t partitions = sender->info.partitions;
    /* Rows with no key keep to one partition for a batch, which fills Kafka's batches too. */
    int32_t keyless = (int32_t)(sender->batches++ % (uint64_t)partitions);
    size_t count = 0;
    for (struct queued_row row = {0};
         bytes_take_sized(&rows, &row.key) && bytes_take_sized(&rows, &row.value);) {
        sender->batch_rows = memory_grow(sender->batch_rows, &sender->batch_capacity, count + 1, sizeof row);
        sender->batch_rows[count++] = row;
    }
    while (count-- > 0) {
        struct queued_row *row = &sender->batch_rows[count];
        struct partition_queue *queue =
            &sender->queues[row->key.size ? producer_partition_of(row->key, partitions) : keyless];
        row->next = queue->first;
        queue->first = row;
    }
}

/* A lone row goes as a plain record. A snapshot with any pack then has fewer records than rows, so a release
 * that knows no packs finds it incomplete. */
static bool send_pack(struct sender *sender, int32_t partition, struct error *err)
{
    struct partition_queue *queue = &sender->queues[partition];
    if (!queue->packed_rows)
        return true;
    struct message_header headers[MOST_HEADERS];
    struct message message = start_message(sender, sender->packs_caseless, headers);
    struct buffer count = {0};
    message.value = buffer_bytes(&queue->pack);
    if (queue->packed_rows == 1) {
        struct bytes row = bytes_from(message.value, PACK_START_BYTES);
        pack_take(&row, &message.key, &message.value);
        message.key = message.key.size ? message.key : (struct bytes){0};
    } else {
        text_add_int64(&count, queue->packed_rows);
        headers[message.header_count++] = (struct message_header){MARK_PACKED, buffer_bytes(&count)};
    }
    bool ok = producer_send(sender->producer, &message, partition, 0, err);
    buffer_free(&count);
    queue->rows += queue->packed_rows;
    sender->rows += queue->packed_rows;
    queue->packed_rows = 0;
    queue->pack.size = 0;
    if (queue->pack.capacity > 2 * sender->pack_bytes + KIB)
        buffer_free(&queue->pack);
    return ok;
}

static bool send_packs(struct sender *sender, struct error *err)
{
    for (int32_t partition = 0; partition < sender->info.partitions; partition++)
        if (!send_pack(sender, partition, err))
            return false;
    return true;
}

static bool pack_rows(void *context, struct bytes rows, bool caseless, struct error *err)
{
    struct sender *sender = context;
    if (caseless != sender->packs_caseless && !send_packs(sender, err))
        return false;
    sender->packs_caseless = caseless;
    sender->caseless |= caseless;
    int32_t partitions = sender->info.partitions;
    int32_t keyless = (int32_t)(sender->batches++ % (uint64_t)partitions);
    for (struct bytes key, value; bytes_take_sized(&rows, &key) && bytes_take_sized(&rows, &value);) {
        int32_t partition = key.size ? producer_partition_of(key, partitions) : keyless;
        struct partition_queue *queue = &sender->queues[partition];
        if (queue->pack.size + pack_row_bytes(key, value) > sender->pack_bytes &&
            !send_pack(sender, partition, err))
            return false;
        pack_add(&queue->pack, key, value);
        queue->packed_rows++;
        if (queue->pack.size >= sender->pack_bytes && !send_pack(sender, partition, err))
            return false;
    }
    return true;
}

static bool take_rows(void *context, struct bytes rows, bool caseless, struct error *err)
{
    struct sender *sender = context;
    struct message_header headers[MOST_HEADERS];
    struct message message = start_message(sender, caseless, headers);
    size_t header_count = message.header_count;
    sender->caseless |= caseless;
    queue_by_partition(sender, rows);
    for (int32_t partition = 0; partition < sender->info.partitions; partition++) {
        for (struct partition_queue *queue = &sender->queues[partition]; queue->first;
             queue->first = queue->first->next) {
            message.key = queue->first->key.size ? queue->first->key : (struct bytes){0};
            message.value = queue->first->value;
            message.header_count =
                queue->rows ? header_count - 1 - (sender->pipeline->covers != NULL) : header_count;
            if (!producer_send(sender->producer, &message, partition, 0, err))
                return false;
            queue->rows++;
            sender->rows++;
        }
    }
    return true;
}

static bool send_markers(struct sender *sender, const struct columns *columns, struct error *err)
{
    struct message_header headers[MOST_HEADERS];
    struct message marker = start_message(sender, sender->caseless, headers);
    struct buffer rows = {0}, partition_rows = {0}, described = {0};
    text_add_int64(&rows, (int64_t)sender->rows);
    headers[marker.header_count++] = (struct message_header){MARK_ROWS, buffer_bytes(&rows)};
    struct message_header *own_count = &headers[marker.header_count++];
    *own_count = (struct message_header){MARK_PARTITION_ROWS, buffer_bytes(&rows)};
    if (sender->options->overrides_older)
        headers[marker.header_count++] = (struct message_header){
            MARK_OLDER, bytes_of(sender->options->time.apply_older ? "apply" : "skip")};
    if (sender->options->time.is_date)
        headers[marker.header_count++] = (struct message_header){MARK_AS_OF_DATE, BYTES("1")};
    if (sender->pipeline->since)
        headers[marker.header_count++] =
            (struct message_header){MARK_SINCE, bytes_of(sender->pipeline->since)};
    json_doc_write(&described, columns_to_json(columns));
    headers[marker.header_count++] = (struct message_header){MARK_COLUMNS, buffer_bytes(&described)};

    bool ok = true;
    if (message_size(&marker) > sender->info.limit_bytes) {
        error_put(err, ERROR_INPUT, "the list of %zu columns takes %zu bytes, and the topic %s accepts %zu",
                  columns->count, message_size(&marker), sender->options->topic, sender->info.limit_bytes);
        ok = error_hint(err, "raise max.message.bytes on the topic");
    }
    for (int32_t partition = 0; ok && partition < sender->info.partitions; partition++) {
        partition_rows.size = 0;
        text_add_int64(&partition_rows, (int64_t)sender->queues[partition].rows);
        own_count->value = buffer_bytes(&partition_rows);
        ok = producer_send(sender->producer, &marker, partition, 0, err);
    }
    buffer_free(&rows);
    buffer_free(&partition_rows);
    buffer_free(&described);
    if (!ok || !producer_flush(sender->producer, err))
        return false;
    /* Snapshots are ordered by their timestamps, so the next one must not share this millisecond. The
     * snapshot is sent, whether or not a stop cuts the pause short. */
    stop_sleep(2, &(struct error){0});
    return true;
}

static bool open_topic(struct sender *sender, struct cluster *cluster, struct error *err)
{
    struct topic_request request = {.topic = sender->options->topic,
                                    .role = TOPIC_PLAIN,
                                    .partitions = sender->options->partitions,
                                    .create = sender->options->create_topic};
    if (!topic_ensure(cluster, &request, &sender->info, err))
        return false;
    if (sender->info.compacts) {
        error_put(err, ERROR_USAGE, "the topic %s is compacted, so it cannot hold whole snapshots",
                  sender->options->topic);
        return error_hint(err, "name another topic, or set cleanup.policy=delete on it");
    }
    sender->queues = memory_new((size_t)sender->info.partitions, sizeof *sender->queues);
    struct producer_options chosen = {.memory_bytes = sender->options->producer_bytes,
                                      .limit_bytes = sender->info.limit_bytes};
    return producer_open(cluster, &chosen, &sender->producer, err);
}

static bool send_rows_and_markers(struct sender *sender, const struct pipeline *pipeline,
                                  struct source *source, struct error *err)
{
    struct message_header headers[MOST_HEADERS];
    struct message empty = start_message(sender, true, headers);
    if (message_size(&empty) >= sender->info.limit_bytes)
        return error_set(err, ERROR_USAGE,
                         "the topic %s accepts only %zu bytes, which leaves no room for a row",
                         sender->options->topic, sender->info.limit_bytes);
    size_t room_bytes = sender->info.limit_bytes - message_size(&empty);
    sender->pack_bytes =
        MIN_OF(room_bytes - MIN_OF(room_bytes, (size_t)PACK_HEADER_BYTES), (size_t)PACK_BYTES);
    sender->pack_bytes =
        MIN_OF(sender->pack_bytes, sender->options->producer_bytes / 2 / (size_t)sender->info.partitions);
    struct collector *collector;
    if (!collector_open(pipeline, &(struct stream_meta){0}, NULL, &collector, err))
        return false;
    collector_tap(collector,
                  &(struct collect_tap){.context = sender,
                                        .take_rows = sender->options->packs ? pack_rows : take_rows,
                                        .row_limit_bytes = room_bytes,
                                        .keeps_spelling = sender->options->packs});
    struct columns columns = {0};
    bool ok = collector_read(collector, source, err) && collector_check(collector, &columns, err) &&
              send_packs(sender, err) && producer_flush(sender->producer, err);
    fault_point("send.rows");
    ok = ok && send_markers(sender, &columns, err);
    columns_free(&columns);
    collector_close(collector);
    return ok;
}

bool send_snapshot(struct cluster *cluster, const struct send_options *options,
                   const struct pipeline *pipeline, struct source *source, uint64_t *rows, struct error *err)
{
    struct sender sender = {.options = options, .pipeline = pipeline};
    char random[ATTEMPT_BYTES];

    text_add_int64(&sender.time_text, options->time.ms);
    mask_header_write(&pipeline->rules, &sender.masked);
    digest_random(random, sizeof random);
    text_add_base64(&sender.attempt, (struct bytes){random, sizeof random});
    bool ok = open_topic(&sender, cluster, err) && send_rows_and_markers(&sender, pipeline, source, err);
    *rows = sender.rows;

    producer_close(sender.producer);
    for (int32_t i = 0; sender.queues && i < sender.info.partitions; i++)
        buffer_free(&sender.queues[i].pack);
    free(sender.queues);
    free(sender.batch_rows);
    buffer_free(&sender.attempt);
    buffer_free(&sender.time_text);
    buffer_free(&sender.masked);
    return ok;
}
