#include "apply/books.h"

#include <inttypes.h>
#include <stdlib.h>

#include "apply/catalog.h"
#include "base/memory.h"

static const char *const book_names[] = {"snapcdc_tables",
                                         "snapcdc_positions",
                                         "snapcdc_passages",
                                         "snapcdc_failed",
                                         "snapcdc_last_records",
                                         "snapcdc_versions",
                                         NULL};

static const char *const book_columns[BOOK_COUNT] = {
    "table_name text PRIMARY KEY, format integer NOT NULL, pattern text NOT NULL, mark text NOT NULL,"
    " layout text NOT NULL",
    "table_name text, topic text, topic_partition integer, next_offset bigint NOT NULL,"
    " PRIMARY KEY (table_name, topic, topic_partition)",
    "table_name text, snapshot_digest text, first_digest text, ordinal bigint NOT NULL, stream text NOT NULL,"
    " snapshot text NOT NULL, seq bigint NOT NULL, ts_ms bigint NOT NULL, events bigint NOT NULL,"
    " digest text NOT NULL, PRIMARY KEY (table_name, snapshot_digest, first_digest),"
    " UNIQUE (table_name, ordinal)",
    "table_name text, id text, event text NOT NULL, error text NOT NULL, PRIMARY KEY (table_name, id)",
    "table_name text, topic text, topic_partition integer, record_offset bigint NOT NULL,"
    " record_ms bigint NOT NULL, digest text NOT NULL, PRIMARY KEY (table_name, topic, topic_partition)",
    "table_name text, id text, seq bigint NOT NULL, ts_ms bigint NOT NULL, deleted integer NOT NULL,"
    " topic text NOT NULL, topic_partition integer NOT NULL, record_offset bigint NOT NULL,"
    " record_ms bigint NOT NULL, times text NOT NULL, PRIMARY KEY (id, table_name)",
};

/* A number as a query's value. */
struct digits {
    char text[24];
};

static struct digits decimal(int64_t number)
{
    struct digits digits;
    (void)snprintf(digits.text, sizeof digits.text, "%" PRId64, number);
    return digits;
}

static struct digits hex(uint64_t number)
{
    struct digits digits;
    (void)snprintf(digits.text, sizeof digits.text, "%016" PRIx64, number);
    return digits;
}

struct table_name books_table(const struct books *books, enum book book)
{
    return (struct table_name){books->table.schema, book_names[book]};
}

/* The format may have %T twice, for the book. `out` may be NULL. */
static bool ask(const struct books *books, enum book book, const char *format, const char *const *values,
                struct answer *out, struct error *err)
{
    struct table_name table = books_table(books, book);
    struct buffer sql = {0};
    struct answer ignored = {0};
    sql_add(&sql, format, &table, &table);
    bool ok = books->db->query(books->db, buffer_string(&sql), values, out ? out : &ignored, err);
    answer_free(&ignored);
    buffer_free(&sql);
    if (!ok && err->kind == ERROR_INPUT)
        err->kind = ERROR_SYSTEM;
    return ok;
}

static bool ask_number(const struct books *books, enum book book, const char *format,
                       const char *const *values, int64_t *number, struct error *err)
{
    struct answer answer = {0};
    bool ok = ask(books, book, format, values, &answer, err);
    *number = answer_rows(&answer) ? answer_number(&answer, 0, 0) : 0;
    answer_free(&answer);
    return ok;
}

void books_list_id(struct buffer *ids, const char *id)
{
    buffer_add_string(ids, ids->size ? ",'" : "'");
    text_add_hex(ids, (struct bytes){id, EDIT_ID_BYTES});
    buffer_add_char(ids, '\'');
}

bool books_ask_ids(const struct books *books, enum book book, const char *verb, struct buffer *ids,
                   struct answer *out, struct error *err)
{
    if (!ids->size)
        return true;
    char *format =
        memory_format("%s FROM %%T WHERE table_name = $1 AND id IN (%s)", verb, buffer_string(ids));
    bool ok = ask(books, book, format, SQL_VALUES(books->table.name), out, err);
    free(format);
    ids->size = 0;
    return ok;
}

bool books_is_own_name(const char *name)
{
    for (enum book book = 0; book < BOOK_COUNT; book++)
        if (strcasecmp(name, book_names[book]) == 0)
            return true;
    return false;
}

bool books_check(const struct books *books, bool *exist, struct error *err)
{
    struct catalog catalog = {0};
    bool ok = catalog_read(books->db, books_table(books, BOOK_TABLES), &catalog, err);
    *exist = catalog.count > 0;
    catalog_free(&catalog);
    int64_t format = 0;
    if (!ok || (*exist && !ask_number(books, BOOK_TABLES, "SELECT max(format) FROM %T", SQL_VALUES(NULL),
                                      &format, err)))
        return false;
    if (format <= BOOKS_FORMAT)
        return true;
    error_put(err, ERROR_STATE, "snapcdc_tables has format %" PRId64 ", and this release reads up to %d",
              format, BOOKS_FORMAT);
    return error_hint(err, "upgrade snapcdc");
}

bool books_create(const struct books *books, struct error *err)
{
    /* Even with IF NOT EXISTS, PostgreSQL asks for the right to create. */
    struct catalog newest = {0};
    bool ok = catalog_read(books->db, books_table(books, BOOK_COUNT - 1), &newest, err);
    bool complete = newest.count > 0;
    catalog_free(&newest);
    if (!ok || complete)
        return ok;
    struct buffer sql = {0};
    for (enum book book = 0; book < BOOK_COUNT; book++) {
        struct table_name table = books_table(books, book);
        sql_add(&sql, "CREATE TABLE IF NOT EXISTS %T (%s);", &table, book_columns[book]);
    }
    if (sql_run(books->db, &sql, err))
        return true;
    return error_hint(err,
                      "apply keeps tables of its own in the schema %s, and needs the right to create them",
                      books->table.schema);
}

bool books_lock(const struct books *books, struct answer *out, struct error *err)
{
    return ask(books, BOOK_TABLES, "UPDATE %T SET mark = mark WHERE table_name = $1 RETURNING mark, layout",
               SQL_VALUES(books->table.name), out, err);
}

bool books_set(const struct books *books, const char *pattern, const char *mark, const char *layout,
               struct error *err)
{
    struct digits format = decimal(BOOKS_FORMAT);
    return ask(books, BOOK_TABLES,
               "INSERT INTO %T VALUES ($1, $2, $3, $4, $5) ON CONFLICT (table_name)"
               " DO UPDATE SET format = excluded.format, pattern = excluded.pattern, mark = excluded.mark,"
               " layout = excluded.layout",
               SQL_VALUES(books->table.name, format.text, pattern, mark, layout), NULL, err);
}

bool books_forget(const struct books *books, struct error *err)
{
    struct answer pattern = {0};
    bool ok = ask(books, BOOK_TABLES, "SELECT pattern FROM %T WHERE table_name = $1",
                  SQL_VALUES(books->table.name), &pattern, err);
    if (ok && answer_rows(&pattern))
        ok = ask(books, BOOK_POSITIONS, "DELETE FROM %T WHERE table_name = $1",
                 SQL_VALUES(answer_text(&pattern, 0, 0)), NULL, err);
    for (enum book book = 0; ok && book < BOOK_COUNT; book++)
        ok = ask(books, book, "DELETE FROM %T WHERE table_name = $1", SQL_VALUES(books->table.name), NULL,
                 err);
    answer_free(&pattern);
    return ok;
}

bool books_list(const struct books *books, struct answer *out, struct error *err)
{
    return ask(books, BOOK_TABLES, "SELECT table_name FROM %T WHERE $1 IN (pattern, table_name) ORDER BY 1",
               SQL_VALUES(books->table.name), out, err);
}

bool books_read_offsets(const struct books *books, const char *topic, struct offsets *out, struct error *err)
{
    struct answer rows = {0};
    struct answer records = {0};
    bool ok = ask(books, BOOK_POSITIONS,
                  "SELECT topic_partition, next_offset FROM %T WHERE table_name = $1 AND topic = $2"
                  " AND topic_partition BETWEEN 0 AND 1000000",
                  SQL_VALUES(books->table.name, topic), &rows, err) &&
              ask(books, BOOK_LAST_RECORDS,
                  "SELECT topic_partition, record_offset, record_ms, digest FROM %T"
                  " WHERE table_name = $1 AND topic = $2",
                  SQL_VALUES(books->table.name, topic), &records, err);
    out->count = 0;
    for (size_t i = 0; i < answer_rows(&rows); i++)
        *offsets_at(out, (size_t)answer_number(&rows, i, 0)) =
            (struct partition_offset){.next = answer_number(&rows, i, 1)};
    for (size_t i = 0; i < answer_rows(&records); i++) {
        size_t partition = (size_t)answer_number(&records, i, 0);
        struct last_record last = {true, answer_number(&records, i, 1), answer_number(&records, i, 2),
                                   strtoull(answer_text(&records, i, 3), NULL, 16)};
        int64_t next = offsets_get(out, partition).next;
        if (next && last.offset < next)
            offsets_at(out, partition)->last = last;
    }
    answer_free(&rows);
    answer_free(&records);
    return ok;
}

/* `rows` are in SQL, each after a comma. `update` is for a partition that has a row, which it calls p. */
static bool write_partitions(const struct books *books, enum book book, const char *topic,
                             struct buffer *rows, const char *update, struct error *err)
{
    if (!rows->size)
        return true;
    char *format = memory_format(
        "INSERT INTO %%T AS p VALUES %s ON CONFLICT (table_name, topic, topic_partition) DO UPDATE SET %s",
        buffer_string(rows) + 1, update);
    bool ok = ask(books, book, format, SQL_VALUES(books->table.name, topic), NULL, err);
    free(format);
    return ok;
}

bool books_write_offsets(const struct books *books, const char *topic, const struct offsets *offsets,
                         struct error *err)
{
    struct buffer positions = {0};
    struct buffer records = {0};
    for (size_t i = 0; i < offsets->count; i++) {
        const struct partition_offset *item = &offsets->items[i];
        if (item->next)
            buffer_format(&positions, ",($1, $2, %zu, %" PRId64 ")", i, item->next);
        if (item->next && item->last.known)
            buffer_format(&records, ",($1, $2, %zu, %" PRId64 ", %" PRId64 ", '%016" PRIx64 "')", i,
                          item->last.offset, item->last.timestamp_ms, item->last.digest);
    }
    bool ok = write_partitions(
                  books, BOOK_POSITIONS, topic, &positions,
                  "next_offset = excluded.next_offset WHERE excluded.next_offset > p.next_offset", err) &&
              write_partitions(books, BOOK_LAST_RECORDS, topic, &records,
                               "record_offset = excluded.record_offset, record_ms = excluded.record_ms,"
                               " digest = excluded.digest",
                               err);
    buffer_free(&positions);
    buffer_free(&records);
    return ok;
}

bool books_count_topics(const struct books *books, int64_t *count, struct error *err)
{
    return ask_number(books, BOOK_POSITIONS, "SELECT count(DISTINCT topic) FROM %T WHERE table_name = $1",
                      SQL_VALUES(books->table.name), count, err);
}

bool books_forget_offsets(const struct books *books, struct error *err)
{
    return ask(books, BOOK_POSITIONS, "DELETE FROM %T WHERE table_name = $1", SQL_VALUES(books->table.name),
               NULL, err);
}

bool books_read_passage(const struct books *books, struct passage *passage, struct error *err)
{
    struct digits snapshot = hex(passage->snapshot_digest);
    struct digits first = hex(passage->first_digest);
    struct answer row = {0};
    bool ok = ask(
        books, BOOK_PASSAGES,
        "SELECT events, digest FROM %T WHERE table_name = $1 AND snapshot_digest = $2 AND first_digest = $3",
        SQL_VALUES(books->table.name, snapshot.text, first.text), &row, err);
    passage->events = answer_rows(&row) ? (uint64_t)answer_number(&row, 0, 0) : 0;
    passage->digest = answer_rows(&row) ? strtoull(answer_text(&row, 0, 1), NULL, 16) : 0;
    answer_free(&row);
    return ok;
}

bool books_write_passage(const struct books *books, const struct passage *passage, struct error *err)
{
    const struct stamp *stamp = &passage->stamp;
    struct digits values[] = {hex(passage->snapshot_digest),     hex(passage->first_digest),
                              decimal((int64_t)stamp->seq),      decimal(stamp->ts_ms),
                              decimal((int64_t)passage->events), hex(passage->digest)};
    return ask(books, BOOK_PASSAGES,
               "INSERT INTO %T VALUES ($1, $2, $3, (SELECT coalesce(max(ordinal), 0) + 1 FROM %T WHERE "
               "table_name = $1),"
               " $4, $5, $6, $7, $8, $9) ON CONFLICT (table_name, snapshot_digest, first_digest)"
               " DO UPDATE SET events = excluded.events, digest = excluded.digest",
               SQL_VALUES(books->table.name, values[0].text, values[1].text, stamp->stream, stamp->snapshot,
                          values[2].text, values[3].text, values[4].text, values[5].text),
               NULL, err);
}

bool books_is_overtaken(const struct books *books, const struct passage *passage, bool *overtaken,
                        struct error *err)
{
    enum { DIGEST, SEQ, TS_MS, KNOWN, STARTED_OVER, START_TS_MS };
    struct digits snapshot = hex(passage->snapshot_digest);
    struct answer last = {0};
    bool ok = ask(books, BOOK_PASSAGES,
                  "WITH p AS (SELECT * FROM %T WHERE table_name = $1 AND stream = $2)"
                  " SELECT snapshot_digest, seq, ts_ms, (SELECT count(*) FROM p WHERE snapshot_digest = $3),"
                  " (SELECT count(*) FROM p WHERE seq >= l.seq AND snapshot_digest <> l.snapshot_digest),"
                  " (SELECT max(ts_ms) FROM p WHERE seq = 1)"
                  " FROM (SELECT * FROM p ORDER BY ordinal DESC LIMIT 1) AS l",
                  SQL_VALUES(books->table.name, passage->stamp.stream, snapshot.text), &last, err);
    *overtaken = false;
    if (ok && answer_rows(&last) && strcmp(answer_text(&last, 0, DIGEST), snapshot.text) != 0) {
        struct applied_files applied = {.last_seq = answer_number(&last, 0, SEQ),
                                        .last_ts_ms = answer_number(&last, 0, TS_MS),
                                        .started_over = answer_number(&last, 0, STARTED_OVER) > 0,
                                        .has_start = *answer_text(&last, 0, START_TS_MS) != '\0',
                                        .start_ts_ms = answer_number(&last, 0, START_TS_MS)};
        *overtaken = answer_number(&last, 0, KNOWN) ||
                     order_is_overtaken(&applied, (int64_t)passage->stamp.seq, passage->stamp.ts_ms);
    }
    answer_free(&last);
    return ok;
}

bool books_count_failed(const struct books *books, int64_t *count, struct error *err)
{
    return ask_number(books, BOOK_FAILED, "SELECT count(*) FROM %T WHERE table_name = $1",
                      SQL_VALUES(books->table.name), count, err);
}

static const struct table_column failed_columns[] = {
    {"id", "text", FORM_TEXT, ACCESS_FREE},
    {"table_name", "text", FORM_TEXT, ACCESS_FREE},
    {"event", "text", FORM_TEXT, ACCESS_FREE},
    {"error", "text", FORM_TEXT, ACCESS_FREE},
};

static bool remove_failed(const struct books *books, const struct edits *edits, struct error *err)
{
    struct buffer ids = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < edits->count; i++) {
        char id[EDIT_ID_BYTES];
        edits_failure_id(&edits->items[i], id);
        if (edits->items[i].order != ORDER_STALE)
            books_list_id(&ids, id);
        if ((i + 1) % BOOKS_LISTED_IDS == 0 || i + 1 == edits->count)
            ok = books_ask_ids(books, BOOK_FAILED, "DELETE", &ids, NULL, err);
    }
    buffer_free(&ids);
    return ok;
}

static struct value id_value(const struct edit *edit, struct buffer *text)
{
    char id[EDIT_ID_BYTES];
    edits_failure_id(edit, id);
    text->size = 0;
    text_add_hex(text, (struct bytes){id, sizeof id});
    return value_of(VALUE_TEXT, buffer_bytes(text));
}

static bool add_failed(const struct books *books, const struct edits *edits, struct error *err)
{
    struct database *db = books->db;
    if (!db->load_begin(db, books_table(books, BOOK_FAILED), failed_columns, COUNT_OF(failed_columns), err))
        return false;
    struct buffer id = {0};
    struct buffer event = {0};
    struct buffer refusal = {0};
    for (const struct edit *edit = edits->items; edit < edits->items + edits->count; edit++) {
        if (!edit->refusal)
            continue;
        event.size = refusal.size = 0;
        edits_write(edits, edit, &event);
        text_add_printable(&refusal, bytes_of(edit->refusal));
        db->load_row(db,
                     (struct value[]){id_value(edit, &id), value_of(VALUE_TEXT, bytes_of(books->table.name)),
                                      value_of(VALUE_TEXT, buffer_bytes(&event)),
                                      value_of(VALUE_TEXT, buffer_bytes(&refusal))});
    }
    buffer_free(&id);
    buffer_free(&event);
    buffer_free(&refusal);
    return db->load_end(db, err);
}

bool books_write_failed(const struct books *books, const struct edits *edits, struct error *err)
{
    int64_t any = 0;
    if (!ask_number(books, BOOK_FAILED, "SELECT 1 FROM %T WHERE table_name = $1 LIMIT 1",
                    SQL_VALUES(books->table.name), &any, err) ||
        (any && !remove_failed(books, edits, err)))
        return false;
    for (size_t i = 0; i < edits->count; i++)
        if (edits->items[i].refusal)
            return add_failed(books, edits, err);
    return true;
}

bool books_read_failed(const struct books *books, const char *after_id, struct answer *out, struct error *err)
{
    return ask(
        books, BOOK_FAILED,
        "SELECT f.id, event, error FROM %T AS f JOIN ("
        "SELECT id, sum(size) OVER (ORDER BY id) - size AS ahead FROM ("
        "SELECT id, length(event) AS size FROM %T WHERE table_name = $1 AND id > $2 ORDER BY id LIMIT 2000"
        ") AS next) AS page ON page.id = f.id WHERE table_name = $1 AND ahead < 1000000 ORDER BY f.id",
        SQL_VALUES(books->table.name, after_id), out, err);
}
