#include "row/columns.h"

#include <stdlib.h>

#include "base/memory.h"

const char *const type_names[] = {"unknown",         "text",    "boolean", "int32", "int64", "float",
                                  "double",          "decimal", "number",  "date",  "time",  "timestamp",
                                  "local-timestamp", "uuid",    "bytes",   "json",  NULL};

void columns_add(struct columns *columns, const struct column *column)
{
    struct column copy = *column;
    copy.name.data = memory_copy(column->name.data, column->name.size);
    copy.type.avro = memory_string(column->type.avro);
    columns->items = memory_grow(columns->items, &columns->capacity, columns->count + 1, sizeof copy);
    columns->items[columns->count++] = copy;
}

void columns_copy(struct columns *to, const struct columns *from)
{
    for (size_t i = 0; i < from->count; i++)
        columns_add(to, &from->items[i]);
}

void columns_free(struct columns *columns)
{
    for (size_t i = 0; i < columns->count; i++) {
        free((char *)columns->items[i].name.data);
        free((char *)columns->items[i].type.avro);
    }
    free(columns->items);
    *columns = (struct columns){0};
}

const struct column *columns_find(const struct columns *columns, struct bytes name)
{
    for (size_t i = 0; i < columns->count; i++)
        if (bytes_equal(columns->items[i].name, name))
            return &columns->items[i];
    return NULL;
}

static bool is_numeric(enum type_kind kind)
{
    return kind >= TYPE_INT32 && kind <= TYPE_NUMBER;
}

static bool is_textual(enum type_kind kind)
{
    return kind == TYPE_TEXT || (kind >= TYPE_DATE && kind <= TYPE_BYTES);
}

/* The digits before the point, or -1 if there is no telling. */
static int32_t whole_digits(struct type type)
{
    if (type.kind == TYPE_INT32 || type.kind == TYPE_INT64)
        return type.kind == TYPE_INT32 ? 10 : 19;
    return type.precision ? MAX_OF(type.precision - type.scale, 0) : -1;
}

static struct type widen_numbers(struct type a, struct type b)
{
    enum type_kind low = MIN_OF(a.kind, b.kind), high = MAX_OF(a.kind, b.kind);
    if (high <= TYPE_INT64 || (low >= TYPE_FLOAT && high <= TYPE_DOUBLE))
        return (struct type){.kind = high};
    struct type wide = {.kind = low == high ? low : TYPE_NUMBER, .scale = MAX_OF(a.scale, b.scale)};
    if (whole_digits(a) >= 0 && whole_digits(b) >= 0)
        wide.precision = MAX_OF(whole_digits(a), whole_digits(b)) + wide.scale;
    return wide;
}

struct type type_widen(struct type a, struct type b)
{
    if (a.kind == TYPE_UNKNOWN || b.kind == TYPE_UNKNOWN)
        return a.kind == TYPE_UNKNOWN ? b : a;
    if (a.kind == b.kind && (a.kind == TYPE_INT32 || a.kind == TYPE_TEXT))
        return (struct type){.kind = a.kind,
                             .precision = a.precision && b.precision ? MAX_OF(a.precision, b.precision) : 0};
    if (is_numeric(a.kind) && is_numeric(b.kind))
        return widen_numbers(a, b);
    if (a.kind != b.kind)
        return (struct type){.kind = is_textual(a.kind) && is_textual(b.kind) ? TYPE_TEXT : TYPE_JSON};
    a.scale = MAX_OF(a.scale, b.scale);
    if (!bytes_equal(bytes_of(a.avro), bytes_of(b.avro)))
        a.avro = NULL;
    return a;
}

json_t *columns_to_json(const struct columns *columns)
{
    json_t *list = json_array();
    for (size_t i = 0; i < columns->count; i++) {
        const struct column *column = &columns->items[i];
        json_t *item =
            json_pack("{s:s%,s:s,s:s*,s:b}", "name", column->name.data, column->name.size, "type",
                      type_names[column->type.kind], "avro", column->type.avro, "declared", column->declared);
        if (column->type.precision)
            json_object_set_new(item, "precision", json_integer(column->type.precision));
        if (column->type.scale)
            json_object_set_new(item, "scale", json_integer(column->type.scale));
        json_array_append_new(list, item);
    }
    return list;
}

void columns_from_json(const json_t *json, struct columns *out)
{
    for (size_t i = 0; i < json_array_size(json); i++) {
        const json_t *item = json_array_get(json, i), *name = json_object_get(item, "name");
        int kind = text_find(type_names, bytes_of(json_doc_get_string(item, "type")));
        struct column column = {
            .name = {json_string_value(name), json_string_length(name)},
            .type = {.kind = (enum type_kind)MAX_OF(kind, 0),
                     .precision = (int32_t)json_doc_get_int64(item, "precision"),
                     .scale = (int32_t)json_doc_get_int64(item, "scale"),
                     .avro = json_doc_get_string(item, "avro")},
            .declared = json_is_true(json_object_get(item, "declared")),
        };
        columns_add(out, &column);
    }
}
