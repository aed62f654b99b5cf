/* The flat and csv formats: the row, with the op and the diff as further columns. */
#include "base/memory.h"
#include "event/formats/style.h"
#include "json/write.h"

static const char *hop_field(const struct writer *writer)
{
    return writer->envelope.hop_hash ? "hop_hash" : NULL;
}

static bool check_added(const struct writer *writer, const char *name, const char *remedy, struct error *err)
{
    if (!name || !grid_find(&writer->grid, bytes_of(name)))
        return true;
    error_put(err, ERROR_USAGE, "the column '%s' clashes with one that this output format adds", name);
    return error_hint(err, "%s", remedy);
}

/* Deleted rows may have the last snapshot's columns, and a key may be a path. */
static bool lay_out(struct writer *writer, struct error *err)
{
    grid_add_all(&writer->grid, writer->envelope.columns);
    grid_add_all(&writer->grid, writer->envelope.previous);
    grid_add_names(&writer->grid, writer->envelope.key);
    return check_added(writer, writer->options.op_field, "give the op another column with --op-field", err) &&
           check_added(writer, writer->options.diff_field, "give the diff another column with --diff-field",
                       err) &&
           check_added(writer, hop_field(writer), "give yours another name with --rename", err);
}

static bool flat_open(struct writer *writer, struct error *err)
{
    for (enum op op = 0; op < OP_COUNT; op++) {
        add_json_name(&writer->heads[op], writer->options.op_field);
        buffer_add_char(&writer->heads[op], ':');
        add_json_name(&writer->heads[op], writer->op_names[op].data);
    }
    if (writer->options.diff_field) {
        buffer_add_char(&writer->tail, ',');
        add_json_name(&writer->tail, writer->options.diff_field);
        buffer_add_char(&writer->tail, ':');
    }
    return lay_out(writer, err);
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
    if (writer->options.diff_field) {
        buffer_add_bytes(out, buffer_bytes(&writer->tail));
        add_json_or_null(out, event->diff);
    }
    if (hop_field(writer)) {
        add_literal(out, ",\"hop_hash\":");
        add_json_hex(out, event->hop_hash);
    }
    buffer_add_char(out, '}');
    return true;
}

const struct style style_flat = {.extension = "jsonl", .open = flat_open, .value = flat_value};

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
    const char *added[] = {writer->options.op_field, writer->options.diff_field, hop_field(writer)};
    for (size_t i = 0; i < writer->grid.columns.count; i++) {
        add_cell(writer, writer->grid.columns.items[i].name, &writer->header);
        buffer_add_char(&writer->header, ',');
    }
    for (size_t i = 0; i < COUNT_OF(added); i++) {
        if (!added[i])
            continue;
        add_cell(writer, bytes_of(added[i]), &writer->header);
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
    struct value *cells = renderer_cells(renderer, &writer->grid);
    grid_spread(&writer->grid, &key, cells);
    grid_spread(&writer->grid, &row, cells);

    for (size_t i = 0; i < writer->grid.columns.count; i++) {
        if (cells[i].kind == VALUE_TEXT) {
            add_cell(writer, value_bytes(&cells[i]), out);
        } else if (cells[i].kind != VALUE_NULL) {
            renderer->scratch.size = 0;
            json_write(&renderer->scratch, &cells[i]);
            add_cell(writer, buffer_bytes(&renderer->scratch), out);
        }
        buffer_add_char(out, ',');
    }
    add_cell(writer, writer->op_names[event->op], out);
    if (writer->options.diff_field) {
        buffer_add_char(out, ',');
        if (event->diff.size)
            add_cell(writer, event->diff, out);
    }
    if (hop_field(writer)) {
        buffer_add_char(out, ',');
        text_add_hex(out, event->hop_hash);
    }
    return true;
}

const struct style style_csv = {.extension = "csv", .open = csv_open, .value = csv_value};
