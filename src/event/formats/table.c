/* The table format, for people. Events are held back a page at a time, to be sorted by key and
 * aligned. A page that is too wide for the terminal leaves out columns in which nothing changed;
 * if that is not enough, each change gets a line of its own, under its row. */
#include <stdlib.h>

#include "base/memory.h"
#include "event/formats/format.h"
#include "event/formats/table_cell.h"

enum { PAGE_LINES = 1000, PAGE_CELLS = 32768, PAGE_BYTES = 4 * 1024 * 1024, GAP_WIDTH = 2 };

static const struct {
    const char *sign, *colour, *row_colour;
} looks[OP_COUNT] = {
    [OP_NEW] = {"+", COLOUR_GREEN, COLOUR_GREEN},
    [OP_CHANGED] = {"~", COLOUR_YELLOW, NULL},
    [OP_DELETED] = {"-", COLOUR_RED, COLOUR_RED},
    [OP_IDENTICAL] = {"=", COLOUR_DIM, COLOUR_DIM},
};

enum view { VIEW_CHANGES, VIEW_VALUES, VIEW_COUNT };

struct line {
    bool deleted;
    const char *key;
    size_t number;
    struct table_cell *cells[VIEW_COUNT]; /* the op, then one for each column */
};

struct page {
    struct cell_maker maker;
    struct line lines[PAGE_LINES];
    size_t count;
    size_t bytes;
    bool follows; /* a page has been printed before this one */
};

/* One column of a page. */
struct page_column {
    size_t width;
    bool is_left_aligned, filled, needed, hidden;
};

static bool table_open(struct writer *writer, struct error *err)
{
    (void)err;
    column_map_add_names(&writer->map, writer->envelope.key);
    column_map_add_all(&writer->map, writer->envelope.columns);
    column_map_add_all(&writer->map, writer->envelope.previous);
    for (enum op op = 0; op < OP_COUNT; op++)
        buffer_format(&writer->heads[op], "%s %s", looks[op].sign, writer->op_names[op].data);
    return true;
}

static void table_start(struct renderer *renderer)
{
    struct page *page = memory_new(1, sizeof *page);
    page->maker.options = &renderer->writer->options;
    renderer->own = page;
}

static void table_stop(struct renderer *renderer)
{
    struct page *page = renderer->own;
    cell_maker_free(&page->maker);
    free(page);
}

static struct table_cell text_cell(struct page *page, struct bytes text, const char *colour)
{
    struct value value = value_of(VALUE_TEXT, text);
    return table_cell_of(&page->maker, &value, colour);
}

static struct table_cell *new_cells(const struct writer *writer, struct page *page)
{
    return arena_alloc(&page->maker.arena, (writer->map.columns.count + 1) * sizeof(struct table_cell));
}

/* Deletes stay first, and rows with no key in their order. */
static int compare_lines(const void *left, const void *right)
{
    const struct line *a = left;
    const struct line *b = right;
    int order = a->deleted != b->deleted ? b->deleted - a->deleted : strverscmp(a->key, b->key);
    return order ? order : (a->number > b->number) - (a->number < b->number);
}

/* Returns the width of the columns that cannot be left out. */
static size_t measure(const struct writer *writer, const struct page *page, enum view view,
                      const struct table_cell *titles, struct page_column *page_columns, size_t count)
{
    size_t needed = 0;
    size_t keys = writer->envelope.key ? writer->envelope.key->count : 0;
    for (size_t i = 0; i < count; i++) {
        struct page_column page_column = {.width = titles[i].width, .needed = i <= keys};
        for (size_t line = 0; line < page->count; line++) {
            const struct table_cell *cell = &page->lines[line].cells[view][i];
            page_column.width = MAX_OF(page_column.width, cell->width);
            page_column.is_left_aligned |= cell->is_left_aligned;
            page_column.filled |= cell->width > 0;
            page_column.needed |= cell->changed;
        }
        page_columns[i] = page_column;
        needed += page_column.needed ? page_column.width + (i ? GAP_WIDTH : 0) : 0;
    }
    return needed;
}

/* Empty columns go first, then the others from the right. Returns how many. */
static size_t hide_to_fit(struct page_column *page_columns, size_t count, size_t limit)
{
    size_t width = 0;
    size_t hidden = 0;
    for (size_t i = 0; i < count; i++)
        width += page_columns[i].width + (i ? GAP_WIDTH : 0);
    for (int filled = 0; limit && filled < 2; filled++) {
        for (size_t i = count; i-- > 0 && width > limit;) {
            if (page_columns[i].needed || page_columns[i].filled != filled)
                continue;
            page_columns[i].hidden = true;
            width -= page_columns[i].width + GAP_WIDTH;
            hidden++;
        }
    }
    return hidden;
}

static void print_line(const struct table_cell *cells, const struct page_column *page_columns, size_t count,
                       struct buffer *out)
{
    size_t spaces = 0; /* written only before more text, so that no line ends in spaces */
    for (size_t i = 0; i < count; i++) {
        if (page_columns[i].hidden)
            continue;
        size_t padding = page_columns[i].width - cells[i].width;
        spaces += page_columns[i].is_left_aligned ? 0 : padding;
        if (cells[i].text.size) {
            memset(buffer_reserve(out, spaces), ' ', spaces);
            out->size += spaces;
            spaces = 0;
            buffer_add_bytes(out, cells[i].text);
        }
        spaces += GAP_WIDTH + (page_columns[i].is_left_aligned ? padding : 0);
    }
    buffer_add_char(out, '\n');
}

static void print_changes(const struct table_cell *cells, const struct table_cell *titles, size_t indent,
                          size_t count, struct buffer *out)
{
    for (size_t i = 0; i < count; i++)
        if (cells[i].changed)
            buffer_format(out, "%*s%.*s: %.*s\n", (int)indent, "", BYTES_ARGS(titles[i].text),
                          BYTES_ARGS(cells[i].text));
}

static void print_page(struct renderer *renderer, struct buffer *out)
{
    const struct writer *writer = renderer->writer;
    struct page *page = renderer->own;
    if (!page->count)
        return;
    size_t count = writer->map.columns.count + 1;
    struct table_cell *titles = new_cells(writer, page);
    titles[0] = (struct table_cell){0};
    for (size_t i = 1; i < count; i++)
        titles[i] = text_cell(page, writer->map.columns.items[i - 1].name, COLOUR_BOLD);
    struct page_column *page_columns = arena_alloc(&page->maker.arena, count * sizeof *page_columns);
    size_t needed = measure(writer, page, VIEW_CHANGES, titles, page_columns, count);
    enum view view = writer->options.width && needed > writer->options.width ? VIEW_VALUES : VIEW_CHANGES;
    if (view == VIEW_VALUES)
        measure(writer, page, view, titles, page_columns, count);
    size_t hidden = hide_to_fit(page_columns, count, writer->options.width);

    qsort(page->lines, page->count, sizeof *page->lines, compare_lines);
    buffer_add_string(out, page->follows ? "\n" : "");
    print_line(titles, page_columns, count, out);
    for (size_t i = 0; i < page->count; i++) {
        print_line(page->lines[i].cells[view], page_columns, count, out);
        if (view == VIEW_VALUES)
            print_changes(page->lines[i].cells[VIEW_CHANGES], titles,
                          page_columns[0].width + 2 * (size_t)GAP_WIDTH, count, out);
    }
    if (hidden)
        buffer_format(out, "(%zu more %s; a wider terminal or a pipe shows all)\n", hidden,
                      hidden == 1 ? "column" : "columns");
    page->follows = true;
    page->count = page->bytes = 0;
    arena_reset(&page->maker.arena);
}

/* A member of the diff names a column, or a path into one. */
static void show_changes(struct renderer *renderer, const struct value *diff, const struct value *before,
                         const struct value *after, struct table_cell *cells)
{
    const struct column_map *map = &renderer->writer->map;
    struct page *page = renderer->own;
    for (uint32_t i = 0; diff->kind == VALUE_OBJECT && i < diff->size; i++) {
        struct bytes name = diff->members[i].name;
        const struct value *from = value_member(&diff->members[i].value, BYTES("from"));
        const struct value *to = value_member(&diff->members[i].value, BYTES("to"));
        const struct column *column = column_map_find_holder(map, name);
        if (column && column->name.size != name.size) {
            from = value_member(before, column->name);
            to = value_member(after, column->name);
        }
        if (column)
            cells[column - map->columns.items] = table_cell_change(&page->maker, column->name, from, to);
    }
}

static bool table_append(struct renderer *renderer, const struct event *event, struct buffer *out,
                         struct error *err)
{
    const struct writer *writer = renderer->writer;
    struct page *page = renderer->own;
    struct value key;
    struct value row;
    struct value before;
    struct value diff;
    if (!renderer_parse(renderer, event->key, &key, err) ||
        !renderer_parse(renderer, event_row(event), &row, err) ||
        !renderer_parse(renderer, event->before, &before, err) ||
        !renderer_parse(renderer, event->diff, &diff, err))
        return false;
    struct value *values = renderer_cells(renderer, &writer->map);
    column_map_spread(&writer->map, &key, values);
    column_map_spread(&writer->map, &row, values);

    size_t count = writer->map.columns.count;
    struct table_cell *cells = new_cells(writer, page);
    cells[0] = text_cell(page, buffer_bytes(&writer->heads[event->op]), looks[event->op].colour);
    for (size_t i = 0; i < count; i++)
        cells[i + 1] = table_cell_of(&page->maker, &values[i], looks[event->op].row_colour);
    struct table_cell *changes = memcpy(new_cells(writer, page), cells, (count + 1) * sizeof *cells);
    show_changes(renderer, &diff, &before, &row, changes + 1);

    page->lines[page->count] = (struct line){event->op == OP_DELETED,
                                             arena_copy(&page->maker.arena, event->key).data,
                                             page->count,
                                             {[VIEW_CHANGES] = changes, [VIEW_VALUES] = cells}};
    page->count++;
    page->bytes += event_row(event).size + event->diff.size;
    if (page->count == PAGE_LINES || page->count * count >= PAGE_CELLS || page->bytes >= PAGE_BYTES)
        print_page(renderer, out);
    return true;
}

static bool table_finish(struct renderer *renderer, struct buffer *out, struct error *err)
{
    (void)err;
    print_page(renderer, out);
    return true;
}

const struct event_format format_table = {.extension = "txt",
                                          .open = table_open,
                                          .start = table_start,
                                          .stop = table_stop,
                                          .append = table_append,
                                          .finish = table_finish};
