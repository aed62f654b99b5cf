#include "codec/csv/sniff.h"

#include "base/memory.h"
#include "codec/column_names.h"

enum { MOST_ROWS = 60, ENOUGH_ROWS = 4, MOST_BLANKS = 10000 };

/* How the sample reads with one separator. */
struct trial {
    struct csv_syntax syntax;
    size_t rows, blanks;
    size_t first_at, first_width;
    bool has_header; /* a row with several filled cells */
    size_t header_at, width, titles;
    size_t split;      /* rows from the header on that have several cells */
    size_t clean;      /* those of them with no quote out of place */
    size_t full_width; /* clean ones that are as wide as the header */
    bool decimal_commas;
};

static size_t filled_cells(const struct csv_cells *cells)
{
    size_t filled = 0;
    for (size_t i = 0; i < MIN_OF(cells->line.cells, cells->capacity); i++)
        filled += text_trim(value_bytes(&cells->values[i])).size > 0;
    return filled;
}

static bool is_spaced(struct csv_cells *cells, struct bytes text)
{
    cells->syntax.spaced = true;
    if (!csv_cells_read(cells, text) && (cells->line.traits & CSV_COMMENT))
        return false;
    size_t spaces = 0;
    for (size_t i = 0; i + 1 < MIN_OF(cells->line.cells, cells->capacity); i++) {
        size_t next = cells->ends[i] + csv_separator_size(cells->syntax);
        if (next < cells->line.size && text.data[next] != ' ')
            return false;
        spaces += next < cells->line.size;
    }
    return spaces > 0;
}

/* Such as 12,5 or -1.234,50. With three decimals it could as well be a thousand. */
static bool has_decimal_comma(struct bytes cell)
{
    const char *comma = memchr(cell.data, ',', cell.size), *end = cell.data + cell.size;
    if (!comma || comma == cell.data || end - comma < 2 || end - comma > 3)
        return false;
    for (const char *at = cell.data; at < end; at++)
        if ((*at < '0' || *at > '9') && at != comma && (at > comma || !strchr("-. ", *at)))
            return false;
    return true;
}

static void note_row(struct trial *trial, const struct csv_sample *sample, const struct csv_cells *cells,
                     size_t at)
{
    size_t width = cells->line.cells;
    if (!trial->rows++) {
        trial->first_at = at;
        trial->first_width = width;
    }
    if (!trial->has_header) {
        bool may_be_header = trial->rows <= (sample->allow_titles ? MOST_TITLE_ROWS + 1 : 1);
        if (!sample->named_width && (!may_be_header || filled_cells(cells) < 2))
            return;
        trial->has_header = true;
        trial->syntax = cells->syntax;
        trial->header_at = at;
        trial->width = sample->named_width ? sample->named_width : width;
        trial->titles = trial->rows - 1;
    }
    for (size_t i = 0; i < MIN_OF(width, cells->capacity); i++)
        trial->decimal_commas |= has_decimal_comma(value_bytes(&cells->values[i]));
    trial->split += width > 1;
    bool clean = width > 1 && !cells->misquoted && !(cells->line.traits & CSV_STRAY_QUOTE);
    trial->clean += clean;
    trial->full_width += clean && width == trial->width;
}

static struct trial try_delimiter(const struct csv_sample *sample, char delimiter, struct csv_cells *cells)
{
    struct trial trial = {.syntax = sample->syntax};
    trial.syntax.delimiter = delimiter;
    cells->syntax = trial.syntax;
    size_t at = 0;
    for (; at < sample->text.size && trial.rows < MOST_ROWS && trial.blanks < MOST_BLANKS;
         at += cells->size) {
        struct bytes rest = bytes_from(sample->text, at);
        if (!trial.has_header)
            cells->syntax.spaced = is_spaced(cells, rest);
        if (csv_cells_read(cells, rest))
            note_row(&trial, sample, cells, at);
        else
            trial.blanks++;
    }
    if (!trial.rows)
        trial.first_at = at;
    return trial;
}

/* A file of one column may have a separator in some cell; that does not make the rows above titles. */
static bool is_table(const struct trial *trial)
{
    size_t whole = trial->rows - trial->titles - trial->split;
    return trial->split &&
           (!trial->titles || (trial->split > whole && (trial->titles <= 2 || trial->split > 1)));
}

static bool is_better(const struct trial *a, const struct trial *b)
{
    if (is_table(a) != is_table(b))
        return is_table(a);
    /* A row of bare separators is blank only with the right one. */
    if (!is_table(a) && a->first_at != b->first_at)
        return a->first_at > b->first_at;
    if (!is_table(a))
        return a->first_width > b->first_width ||
               (a->first_width == b->first_width && a->syntax.delimiter == ',');
    if ((a->full_width == a->rows) != (b->full_width == b->rows))
        return a->full_width == a->rows;
    if (a->clean != b->clean)
        return a->clean > b->clean;
    return a->full_width != b->full_width ? a->full_width > b->full_width : a->width > b->width;
}

struct csv_sniff csv_sniff(const struct csv_sample *sample, struct csv_cells *cells)
{
    /* In a tie the first wins: a comma is likelier to be text than a tab or semicolon is. */
    char delimiters[] = "\t;,|";
    if (sample->syntax.delimiter || sample->named_width == 1) {
        delimiters[0] = (char)(sample->syntax.delimiter ? sample->syntax.delimiter : ',');
        delimiters[1] = '\0';
    }
    struct trial best = {0};
    bool wants_more = false;
    for (const char *delimiter = delimiters; *delimiter; delimiter++) {
        struct trial trial = try_delimiter(sample, *delimiter, cells);
        wants_more |=
            !sample->complete && trial.blanks < MOST_BLANKS && trial.rows <= trial.titles + ENOUGH_ROWS;
        if (delimiter == delimiters || is_better(&trial, &best))
            best = trial;
    }
    if (is_table(&best))
        return (struct csv_sniff){best.syntax, best.header_at, best.decimal_commas, wants_more};
    best.syntax.spaced = false;
    return (struct csv_sniff){best.syntax, best.first_at, false, wants_more};
}
