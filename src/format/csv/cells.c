#include "format/csv/cells.h"

#include <stdlib.h>

#include "base/memory.h"

void csv_cells_init(struct csv_cells *cells, struct csv_syntax syntax, size_t capacity,
                    const struct input_options *options)
{
    *cells = (struct csv_cells){
        .syntax = syntax,
        .values = memory_resize(NULL, capacity, sizeof *cells->values),
        .capacity = capacity,
        .nulls = options ? options->nulls : (struct strings){0},
        .quoted_empty_is_text = options && options->quoted_empty_is_text,
        .scanner = csv_scanner(0),
        .ends = memory_resize(NULL, capacity + CSV_SPARE_ENDS, sizeof *cells->ends),
    };
}

void csv_cells_free(struct csv_cells *cells)
{
    free(cells->values);
    free(cells->ends);
    arena_free(&cells->arena);
}

static bool is_blank(const struct csv_cells *cells, struct bytes row)
{
    for (size_t i = 0; i < row.size; i++) {
        char c = row.data[i];
        if (c == ' ' || c == '\t' || c == cells->syntax.delimiter)
            continue;
        bool empty_quotes = c == '"' && i + 1 < row.size && row.data[i + 1] == '"' &&
                            (i + 2 == row.size || row.data[i + 2] != '"');
        if (!empty_quotes || cells->quoted_empty_is_text)
            return false;
        i++;
    }
    return true;
}

static inline struct value text_or_null(const char *text, size_t size)
{
    return (struct value){.text = text, .size = (uint32_t)size, .kind = size ? VALUE_TEXT : VALUE_NULL};
}

static bool has_break(struct bytes text, char delimiter)
{
    return memchr(text.data, delimiter, text.size) || memchr(text.data, '\n', text.size) ||
           memchr(text.data, '\r', text.size);
}

/* For a cell that starts with a quote, in a row where something follows a closing one. */
static struct bytes unquote(struct csv_cells *cells, struct bytes cell)
{
    const char *from = cell.data + 1, *end = cell.data + cell.size;
    if (memchr(from, '"', cell.size - 1) == end - 1)
        return (struct bytes){from, cell.size - 2};
    char *text = arena_alloc(&cells->arena, cell.size), *to = text;
    while (from < end) {
        if (*from == '"' && (++from == end || *from != '"'))
            break;
        *to++ = *from++;
    }
    struct bytes quoted = {text, (size_t)(to - text)};
    if (!text_trim((struct bytes){from, (size_t)(end - from)}).size)
        return quoted;
    /* Such as `"Doc" Brown`: the quotes are text, unless they hid what would have ended the cell. */
    cells->misquoted |= has_break(quoted, cells->syntax.delimiter);
    return cell;
}

static bool spells_null(const struct csv_cells *cells, struct bytes text)
{
    for (size_t i = 0; i < cells->nulls.count; i++) {
        const char *null = cells->nulls.items[i];
        if (null[0] == text.data[0] && bytes_equal(text, bytes_of(null)))
            return true;
    }
    return false;
}

static void read_with_care(struct csv_cells *cells, const char *row, size_t count)
{
    bool simple_quotes = !(cells->line.traits & (CSV_AFTER_QUOTE | CSV_OPEN_QUOTE));
    if (!simple_quotes)
        arena_reset(&cells->arena);
    for (size_t i = 0, start = 0; i < count; start = cells->ends[i++] + 1) {
        struct bytes cell = {row + start, cells->ends[i] - start};
        if (cells->syntax.spaced && i && cell.size && cell.data[0] == ' ')
            cell = bytes_from(cell, 1);
        if (cell.size && cell.data[0] == '"') {
            if (simple_quotes)
                cell = (struct bytes){cell.data + 1, cell.size - 2};
            else if (cell.size > 1)
                cell = unquote(cells, cell);
            /* PostgreSQL quotes any text that would otherwise read as null. */
            if (cells->quoted_empty_is_text) {
                cells->values[i] = value_of(VALUE_TEXT, cell);
                continue;
            }
        }
        if (cells->nulls.count && cell.size && spells_null(cells, cell))
            cell.size = 0;
        cells->values[i] = text_or_null(cell.data, cell.size);
    }
}

bool csv_cells_read(struct csv_cells *cells, struct bytes text)
{
    struct csv_line line = cells->scanner->split(cells->syntax, text, cells->ends, cells->capacity);
    cells->line = line;
    cells->size = line.size;
    cells->misquoted = false;
    if (line.traits & CSV_ENDED)
        cells->size += 1U + (text.data[line.size] == '\r' && line.size + 1 < text.size &&
                             text.data[line.size + 1] == '\n');
    if (is_blank(cells, (struct bytes){text.data, line.size}))
        return false;

    size_t count = MIN_OF(line.cells, cells->capacity);
    if ((line.traits & CSV_QUOTED) || cells->syntax.spaced || cells->nulls.count) {
        read_with_care(cells, text.data, count);
        return true;
    }
    const uint32_t *ends = cells->ends;
    struct value *values = cells->values;
    size_t start = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        size_t end = ends[i];
        values[i] = text_or_null(text.data + start, end - start);
        start = end + 1;
    }
    return true;
}
