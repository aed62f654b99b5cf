#include "kafka/producer.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/stop.h"
#include "kafka/client.h"

enum {
    /* What librdkafka allocates for a record, beside its message_size(). */
    RECORD_OVERHEAD_BYTES = 384,
    LARGEST_MESSAGE_BYTES = 1000000000,
    LARGEST_BATCH_BYTES = 1000000,
    POLL_EVERY_RECORDS = 256,
    ABORT_WAIT_MS = 1000,
    API_END_TRANSACTION = 26,
};

struct topic_writer {
    struct topic_writer *next;
    rd_kafka_topic_t *handle;
    char *topic;
    int64_t *ends; /* by partition; 0 where nothing is written */
    bool went_back;
    size_t partitions;
};

struct producer {
    struct client *client;
    struct topic_writer *writers;
    size_t memory_bytes, queued_bytes;
    size_t batch_bytes;
    size_t burst_bytes; /* the most that may be queued, to keep batches below batch_bytes */
    uint64_t sent, acknowledged;
    rd_kafka_resp_err_t failure; /* of the first delivery that failed */
    const char *failed_topic;
    bool in_transaction;
    atomic_int commit_requests;
};

static void on_delivery(rd_kafka_t *handle, const rd_kafka_message_t *message, void *opaque)
{
    (void)handle;
    struct producer *producer = ((struct client *)opaque)->owner;
    struct topic_writer *writer = rd_kafka_topic_opaque(message->rkt);
    producer->queued_bytes -= (uintptr_t)message->_private;
    producer->acknowledged++;
    if (message->err) {
        if (!producer->failure) {
            producer->failure = message->err;
            producer->failed_topic = writer->topic;
        }
        return;
    }
    size_t partition = (size_t)message->partition;
    if (partition >= writer->partitions) {
        writer->ends = memory_resize(writer->ends, partition + 1, sizeof *writer->ends);
        while (writer->partitions <= partition)
            writer->ends[writer->partitions++] = 0;
    }
    /* Acknowledgements come in order. One for a request that was sent twice may have no offset. */
    writer->went_back |= message->offset >= 0 && message->offset < writer->ends[partition];
    writer->ends[partition] = MAX_OF(writer->ends[partition], message->offset + 1);
}

/* librdkafka repeats a commit that got no answer without telling, so the requests are counted. */
static rd_kafka_resp_err_t on_request(rd_kafka_t *handle, int socket, const char *broker, int32_t broker_id,
                                      int16_t api, int16_t version, int32_t request_id, size_t size,
                                      void *producer)
{
    (void)handle, (void)socket, (void)broker, (void)broker_id, (void)version, (void)request_id, (void)size;
    if (api == API_END_TRANSACTION)
        ((struct producer *)producer)->commit_requests++;
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

// NOLINTNEXTLINE(readability-non-const-parameter): librdkafka fixes the signature.
static rd_kafka_resp_err_t on_new(rd_kafka_t *handle, const rd_kafka_conf_t *conf, void *producer,
                                  char *cause, size_t size)
{
    (void)conf, (void)cause, (void)size;
    return rd_kafka_interceptor_add_on_request_sent(handle, "snapcdc", on_request, producer);
}

/* Takes `error`. */
static bool fail_transaction(rd_kafka_error_t *error, struct error *err)
{
    rd_kafka_resp_err_t code = rd_kafka_error_code(error);
    client_fail(code, rd_kafka_error_string(error), err);
    /* The broker has forgotten an idle producer, or timed its transaction out. A new one will do. */
    if (code == RD_KAFKA_RESP_ERR_INVALID_PRODUCER_ID_MAPPING ||
        code == RD_KAFKA_RESP_ERR_UNKNOWN_PRODUCER_ID || code == RD_KAFKA_RESP_ERR_INVALID_TXN_STATE)
        err->kind = ERROR_RETRY;
    rd_kafka_error_destroy(error);
    return false;
}

/* Repeats a transactional call until its outcome is known. A call that timed out goes on in the
 * background, and repeating it only resumes the wait. */
static bool call_until_known(struct producer *producer, rd_kafka_error_t *(*call)(rd_kafka_t *, int),
                             const char *purpose, struct error *err)
{
    struct retry_deadline deadline = retry_deadline_start(producer->client);
    rd_kafka_error_t *error;
    while ((error = call(producer->client->handle, retry_deadline_slice_ms(&deadline)))) {
        if (!rd_kafka_error_is_retriable(error))
            return fail_transaction(error, err);
        rd_kafka_error_destroy(error);
        if (!retry_deadline_left(&deadline, RD_KAFKA_RESP_ERR__TIMED_OUT, err))
            return error_wrap(err, "%s", purpose);
    }
    return true;
}

bool producer_open(struct cluster *cluster, const struct producer_options *options, struct producer **out,
                   struct error *err)
{
    struct producer *producer = memory_new(1, sizeof *producer);
    /* A record is copied once more, into its request. */
    producer->memory_bytes = options->memory_bytes * 2 / 3;
    rd_kafka_conf_t *conf = client_conf(cluster, RD_KAFKA_PRODUCER);
    client_set(conf, "enable.idempotence", "true");
    client_set(conf, "partitioner", "murmur2_random");
    client_set(conf, "queue.buffering.max.messages", "10000000");
    client_set(conf, "queue.buffering.max.kbytes", "2097151");
    client_suggest(cluster, conf, "message.max.bytes", LARGEST_MESSAGE_BYTES);
    client_suggest(cluster, conf, "retry.backoff.ms", 20);
    /* The broker's limit is on a batch, and librdkafka's count of one is not exact. */
    producer->batch_bytes = MIN_OF(options->limit_bytes - options->limit_bytes / 32, LARGEST_BATCH_BYTES);
    producer->burst_bytes = SIZE_MAX;
    char text[24];
    size_t size = sizeof text;
    rd_kafka_conf_get(conf, "batch.size", text, &size);
    client_set_number(conf, "batch.size", MIN_OF((int64_t)producer->batch_bytes, strtoll(text, NULL, 10)));
    if (options->transactional_id)
        client_set(conf, "transactional.id", options->transactional_id);
    rd_kafka_conf_set_dr_msg_cb(conf, on_delivery);
    rd_kafka_conf_interceptor_add_on_new(conf, "snapcdc", on_new, producer);

    if (!client_open(cluster, RD_KAFKA_PRODUCER, conf, producer, &producer->client, err) ||
        !client_connect(producer->client, err) ||
        (options->transactional_id &&
         !call_until_known(producer, rd_kafka_init_transactions, "cannot begin to write", err))) {
        producer_close(producer);
        return false;
    }
    *out = producer;
    return true;
}

void producer_close(struct producer *producer)
{
    if (!producer)
        return;
    if (producer->client) {
        rd_kafka_t *handle = producer->client->handle;
        /* Left open, a transaction would hold consumers back until it timed out. */
        if (producer->in_transaction)
            rd_kafka_error_destroy(rd_kafka_abort_transaction(handle, ABORT_WAIT_MS));
        if (producer->acknowledged < producer->sent) {
            rd_kafka_purge(handle, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
            rd_kafka_poll(handle, 0);
        }
    }
    for (struct topic_writer *writer = producer->writers; writer; writer = writer->next)
        rd_kafka_topic_destroy(writer->handle);
    client_close(producer->client);
    for (struct topic_writer *writer = producer->writers, *next; writer; writer = next) {
        next = writer->next;
        free(writer->topic);
        free(writer->ends);
        free(writer);
    }
    free(producer);
}

void producer_limit(struct producer *producer, size_t limit_bytes)
{
    if (limit_bytes < producer->batch_bytes)
        producer->burst_bytes = MIN_OF(producer->burst_bytes, limit_bytes);
}

int32_t producer_partition_of(struct bytes key, int32_t partitions)
{
    return rd_kafka_msg_partitioner_murmur2(NULL, key.data, key.size, partitions, NULL, NULL);
}

static bool find_writer(struct producer *producer, const char *topic, struct topic_writer **out,
                        struct error *err)
{
    for (*out = producer->writers; *out; *out = (*out)->next)
        if (strcmp((*out)->topic, topic) == 0)
            return true;
    rd_kafka_t *handle = producer->client->handle;
    struct topic_writer *writer = memory_new(1, sizeof *writer);
    rd_kafka_topic_conf_t *conf = rd_kafka_default_topic_conf_dup(handle);
    rd_kafka_topic_conf_set_opaque(conf, writer);
    writer->handle = rd_kafka_topic_new(handle, topic, conf);
    if (!writer->handle) {
        free(writer);
        return client_fail(rd_kafka_last_error(), NULL, err);
    }
    writer->topic = memory_string(topic);
    writer->next = producer->writers;
    *out = producer->writers = writer;
    return client_refresh(producer->client, writer->handle, err);
}

/* Whatever ended the producer or its transaction is the cause of all that then fails. */
static bool fail_to_write(struct producer *producer, rd_kafka_resp_err_t code, const char *topic,
                          struct error *err)
{
    rd_kafka_t *handle = producer->client->handle;
    char cause[512];
    rd_kafka_resp_err_t fatal = rd_kafka_fatal_error(handle, cause, sizeof cause);
    bool consequence = code == RD_KAFKA_RESP_ERR__STATE || code == RD_KAFKA_RESP_ERR__PURGE_QUEUE ||
                       code == RD_KAFKA_RESP_ERR__PURGE_INFLIGHT;
    /* Inside a transaction this call can only fail, and it gives the transaction's error. */
    rd_kafka_error_t *error =
        !fatal && consequence && producer->in_transaction ? rd_kafka_begin_transaction(handle) : NULL;
    if (error)
        fail_transaction(error, err);
    else
        client_fail(fatal ? fatal : code, fatal ? cause : NULL, err);
    return err->kind != ERROR_FENCED && error_wrap(err, "cannot write to the topic %s", topic);
}

static bool check_deliveries(struct producer *producer, struct error *err)
{
    return !producer->failure || fail_to_write(producer, producer->failure, producer->failed_topic, err);
}

/* Waits until at most this much is queued. The timeout restarts with every acknowledgement. */
static bool drain(struct producer *producer, size_t most_bytes, struct error *err)
{
    rd_kafka_t *handle = producer->client->handle;
    struct retry_deadline deadline = retry_deadline_start(producer->client);
    while (producer->queued_bytes > most_bytes && !producer->failure) {
        uint64_t before = producer->acknowledged;
        if (most_bytes)
            rd_kafka_poll(handle, CLIENT_SLICE_MS);
        else
            rd_kafka_flush(handle, CLIENT_SLICE_MS);
        if (producer->acknowledged != before)
            deadline.start_ms = clock_steady_ms();
        else if (!retry_deadline_left(&deadline, RD_KAFKA_RESP_ERR__TIMED_OUT, err))
            return error_wrap(err, "cannot write");
    }
    return check_deliveries(producer, err);
}

bool producer_send(struct producer *producer, const struct message *message, int32_t partition,
                   int64_t timestamp_ms, struct error *err)
{
    struct topic_writer *writer;
    if (!find_writer(producer, message->topic, &writer, err))
        return false;
    size_t size = message_size(message) + RECORD_OVERHEAD_BYTES;
    if (producer->queued_bytes + size > producer->burst_bytes && !producer_flush(producer, err))
        return false;
    if (producer->queued_bytes + size > producer->memory_bytes &&
        !drain(producer, producer->memory_bytes - MIN_OF(size, producer->memory_bytes), err))
        return false;

    rd_kafka_headers_t *headers = message->header_count ? rd_kafka_headers_new(message->header_count) : NULL;
    for (size_t i = 0; i < message->header_count; i++)
        rd_kafka_header_add(headers, message->headers[i].name, -1, message->headers[i].value.data,
                            (ssize_t)message->headers[i].value.size);
    /* Not produceva(), which in old versions frees the headers twice when it fails. */
    rd_kafka_resp_err_t code = rd_kafka_producev(
        producer->client->handle, RD_KAFKA_V_RKT(writer->handle), RD_KAFKA_V_PARTITION(partition),
        RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY), RD_KAFKA_V_KEY(message->key.data, message->key.size),
        RD_KAFKA_V_VALUE((void *)message->value.data, message->value.size),
        RD_KAFKA_V_TIMESTAMP(timestamp_ms),
        RD_KAFKA_V_OPAQUE((void *)size), // NOLINT(performance-no-int-to-ptr)
        RD_KAFKA_V_HEADERS(headers), RD_KAFKA_V_END);
    if (code) {
        if (headers)
            rd_kafka_headers_destroy(headers);
        /* librdkafka would let the transaction commit without this record. */
        rd_kafka_poll(producer->client->handle, 0);
        if (!producer->failure) {
            producer->failure = code;
            producer->failed_topic = writer->topic;
        }
        return check_deliveries(producer, err);
    }
    producer->queued_bytes += size;
    if (++producer->sent % POLL_EVERY_RECORDS)
        return true;
    rd_kafka_poll(producer->client->handle, 0);
    return check_deliveries(producer, err);
}

bool producer_flush(struct producer *producer, struct error *err)
{
    return drain(producer, 0, err);
}

bool producer_begin(struct producer *producer, struct error *err)
{
    rd_kafka_error_t *error = rd_kafka_begin_transaction(producer->client->handle);
    producer->in_transaction = !error;
    return !error || fail_transaction(error, err);
}

bool producer_commit(struct producer *producer, bool *replace, struct error *err)
{
    if (!producer_flush(producer, err))
        return false;
    /* From here on the outcome may be unknown, and an abort would be wrong. */
    producer->in_transaction = false;
    producer->commit_requests = 0;
    if (!call_until_known(producer, rd_kafka_commit_transaction, "cannot commit", err))
        return false;
    *replace = producer->commit_requests > 1;
    return true;
}

void producer_ends(const struct producer *producer,
                   void (*visit)(void *context, const char *topic, int32_t partition, int64_t end,
                                 bool went_back),
                   void *context)
{
    for (const struct topic_writer *writer = producer->writers; writer; writer = writer->next)
        for (size_t i = 0; i < writer->partitions; i++)
            if (writer->ends[i])
                visit(context, writer->topic, (int32_t)i, writer->ends[i], writer->went_back);
}
