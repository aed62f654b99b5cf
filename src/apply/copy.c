#include "apply/copy.h"

#include <inttypes.h>

#include "json/write.h"

static void add_escaped(struct buffer *out, struct bytes text)
{
    /* A NUL becomes \0, which the server refuses by name. */
    static const char escapes[256] = {[0] = '0', ['\t'] = 't', ['\n'] = 'n', ['\r'] = 'r', ['\\'] = '\\'};
    char *to = buffer_reserve(out, 2 * text.size);
    for (size_t i = 0; i < text.size; i++) {
        char escape = escapes[(unsigned char)text.data[i]];
        if (escape) {
            *to++ = '\\';
            *to++ = escape;
        } else {
            *to++ = text.data[i];
        }
    }
    out->size = (size_t)(to - out->data);
}

/* The value as text: borrowed from it, or from `scratch`. */
static struct bytes plain_text(const struct value *value, struct buffer *scratch)
{
    if (value->kind == VALUE_TEXT || value->kind == VALUE_NUMBER)
        return value_bytes(value);
    scratch->size = 0;
    json_write(scratch, value);
    return buffer_bytes(scratch);
}

static void add_array(struct copy_writer *writer, const struct value *array)
{
    struct buffer *out = &writer->cell;
    buffer_add_char(out, '{');
    for (uint32_t i = 0; i < array->size; i++) {
        const struct value *item = &array->items[i];
        if (i)
            buffer_add_char(out, ',');
        if (item->kind == VALUE_NULL) {
            buffer_add_string(out, "NULL");
        } else if (item->kind == VALUE_ARRAY) {
            add_array(writer, item);
        } else {
            struct bytes text = plain_text(item, &writer->item);
            buffer_add_char(out, '"');
            for (size_t j = 0; j < text.size; j++) {
                if (text.data[j] == '"' || text.data[j] == '\\')
                    buffer_add_char(out, '\\');
                buffer_add_char(out, text.data[j]);
            }
            buffer_add_char(out, '"');
        }
    }
    buffer_add_char(out, '}');
}

static bool reads_as_json(struct copy_writer *writer, const struct value *text)
{
    struct value parsed;
    struct error ignored;
    if (!writer->parser)
        writer->parser = json_parser_new();
    arena_reset(&writer->arena);
    struct bytes padded = arena_copy(&writer->arena, value_bytes(text));
    return json_parse(writer->parser, padded, &writer->arena, &parsed, &ignored);
}

/* ISO 8601 gives a sign to a year outside 0 to 9999. PostgreSQL takes none, and calls the year 0 "1 BC".
 * False, with nothing added, for any other text. */
static bool add_distant_time(struct buffer *out, struct bytes text)
{
    size_t sign = text.size && (text.data[0] == '+' || text.data[0] == '-');
    const char *dash = text.size > sign ? memchr(text.data + sign, '-', text.size - sign) : NULL;
    size_t end = dash ? (size_t)(dash - text.data) : 0;
    int64_t year = 0;
    if (end < sign + 4 || end > sign + 9)
        return false;
    for (size_t i = sign; i < end; i++) {
        if (text.data[i] < '0' || text.data[i] > '9')
            return false;
        year = 10 * year + (text.data[i] - '0');
    }
    if (!sign && year)
        return false;
    bool before_christ = text.data[0] == '-' || !year;
    buffer_format(out, "%04" PRId64, before_christ ? year + 1 : year);
    buffer_add_bytes(out, bytes_from(text, end));
    buffer_add_string(out, before_christ ? " BC" : "");
    return true;
}

static struct bytes cell_text(struct copy_writer *writer, enum form form, const struct value *value)
{
    writer->cell.size = writer->item.size = 0;
    if (form == FORM_JSON ||
        (form == FORM_JSON_TEXT && value->kind == VALUE_TEXT && !reads_as_json(writer, value))) {
        json_write(&writer->cell, value);
    } else if (form == FORM_ARRAY && value->kind == VALUE_ARRAY) {
        add_array(writer, value);
    } else if (form == FORM_BINARY && database_add_binary(&writer->item, value)) {
        buffer_add_string(&writer->cell, "\\x");
        text_add_hex(&writer->cell, buffer_bytes(&writer->item));
    } else if (form != FORM_TIME || value->kind != VALUE_TEXT ||
               !add_distant_time(&writer->cell, value_bytes(value))) {
        return plain_text(value, &writer->cell);
    }
    return buffer_bytes(&writer->cell);
}

void copy_add_row(struct copy_writer *writer, const struct table_column *columns, const struct value *values,
                  size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (values[i].kind == VALUE_NULL)
            buffer_add_string(&writer->out, "\\N");
        else
            add_escaped(&writer->out, cell_text(writer, columns[i].form, &values[i]));
        buffer_add_char(&writer->out, i + 1 < count ? '\t' : '\n');
    }
}

void copy_free(struct copy_writer *writer)
{
    buffer_free(&writer->out);
    buffer_free(&writer->cell);
    buffer_free(&writer->item);
    json_parser_free(writer->parser);
    arena_free(&writer->arena);
}
