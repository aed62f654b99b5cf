#include "format/json_rows.h"

#include <stdlib.h>

#include "base/digest.h"
#include "base/memory.h"
#include "json/parse.h"

enum { HEAD_BYTES = 16 };

/* A column of the union. Rows mostly repeat the last row's order, so a name is first compared
 * with the one that came next last time, which takes two masked words and no hashing. */
struct slot {
    uint64_t head[2], mask[2];
    size_t name_size;
    uint64_t seen_in, flawed_in; /* row numbers */
    uint32_t next;
};

struct json_rows {
    struct json_parser *parser;
    struct arena arena;
    uint64_t number; /* of the row at hand */

    struct shape shape;
    size_t name_bytes;
    size_t capacity; /* of the three arrays below */
    struct slot *slots;
    struct value *cells;
    uint32_t *order;
    size_t order_count;
    uint32_t first;  /* the column that the last row began with */
    uint32_t *table; /* column + 1 by hash of name, with 2 * capacity places */

    struct shape salvage; /* of a bad row */
};

struct json_rows *json_rows_new(void)
{
    struct json_rows *self = memory_new(1, sizeof *self);
    self->parser = json_parser_new();
    self->shape = (struct shape){.id = shape_new_id(), .padded = true};
    return self;
}

static void forget_columns(struct json_rows *self)
{
    columns_free(&self->shape.columns);
    self->shape = (struct shape){.id = shape_new_id(), .padded = true};
    self->name_bytes = self->order_count = self->first = 0;
    if (self->table)
        memset(self->table, 0, 2 * self->capacity * sizeof *self->table);
}

void json_rows_free(struct json_rows *rows)
{
    if (!rows)
        return;
    json_parser_free(rows->parser);
    arena_free(&rows->arena);
    columns_free(&rows->shape.columns);
    columns_free(&rows->salvage.columns);
    free(rows->slots);
    free(rows->cells);
    free(rows->order);
    free(rows->table);
    free(rows);
}

static uint32_t *table_place(const struct json_rows *self, struct bytes name)
{
    size_t mask = 2 * self->capacity - 1;
    size_t at = digest_quick(name, 0) & mask;
    while (self->table[at] && !bytes_equal(self->shape.columns.items[self->table[at] - 1].name, name))
        at = (at + 1) & mask;
    return &self->table[at];
}

/* Makes room for all of a row's names to be new, so that nothing moves while it is read. */
static void reserve(struct json_rows *self, size_t members)
{
    /* Rows with ever new names must not grow the union without bound. */
    if (self->shape.columns.count > LIMIT_COLUMNS || self->name_bytes > LIMIT_ROW_BYTES)
        forget_columns(self);
    size_t count = self->shape.columns.count;
    if (count + members < self->capacity)
        return;
    while (count + members >= self->capacity)
        self->capacity = MAX_OF(2 * self->capacity, 64);
    self->slots = memory_resize(self->slots, self->capacity, sizeof *self->slots);
    self->cells = memory_resize(self->cells, self->capacity, sizeof *self->cells);
    self->order = memory_resize(self->order, self->capacity, sizeof *self->order);
    free(self->table);
    self->table = memory_new(2 * self->capacity, sizeof *self->table);
    for (size_t i = 0; i < count; i++)
        *table_place(self, self->shape.columns.items[i].name) = (uint32_t)i + 1;
}

static uint32_t find_or_add(struct json_rows *self, struct bytes name)
{
    uint32_t *place = table_place(self, name);
    if (*place)
        return *place - 1;
    uint32_t column = (uint32_t)self->shape.columns.count;
    struct slot *slot = &self->slots[column];
    *slot = (struct slot){.name_size = name.size};
    memcpy(slot->head, name.data, MIN_OF(name.size, HEAD_BYTES));
    memset(slot->mask, 0xFF, MIN_OF(name.size, HEAD_BYTES));
    columns_add(&self->shape.columns, &(struct column){.name = name});
    self->shape.id = shape_new_id();
    self->name_bytes += name.size;
    *place = column + 1;
    return column;
}

static inline bool has_name(const struct json_rows *self, uint32_t column, struct bytes name)
{
    const struct slot *slot = &self->slots[column];
    uint64_t head[2];
    memcpy(head, name.data, sizeof head);
    if (((head[0] & slot->mask[0]) ^ slot->head[0]) | ((head[1] & slot->mask[1]) ^ slot->head[1]) |
        (name.size ^ slot->name_size))
        return false;
    return name.size <= HEAD_BYTES || bytes_equal(name, self->shape.columns.items[column].name);
}

/* Gives the count of the members that stand in the union's own order, from its start. */
static size_t place_in_order(struct json_rows *self, const struct json_members *object)
{
    const struct member *members = object->members;
    struct value *cells = self->cells;
    uint32_t i = 0;
    for (; i < object->count && has_name(self, i, members[i].name); i++)
        cells[i] = members[i].value;
    return i;
}

/* Sets *repeated, and marks its column, for a name that comes twice. */
static void place_anywhere(struct json_rows *self, const struct json_members *object, struct bytes *repeated)
{
    for (size_t i = 0; i < self->order_count; i++)
        self->cells[self->order[i]] = (struct value){0};
    self->order_count = 0;
    uint32_t *guess = &self->first;
    for (size_t i = 0; i < object->count; i++) {
        const struct member *member = &object->members[i];
        if (*guess >= self->shape.columns.count || !has_name(self, *guess, member->name))
            *guess = find_or_add(self, member->name);
        uint32_t column = *guess;
        struct slot *slot = &self->slots[column];
        guess = &slot->next;
        if (slot->seen_in == self->number) {
            slot->flawed_in = self->number;
            *repeated = member->name;
            continue;
        }
        slot->seen_in = self->number;
        self->cells[column] = member->value;
        self->order[self->order_count++] = column;
    }
}

/* Gives the row a shape of its own, with the members that can be trusted first. */
static void salvage(struct json_rows *self, const struct json_members *object, struct row *row)
{
    for (size_t i = 0; i < object->flawed_count; i++)
        self->slots[find_or_add(self, object->members[object->flawed[i]].name)].flawed_in = self->number;
    columns_free(&self->salvage.columns);
    self->salvage = (struct shape){.id = shape_new_id(), .padded = true};
    struct value *cells = arena_alloc(&self->arena, self->order_count * sizeof *cells);
    *row = (struct row){.shape = &self->salvage, .cells = cells};
    for (int flawed = 0; flawed <= 1; flawed++) {
        row->trusted = self->salvage.columns.count;
        for (size_t i = 0; i < self->order_count; i++) {
            uint32_t column = self->order[i];
            if ((self->slots[column].flawed_in == self->number) != flawed)
                continue;
            *cells++ = flawed ? (struct value){0} : self->cells[column];
            columns_add(&self->salvage.columns, &self->shape.columns.items[column]);
        }
    }
}

enum decoded json_rows_decode(struct json_rows *rows, struct bytes text, struct row *row, struct error *err)
{
    struct json_members object;
    *row = (struct row){0};
    if (rows->arena.used)
        arena_reset(&rows->arena);
    if (!json_parse_object(rows->parser, text, &rows->arena, &object, err))
        return DECODED_BAD;
    if (object.count > LIMIT_COLUMNS) {
        error_put(err, ERROR_INPUT, "%zu members, over the limit of 16,384 columns", object.count);
        return DECODED_BAD;
    }
    reserve(rows, object.count);
    *row = (struct row){.shape = &rows->shape, .cells = rows->cells};

    /* `order` lists every column after a full row, so it still covers what this one writes. */
    size_t columns = rows->shape.columns.count;
    if (object.count == columns && rows->order_count == columns && !object.flawed_count &&
        place_in_order(rows, &object) == columns)
        return DECODED_ROW;

    struct bytes repeated = object.flawed_count ? object.repeated : (struct bytes){0};
    rows->number++;
    place_anywhere(rows, &object, &repeated);
    row->order = rows->order;
    row->order_count = rows->order_count;
    if (!repeated.data)
        return DECODED_ROW;
    salvage(rows, &object, row);
    error_put(err, ERROR_INPUT, "the member \"%.*s\" is repeated", BYTES_ARGS(text_clip(repeated, 200)));
    return DECODED_BAD;
}
