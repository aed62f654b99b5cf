#include "apply/sql/meta_positions.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct hex {
    char text[17];
};

static struct hex hex_of(uint64_t number)
{
    struct hex hex;
    (void)snprintf(hex.text, sizeof hex.text, "%016" PRIx64, number);
    return hex;
}

static bool run_on_topic(const struct meta_tables *meta, const char *verb, enum meta_table which,
                         const char *topic, struct db_result *out, struct error *err)
{
    struct sql sql = meta_statement(meta, verb, which);
    sql_add(&sql, " AND topic = %L AND topic_partition BETWEEN 0 AND 1000000", topic);
    return sql_finish(&sql, out, err);
}

bool meta_read_offsets(const struct meta_tables *meta, const char *topic, struct offsets *out,
                       struct error *err)
{
    struct db_result rows = {0};
    struct db_result records = {0};
    bool ok = run_on_topic(meta, "SELECT topic_partition, next_offset", META_POSITIONS, topic, &rows, err) &&
              run_on_topic(meta, "SELECT topic_partition, record_offset, record_ms, digest",
                           META_LAST_RECORDS, topic, &records, err);
    out->count = 0;
    for (size_t i = 0; i < db_result_rows(&rows); i++)
        *offsets_at(out, (size_t)result_number(&rows, i, 0)) =
            (struct partition_offset){.next = result_number(&rows, i, 1)};
    for (size_t i = 0; i < db_result_rows(&records); i++) {
        size_t partition = (size_t)result_number(&records, i, 0);
        struct last_record last = {true, result_number(&records, i, 1), result_number(&records, i, 2),
                                   strtoull(db_result_text(&records, i, 3), NULL, 16)};
        int64_t next = offsets_get(out, partition).next;
        if (next && last.offset < next)
            offsets_at(out, partition)->last = last;
    }
    db_result_free(&rows);
    db_result_free(&records);
    return ok;
}

/* Replaces the topic's rows in META_POSITIONS or META_LAST_RECORDS. */
static bool replace_partitions(const struct meta_tables *meta, enum meta_table which, const char *topic,
                               const struct offsets *offsets, struct error *err)
{
    struct table_name name = meta_name(meta, which);
    struct sql sql = meta_statement(meta, "DELETE", which);
    sql_add(&sql, " AND topic = %L;", topic);
    for (size_t i = 0, rows = 0; i < offsets->count; i++) {
        const struct partition_offset *item = &offsets->items[i];
        if (!item->next || (which == META_LAST_RECORDS && !item->last.known))
            continue;
        sql_add(&sql, rows++ ? ", " : "INSERT INTO %T VALUES ", &name);
        sql_add(&sql, "(%L, %L, %d, ", meta->table.name, topic, (int64_t)i);
        if (which == META_POSITIONS)
            sql_add(&sql, "%d)", item->next);
        else
            sql_add(&sql, "%d, %d, %L)", item->last.offset, item->last.timestamp_ms,
                    hex_of(item->last.digest).text);
    }
    return sql_finish(&sql, NULL, err);
}

bool meta_write_offsets(const struct meta_tables *meta, const char *topic, const struct offsets *offsets,
                        struct error *err)
{
    struct offsets highest = {0};
    bool ok = meta_read_offsets(meta, topic, &highest, err);
    for (size_t i = 0; i < offsets->count; i++)
        if (offsets->items[i].next >= offsets_get(&highest, i).next)
            *offsets_at(&highest, i) = offsets->items[i];
    ok = ok && replace_partitions(meta, META_POSITIONS, topic, &highest, err) &&
         replace_partitions(meta, META_LAST_RECORDS, topic, &highest, err);
    free(highest.items);
    return ok;
}

bool meta_count_topics(const struct meta_tables *meta, int64_t *count, struct error *err)
{
    struct sql sql = meta_statement(meta, "SELECT count(DISTINCT topic)", META_POSITIONS);
    return meta_number(&sql, count, err);
}

bool meta_forget_offsets(const struct meta_tables *meta, struct error *err)
{
    struct sql sql = meta_statement(meta, "DELETE", META_POSITIONS);
    return sql_finish(&sql, NULL, err);
}

static void add_same_segment(struct sql *sql, const struct segment *segment)
{
    sql_add(sql, " AND snapshot_digest = %L AND first_digest = %L", hex_of(segment->snapshot_digest).text,
            hex_of(segment->first_digest).text);
}

bool meta_read_segment(const struct meta_tables *meta, struct segment *segment, struct error *err)
{
    struct sql sql = meta_statement(meta, "SELECT events, digest", META_SEGMENTS);
    struct db_result row = {0};
    add_same_segment(&sql, segment);
    bool ok = sql_finish(&sql, &row, err);
    segment->events = db_result_rows(&row) ? (uint64_t)result_number(&row, 0, 0) : 0;
    segment->digest = db_result_rows(&row) ? strtoull(db_result_text(&row, 0, 1), NULL, 16) : 0;
    db_result_free(&row);
    return ok;
}

static bool insert_segment(const struct meta_tables *meta, const struct segment *segment, struct error *err)
{
    const struct snapshot_info *stamp = &segment->stamp;
    struct table_name name = meta_name(meta, META_SEGMENTS);
    struct sql last = meta_statement(meta, "SELECT max(ordinal)", META_SEGMENTS);
    int64_t ordinal = 0;
    return meta_number(&last, &ordinal, err) &&
           sql_run(meta->connection, NULL, err,
                   "INSERT INTO %T VALUES (%L, %L, %L, %d, %L, %L, %d, %d, %d, %L)", &name, meta->table.name,
                   hex_of(segment->snapshot_digest).text, hex_of(segment->first_digest).text, ordinal + 1,
                   stamp->stream, stamp->snapshot, (int64_t)stamp->seq, stamp->ts_ms,
                   (int64_t)segment->events, hex_of(segment->digest).text);
}

bool meta_write_segment(const struct meta_tables *meta, const struct segment *segment, struct error *err)
{
    struct segment stored = *segment;
    if (!meta_read_segment(meta, &stored, err))
        return false;
    if (!stored.events)
        return insert_segment(meta, segment, err);
    struct table_name name = meta_name(meta, META_SEGMENTS);
    struct sql sql = {.connection = meta->connection};
    sql_add(&sql, "UPDATE %T SET events = %d, digest = %L WHERE table_name = %L", &name,
            (int64_t)segment->events, hex_of(segment->digest).text, meta->table.name);
    add_same_segment(&sql, segment);
    return sql_finish(&sql, NULL, err);
}

bool meta_is_overtaken(const struct meta_tables *meta, const struct segment *segment, bool *overtaken,
                       struct error *err)
{
    enum { DIGEST, SEQ, TS_MS, KNOWN, STARTED_OVER, START_TS_MS };
    struct table_name name = meta_name(meta, META_SEGMENTS);
    struct hex snapshot = hex_of(segment->snapshot_digest);
    struct db_result last = {0};
    bool ok =
        sql_run(meta->connection, &last, err,
                "WITH p AS (SELECT * FROM %T WHERE table_name = %L AND stream = %L)"
                " SELECT snapshot_digest, seq, ts_ms, (SELECT count(*) FROM p WHERE snapshot_digest = %L),"
                " (SELECT count(*) FROM p WHERE seq >= l.seq AND snapshot_digest <> l.snapshot_digest),"
                " (SELECT max(ts_ms) FROM p WHERE seq = 1)"
                " FROM (SELECT * FROM p ORDER BY ordinal DESC LIMIT 1) AS l",
                &name, meta->table.name, segment->stamp.stream, snapshot.text);
    *overtaken = false;
    if (ok && db_result_rows(&last) && strcmp(db_result_text(&last, 0, DIGEST), snapshot.text) != 0) {
        struct applied_files applied = {.last_seq = result_number(&last, 0, SEQ),
                                        .last_ts_ms = result_number(&last, 0, TS_MS),
                                        .started_over = result_number(&last, 0, STARTED_OVER) > 0,
                                        .has_start = *db_result_text(&last, 0, START_TS_MS) != '\0',
                                        .start_ts_ms = result_number(&last, 0, START_TS_MS)};
        *overtaken = result_number(&last, 0, KNOWN) ||
                     order_is_overtaken(&applied, (int64_t)segment->stamp.seq, segment->stamp.ts_ms);
    }
    db_result_free(&last);
    return ok;
}
