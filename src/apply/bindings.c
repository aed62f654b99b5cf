#include "apply/bindings.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "json/write.h"

struct binding *bindings_add(struct bindings *bindings, struct bytes field, const char *column)
{
    bindings->items =
        memory_grow(bindings->items, &bindings->capacity, bindings->count + 1, sizeof *bindings->items);
    struct binding *binding = &bindings->items[bindings->count++];
    *binding = (struct binding){.field = arena_copy(&bindings->arena, field),
                                .column = arena_copy(&bindings->arena, bytes_of(column)).data};
    return binding;
}

bool bindings_read(const char *text, struct bindings *out, struct error *err)
{
    if (!*text)
        return true;
    json_t *json = json_loads(text, JSON_ALLOW_NUL, NULL);
    json_t *columns = NULL;
    int history = 0;
    int key_count = 0;
    bool ok = json &&
              json_unpack(json, "{s:b, s:i, s:o}", "history", &history, "key_columns", &key_count, "columns",
                          &columns) == 0 &&
              key_count >= 0 && (size_t)key_count <= json_array_size(columns);
    out->history = history;
    out->ends_checked = json_is_true(json_object_get(json, "ends_checked"));
    out->first_seq = json_integer_value(json_object_get(json, "first_seq"));
    out->first_ts_ms = json_integer_value(json_object_get(json, "first_ts_ms"));
    out->key_count = (size_t)key_count;
    for (size_t i = 0; ok && i < json_array_size(columns); i++) {
        struct bytes field = {0};
        const char *column = NULL;
        const char *type = "";
        ok = json_unpack(json_array_get(columns, i), "{s:s%, s:s, s?s}", "field", &field.data, &field.size,
                         "column", &column, "made_as", &type) == 0;
        int kind = text_find(type_names, bytes_of(type));
        struct binding *binding = bindings_add(out, field, column);
        binding->owned = kind >= 0;
        binding->type = kind >= 0 ? (enum type_kind)kind : TYPE_UNKNOWN;
    }
    json_decref(json);
    return ok || error_set(err, ERROR_STATE, "its row in snapcdc_tables has an unreadable layout");
}

void bindings_write(const struct bindings *bindings, struct buffer *out)
{
    buffer_format(out, "{\"history\":%s,\"key_columns\":%zu,\"columns\":[",
                  bindings->history ? "true" : "false", bindings->key_count);
    for (size_t i = 0; i < bindings->count; i++) {
        const struct binding *binding = &bindings->items[i];
        buffer_add_string(out, i ? ",{\"field\":" : "{\"field\":");
        json_write_text(out, binding->field);
        buffer_add_string(out, ",\"column\":");
        json_write_text(out, bytes_of(binding->column));
        if (binding->owned)
            buffer_format(out, ",\"made_as\":\"%s\"", type_names[binding->type]);
        buffer_add_char(out, '}');
    }
    buffer_format(out, "],\"first_seq\":%" PRId64 ",\"first_ts_ms\":%" PRId64 "%s}", bindings->first_seq,
                  bindings->first_ts_ms, bindings->ends_checked ? ",\"ends_checked\":true" : "");
}

void bindings_free(struct bindings *bindings)
{
    free(bindings->items);
    arena_free(&bindings->arena);
    *bindings = (struct bindings){0};
}
