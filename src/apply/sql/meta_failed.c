#include "apply/sql/meta_failed.h"

#include "base/memory.h"

static const struct table_column columns[] = {
    {.name = "id", .type = "text", .form = FORM_TEXT},
    {.name = "table_name", .type = "text", .form = FORM_TEXT},
    {.name = "event", .type = "text", .form = FORM_TEXT},
    {.name = "error", .type = "text", .form = FORM_TEXT},
};

static bool remove_replaced(const struct meta_tables *meta, const struct edits *edits, struct error *err)
{
    struct buffer ids = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < edits->count; i++) {
        char id[EDIT_ID_BYTES];
        edits_failure_id(&edits->items[i], id);
        if (edits->items[i].order != ORDER_STALE)
            meta_list_id(&ids, id);
        if ((i + 1) % META_LISTED_IDS == 0 || i + 1 == edits->count)
            ok = meta_run_on_ids(meta, "DELETE", META_FAILED, &ids, NULL, err);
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

static bool add_refused(const struct meta_tables *meta, const struct edits *edits, struct error *err)
{
    if (!connection_load_begin(meta->connection, meta_name(meta, META_FAILED), columns, COUNT_OF(columns),
                               err))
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
        connection_load_row(meta->connection,
                            (struct value[]){id_value(edit, &id),
                                             value_of(VALUE_TEXT, bytes_of(meta->table.name)),
                                             value_of(VALUE_TEXT, buffer_bytes(&event)),
                                             value_of(VALUE_TEXT, buffer_bytes(&refusal))});
    }
    buffer_free(&id);
    buffer_free(&event);
    buffer_free(&refusal);
    return connection_load_end(meta->connection, err);
}

bool meta_write_failed(const struct meta_tables *meta, const struct edits *edits, struct error *err)
{
    struct sql first = meta_statement(meta, "SELECT 1", META_FAILED);
    int64_t any = 0;
    sql_add(&first, " LIMIT 1");
    if (!meta_number(&first, &any, err) || (any && !remove_replaced(meta, edits, err)))
        return false;
    for (size_t i = 0; i < edits->count; i++)
        if (edits->items[i].refusal)
            return add_refused(meta, edits, err);
    return true;
}

bool meta_count_failed(const struct meta_tables *meta, int64_t *count, struct error *err)
{
    struct sql sql = meta_statement(meta, "SELECT count(*)", META_FAILED);
    return meta_number(&sql, count, err);
}

bool meta_read_failed(const struct meta_tables *meta, const char *after_id, struct failed_page *out,
                      struct error *err)
{
    struct table_name name = meta_name(meta, META_FAILED);
    struct db_result rows = {0};
    bool ok = sql_run(meta->connection, &rows, err,
                      "SELECT f.id, event, error FROM %T AS f JOIN ("
                      "SELECT id, sum(size) OVER (ORDER BY id) - size AS ahead FROM ("
                      "SELECT id, length(event) AS size FROM %T WHERE table_name = %L AND id > %L"
                      " ORDER BY id LIMIT 2000) AS following_rows) AS page ON page.id = f.id"
                      " WHERE table_name = %L AND ahead < 1000000 ORDER BY f.id",
                      &name, &name, meta->table.name, after_id, meta->table.name);
    for (size_t i = 0; ok && i < db_result_rows(&rows); i++) {
        strings_add(&out->ids, bytes_of(db_result_text(&rows, i, 0)));
        strings_add(&out->events, bytes_of(db_result_text(&rows, i, 1)));
        strings_add(&out->errors, bytes_of(db_result_text(&rows, i, 2)));
    }
    db_result_free(&rows);
    return ok;
}
