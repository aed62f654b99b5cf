/* One self-contained page. html_page.html draws it from the JSON that is written here in place of its mark:
 *
 *   {"rows": [[OP, [CELL, ...], [[COLUMN, OLD CELL], ...]], ...], "columns": [NAME, ...], ...}
 *
 * A cell is null, a string for text, or an array of one string for the JSON of any other value, so that no
 * number passes through a double. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "event/formats/format.h"
#include "json/write.h"

/* The build makes it from html_page.html. */
extern const char html_page[];
#define DATA_MARK "<!-- data -->"

enum { PAGE_ROWS = 100000, PAGE_BYTES = 48 * 1024 * 1024 };

struct html_rows {
    uint64_t room[OP_COUNT]; /* in rows */
    uint64_t room_bytes[OP_COUNT];
    uint64_t shown, left_out;
};

static bool html_open(struct writer *writer, struct error *err)
{
    (void)err;
    column_map_add_names(&writer->map, writer->envelope.key);
    column_map_add_all(&writer->map, writer->envelope.columns);
    column_map_add_all(&writer->map, writer->envelope.previous);
    buffer_add(&writer->header, html_page, (size_t)(strstr(html_page, DATA_MARK) - html_page));
    add_literal(&writer->header, "<script type=\"application/json\">{\"rows\":[");
    return true;
}

/* Deletes come first, and must not take all the room. So each op gets an equal share, and passes on what it
 * does not need. Identical rows get what is left. */
static void share_room(const uint64_t *totals, struct html_rows *rows)
{
    uint64_t left = PAGE_ROWS;
    for (int pass = 0; pass < OP_IDENTICAL; pass++) {
        uint64_t share = left / (uint64_t)(OP_IDENTICAL - pass);
        for (enum op op = 0; op < OP_IDENTICAL; op++) {
            uint64_t more = MIN_OF(MIN_OF(share, left), totals[op] - rows->room[op]);
            rows->room[op] += more;
            left -= more;
        }
    }
    for (enum op op = 0; op < OP_IDENTICAL; op++)
        rows->room_bytes[op] = PAGE_BYTES * rows->room[op] / MAX_OF(PAGE_ROWS - left, 1);
    rows->room[OP_IDENTICAL] = left;
    rows->room_bytes[OP_IDENTICAL] = PAGE_BYTES / OP_COUNT;
}

static void html_start(struct renderer *renderer)
{
    struct html_rows *rows = memory_new(1, sizeof *rows);
    share_room(renderer->writer->envelope.totals.ops, rows);
    renderer->own = rows;
}

static void html_stop(struct renderer *renderer)
{
    free(renderer->own);
}

/* With no '<', nothing in it can end the script element or start a comment. */
static void add_script_json(struct buffer *out, struct bytes json)
{
    for (const char *mark; (mark = memchr(json.data, '<', json.size));) {
        buffer_add(out, json.data, (size_t)(mark - json.data));
        add_literal(out, "\\u003c");
        json = bytes_from(json, (size_t)(mark + 1 - json.data));
    }
    buffer_add_bytes(out, json);
}

static void add_cell(struct renderer *renderer, const struct value *value, struct buffer *out)
{
    if (!value || value->kind == VALUE_NULL) {
        add_literal(out, "null");
    } else if (value->kind == VALUE_TEXT) {
        json_write(out, value);
    } else {
        renderer->scratch.size = 0;
        json_write(&renderer->scratch, value);
        buffer_add_char(out, '[');
        json_write_text(out, buffer_bytes(&renderer->scratch));
        buffer_add_char(out, ']');
    }
}

static void add_old_cells(struct renderer *renderer, const struct value *diff, const struct value *before,
                          struct buffer *out)
{
    const struct column_map *map = &renderer->writer->map;
    bool *seen = arena_alloc(&renderer->arena, map->columns.count);
    memset(seen, 0, map->columns.count);
    for (uint32_t i = 0; diff->kind == VALUE_OBJECT && i < diff->size; i++) {
        const struct column *column = column_map_find_holder(map, diff->members[i].name);
        if (!column || seen[column - map->columns.items])
            continue;
        seen[column - map->columns.items] = true;
        buffer_format(out, "%s[%td,", out->data[out->size - 1] == '[' ? "" : ",",
                      column - map->columns.items);
        add_cell(renderer, value_member(before, column->name), out);
        buffer_add_char(out, ']');
    }
}

static bool write_row(struct renderer *renderer, const struct event *event, struct buffer *out,
                      struct error *err)
{
    const struct column_map *map = &renderer->writer->map;
    struct value key, row, before, diff;
    if (!renderer_parse(renderer, event->key, &key, err) ||
        !renderer_parse(renderer, event_row(event), &row, err) ||
        !renderer_parse(renderer, event->before, &before, err) ||
        !renderer_parse(renderer, event->diff, &diff, err))
        return false;
    struct value *values = renderer_cells(renderer, map);
    column_map_spread(map, &key, values);
    column_map_spread(map, &row, values);
    buffer_format(out, "[%d,[", (int)event->op);
    for (size_t i = 0; i < map->columns.count; i++) {
        buffer_add_string(out, i ? "," : "");
        add_cell(renderer, &values[i], out);
    }
    add_literal(out, "],[");
    add_old_cells(renderer, &diff, &before, out);
    add_literal(out, "]]");
    return true;
}

static bool html_append(struct renderer *renderer, const struct event *event, struct buffer *out,
                        struct error *err)
{
    struct html_rows *rows = renderer->own;
    struct buffer *row = &renderer->value;
    row->size = 0;
    bool may_fit = rows->room[event->op] && event_row(event).size <= rows->room_bytes[event->op];
    if (may_fit && !write_row(renderer, event, row, err))
        return false;
    if (!may_fit || row->size > rows->room_bytes[event->op]) {
        rows->left_out++;
        return true;
    }
    rows->room[event->op]--;
    rows->room_bytes[event->op] -= row->size;
    buffer_add_string(out, rows->shown++ ? ",\n" : "\n");
    add_script_json(out, buffer_bytes(row));
    return true;
}

static json_t *describe(const struct writer *writer, const struct html_rows *rows)
{
    const struct envelope *envelope = &writer->envelope;
    json_t *names = json_array();
    for (size_t i = 0; i < writer->map.columns.count; i++) {
        struct bytes name = writer->map.columns.items[i].name;
        json_array_append_new(names, json_stringn(name.data, name.size));
    }
    return json_pack("{so so so so so sI sI so}", "columns", names, "stream",
                     json_doc_string(envelope->stream), "snapshot", json_doc_string(envelope->snapshot),
                     "old", json_doc_string(writer->options.old_name), "new",
                     json_doc_string(writer->options.new_name), "keys", (json_int_t)envelope->key->count,
                     "left_out", (json_int_t)rows->left_out, "totals", summary_to_json(&envelope->totals));
}

static bool html_finish(struct renderer *renderer, struct buffer *out, struct error *err)
{
    (void)err;
    const struct html_rows *rows = renderer->own;
    const uint64_t *totals = renderer->writer->envelope.totals.ops;
    renderer->value.size = 0;
    json_doc_write(&renderer->value, describe(renderer->writer, rows));
    add_literal(out, "\n],");
    add_script_json(out, bytes_from(buffer_bytes(&renderer->value), 1));
    buffer_format(out,
                  "</script>\n<noscript><p>%" PRIu64 " new, %" PRIu64 " changed and %" PRIu64
                  " deleted. %" PRIu64
                  " rows are left out of this page. Turn JavaScript on to see the others.</p></noscript>",
                  totals[OP_NEW], totals[OP_CHANGED], totals[OP_DELETED], rows->left_out);
    buffer_add_string(out, strstr(html_page, DATA_MARK) + strlen(DATA_MARK));
    return true;
}

const struct event_format format_html = {.extension = "html",
                                         .open = html_open,
                                         .start = html_start,
                                         .stop = html_stop,
                                         .append = html_append,
                                         .finish = html_finish};
