#include "codec/csv/dialect.h"

static bool ends_line(char c)
{
    return c == '\n' || c == '\r';
}

static struct csv_line skip_comment(struct bytes text)
{
    size_t size = 0;
    while (size < text.size && !ends_line(text.data[size]))
        size++;
    return (struct csv_line){size, 1, CSV_COMMENT | (size < text.size ? CSV_ENDED : 0U)};
}

static void end_cell(struct csv_line *line, uint32_t *ends, size_t wanted, size_t at)
{
    if (line->cells < wanted)
        ends[line->cells] = (uint32_t)at;
    line->cells++;
}

static struct csv_line split(struct csv_syntax syntax, struct bytes text, uint32_t *ends, size_t wanted)
{
    const struct csv_dialect dialect = *syntax.dialect;
    if (dialect.comment.size && text.size >= dialect.comment.size &&
        memcmp(text.data, dialect.comment.data, dialect.comment.size) == 0)
        return skip_comment(text);
    enum { AT_START, BARE, INSIDE, CLOSED } place = AT_START;
    struct csv_line line = {0};
    unsigned high_bits = 0;
    size_t at = 0;
    for (; at < text.size && (place == INSIDE || !ends_line(text.data[at])); at++) {
        char c = text.data[at];
        high_bits |= (unsigned char)c;
        if (place != INSIDE && csv_separator_at(syntax, text, at)) {
            end_cell(&line, ends, wanted, at);
            at += dialect.delimiter_rest.size;
            at += syntax.spaced && at + 1 < text.size && text.data[at + 1] == ' ';
            place = AT_START;
            continue;
        }
        line.traits |= place == CLOSED ? CSV_AFTER_QUOTE : 0U;
        if (c && c == syntax.quote) {
            line.traits |= place == BARE ? CSV_STRAY_QUOTE : CSV_QUOTED;
            place = place == BARE ? BARE : place == INSIDE ? CLOSED : INSIDE;
            continue;
        }
        place = place == INSIDE ? INSIDE : BARE;
        if (c && c == dialect.escape && at + 1 == text.size)
            line.traits |= CSV_OPEN_ESCAPE;
        else if (c && c == dialect.escape)
            high_bits |= (unsigned char)text.data[++at];
    }
    line.size = at;
    end_cell(&line, ends, wanted, at);
    line.traits |= (at < text.size ? CSV_ENDED : 0U) | (place == INSIDE ? CSV_OPEN_QUOTE : 0U) |
                   (high_bits & 0x80 ? CSV_NOT_ASCII : 0U);
    return line;
}

static void slice(const char *row, const uint32_t *ends, size_t count, struct value *cells)
{
    csv_scanner(0)->slice(row, ends, count, cells);
}

static struct whole_rows first_row(struct csv_syntax syntax, struct bytes text)
{
    return csv_whole_row(text, split(syntax, text, NULL, 0).size, true);
}

static struct whole_rows find_whole_rows(struct csv_syntax syntax, struct bytes text)
{
    text.size -= text.size && text.data[text.size - 1] == '\r';
    size_t size = 0;
    for (struct csv_line line; (line = split(syntax, bytes_from(text, size), NULL, 0)).traits & CSV_ENDED;)
        size += line.size + 1;
    struct line_counter counter = {text.data, 0};
    return (struct whole_rows){size, line_counter_advance(&counter, text.data + size, LINE_ENDS_ANY)};
}

const struct csv_scanner *csv_scanner_for(struct csv_syntax syntax)
{
    static const struct csv_scanner scanner = {split, slice, first_row, find_whole_rows};
    return syntax.dialect ? &scanner : csv_scanner(0);
}

struct bytes csv_unescape(struct csv_syntax syntax, struct bytes cell, struct arena *arena)
{
    /* As MySQL and PostgreSQL write them. */
    static const char letters[] = "tnrbfvZ0", controls[] = "\t\n\r\b\f\v\x1a";
    char escape = syntax.dialect->escape;
    if (!escape || !memchr(cell.data, escape, cell.size))
        return cell;
    char *text = arena_alloc(arena, cell.size), *to = text;
    for (size_t i = 0; i < cell.size; i++) {
        char c = cell.data[i];
        if (c == escape && i + 1 < cell.size) {
            c = cell.data[++i];
            const char *letter = escape == '\\' && c ? strchr(letters, c) : NULL;
            /* No letter or digit needs an escape, so one before them is text, as in C:\data. */
            if (letter)
                c = controls[letter - letters];
            else if ((c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z'))
                *to++ = escape;
        }
        *to++ = c;
    }
    return (struct bytes){text, (size_t)(to - text)};
}
