#include "codec/xlsx/column_types.h"

#include <stdlib.h>

#include "base/memory.h"

/* Each change costs a copy of the header. */
enum { MOST_CHANGES = 64, MILLISECOND_DIGITS = 3 };

bool column_types_update(struct column_types *types, struct sheet_header *header, const struct sheet_row *row,
                         const struct input_options *options)
{
    struct columns *columns = &header->columns;
    bool has_changed = false;
    if (!types->has_value)
        types->has_value = memory_new(columns->count, sizeof *types->has_value);
    for (size_t i = 0; i < row->count; i++) {
        size_t column = (size_t)row->columns[i] - header->first_column;
        if (column >= columns->count)
            continue;
        struct type *type = &columns->items[column].type;
        const struct value *value = &row->values[i];
        enum type_kind kind = row->times[i];
        bool is_first = !types->has_value[column];
        if ((!is_first && (!type->kind || type->kind == kind)) ||
            ((value->kind == VALUE_TEXT || value->kind == VALUE_NUMBER) &&
             input_spells_null(options, value_bytes(value))))
            continue;
        types->has_value[column] = true;
        kind = is_first ? kind : TYPE_UNKNOWN;
        has_changed |= kind != type->kind;
        *type = (struct type){.kind = kind, .scale = kind > TYPE_DATE ? MILLISECOND_DIGITS : 0};
    }
    if (has_changed && ++types->changes == MOST_CHANGES) {
        for (size_t i = 0; i < columns->count; i++) {
            columns->items[i].type = (struct type){0};
            types->has_value[i] = true;
        }
    }
    return has_changed;
}

void column_types_free(struct column_types *types)
{
    free(types->has_value);
}
