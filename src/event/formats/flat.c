/* The flat and csv formats: the row, followed by the added columns. */
#include "event/formats/added_columns.h"
#include "json/write.h"

/* Deleted rows may have the last snapshot's columns, and a key may be a path. */
static bool lay_out(struct writer *writer, struct error *err)
{
    column_map_add_all(&writer->map, writer->envelope.columns);
    column_map_add_all(&writer->map, writer->envelope.previous);
    column_map_add_names(&writer->map, writer->envelope.key);
    return added_columns_open(writer, &writer->map, err);
}

static void add_member_name(struct buffer *out, struct bytes name)
{
    json_write_text(out, name);
    buffer_add_char(out, ':');
}

/* The op is the first of the added columns, and the constants are the last. */
static bool flat_open(struct writer *writer, struct error *err)
{
    if (!lay_out(writer, err))
        return false;
    for (enum op op = 0; op < OP_COUNT; op++) {
        add_member_name(&writer->heads[op], writer->added[0].column.name);
        json_write(&writer->heads[op], &writer->op_values[op]);
    }
    for (size_t i = 0; i < writer->added_count; i++) {
        if (writer->added[i].kind != ADDED_CONSTANT)
            continue;
        buffer_add_char(&writer->tail, ',');
        add_member_name(&writer->tail, writer->added[i].column.name);
        json_write(&writer->tail, &writer->added[i].constant);
    }
    buffer_add_char(&writer->tail, '}');
    return true;
}

static bool flat_value(struct renderer *renderer, const struct event *event, struct buffer *out,
                       struct error *err)
{
    (void)err;
    const struct writer *writer = renderer->writer;
    struct bytes row = event_row(event);
    buffer_add_char(out, '{');
    if (row.size > strlen("{}")) {
        buffer_add(out, row.data + 1, row.size - 2);
        buffer_add_char(out, ',');
    }
    buffer_add_bytes(out, buffer_bytes(&writer->heads[event->op]));
    for (size_t i = 1; i < writer->added_count && writer->added[i].kind != ADDED_CONSTANT; i++) {
        buffer_add_char(out, ',');
        add_member_name(out, writer->added[i].column.name);
        if (writer->added[i].kind == ADDED_DIFF)
            add_json_or_null(out, event->diff);
        else
            add_json_hex(out, event->hop_hash);
    }
    buffer_add_bytes(out, buffer_bytes(&writer->tail));
    return true;
}

const struct event_format format_flat = {.extension = "jsonl", .open = flat_open, .value = flat_value};

/* Digits with at most marks and an exponent, which a spreadsheet can only take for a number. */
static bool is_plain_number(struct bytes text)
{
    bool digits = false;
    for (size_t i = 0; i < text.size; i++) {
        char c = text.data[i];
        bool exponent = digits && i + 1 < text.size && (c == 'e' || c == 'E');
        if (exponent && i + 2 < text.size && (text.data[i + 1] == '-' || text.data[i + 1] == '+'))
            i++;
        else if (c >= '0' && c <= '9')
            digits = true;
        else if (c != '.' && c != ',' && !exponent)
            return false;
    }
    return digits;
}

static bool is_formula(struct bytes text)
{
    if (text.size && (text.data[0] == '\t' || text.data[0] == '\r'))
        return true;
    text = text_trim(text);
    if (text.size && text.data[0] == '-')
        return text.size > 1 && !is_plain_number(bytes_from(text, 1));
    return text.size && (text.data[0] == '=' || text.data[0] == '+' || text.data[0] == '@');
}

/* A spreadsheet may split at a semicolon or tab, and find a formula behind it. */
static bool needs_quotes(struct bytes text)
{
    for (size_t i = 0; i < text.size; i++) {
        char c = text.data[i];
        if (c == ',' || c == '"' || c == ';' || (unsigned char)c < ' ')
            return true;
    }
    return !text.size || text.data[0] == ' ';
}

static void add_cell(const struct writer *writer, struct bytes text, struct buffer *out)
{
    bool quoted = needs_quotes(text);
    if (quoted)
        buffer_add_char(out, '"');
    if (!writer->options.exact_bytes && is_formula(text))
        buffer_add_char(out, '\'');
    for (const char *quote; quoted && text.size && (quote = memchr(text.data, '"', text.size));) {
        size_t size = (size_t)(quote - text.data) + 1;
        buffer_add(out, text.data, size);
        buffer_add_char(out, '"');
        text = bytes_from(text, size);
    }
    buffer_add_bytes(out, text);
    if (quoted)
        buffer_add_char(out, '"');
}

static bool csv_open(struct writer *writer, struct error *err)
{
    if (!lay_out(writer, err))
        return false;
    for (size_t i = 0; i < writer->map.columns.count; i++) {
        add_cell(writer, writer->map.columns.items[i].name, &writer->header);
        buffer_add_char(&writer->header, ',');
    }
    for (size_t i = 0; i < writer->added_count; i++) {
        add_cell(writer, writer->added[i].column.name, &writer->header);
        buffer_add_char(&writer->header, ',');
    }
    writer->header.data[writer->header.size - 1] = '\n';
    return true;
}

static bool csv_value(struct renderer *renderer, const struct event *event, struct buffer *out,
                      struct error *err)
{
    const struct writer *writer = renderer->writer;
    struct value key;
    struct value row;
    if (!renderer_parse(renderer, event->key, &key, err) ||
        !renderer_parse(renderer, event_row(event), &row, err))
        return false;
    struct value *cells = renderer_cells(renderer, &writer->map);
    column_map_spread(&writer->map, &key, cells);
    column_map_spread(&writer->map, &row, cells);

    for (size_t i = 0; i < writer->map.columns.count; i++) {
        if (cells[i].kind == VALUE_TEXT) {
            add_cell(writer, value_bytes(&cells[i]), out);
        } else if (cells[i].kind != VALUE_NULL) {
            renderer->scratch.size = 0;
            json_write(&renderer->scratch, &cells[i]);
            add_cell(writer, buffer_bytes(&renderer->scratch), out);
        }
        buffer_add_char(out, ',');
    }
    for (size_t i = 0; i < writer->added_count; i++) {
        struct value cell = added_column_value(renderer, event, i);
        if (i)
            buffer_add_char(out, ',');
        if (cell.kind != VALUE_NULL)
            add_cell(writer, value_bytes(&cell), out);
    }
    return true;
}

const struct event_format format_csv = {.extension = "csv", .open = csv_open, .value = csv_value};
