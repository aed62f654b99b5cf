#include "event/formats/grid.h"

struct column *grid_find(const struct grid *grid, struct bytes name)
{
    json_t *position =
        grid->index ? json_object_getn(grid->index, name.size ? name.data : "", name.size) : NULL;
    return position ? &grid->columns.items[json_integer_value(position)] : NULL;
}

struct column *grid_add(struct grid *grid, const struct column *column)
{
    struct column *known = grid_find(grid, column->name);
    if (known)
        return known;
    if (!grid->index)
        grid->index = json_object();
    size_t position = grid->columns.count;
    columns_add(&grid->columns, column);
    struct column *added = &grid->columns.items[position];
    json_object_setn_new_nocheck(grid->index, added->name.data, added->name.size,
                                 json_integer((json_int_t)position));
    return added;
}

void grid_add_all(struct grid *grid, const struct columns *columns)
{
    for (size_t i = 0; columns && i < columns->count; i++)
        grid_add(grid, &columns->items[i]);
}

void grid_add_names(struct grid *grid, const struct strings *names)
{
    for (size_t i = 0; names && i < names->count; i++)
        grid_add(grid, &(struct column){.name = bytes_of(names->items[i])});
}

void grid_free(struct grid *grid)
{
    columns_free(&grid->columns);
    json_decref(grid->index);
    *grid = (struct grid){0};
}

const struct member *grid_spread(const struct grid *grid, const struct value *object, struct value *cells)
{
    const struct columns *columns = &grid->columns;
    const struct member *stray = NULL;
    size_t next = 0; /* members nearly always come in the columns' order */
    for (uint32_t i = 0; object->kind == VALUE_OBJECT && i < object->size; i++) {
        const struct member *member = &object->members[i];
        bool in_order = next < columns->count && bytes_equal(columns->items[next].name, member->name);
        const struct column *column = in_order ? &columns->items[next] : grid_find(grid, member->name);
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
