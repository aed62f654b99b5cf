/* --pushdown column:NAME where the database cannot hash: SQLite, and any ODBC driver.
 *
 * One statement reads every key and version into a temporary file, from which the buckets are summed and
 * listed. Rows are then fetched by key. That may not find a row, as when the key has no exact spelling in
 * SQL, or may find a newer one. So what comes is checked against what was listed. */
#include "database/pushdown_dialect.h"

#include <stdlib.h>

#include "base/fault.h"
#include "base/file.h"
#include "base/memory.h"
#include "codec/packed/codec.h"

#define LISTING "the list of keys"

/* Without an index, each statement reads all the rows. */
enum { ROWS_PER_FETCH = 500, MOST_UNINDEXED_ROWS = 20 * ROWS_PER_FETCH };

/* In the file, it is followed by the key as SQL: a literal, or for several columns a condition. */
struct listed_key {
    struct row_fingerprint row;
    uint64_t sql_bytes;
};

static bool describe(struct db_pushdown *pushdown, struct db *db, struct error *err)
{
    if (pushdown->terms.mode != PUSHDOWN_COLUMN)
        pushdown->obstacle = "this kind of URL takes only --pushdown column:NAME";
    if (!pushdown->terms.key_is_primary)
        pushdown->most_wanted = MOST_UNINDEXED_ROWS;
    return pushdown_describe_columns(pushdown, db, "WHERE 1 = 0", err) &&
           (fault_is_planted("pushdown-no-identity") ||
            db->driver->identify(db, &pushdown->statements->identity, err));
}

/* What has no safe spelling in every dialect becomes NULL, which equals nothing. */
static void add_literal(const struct value *cell, enum type_kind kind, struct buffer *sql)
{
    struct bytes text =
        cell->kind == VALUE_TEXT || cell->kind == VALUE_NUMBER ? value_bytes(cell) : BYTES("\\");
    if (kind == TYPE_BYTES || memchr(text.data, '\\', text.size) || memchr(text.data, '\0', text.size)) {
        buffer_add_string(sql, "NULL");
        return;
    }
    if (cell->kind == VALUE_NUMBER) {
        buffer_add_bytes(sql, text);
        return;
    }
    bool is_moment = kind == TYPE_TIMESTAMP || kind == TYPE_LOCAL_TIMESTAMP;
    buffer_add_char(sql, '\'');
    for (size_t i = 0; i < text.size && !(is_moment && text.data[i] == 'Z'); i++) {
        if (text.data[i] == '\'')
            buffer_add_char(sql, '\'');
        buffer_add(sql, is_moment && text.data[i] == 'T' ? " " : &text.data[i], 1);
    }
    buffer_add_char(sql, '\'');
}

static void add_key(const struct db_pushdown *pushdown, const struct db *db, const struct value *cells,
                    struct buffer *sql)
{
    const struct pushdown_statements *parts = pushdown->statements;
    for (size_t i = 0; i < parts->key_count; i++) {
        if (parts->key_count > 1) {
            buffer_add_string(sql, i ? " AND " : "");
            pushdown_add_column(pushdown, db, parts->key[i], sql);
            buffer_add_string(sql, cells[i].kind == VALUE_NULL ? " IS " : " = ");
        }
        add_literal(&cells[i], parts->layout.columns.items[parts->key[i]].type.kind, sql);
    }
}

/* Decodes packed rows. A zeroed struct is closed. */
struct row_reader {
    struct codec *codec;
    struct decoder *decoder;
    struct row row;
    struct buffer scratch;
};

static void reader_open(struct row_reader *reader, const struct columns *columns)
{
    reader->codec = packed_codec_new(columns, "");
    reader->decoder = reader->codec->open(reader->codec);
}

static void reader_close(struct row_reader *reader)
{
    reader->decoder->close(reader->decoder);
    packed_codec_free(reader->codec);
    buffer_free(&reader->scratch);
}

/* Passes over a bad row, which is left for a plain read to report. */
static bool reader_next(struct row_reader *reader, struct db_pushdown *pushdown)
{
    enum decoded outcome;
    while ((outcome = reader->decoder->next(reader->decoder, &reader->row, &(struct error){0})) ==
           DECODED_BAD)
        pushdown->is_inconsistent = true;
    return outcome == DECODED_ROW;
}

static void note_row(struct db_pushdown *pushdown, const struct db *db, struct row_reader *reader,
                     const struct fingerprint_rule *rule, struct buffer *out)
{
    struct buckets *buckets = &pushdown->buckets;
    struct listed_key listed = {.row = fingerprint_of_row(rule, reader->row.cells, &reader->scratch)};
    buckets_add(buckets, &buckets->totals[buckets_index(buckets, listed.row.key_hash)],
                (struct bucket){1, listed.row.fingerprint});
    reader->scratch.size = 0;
    add_key(pushdown, db, reader->row.cells, &reader->scratch);
    listed.sql_bytes = reader->scratch.size;
    buffer_add(out, &listed, sizeof listed);
    buffer_add_bytes(out, buffer_bytes(&reader->scratch));
}

static bool read_keys(struct db_pushdown *pushdown, struct db *db, const struct columns *columns,
                      struct error *err)
{
    struct pushdown_statements *parts = pushdown->statements;
    struct fingerprint_rule rule = {.columns = memory_new(columns->count, sizeof(size_t)),
                                    .column_count = columns->count,
                                    .seed = parts->seed};
    struct row_reader reader = {0};
    struct buffer rows = {0}, out = {0};
    bool ok = true;
    for (size_t i = 0; i < columns->count; i++)
        rule.columns[i] = i;
    reader_open(&reader, columns);
    for (bool ended = false; ok && !ended; rows.size = out.size = 0) {
        ok = db_scan_fetch(db, BATCH_BYTES, &rows, &(uint64_t){0}, &ended, err);
        reader.decoder->start(reader.decoder, buffer_bytes(&rows), 1);
        while (ok && reader_next(&reader, pushdown))
            note_row(pushdown, db, &reader, &rule, &out);
        /* Each block follows its size. */
        ok = ok &&
             file_write(parts->listing, LISTING, (struct bytes){(char *)&out.size, sizeof out.size}, err) &&
             file_write(parts->listing, LISTING, buffer_bytes(&out), err);
        parts->listing_bytes += sizeof out.size + out.size;
    }
    reader_close(&reader);
    buffer_free(&rows);
    buffer_free(&out);
    free(rule.columns);
    return ok;
}

static bool sum(struct db_pushdown *pushdown, struct db *db, struct error *err)
{
    struct pushdown_statements *parts = pushdown->statements;
    struct buffer sql = {0};
    struct db_layout layout = {0};
    for (size_t i = 0; i < parts->hashed_count; i++) {
        buffer_add_string(&sql, i ? ", " : "SELECT ");
        pushdown_add_column(pushdown, db, parts->hashed[i], &sql);
        buffer_format(&sql, " AS c%zu", i);
    }
    buffer_format(&sql, " FROM %s", buffer_string(&parts->from));
    const struct db_scan scan = {.query = buffer_string(&sql),
                                 .allow_hidden_rows = pushdown->scan->allow_hidden_rows};
    bool ok = file_temporary(file_scratch_directory(), &parts->listing, err) &&
              db_scan_begin(db, &scan, &layout, err) && read_keys(pushdown, db, &layout.columns, err);
    db_layout_free(&layout);
    buffer_free(&sql);
    return ok;
}

static bool list(struct db_pushdown *pushdown, struct db *db, struct error *err)
{
    const struct pushdown_statements *parts = pushdown->statements;
    struct buckets *buckets = &pushdown->buckets;
    struct buffer block = {0};
    struct listed_key listed;
    bool ok = true;
    size_t size = 0;
    for (uint64_t start = sizeof size; ok && start < parts->listing_bytes; start += size + sizeof size) {
        ok = db_check_interrupt(db, err) &&
             file_read_at(parts->listing, LISTING, start - sizeof size, &size, sizeof size, err) &&
             file_read_at(parts->listing, LISTING, start, buffer_reserve(&block, size), size, err);
        for (size_t at = 0; ok && at < size; at += sizeof listed + listed.sql_bytes) {
            memcpy(&listed, block.data + at, sizeof listed);
            if (buckets->is_chosen[buckets_index(buckets, listed.row.key_hash)])
                buckets_list_row(buckets, listed.row.key_hash, listed.row.fingerprint, start + at);
        }
    }
    buffer_free(&block);
    return ok;
}

static bool add_condition(struct db_pushdown *pushdown, const struct db *db, struct listed_rows rows,
                          struct buffer *sql, struct error *err)
{
    const struct pushdown_statements *parts = pushdown->statements;
    const char *separator = parts->key_count > 1 ? " OR " : ", ";
    struct listed_key listed;
    if (parts->key_count == 1)
        pushdown_add_column(pushdown, db, parts->key[0], sql);
    buffer_add_string(sql, parts->key_count == 1 ? " IN (" : "(");
    for (size_t i = 0; i < rows.count; i++) {
        uint64_t at = rows.items[i].locator;
        buffer_add_string(sql, i ? separator : "");
        if (!file_read_at(parts->listing, LISTING, at, &listed, sizeof listed, err) ||
            !file_read_at(parts->listing, LISTING, at + sizeof listed, buffer_reserve(sql, listed.sql_bytes),
                          listed.sql_bytes, err))
            return false;
        sql->size += listed.sql_bytes;
    }
    buffer_add_char(sql, ')');
    return true;
}

void client_pushdown_tally(struct db_pushdown *pushdown, struct bytes rows)
{
    struct row_reader reader = {0};
    reader_open(&reader, &pushdown->statements->layout.columns);
    reader.decoder->start(reader.decoder, rows, 1);
    while (reader_next(&reader, pushdown))
        buckets_add(
            &pushdown->buckets, &pushdown->statements->fetched,
            (struct bucket){
                1, fingerprint_of_row(&pushdown->rule, reader.row.cells, &reader.scratch).fingerprint});
    reader_close(&reader);
}

const struct pushdown_dialect client_pushdown = {
    .rows_per_fetch = ROWS_PER_FETCH,
    .describe = describe,
    .sum = sum,
    .list = list,
    .add_condition = add_condition,
};
