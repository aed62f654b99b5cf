#include "codec/csv/trailer.h"

#include <ctype.h>
#include <strings.h>

#include "base/memory.h"

static bool has_byte(struct bytes text, int (*is_wanted)(int))
{
    for (size_t i = 0; i < text.size; i++)
        if (is_wanted((unsigned char)text.data[i]))
            return true;
    return false;
}

static bool is_label(struct bytes cell)
{
    static const struct {
        const char *word;
        bool may_go_on; /* with other words, as in "Total sales" */
    } labels[] = {
        {"total", true},        {"totals", true},    {"grand total", true}, {"subtotal", true},
        {"trailer", true},      {"end of", true},    {"trl", false},        {"footer", false},
        {"record count", true}, {"row count", true}, {"eof", false},        {"sum", false},
        {"summe", false},       {"gesamt", false},   {"count", false},
    };
    for (size_t i = 0; i < COUNT_OF(labels); i++) {
        size_t size = strlen(labels[i].word);
        if (cell.size < size || strncasecmp(cell.data, labels[i].word, size) != 0)
            continue;
        struct bytes rest = bytes_from(cell, size);
        if (labels[i].may_go_on && rest.size)
            rest.size = 1;
        if (!has_byte(rest, isalpha))
            return true;
    }
    return false;
}

static bool is_trailer(const struct csv_cells *cells, size_t named)
{
    struct bytes first = {0};
    size_t filled = 0;
    for (size_t i = 0; i < MIN_OF(cells->line.cells, cells->capacity); i++) {
        struct bytes cell = text_trim(value_bytes(&cells->values[i]));
        if (cell.size && !filled++)
            first = cell;
    }
    /* Such as "(3 rows)" or "File Creation Time: 0314202418:01"; and a line such as "-----". */
    bool is_sentence = has_byte(first, isspace) && has_byte(first, isdigit) && has_byte(first, isalpha);
    bool is_rule = first.size > 2 && ispunct((unsigned char)first.data[0]) && !has_byte(first, isalnum);
    return is_label(first) || (named > 1 && filled == 1 && (is_sentence || is_rule));
}

bool csv_ends_with_trailer(const struct csv_header *header, struct bytes rows)
{
    struct csv_cells cells;
    csv_cells_init(&cells, header->syntax, header->width, NULL);
    bool found = false;
    while (!found && rows.size) {
        size_t start = rows.size;
        while (start && rows.data[start - 1] != '\n' && rows.data[start - 1] != '\r')
            start--;
        found = csv_cells_read(&cells, bytes_from(rows, start));
        rows.size = start - (start > 0);
    }
    /* With a stray quote, the line is probably the end of a quoted cell. */
    found =
        found && !(cells.line.traits & CSV_STRAY_QUOTE) && is_trailer(&cells, header->shape.columns.count);
    csv_cells_free(&cells);
    return found;
}
