#include "codec/json/rows.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/hash_map.h"
#include "base/hints.h"
#include "base/memory.h"
#include "codec/json/fast_path.h"
#include "codec/json/split.h"
#include "json/number.h"
#include "json/parse.h"

/* Within these sizes, a row on the fast path cannot exceed the limits on a row's size and nesting. */
enum { FAST_PATH_ROW_BYTES = 64 * 1024, FAST_PATH_VALUE_BYTES = 2 * (LIMIT_NESTING - 1) };

/* Each new name changes the shape, which costs work for every column in the union. Once that work adds up to
 * this many columns, the union is restarted whenever it grows much larger than a row. */
enum { RESHAPE_BUDGET_COLUMNS = 100000 };

/* A column of the union. Rows mostly repeat the last row's order, so a name is first compared
 * with the one that came next last time. */
struct slot {
    struct member_prefix prefix;
    uint32_t next;
    uint64_t seen_in, repeated_in; /* the last `number` at which the name was met, and was part of a repeat */
};

struct json_rows {
    struct json_parser *parser;
    struct arena arena;
    uint64_t number; /* counts attempts to read a row, so that marks in slots need no clearing */

    struct shape shape;
    size_t name_bytes;
    uint64_t last_shape_id, reshaped_columns;
    size_t capacity; /* of the three arrays below */
    struct slot *slots;
    struct value *cells;
    uint32_t *order;
    size_t order_count;
    uint32_t first;        /* the column that the last row began with */
    struct hash_map index; /* a name, to its column */

    struct shape bad_row_shape; /* of a bad row */
};

struct json_rows *json_rows_new(void)
{
    struct json_rows *self = memory_new(1, sizeof *self);
    self->parser = json_parser_new();
    self->shape = (struct shape){.id = shape_new_id(), .padded = true};
    return self;
}

static void clear_columns(struct json_rows *self)
{
    columns_free(&self->shape.columns);
    self->shape = (struct shape){.id = shape_new_id(), .padded = true};
    self->name_bytes = self->order_count = self->first = 0;
    hash_map_free(&self->index);
}

void json_rows_free(struct json_rows *rows)
{
    if (!rows)
        return;
    json_parser_free(rows->parser);
    arena_free(&rows->arena);
    columns_free(&rows->shape.columns);
    columns_free(&rows->bad_row_shape.columns);
    free(rows->slots);
    free(rows->cells);
    free(rows->order);
    hash_map_free(&rows->index);
    free(rows);
}

/* Makes room for all of a row's names to be new, so that nothing moves while it is read. */
static void reserve(struct json_rows *self, size_t members)
{
    if (self->shape.id != self->last_shape_id)
        self->reshaped_columns += self->shape.columns.count;
    self->last_shape_id = self->shape.id;
    /* Rows with ever new names must not grow the union without bound. */
    size_t most = self->reshaped_columns > RESHAPE_BUDGET_COLUMNS ? MIN_OF(4 * members + 16, LIMIT_COLUMNS)
                                                                  : LIMIT_COLUMNS;
    if (self->shape.columns.count > most || self->name_bytes > LIMIT_ROW_BYTES)
        clear_columns(self);
    size_t count = self->shape.columns.count;
    if (count + members < self->capacity)
        return;
    while (count + members >= self->capacity)
        self->capacity = MAX_OF(2 * self->capacity, 64);
    self->slots = memory_resize(self->slots, self->capacity, sizeof *self->slots);
    self->cells = memory_resize(self->cells, self->capacity, sizeof *self->cells);
    self->order = memory_resize(self->order, self->capacity, sizeof *self->order);
}

static uint32_t find_or_add(struct json_rows *self, struct bytes name)
{
    uint32_t column = (uint32_t)*hash_map_add(&self->index, name, self->shape.columns.count);
    if (column < self->shape.columns.count)
        return column;
    self->slots[column] = (struct slot){0};
    self->cells[column] = (struct value){0};
    columns_add(&self->shape.columns, &(struct column){.name = name});
    self->shape.id = shape_new_id();
    self->name_bytes += name.size;
    return column;
}

static void clear_cells(struct json_rows *self)
{
    for (size_t i = 0; i < self->order_count; i++)
        self->cells[self->order[i]] = (struct value){0};
    self->order_count = 0;
}

/* For a member that was not the predicted one: looks its name up, and remembers its prefix. Returns where
 * its value starts, or NULL to leave the fast path. */
OUT_OF_LINE static const char *learn_prefix(struct json_rows *self, struct scan scan, uint32_t *predicted)
{
    const char *start = scan.at;
    struct bytes name;
    if (!scan_take_punctuation(&scan, predicted == &self->first ? '{' : ',') || scan.at == scan.end ||
        *scan.at != '"' || !scan_take_text(&scan, &name) || !scan_take_punctuation(&scan, ':'))
        return NULL;
    const size_t *place = hash_map_find(&self->index, name);
    if (!place)
        return NULL;
    *predicted = (uint32_t)*place;
    struct member_prefix *prefix = &self->slots[*predicted].prefix;
    size_t size = (size_t)(scan.at - start);
    *prefix = (struct member_prefix){0};
    if (size <= sizeof prefix->text) {
        memcpy(prefix->text, start, size);
        prefix->size = (uint32_t)size;
        prefix->mask = (uint32_t)((UINT64_C(1) << size) - 1);
    }
    return scan.at;
}

/* A number to respell, or a short array, object or text with escapes. Gives its end, or NULL. */
OUT_OF_LINE static const char *take_other_value(struct json_rows *self, struct scan scan, struct value *out)
{
    struct bytes text = {scan.at, MIN_OF((size_t)(scan.end - scan.at), FAST_PATH_VALUE_BYTES)};
    if (*scan.at == '"' || *scan.at == '{' || *scan.at == '[') {
        struct error unused;
        text.size = json_split_measure(text);
        return text.size && json_parse(self->parser, text, &self->arena, out, &unused) ? text.data + text.size
                                                                                       : NULL;
    }
    size_t size = 0;
    while (size < text.size && text.data[size] > ' ' && text.data[size] != ',' && text.data[size] != '}')
        size++;
    return number_from_json((struct bytes){text.data, size}, &self->arena, out) ? text.data + size : NULL;
}

/* Sets *moved to other than 0 if the members are not in the order of the union's columns. */
OUT_OF_LINE static bool scan_members(struct json_rows *self, struct bytes text, uint32_t *moved)
{
    struct scan scan = {text.data, text.data + text.size, 0};
    struct slot *slots = self->slots;
    struct value *cells = self->cells;
    uint32_t *order = self->order, *predicted = &self->first, count = 0, misplaced = 0;
    const uint64_t number = self->number;
    for (char opening = '{'; scan.at < scan.end - 1; opening = ',') {
        if (RARELY(*scan.at != opening || !scan_match_prefix(&scan, &slots[*predicted].prefix))) {
            const char *value = learn_prefix(self, scan, predicted);
            if (!value)
                break;
            scan.at = value;
        }
        uint32_t column = *predicted;
        struct slot *slot = &slots[column];
        if (RARELY(scan.at >= scan.end || slot->seen_in == number)) {
            scan.at = scan.end;
            break;
        }
        slot->seen_in = number;
        misplaced |= column ^ count;
        order[count++] = column;
        predicted = &slot->next;
        if (RARELY(!scan_take_value(&scan, &cells[column]))) {
            const char *after = take_other_value(self, scan, &cells[column]);
            scan.at = after ? after : scan.end;
            /* This member may have more white space than the remembered prefix, so forget that. */
            if (!after)
                slot->prefix.size = 0;
        }
    }
    self->order_count = count;
    *moved = misplaced;
    return count && scan_take_punctuation(&scan, '}') && scan.at == scan.end &&
           (!scan.not_ascii || json_valid_utf8(text));
}

static bool try_fast_path(struct json_rows *self, struct bytes text, struct row *row)
{
    size_t columns = self->shape.columns.count;
    if (!columns || columns > LIMIT_COLUMNS || !text.size || text.size > FAST_PATH_ROW_BYTES)
        return false;
    /* A row with every column mostly follows another, and overwrites all its cells. */
    bool was_full = self->order_count == columns;
    if (!was_full)
        clear_cells(self);
    self->number++;
    uint32_t moved;
    bool ok = scan_members(self, text, &moved);
    bool is_full = self->order_count == columns;
    for (size_t i = 0; was_full && !is_full && i < columns; i++)
        if (self->slots[i].seen_in != self->number)
            self->cells[i] = (struct value){0};
    if (ok)
        *row = (struct row){.shape = &self->shape,
                            .cells = self->cells,
                            .order = is_full && !moved ? NULL : self->order,
                            .order_count = self->order_count};
    return ok;
}

/* Sets *repeated, and marks its column, for a name that comes twice. */
static void place_members(struct json_rows *self, const struct json_members *object, struct bytes *repeated)
{
    clear_cells(self);
    self->number++;
    uint32_t *predicted = &self->first;
    for (size_t i = 0; i < object->count; i++) {
        const struct member *member = &object->members[i];
        if (*predicted >= self->shape.columns.count ||
            !bytes_equal(self->shape.columns.items[*predicted].name, member->name))
            *predicted = find_or_add(self, member->name);
        uint32_t column = *predicted;
        struct slot *slot = &self->slots[column];
        predicted = &slot->next;
        if (slot->seen_in == self->number) {
            slot->repeated_in = self->number;
            *repeated = member->name;
            continue;
        }
        slot->seen_in = self->number;
        self->cells[column] = member->value;
        self->order[self->order_count++] = column;
    }
}

/* Gives the row a shape of its own, with the members that can be trusted first. */
static void make_bad_row(struct json_rows *self, const struct json_members *object, struct row *row)
{
    for (size_t i = 0; i < object->flawed_count; i++)
        self->slots[find_or_add(self, object->members[object->flawed[i]].name)].repeated_in = self->number;
    columns_free(&self->bad_row_shape.columns);
    self->bad_row_shape = (struct shape){.id = shape_new_id(), .padded = true};
    struct value *cells = arena_alloc(&self->arena, self->order_count * sizeof *cells);
    *row = (struct row){.shape = &self->bad_row_shape, .cells = cells};
    for (int flawed = 0; flawed <= 1; flawed++) {
        row->trusted = self->bad_row_shape.columns.count;
        for (size_t i = 0; i < self->order_count; i++) {
            uint32_t column = self->order[i];
            if ((self->slots[column].repeated_in == self->number) != flawed)
                continue;
            *cells++ = flawed ? (struct value){0} : self->cells[column];
            columns_add(&self->bad_row_shape.columns, &self->shape.columns.items[column]);
        }
    }
}

/* Puts quotes around each NaN and infinity that has none. False if there is no such word. */
static bool quote_not_finite(struct json_rows *self, struct bytes *text)
{
    static const char *const words[] = {"NaN", "Infinity", "-Infinity", NULL};
    struct buffer quoted = {0};
    for (struct bytes rest = *text, token; rest.size; rest = bytes_from(rest, token.size)) {
        token = (struct bytes){rest.data, rest.data[0] == '"' ? json_split_measure(rest) : 0};
        if (rest.data[0] == '"' && !token.size)
            token = rest;
        while (rest.data[0] != '"' && token.size < rest.size &&
               !strchr("\",:[]{} \t\r\n", rest.data[token.size]))
            token.size++;
        token.size += !token.size;
        struct bytes after = text_trim(bytes_from(rest, token.size));
        if (text_find(words, token) >= 0 && after.size && after.data[0] != ':')
            buffer_format(&quoted, "\"%.*s\"", BYTES_ARGS(token));
        else
            buffer_add_bytes(&quoted, token);
    }
    bool found = quoted.size > text->size;
    if (found)
        *text = arena_copy(&self->arena, buffer_bytes(&quoted));
    buffer_free(&quoted);
    return found;
}

enum decoded json_rows_decode_array(struct json_rows *rows, const struct shape *shape, struct bytes text,
                                    struct row *row, struct error *err)
{
    struct value array;
    arena_reset(&rows->arena);
    *row = (struct row){0};
    if (!json_parse(rows->parser, text, &rows->arena, &array, err) &&
        !(quote_not_finite(rows, &text) && json_parse(rows->parser, text, &rows->arena, &array, err)))
        return err->kind == ERROR_INPUT ? DECODED_BAD : DECODED_FAILED;
    if (array.size != shape->columns.count) {
        error_put(err, ERROR_INPUT, "%" PRIu32 " value%s, but --columns has %zu", array.size,
                  array.size == 1 ? "" : "s", shape->columns.count);
        return DECODED_BAD;
    }
    *row = (struct row){.shape = shape, .cells = array.items};
    return DECODED_ROW;
}

enum decoded json_rows_decode(struct json_rows *rows, struct bytes text, struct row *row, struct error *err)
{
    struct json_members object;
    if (rows->arena.used)
        arena_reset(&rows->arena);
    if (try_fast_path(rows, text, row))
        return DECODED_ROW;
    *row = (struct row){0};
    if (!json_parse_object(rows->parser, text, &rows->arena, &object, err) &&
        !(quote_not_finite(rows, &text) && json_parse_object(rows->parser, text, &rows->arena, &object, err)))
        return err->kind == ERROR_INPUT ? DECODED_BAD : DECODED_FAILED;
    if (object.count > LIMIT_COLUMNS) {
        error_put(err, ERROR_INPUT, "%zu members, over the limit of 16,384 columns", object.count);
        return DECODED_BAD;
    }
    reserve(rows, object.count);
    struct bytes repeated = object.flawed_count ? object.repeated : (struct bytes){0};
    place_members(rows, &object, &repeated);
    *row = (struct row){
        .shape = &rows->shape, .cells = rows->cells, .order = rows->order, .order_count = rows->order_count};
    if (!repeated.data)
        return DECODED_ROW;
    make_bad_row(rows, &object, row);
    error_put(err, ERROR_INPUT, "the member \"%.*s\" is repeated", BYTES_ARGS(text_clip(repeated, 200)));
    return DECODED_BAD;
}
