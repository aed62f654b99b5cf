#include "apply/sql/key_versions.h"

#include <stdlib.h>

#include "base/memory.h"
#include "json/number.h"

enum { ID, SEQ, TS_MS, DELETED, TOPIC, PARTITION, OFFSET, PUBLISHED_MS, TIMES, TABLE_NAME, COLUMN_COUNT };

static const struct table_column columns[COLUMN_COUNT] = {
    [ID] = {.name = "id", .type = "text", .form = FORM_TEXT},
    [SEQ] = {.name = "seq", .type = "bigint", .form = FORM_NUMBER},
    [TS_MS] = {.name = "ts_ms", .type = "bigint", .form = FORM_NUMBER},
    [DELETED] = {.name = "deleted", .type = "integer", .form = FORM_NUMBER},
    [TOPIC] = {.name = "topic", .type = "text", .form = FORM_TEXT},
    [PARTITION] = {.name = "topic_partition", .type = "integer", .form = FORM_NUMBER},
    [OFFSET] = {.name = "record_offset", .type = "bigint", .form = FORM_NUMBER},
    [PUBLISHED_MS] = {.name = "record_ms", .type = "bigint", .form = FORM_NUMBER},
    [TIMES] = {.name = "times", .type = "text", .form = FORM_TEXT},
    [TABLE_NAME] = {.name = "table_name", .type = "text", .form = FORM_TEXT},
};

struct key_entry {
    char id[EDIT_ID_BYTES]; /* first, for compare_ids() */
    struct edit *edit;
    size_t row; /* of the stored versions, plus one; 0 for a key that is new */
};

/* Keys that are looked up and written together. */
struct key_page {
    const struct meta_tables *meta;
    const char *topic;
    bool history;
    struct key_entry *entries;
    size_t count;
    struct db_result stored;
    struct buffer text;
    struct arena arena;
};

static int compare_ids(const void *left, const void *right)
{
    return memcmp(left, right, EDIT_ID_BYTES);
}

static struct key_version version_of_edit(const struct key_page *page, const struct edit *edit)
{
    return (struct key_version){.seq = edit->stamp->seq,
                                .ts_ms = edit->stamp->ts_ms,
                                .undated = edit->undated,
                                .deleted = edit->op == OP_DELETED,
                                .topic = page->topic,
                                .partition = edit->origin.partition,
                                .offset = edit->origin.offset,
                                .published_ms = edit->origin.timestamp_ms};
}

static struct key_version version_of_row(const struct db_result *stored, size_t row)
{
    return (struct key_version){.seq = (uint64_t)result_number(stored, row, SEQ),
                                .ts_ms = result_number(stored, row, TS_MS),
                                .deleted = result_number(stored, row, DELETED) != 0,
                                .topic = db_result_text(stored, row, TOPIC),
                                .partition = (int32_t)result_number(stored, row, PARTITION),
                                .offset = result_number(stored, row, OFFSET),
                                .published_ms = result_number(stored, row, PUBLISHED_MS)};
}

static bool read_stored(struct key_page *page, struct error *err)
{
    struct buffer ids = {0};
    for (size_t i = 0; i < page->count; i++)
        meta_list_id(&ids, page->entries[i].id);
    struct sql verb = {.connection = page->meta->connection};
    sql_add(&verb, "SELECT ");
    sql_add_columns(&verb, columns, TABLE_NAME);
    bool ok = meta_run_on_ids(page->meta, buffer_string(&verb.text), META_VERSIONS, &ids, &page->stored, err);
    buffer_free(&verb.text);
    for (size_t row = 0; row < db_result_rows(&page->stored); row++) {
        ids.size = 0;
        if (!text_from_hex(&ids, bytes_of(db_result_text(&page->stored, row, ID))) ||
            ids.size != EDIT_ID_BYTES)
            continue;
        struct key_entry *entry = bsearch(ids.data, page->entries, page->count, sizeof *entry, compare_ids);
        if (entry)
            entry->row = row + 1;
    }
    buffer_free(&ids);
    return ok;
}

static void order_entry(const struct key_page *page, const struct key_entry *entry)
{
    struct edit *edit = entry->edit;
    edit->order = ORDER_NEWEST;
    if (!entry->row)
        return;
    struct key_version event = version_of_edit(page, edit);
    struct key_version newest = version_of_row(&page->stored, entry->row - 1);
    edit->order = order_judge(&event, &newest);
    if (edit->order == ORDER_LATE &&
        !order_find_end(db_result_text(&page->stored, entry->row - 1, TIMES), &event, &edit->until_ms))
        edit->order = ORDER_STALE;
}

static void load_entry(struct key_page *page, const struct key_entry *entry)
{
    const struct edit *edit = entry->edit;
    struct arena *arena = &page->arena;
    struct key_version newest = edit->order == ORDER_NEWEST ? version_of_edit(page, edit)
                                                            : version_of_row(&page->stored, entry->row - 1);
    page->text.size = 0;
    text_add_hex(&page->text, (struct bytes){entry->id, EDIT_ID_BYTES});
    size_t id_size = page->text.size;
    if (page->history)
        order_add_time(&page->text, entry->row ? db_result_text(&page->stored, entry->row - 1, TIMES) : "",
                       edit->stamp->ts_ms);
    arena_reset(arena);
    const struct value values[COLUMN_COUNT] = {
        [ID] = value_of(VALUE_TEXT, (struct bytes){page->text.data, id_size}),
        [SEQ] = number_from_int64((int64_t)newest.seq, arena),
        [TS_MS] = number_from_int64(newest.ts_ms, arena),
        [DELETED] = number_from_int64(newest.deleted, arena),
        [TOPIC] = value_of(VALUE_TEXT, bytes_of(newest.topic)),
        [PARTITION] = number_from_int64(newest.partition, arena),
        [OFFSET] = number_from_int64(newest.offset, arena),
        [PUBLISHED_MS] = number_from_int64(newest.published_ms, arena),
        [TIMES] = value_of(VALUE_TEXT, bytes_from(buffer_bytes(&page->text), id_size)),
        [TABLE_NAME] = value_of(VALUE_TEXT, bytes_of(page->meta->table.name)),
    };
    connection_load_row(page->meta->connection, values);
}

static bool order_page(struct key_page *page, struct error *err)
{
    struct connection *connection = page->meta->connection;
    if (!read_stored(page, err))
        return false;
    struct buffer replaced = {0};
    for (const struct key_entry *entry = page->entries; entry < page->entries + page->count; entry++) {
        order_entry(page, entry);
        if (entry->row && entry->edit->order != ORDER_STALE)
            meta_list_id(&replaced, entry->id);
    }
    bool ok =
        meta_run_on_ids(page->meta, "DELETE", META_VERSIONS, &replaced, NULL, err) &&
        connection_load_begin(connection, meta_name(page->meta, META_VERSIONS), columns, COLUMN_COUNT, err);
    buffer_free(&replaced);
    for (size_t i = 0; ok && i < page->count; i++)
        if (page->entries[i].edit->order != ORDER_STALE)
            load_entry(page, &page->entries[i]);
    return ok && connection_load_end(connection, err);
}

bool key_versions_order(const struct meta_tables *meta, const char *topic, bool history, struct edits *edits,
                        struct error *err)
{
    if (!edits->key_count)
        return true;
    struct key_entry *entries = memory_new(edits->count, sizeof *entries);
    for (size_t i = 0; i < edits->count; i++) {
        entries[i].edit = &edits->items[i];
        memcpy(entries[i].id, edits->items[i].id, EDIT_ID_BYTES);
    }
    qsort(entries, edits->count, sizeof *entries, compare_ids);

    struct key_page page = {.meta = meta, .topic = topic, .history = history};
    bool ok = true;
    for (size_t at = 0; ok && at < edits->count; at += page.count) {
        page.entries = entries + at;
        page.count = MIN_OF(edits->count - at, (size_t)META_LISTED_IDS);
        ok = order_page(&page, err);
        db_result_free(&page.stored);
    }
    buffer_free(&page.text);
    arena_free(&page.arena);
    free(entries);
    return ok;
}
