#include "format/output/layout.h"

struct column *layout_find(const struct layout *layout, struct bytes name)
{
    json_t *position =
        layout->index ? json_object_getn(layout->index, name.size ? name.data : "", name.size) : NULL;
    return position ? &layout->columns.items[json_integer_value(position)] : NULL;
}

struct column *layout_add(struct layout *layout, const struct column *column)
{
    struct column *known = layout_find(layout, column->name);
    if (known)
        return known;
    if (!layout->index)
        layout->index = json_object();
    size_t position = layout->columns.count;
    columns_add(&layout->columns, column);
    struct column *added = &layout->columns.items[position];
    json_object_setn_new_nocheck(layout->index, added->name.data, added->name.size,
                                 json_integer((json_int_t)position));
    return added;
}

void layout_add_all(struct layout *layout, const struct columns *columns)
{
    for (size_t i = 0; columns && i < columns->count; i++)
        layout_add(layout, &columns->items[i]);
}

void layout_add_names(struct layout *layout, const struct strings *names)
{
    for (size_t i = 0; names && i < names->count; i++)
        layout_add(layout, &(struct column){.name = bytes_of(names->items[i])});
}

void layout_free(struct layout *layout)
{
    columns_free(&layout->columns);
    json_decref(layout->index);
    *layout = (struct layout){0};
}

const struct member *layout_spread(const struct layout *layout, const struct value *object,
                                   struct value *cells)
{
    const struct columns *columns = &layout->columns;
    const struct member *stray = NULL;
    size_t next = 0; /* members nearly always come in the columns' order */
    for (uint32_t i = 0; object->kind == VALUE_OBJECT && i < object->size; i++) {
        const struct member *member = &object->members[i];
        bool in_order = next < columns->count && bytes_equal(columns->items[next].name, member->name);
        const struct column *column = in_order ? &columns->items[next] : layout_find(layout, member->name);
        if (column)
            next = (size_t)(column - columns->items) + 1;
        if (member->value.kind == VALUE_NULL)
            continue;
        if (column)
            cells[next - 1] = member->value;
        else if (!stray)
            stray = member;
    }
    return stray;
}
