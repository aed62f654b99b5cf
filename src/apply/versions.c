#include "apply/versions.h"

#include <stdlib.h>

#include "base/memory.h"
#include "json/number.h"

enum { ID, SEQ, TS_MS, DELETED, TOPIC, PARTITION, OFFSET, PUBLISHED_MS, TIMES, TABLE_NAME, COLUMN_COUNT };

static const struct table_column columns[COLUMN_COUNT] = {
    [ID] = {"id", "text", FORM_TEXT, ACCESS_FREE},
    [SEQ] = {"seq", "bigint", FORM_NUMBER, ACCESS_FREE},
    [TS_MS] = {"ts_ms", "bigint", FORM_NUMBER, ACCESS_FREE},
    [DELETED] = {"deleted", "integer", FORM_NUMBER, ACCESS_FREE},
    [TOPIC] = {"topic", "text", FORM_TEXT, ACCESS_FREE},
    [PARTITION] = {"topic_partition", "integer", FORM_NUMBER, ACCESS_FREE},
    [OFFSET] = {"record_offset", "bigint", FORM_NUMBER, ACCESS_FREE},
    [PUBLISHED_MS] = {"record_ms", "bigint", FORM_NUMBER, ACCESS_FREE},
    [TIMES] = {"times", "text", FORM_TEXT, ACCESS_FREE},
    [TABLE_NAME] = {"table_name", "text", FORM_TEXT, ACCESS_FREE},
};

struct key_entry {
    char id[EDIT_ID_BYTES]; /* first, for compare_ids() */
    struct edit *edit;
    size_t row; /* of the stored versions, plus one; 0 for a key that is new */
};

/* Keys that are looked up and written together. */
struct key_page {
    const struct books *books;
    const char *topic;
    bool history;
    struct key_entry *entries;
    size_t count;
    struct answer stored;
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

static struct key_version version_of_row(const struct answer *stored, size_t row)
{
    return (struct key_version){.seq = (uint64_t)answer_number(stored, row, SEQ),
                                .ts_ms = answer_number(stored, row, TS_MS),
                                .deleted = answer_number(stored, row, DELETED) != 0,
                                .topic = answer_text(stored, row, TOPIC),
                                .partition = (int32_t)answer_number(stored, row, PARTITION),
                                .offset = answer_number(stored, row, OFFSET),
                                .published_ms = answer_number(stored, row, PUBLISHED_MS)};
}

static bool read_stored(struct key_page *page, struct error *err)
{
    struct buffer ids = {0};
    for (size_t i = 0; i < page->count; i++)
        books_list_id(&ids, page->entries[i].id);
    buffer_set(&page->text, BYTES("SELECT "));
    sql_add_columns(&page->text, columns, TABLE_NAME);
    bool ok = books_ask_ids(page->books, BOOK_VERSIONS, buffer_string(&page->text), &ids, &page->stored, err);
    for (size_t row = 0; row < answer_rows(&page->stored); row++) {
        ids.size = 0;
        if (!text_from_hex(&ids, bytes_of(answer_text(&page->stored, row, ID))) || ids.size != EDIT_ID_BYTES)
            continue;
        struct key_entry *entry = bsearch(ids.data, page->entries, page->count, sizeof *entry, compare_ids);
        if (entry)
            entry->row = row + 1;
    }
    buffer_free(&ids);
    return ok;
}

static void judge_entry(const struct key_page *page, const struct key_entry *entry)
{
    struct edit *edit = entry->edit;
    edit->order = ORDER_NEWEST;
    if (!entry->row)
        return;
    struct key_version event = version_of_edit(page, edit);
    struct key_version newest = version_of_row(&page->stored, entry->row - 1);
    edit->order = order_judge(&event, &newest);
    if (edit->order == ORDER_LATE &&
        !order_find_end(answer_text(&page->stored, entry->row - 1, TIMES), &event, &edit->until_ms))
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
        order_add_time(&page->text, entry->row ? answer_text(&page->stored, entry->row - 1, TIMES) : "",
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
        [TABLE_NAME] = value_of(VALUE_TEXT, bytes_of(page->books->table.name)),
    };
    page->books->db->load_row(page->books->db, values);
}

static bool judge_page(struct key_page *page, struct error *err)
{
    struct database *db = page->books->db;
    if (!read_stored(page, err))
        return false;
    struct buffer replaced = {0};
    for (const struct key_entry *entry = page->entries; entry < page->entries + page->count; entry++) {
        judge_entry(page, entry);
        if (entry->row && entry->edit->order != ORDER_STALE)
            books_list_id(&replaced, entry->id);
    }
    bool ok = books_ask_ids(page->books, BOOK_VERSIONS, "DELETE", &replaced, NULL, err) &&
              db->load_begin(db, books_table(page->books, BOOK_VERSIONS), columns, COLUMN_COUNT, err);
    buffer_free(&replaced);
    for (size_t i = 0; ok && i < page->count; i++)
        if (page->entries[i].edit->order != ORDER_STALE)
            load_entry(page, &page->entries[i]);
    return ok && db->load_end(db, err);
}

bool versions_judge(const struct books *books, const char *topic, bool history, struct edits *edits,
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

    struct key_page page = {.books = books, .topic = topic, .history = history};
    bool ok = true;
    for (size_t at = 0; ok && at < edits->count; at += page.count) {
        page.entries = entries + at;
        page.count = MIN_OF(edits->count - at, (size_t)BOOKS_LISTED_IDS);
        ok = judge_page(&page, err);
        answer_free(&page.stored);
    }
    buffer_free(&page.text);
    arena_free(&page.arena);
    free(entries);
    return ok;
}
