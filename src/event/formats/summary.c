/* `diff --summary`: in place of events, the totals and how many rows changed in each column. */
#include <inttypes.h>
#include <stdio.h>

#include "base/memory.h"
#include "event/formats/format.h"

json_t *summary_to_json(const struct change_totals *totals)
{
    json_t *json = json_object();
    for (enum op op = 0; op < OP_COUNT; op++)
        json_object_set_new(json, op_names[op], json_integer((json_int_t)totals->ops[op]));
    json_object_set_new(json, "bad_rows", json_integer((json_int_t)totals->bad_rows));
    json_object_set_new(json, "columns", totals->columns ? json_deep_copy(totals->columns) : json_null());
    json_object_set_new(json, "columns_added", json_doc_strings(totals->columns_added));
    json_object_set_new(json, "columns_removed", json_doc_strings(totals->columns_removed));
    return json;
}

static bool skip_event(struct renderer *renderer, const struct event *event, struct buffer *out,
                       struct error *err)
{
    (void)renderer, (void)event, (void)out, (void)err;
    return true;
}

static bool print_json(struct renderer *renderer, struct buffer *out, struct error *err)
{
    (void)err;
    json_doc_write(out, summary_to_json(&renderer->writer->envelope.totals));
    buffer_add_char(out, '\n');
    return true;
}

static void print_names(const char *title, const struct strings *names, struct buffer *out)
{
    if (names->count)
        buffer_format(out, "\n%s\n", title);
    for (size_t i = 0; i < names->count; i++) {
        add_literal(out, "  ");
        text_add_printable(out, bytes_of(names->items[i]));
        buffer_add_char(out, '\n');
    }
}

static bool print_text(struct renderer *renderer, struct buffer *out, struct error *err)
{
    (void)err;
    const struct change_totals *totals = &renderer->writer->envelope.totals;
    uint64_t most = totals->bad_rows;
    for (enum op op = 0; op < OP_COUNT; op++)
        most = MAX_OF(most, totals->ops[op]);
    int width = snprintf(NULL, 0, "%" PRIu64, most);

    add_literal(out, "Rows\n");
    for (enum op op = 0; op < OP_COUNT; op++)
        buffer_format(out, "  %*" PRIu64 "  %s\n", width, totals->ops[op], op_names[op]);
    if (totals->bad_rows)
        buffer_format(out, "  %*" PRIu64 "  bad, and skipped\n", width, totals->bad_rows);
    if (json_object_size(totals->columns))
        add_literal(out, "\nChanged rows by column\n");
    for (void *at = json_object_iter(totals->columns); at; at = json_object_iter_next(totals->columns, at)) {
        buffer_format(out, "  %*lld  ", width, json_integer_value(json_object_iter_value(at)));
        text_add_printable(out, (struct bytes){json_object_iter_key(at), json_object_iter_key_len(at)});
        buffer_add_char(out, '\n');
    }
    print_names("Columns added", totals->columns_added, out);
    print_names("Columns removed", totals->columns_removed, out);
    return true;
}

const struct event_format format_summary = {.extension = "txt", .append = skip_event, .finish = print_text};
const struct event_format format_summary_json = {
    .extension = "json", .append = skip_event, .finish = print_json};
