#include "apply/sql/table_layout.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "json/write.h"

struct binding *table_layout_add(struct table_layout *layout, struct bytes field, const char *column)
{
    layout->items = memory_grow(layout->items, &layout->capacity, layout->count + 1, sizeof *layout->items);
    struct binding *binding = &layout->items[layout->count++];
    *binding = (struct binding){.field = arena_copy(&layout->arena, field),
                                .column = arena_copy(&layout->arena, bytes_of(column)).data};
    return binding;
}

static bool read_binding(json_t *json, struct table_layout *layout)
{
    struct bytes field = {0};
    const char *column = NULL, *made_as = "", *item = "";
    int whole = -1, fraction = 0, is_distant = 0;
    if (json_unpack(json, "{s:s%, s:s, s?s, s?s, s?[ii], s?b}", "field", &field.data, &field.size, "column",
                    &column, "made_as", &made_as, "array_of", &item, "digits", &whole, &fraction, "distant",
                    &is_distant) != 0)
        return false;
    int kind = text_find(type_names, bytes_of(made_as));
    struct binding *binding = table_layout_add(layout, field, column);
    binding->owned = kind >= 0;
    binding->type =
        (struct column_type){(enum type_kind)MAX_OF(kind, TYPE_UNKNOWN),
                             (enum type_kind)MAX_OF(text_find(type_names, bytes_of(item)), TYPE_UNKNOWN),
                             MAX_OF(whole, 0),
                             fraction,
                             is_distant,
                             (int32_t)json_doc_get_int64(json, "limit")};

    /* Format 1 stored no digits, and its decimal columns have no size. */
    if (whole < 0 && kind == TYPE_DECIMAL)
        binding->type.kind = TYPE_NUMBER;
    return true;
}

static bool read_object(json_t *json, struct table_layout *out)
{
    json_t *columns = NULL;
    int history = 0, key_count = 0;
    bool ok = json_unpack(json, "{s:b, s:i, s:o}", "history", &history, "key_columns", &key_count, "columns",
                          &columns) == 0 &&
              key_count >= 0 && (size_t)key_count <= json_array_size(columns);
    out->history = history;
    out->ends_checked = json_is_true(json_object_get(json, "ends_checked"));
    out->checked_options = json_doc_get_int64(json, "checked_options");
    out->open_end_ms = json_doc_get_int64(json, "open_end_ms");
    const char *deleted_column = json_doc_get_string(json, "deleted_column");
    out->deleted_column = deleted_column ? arena_copy(&out->arena, bytes_of(deleted_column)).data : NULL;
    out->first_seq = json_doc_get_int64(json, "first_seq");
    out->first_ts_ms = json_doc_get_int64(json, "first_ts_ms");
    out->key_count = (size_t)key_count;
    for (size_t i = 0; ok && i < json_array_size(columns); i++)
        ok = read_binding(json_array_get(columns, i), out);
    return ok;
}

bool table_layout_read(const char *text, struct table_layout *out, struct error *err)
{
    if (!*text)
        return true;
    json_t *json = json_loads(text, JSON_ALLOW_NUL, NULL);
    json_t *plan = json_object_get(json, "plan");
    out->plan = plan ? memory_new(1, sizeof *out->plan) : NULL;
    bool ok = json && read_object(json, out) && (!plan || read_object(plan, out->plan));
    json_decref(json);
    return ok || error_set(err, ERROR_STATE, "its row in snapcdc_tables has an unreadable layout");
}

static void write_type(struct column_type type, struct buffer *out)
{
    buffer_format(out, ",\"made_as\":\"%s\"", type_names[type.kind]);
    if (type.item)
        buffer_format(out, ",\"array_of\":\"%s\"", type_names[type.item]);
    if (type.whole_digits || type.fraction_digits)
        buffer_format(out, ",\"digits\":[%d,%d]", type.whole_digits, type.fraction_digits);
    if (type.limit)
        buffer_format(out, ",\"limit\":%d", type.limit);
    if (type.is_distant)
        buffer_add_string(out, ",\"distant\":true");
}

char *table_layout_write(const struct table_layout *layout)
{
    struct buffer out = {0};
    buffer_format(&out, "{\"history\":%s,\"key_columns\":%zu,\"columns\":[",
                  layout->history ? "true" : "false", layout->key_count);
    for (size_t i = 0; i < layout->count; i++) {
        const struct binding *binding = &layout->items[i];
        buffer_add_string(&out, i ? ",{\"field\":" : "{\"field\":");
        json_write_text(&out, binding->field);
        buffer_add_string(&out, ",\"column\":");
        json_write_text(&out, bytes_of(binding->column));
        if (binding->owned)
            write_type(binding->type, &out);
        buffer_add_char(&out, '}');
    }
    buffer_format(&out, "],\"first_seq\":%" PRId64 ",\"first_ts_ms\":%" PRId64 "%s", layout->first_seq,
                  layout->first_ts_ms, layout->ends_checked ? ",\"ends_checked\":true" : "");
    if (layout->checked_options)
        buffer_format(&out, ",\"checked_options\":%" PRId64 ",\"open_end_ms\":%" PRId64,
                      layout->checked_options, layout->open_end_ms);
    if (layout->deleted_column) {
        buffer_add_string(&out, ",\"deleted_column\":");
        json_write_text(&out, bytes_of(layout->deleted_column));
    }
    buffer_add_char(&out, '}');
    return buffer_string(&out);
}

char *table_layout_with_plan(const char *text, const struct table_layout *plan)
{
    char *planned = table_layout_write(plan);
    char *both = memory_format("{\"plan\":%s,%s", planned, text + 1);
    free(planned);
    return both;
}

void table_layout_free(struct table_layout *layout)
{
    if (layout->plan)
        table_layout_free(layout->plan);
    free(layout->plan);
    free(layout->items);
    arena_free(&layout->arena);
    *layout = (struct table_layout){0};
}
