/* What the benchmark's small programs share. Each prints "NAME NUMBER" lines, and exits on any failure. */
#pragma once

#include <fcntl.h>
#include <librdkafka/rdkafka.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum { TIMEOUT_MS = 120000 };

static inline void require(bool ok, const char *what)
{
    if (ok)
        return;
    (void)fprintf(stderr, "error: %s\n", what);
    exit(1);
}

/* The whole of a file, in memory by the time this returns. */
static inline const char *map_file(const char *path, const char **end)
{
    struct stat status;
    int fd = open(path, O_RDONLY);
    require(fd >= 0 && fstat(fd, &status) == 0, path);
    const char *data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0);
    require(data != MAP_FAILED, path);
    *end = data + status.st_size;
    return data;
}

/* `settings` are names and values in turn, and end in NULL. */
static inline rd_kafka_conf_t *configure(const char *brokers, const char *const *settings)
{
    char why[512];
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set(conf, "bootstrap.servers", brokers, why, sizeof why);
    rd_kafka_conf_set(conf, "socket.nagle.disable", "true", why, sizeof why);
    for (; *settings; settings += 2)
        require(rd_kafka_conf_set(conf, settings[0], settings[1], why, sizeof why) == RD_KAFKA_CONF_OK, why);
    return conf;
}

static inline void check_delivery(rd_kafka_t *producer, const rd_kafka_message_t *message, void *unused)
{
    (void)producer;
    (void)unused;
    require(!message->err, rd_kafka_err2str(message->err));
}

/* With room for all that a transaction holds. Only failed deliveries are reported. */
static inline rd_kafka_t *open_producer(const char *brokers, const char *transactional_id)
{
    char why[512];
    const char *const settings[] = {"enable.idempotence",
                                    "true",
                                    "partitioner",
                                    "murmur2_random",
                                    "queue.buffering.max.messages",
                                    "500000",
                                    "retry.backoff.ms",
                                    "20",
                                    "delivery.report.only.error",
                                    "true",
                                    transactional_id ? "transactional.id" : NULL,
                                    transactional_id,
                                    NULL};
    rd_kafka_conf_t *conf = configure(brokers, settings);
    rd_kafka_conf_set_dr_msg_cb(conf, check_delivery);
    rd_kafka_t *producer = rd_kafka_new(RD_KAFKA_PRODUCER, conf, why, sizeof why);
    require(producer, why);
    return producer;
}

struct slice {
    const char *data; /* NULL for none */
    size_t size;
};

/* Takes `headers`, which may be NULL. */
static inline void produce(rd_kafka_t *producer, rd_kafka_topic_t *topic, int flags, struct slice key,
                           struct slice value, rd_kafka_headers_t *headers)
{
    for (;;) {
        rd_kafka_resp_err_t error = rd_kafka_producev(
            producer, RD_KAFKA_V_RKT(topic), RD_KAFKA_V_MSGFLAGS(flags), RD_KAFKA_V_KEY(key.data, key.size),
            RD_KAFKA_V_VALUE((void *)value.data, value.size), RD_KAFKA_V_HEADERS(headers), RD_KAFKA_V_END);
        if (!error)
            return;
        require(error == RD_KAFKA_RESP_ERR__QUEUE_FULL, rd_kafka_err2str(error));
        rd_kafka_poll(producer, 1);
    }
}

/* A dump holds each record as its key, its value, each header's name and value, and an absent name.
 * Each of those is a native 32-bit length, or -1 for absent, and then the bytes. */
static inline void dump_put(FILE *dump, const void *data, size_t size)
{
    int32_t length = data ? (int32_t)size : -1;
    require(fwrite(&length, sizeof length, 1, dump) == 1 && (length <= 0 || fwrite(data, size, 1, dump) == 1),
            "cannot write the dump");
}

static inline struct slice dump_take(const char **at)
{
    int32_t length = 0;
    memcpy(&length, *at, sizeof length);
    *at += sizeof length;
    struct slice slice = {length < 0 ? NULL : *at, length < 0 ? 0 : (size_t)length};
    *at += slice.size;
    return slice;
}
