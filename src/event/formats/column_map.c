#include "event/formats/column_map.h"

struct column *column_map_find(const struct column_map *map, struct bytes name)
{
    const size_t *position = hash_map_find(&map->index, name);
    return position ? &map->columns.items[*position] : NULL;
}

struct column *column_map_add(struct column_map *map, const struct column *column)
{
    size_t position = *hash_map_add(&map->index, column->name, map->columns.count);
    if (position == map->columns.count)
        columns_add(&map->columns, column);
    return &map->columns.items[position];
}

void column_map_add_all(struct column_map *map, const struct columns *columns)
{
    for (size_t i = 0; columns && i < columns->count; i++)
        column_map_add(map, &columns->items[i]);
}

void column_map_add_names(struct column_map *map, const struct strings *names)
{
    for (size_t i = 0; names && i < names->count; i++)
        column_map_add(map, &(struct column){.name = bytes_of(names->items[i])});
}

void column_map_free(struct column_map *map)
{
    columns_free(&map->columns);
    hash_map_free(&map->index);
    *map = (struct column_map){0};
}

const struct member *column_map_spread(const struct column_map *map, const struct value *object,
                                       struct value *cells)
{
    const struct columns *columns = &map->columns;
    const struct member *unknown = NULL;
    size_t next = 0; /* members nearly always come in the columns' order */
    for (uint32_t i = 0; object->kind == VALUE_OBJECT && i < object->size; i++) {
        const struct member *member = &object->members[i];
        bool in_order = next < columns->count && bytes_equal(columns->items[next].name, member->name);
        const struct column *column = in_order ? &columns->items[next] : column_map_find(map, member->name);
        if (column)
            next = (size_t)(column - columns->items) + 1;
        if (member->value.kind == VALUE_NULL)
            continue;
        if (column)
            cells[next - 1] = member->value;
        else if (!unknown)
            unknown = member;
    }
    return unknown;
}

const struct column *column_map_find_holder(const struct column_map *map, struct bytes name)
{
    const struct column *column = column_map_find(map, name);
    for (const char *dot; !column && (dot = memrchr(name.data, '.', name.size));) {
        name.size = (size_t)(dot - name.data);
        column = column_map_find(map, name);
    }
    return column;
}
