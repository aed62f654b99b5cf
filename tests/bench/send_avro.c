/* Sends a CSV file with no quotes or empty cells as one counted snapshot of Avro records:
 * send_avro BROKERS TOPIC FILE TYPES SCHEMA_ID SNAPSHOT
 *
 * TYPES has l, d or s for each column, for a union of null with long, double or string. */
#include <endian.h>

#include "common.h"

enum { LONGEST_LINE_BYTES = 8192 };

static char *put_long(char *to, int64_t number)
{
    uint64_t bits = (uint64_t)number << 1 ^ (uint64_t)(number >> 63);
    for (; bits >= 0x80; bits >>= 7)
        *to++ = (char)(bits | 0x80);
    *to++ = (char)bits;
    return to;
}

static char *put_row(char *to, const char *cell, const char *types)
{
    for (; *types; types++) {
        size_t size = strcspn(cell, ",\n");
        to = put_long(to, 1);
        if (*types == 'l') {
            to = put_long(to, strtoll(cell, NULL, 10));
        } else if (*types == 'd') {
            double number = strtod(cell, NULL);
            uint64_t bits = 0;
            memcpy(&bits, &number, sizeof bits);
            bits = htole64(bits);
            to = mempcpy(to, &bits, sizeof bits);
        } else {
            to = mempcpy(put_long(to, (int64_t)size), cell, size);
        }
        cell += size + 1;
    }
    return to;
}

static rd_kafka_headers_t *snapshot_headers(const char *snapshot)
{
    rd_kafka_headers_t *headers = rd_kafka_headers_new(2);
    rd_kafka_header_add(headers, "snapcdc.snapshot", -1, snapshot, -1);
    return headers;
}

int main(int argc, char **argv)
{
    require(argc == 7, "usage: send_avro BROKERS TOPIC FILE TYPES SCHEMA_ID SNAPSHOT");
    rd_kafka_t *producer = open_producer(argv[1], NULL);
    rd_kafka_topic_t *topic = rd_kafka_topic_new(producer, argv[2], NULL);
    const char *end = NULL;
    const char *line = (const char *)rawmemchr(map_file(argv[3], &end), '\n') + 1;

    char record[4 * LONGEST_LINE_BYTES] = {0};
    uint32_t schema_id = htobe32((uint32_t)strtoul(argv[5], NULL, 10));
    char *body = mempcpy(record + 1, &schema_id, sizeof schema_id);
    long rows = 0;
    for (const char *next = NULL; line < end; line = next, rows++) {
        next = (const char *)rawmemchr(line, '\n') + 1;
        require(next - line < LONGEST_LINE_BYTES, "a line is too long");
        struct slice value = {record, (size_t)(put_row(body, line, argv[4]) - record)};
        produce(producer, topic, RD_KAFKA_MSG_F_COPY, (struct slice){line, strcspn(line, ",")}, value,
                snapshot_headers(argv[6]));
    }
    require(!rd_kafka_flush(producer, TIMEOUT_MS), "the rows were not delivered");

    char count[24];
    rd_kafka_headers_t *headers = snapshot_headers(argv[6]);
    rd_kafka_header_add(headers, "snapcdc.rows", -1, count, snprintf(count, sizeof count, "%ld", rows));
    produce(producer, topic, 0, (struct slice){0}, (struct slice){0}, headers);
    require(!rd_kafka_flush(producer, TIMEOUT_MS), "the marker was not delivered");
    return 0;
}
