#include "codec/csv/cells.h"

#include <stdlib.h>

#include "base/hints.h"
#include "base/memory.h"

void csv_cells_init(struct csv_cells *cells, struct csv_syntax syntax, size_t capacity,
                    const struct input_options *options)
{
    *cells = (struct csv_cells){
        .syntax = syntax,
        .values = memory_resize(NULL, capacity + CSV_SPARE_CELLS, sizeof *cells->values),
        .capacity = capacity,
        .nulls = options ? options->nulls : (struct strings){0},
        .quoted_empty_is_text = options && options->quoted_empty_is_text,
        .rejects_escaped_quote = options && !options->quote_given && !options->escape,
        .scanner = csv_scanner_for(syntax),
        .ends = memory_new(capacity + CSV_SPARE_ENDS, sizeof *cells->ends),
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
    const char quote = cells->syntax.quote;
    for (size_t i = 0; i < row.size; i++) {
        char c = row.data[i];
        if (csv_separator_at(cells->syntax, row, i)) {
            i += csv_separator_size(cells->syntax) - 1;
            continue;
        }
        if (c == ' ' || c == '\t')
            continue;
        bool empty_quotes = c == quote && quote && i + 1 < row.size && row.data[i + 1] == quote &&
                            (i + 2 == row.size || row.data[i + 2] != quote);
        if (!empty_quotes || cells->quoted_empty_is_text)
            return false;
        i++;
    }
    return true;
}

static bool has_break(struct bytes text, struct csv_syntax syntax)
{
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] == '\n' || text.data[i] == '\r' || csv_separator_at(syntax, text, i))
            return true;
    return false;
}

/* For a cell that starts with a quote. It leaves escapes as they are. */
static struct bytes unquote(struct csv_cells *cells, struct bytes cell, char escape)
{
    const char *from = cell.data + 1, *end = cell.data + cell.size, quote = cells->syntax.quote;
    if (!escape && memchr(from, quote, cell.size - 1) == end - 1)
        return (struct bytes){from, cell.size - 2};
    char *text = arena_alloc(&cells->arena, cell.size), *to = text;
    while (from < end) {
        if (*from == escape && escape && from + 1 < end)
            *to++ = *from++;
        else if (*from == quote && (++from == end || *from != quote))
            break;
        *to++ = *from++;
    }
    struct bytes quoted = {text, (size_t)(to - text)};
    if (!text_trim((struct bytes){from, (size_t)(end - from)}).size)
        return quoted;
    /* Such as `"Doc" Brown`: the quotes are text, unless they hid what would have ended the cell. */
    cells->misquoted |=
        has_break(quoted, cells->syntax) || (cells->rejects_escaped_quote && from[-2] == '\\');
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

/* Where every quote is a cell's first or last byte. */
static void strip_quotes(struct value *values, size_t count, char quote)
{
    for (size_t i = 0; i < count; i++) {
        size_t quoted = values[i].text[0] == quote && values[i].size;
        values[i] = csv_cell((struct bytes){values[i].text + quoted, values[i].size - 2 * quoted});
    }
}

OUT_OF_LINE static void clean_cells(struct csv_cells *cells, size_t count)
{
    const struct csv_syntax syntax = cells->syntax;
    const char escape = (char)(syntax.dialect ? syntax.dialect->escape : '\0');
    arena_reset(&cells->arena);
    for (size_t i = 0; i < count; i++) {
        struct bytes cell =
            bytes_from(value_bytes(&cells->values[i]), i ? csv_separator_size(syntax) - 1 : 0);
        if (syntax.spaced && i && cell.size && cell.data[0] == ' ')
            cell = bytes_from(cell, 1);
        if (escape && cell.size == 2 && cell.data[0] == escape && cell.data[1] == 'N')
            cell.size = 0;
        bool quoted = cell.size > 1 && cell.data[0] == syntax.quote && syntax.quote;
        if (quoted)
            cell = unquote(cells, cell, escape);
        /* An escaped backslash before the N is how a dump tells the text \N from null. */
        bool is_escaped = escape && cell.size && memchr(cell.data, escape, cell.size);
        if (is_escaped && !quoted && spells_null(cells, cell))
            cell.size = 0;
        if (escape)
            cell = csv_unescape(syntax, cell, &cells->arena);
        /* PostgreSQL quotes any text that would otherwise read as null. */
        if (quoted && cells->quoted_empty_is_text) {
            cells->values[i] = value_of(VALUE_TEXT, cell);
            continue;
        }
        if (cell.size && !is_escaped && spells_null(cells, cell))
            cell.size = 0;
        cells->values[i] = csv_cell(cell);
    }
}

bool csv_cells_read_first(struct csv_cells *cells, struct bytes text, size_t wanted)
{
    const struct csv_line line = cells->scanner->split(cells->syntax, text, cells->ends, wanted);
    cells->line.size = line.size;
    cells->line.cells = line.cells;
    cells->line.traits = line.traits;
    cells->size = line.size;
    cells->misquoted = false;
    if (line.traits & CSV_ENDED)
        cells->size += 1U + (text.data[line.size] == '\r' && line.size + 1 < text.size &&
                             text.data[line.size + 1] == '\n');
    if ((line.traits & CSV_COMMENT) || is_blank(cells, (struct bytes){text.data, line.size}))
        return false;

    size_t count = MIN_OF(line.cells, wanted);
    cells->scanner->slice(text.data, cells->ends, count, cells->values);
    bool quoted = line.traits & CSV_QUOTED;
    if (cells->syntax.spaced || cells->syntax.dialect || cells->nulls.count ||
        (line.traits & (CSV_AFTER_QUOTE | CSV_OPEN_QUOTE)) || (quoted && cells->quoted_empty_is_text))
        clean_cells(cells, count);
    else if (quoted)
        strip_quotes(cells->values, count, cells->syntax.quote);
    return true;
}
