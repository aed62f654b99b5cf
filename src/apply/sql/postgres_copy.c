#include "apply/sql/postgres_copy.h"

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

/* Appends the value as a column of this form takes it. False, with nothing added, if that is plain_text(). */
static bool add_special(struct copy_writer *writer, enum form form, const struct value *value,
                        struct buffer *out)
{
    if (form == FORM_JSON ||
        (form == FORM_JSON_TEXT && value->kind == VALUE_TEXT && !reads_as_json(writer, value))) {
        json_write(out, value);
        return true;
    }
    writer->mended.size = 0;
    if (form == FORM_BINARY && sql_decode_binary(&writer->mended, value)) {
        buffer_add_string(out, "\\x");
        text_add_hex(out, buffer_bytes(&writer->mended));
        return true;
    }
    return form == FORM_TIME && value->kind == VALUE_TEXT && add_distant_time(out, value_bytes(value));
}

static struct bytes scalar_text(struct copy_writer *writer, enum form form, const struct value *value,
                                struct buffer *scratch)
{
    scratch->size = 0;
    return add_special(writer, form, value, scratch) ? buffer_bytes(scratch) : plain_text(value, scratch);
}

static enum form item_form(const char *array_type)
{
    if (strcmp(array_type, "bytea[]") == 0)
        return FORM_BINARY;
    return strcmp(array_type, "date[]") == 0 || strncmp(array_type, "timestamp", strlen("timestamp")) == 0
               ? FORM_TIME
               : FORM_PLAIN;
}

static void add_array(struct copy_writer *writer, enum form form, const struct value *array)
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
            add_array(writer, form, item);
        } else {
            struct bytes text = scalar_text(writer, form, item, &writer->item);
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

static struct bytes cell_text(struct copy_writer *writer, const struct table_column *column,
                              const struct value *value)
{
    if (column->form != FORM_ARRAY || value->kind != VALUE_ARRAY)
        return scalar_text(writer, column->form, value, &writer->cell);
    writer->cell.size = 0;
    add_array(writer, item_form(column->type), value);
    return buffer_bytes(&writer->cell);
}

/* In JSON a NUL is spelled \u0000. A key's is never stripped, since that would make it another row's key. */
static struct bytes without_nul(struct copy_writer *writer, const struct table_column *column,
                                struct bytes text)
{
    const struct bytes escape = BYTES("\\u0000");
    const char *replacement = writer->nul == NUL_REPLACE || column->is_key ? "\uFFFD" : "";
    bool is_json = column->form == FORM_JSON || column->form == FORM_JSON_TEXT;
    if (!text.size || !memchr(text.data, is_json ? '\\' : 0, text.size))
        return text;
    struct buffer *out = &writer->mended;
    out->size = 0;
    for (size_t at = 0, size = 0; at < text.size; at += size) {
        bool is_escape = is_json && text.data[at] == '\\' && at + 1 < text.size;
        bool is_nul = is_escape
                          ? text.size - at >= escape.size && !memcmp(text.data + at, escape.data, escape.size)
                          : !text.data[at];
        size = !is_escape ? 1 : is_nul ? escape.size : 2;
        buffer_add_bytes(out, is_nul ? bytes_of(replacement) : (struct bytes){text.data + at, size});
    }
    return buffer_bytes(out);
}

void copy_add_row(struct copy_writer *writer, const struct table_column *columns, const struct value *values,
                  size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (values[i].kind == VALUE_NULL)
            buffer_add_string(&writer->out, "\\N");
        else if (writer->nul == NUL_REFUSE)
            add_escaped(&writer->out, cell_text(writer, &columns[i], &values[i]));
        else
            add_escaped(&writer->out,
                        without_nul(writer, &columns[i], cell_text(writer, &columns[i], &values[i])));
        buffer_add_char(&writer->out, i + 1 < count ? '\t' : '\n');
    }
}

void copy_free(struct copy_writer *writer)
{
    buffer_free(&writer->out);
    buffer_free(&writer->cell);
    buffer_free(&writer->item);
    buffer_free(&writer->mended);
    json_parser_free(writer->parser);
    arena_free(&writer->arena);
}
