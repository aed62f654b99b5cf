#include "codec/xlsx/sheet.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"
#include "codec/lines.h"

enum { LETTERS = 26 };

/* The `t` attribute of a cell. */
enum cell_type {
    CELL_NUMBER,
    CELL_SHARED,
    CELL_INLINE,
    CELL_FORMULA_TEXT,
    CELL_BOOLEAN,
    CELL_ERROR,
    CELL_DATE
};
static const char *const cell_types[] = {"n", "s", "inlineStr", "str", "b", "e", "d", NULL};

struct cell {
    bool is_open, has_formula, in_formula, has_value;
    enum cell_type type;
    enum number_style style;
    enum type_kind time;
};

struct sheet_reader {
    struct workbook *workbook;
    struct xlsx_part part;
    bool ended, in_data, has_data;
    struct sheet_row *row;
    bool in_row;
    uint64_t row_number;
    uint32_t next_column;
    struct cell cell;
    struct rich_text content; /* of the cell */
};

struct column_letters sheet_column_letters(uint32_t column)
{
    struct column_letters letters = {0};
    size_t count = column < LETTERS ? 1 : column < LETTERS + LETTERS * LETTERS ? 2 : 3;
    for (; count--; column = column / LETTERS - 1)
        letters.text[count] = (char)('A' + column % LETTERS);
    return letters;
}

static bool start_row(struct sheet_reader *self, const char **attributes, struct error *err)
{
    const char *stated = xml_attribute(attributes, "r");
    int64_t number = (int64_t)self->row_number + 1;
    if (self->in_row || (stated && !text_to_int64(bytes_of(stated), &number)) ||
        number <= (int64_t)self->row_number || number > UINT32_MAX)
        return xlsx_refuse_damage("its rows are out of order", err);
    self->row_number = (uint64_t)number;
    self->in_row = true;
    self->row->has_sum = false;
    self->next_column = 0;
    self->row->count = self->row->filled = self->row->size_bytes = 0;
    arena_reset(&self->row->arena);
    return true;
}

/* From a reference such as AB12; counted from 1. */
static uint32_t column_of(const char *reference)
{
    uint32_t column = 0;
    for (; (*reference | 0x20) >= 'a' && (*reference | 0x20) <= 'z' && column <= LIMIT_COLUMNS; reference++)
        column = column * LETTERS + (uint32_t)((*reference | 0x20) - 'a' + 1);
    return column;
}

static bool start_cell(struct sheet_reader *self, const char **attributes, struct error *err)
{
    const struct buffer *styles = &self->workbook->styles;
    uint32_t column = self->next_column + 1;
    int type = CELL_NUMBER;
    int64_t style = 0;
    for (; *attributes; attributes += 2) {
        const char *name = *attributes, *value = attributes[1];
        if (name[1] || !*value)
            continue;
        if (*name == 'r')
            column = column_of(value);
        else if (*name == 't')
            type = text_find(cell_types, bytes_of(value));
        else if (*name == 's' && !text_to_int64(bytes_of(value), &style))
            style = 0;
    }
    if (!self->in_row || self->cell.is_open || column <= self->next_column)
        return xlsx_refuse_damage("the cells of a row are out of order", err);
    if (column > LIMIT_COLUMNS)
        return error_set(err, ERROR_INPUT, "a row is over the limit of 16,384 columns");
    if (type < 0)
        return xlsx_refuse_damage("a cell has an unknown type", err);
    self->next_column = column;
    self->content.text.size = 0;
    self->cell = (struct cell){.is_open = true, .type = (enum cell_type)type};
    if ((uint64_t)style < styles->size)
        self->cell.style = (enum number_style)styles->data[style];
    return true;
}

/* A shared string counts as unpacked each time it is used, since a long one could fill every cell. */
static bool look_up_string(struct sheet_reader *self, struct bytes index_text, struct error *err)
{
    int64_t index;
    if (!text_to_int64(index_text, &index))
        index = -1;
    return shared_strings_get(&self->workbook->strings, (uint64_t)index, &self->content.text, err) &&
           byte_stream_count_unpacked(self->part.stream, self->content.text.size, err);
}

/* *out stays null for an empty cell. */
static bool read_value(struct sheet_reader *self, struct value *out, struct error *err)
{
    struct arena *arena = &self->row->arena;
    enum cell_type type = self->cell.type;
    if (type == CELL_INLINE || type == CELL_FORMULA_TEXT) {
        rich_text_unescape(&self->content);
    } else {
        struct bytes text = text_trim(buffer_bytes(&self->content.text));
        if (!text.size)
            return true;
        self->content.text.data[text.data + text.size - self->content.text.data] = '\0';
        if (type == CELL_BOOLEAN) {
            *out = (struct value){.kind = xml_is_true(text.data) ? VALUE_TRUE : VALUE_FALSE};
            return true;
        }
        if ((type == CELL_NUMBER &&
             xlsx_number(text, self->cell.style, self->workbook->date_system, arena, out)) ||
            (type == CELL_DATE && xlsx_iso_date(text, self->cell.style, arena, out))) {
            self->cell.time = xlsx_time_kind(out, self->cell.style);
            return true;
        }
        if (type == CELL_SHARED && !look_up_string(self, text, err))
            return false;
    }
    if (self->content.text.size)
        *out = value_of(VALUE_TEXT, arena_copy(arena, buffer_bytes(&self->content.text)));
    return true;
}

static bool end_cell(struct sheet_reader *self, struct error *err)
{
    struct sheet_row *row = self->row;
    struct value value = {0};
    self->cell.is_open = false;
    if (!read_value(self, &value, err))
        return false;
    bool is_empty_result = self->cell.has_value && self->cell.type != CELL_NUMBER;
    if (value.kind == VALUE_NULL && (!self->cell.has_formula || is_empty_result))
        return true;
    if (row->count == row->capacity) {
        row->values = memory_grow(row->values, &row->capacity, row->count + 1, sizeof *row->values);
        row->columns = memory_resize(row->columns, row->capacity, sizeof *row->columns);
        row->times = memory_resize(row->times, row->capacity, sizeof *row->times);
    }
    row->times[row->count] = self->cell.time;
    row->values[row->count] = value;
    row->columns[row->count++] = self->next_column - 1;
    row->filled += value.kind != VALUE_TEXT || text_trim(value_bytes(&value)).size;
    row->size_bytes += sizeof value + MAX_OF(value.size, self->content.text.size);
    return row->size_bytes <= LIMIT_ROW_BYTES || lines_refuse_long_row(err);
}

static bool on_start(void *context, const char *name, const char **attributes, struct error *err)
{
    struct sheet_reader *self = context;
    name = xml_local_name(name);
    if (!self->in_data) {
        self->in_data = strcmp(name, "sheetData") == 0;
        self->has_data |= self->in_data;
        return true;
    }
    if (strcmp(name, "c") == 0)
        return start_cell(self, attributes, err);
    if (!self->cell.is_open)
        return strcmp(name, "row") != 0 || start_row(self, attributes, err);
    if (strcmp(name, "v") == 0) {
        self->content.in_text = self->cell.has_value = true;
    } else if (strcmp(name, "is") == 0) {
        self->content.text.size = 0;
        self->cell.type = CELL_INLINE;
        self->cell.has_value = true;
    } else {
        self->cell.in_formula = strcmp(name, "f") == 0;
        self->cell.has_formula |= self->cell.in_formula;
        rich_text_tag(&self->content, name, true);
    }
    return true;
}

static bool on_end(void *context, const char *name, struct error *err)
{
    struct sheet_reader *self = context;
    name = xml_local_name(name);
    if (self->cell.is_open) {
        self->cell.in_formula = false;
        rich_text_tag(&self->content, name, false);
        return strcmp(name, "c") != 0 || end_cell(self, err);
    }
    if (self->in_row && strcmp(name, "row") == 0) {
        self->in_row = false;
        if (self->row->filled) {
            self->row->number = self->row_number;
            xml_parser_pause(self->part.parser);
        }
    } else if (strcmp(name, "sheetData") == 0) {
        self->in_data = false;
    }
    return true;
}

static bool on_text(void *context, struct bytes text, struct error *err)
{
    struct sheet_reader *self = context;
    if (self->cell.in_formula)
        self->row->has_sum |=
            text_starts_with(text, BYTES("SUM(")) || text_starts_with(text, BYTES("SUBTOTAL("));
    return rich_text_add(&self->content, text, err);
}

bool sheet_open(struct workbook *workbook, const char *path, struct sheet_reader **out, struct error *err)
{
    static const struct xml_handlers handlers = {on_start, on_end, on_text};
    struct sheet_reader *self = *out = memory_new(1, sizeof *self);
    self->workbook = workbook;
    return xlsx_part_open(&workbook->package, path, &handlers, self, &self->part, err);
}

bool sheet_next(struct sheet_reader *reader, struct sheet_row *row, struct error *err)
{
    reader->row = row;
    row->number = 0;
    while (!row->number && !reader->ended)
        if (!xml_parser_run(reader->part.parser, &reader->ended, err))
            return false;
    return reader->has_data || xlsx_refuse_damage("this part is no sheet", err) ||
           error_wrap(err, "%s", reader->part.name);
}

void sheet_close(struct sheet_reader *reader)
{
    if (!reader)
        return;
    xlsx_part_close(&reader->part);
    buffer_free(&reader->content.text);
    free(reader);
}

void sheet_row_free(struct sheet_row *row)
{
    free(row->values);
    free(row->columns);
    free(row->times);
    arena_free(&row->arena);
}
