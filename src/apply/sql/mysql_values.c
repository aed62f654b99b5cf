/* Values as MySQL's SQL. Strict mode and the warnings catch most values that a column cannot hold. The checks
 * here catch those that MySQL changes without a word. */
#include "apply/sql/mysql.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/memory.h"
#include "row/convert.h"
#include "json/write.h"

enum { DATE_BYTES = 10 };

struct mysql_type mysql_parse_type(const char *type)
{
    static const struct {
        const char *name;
        enum mysql_family family;
    } families[] = {
        {"tinyint", FAMILY_INTEGER},   {"smallint", FAMILY_INTEGER},   {"mediumint", FAMILY_INTEGER},
        {"int", FAMILY_INTEGER},       {"bigint", FAMILY_INTEGER},     {"year", FAMILY_YEAR},
        {"bit", FAMILY_BIT},           {"char", FAMILY_CHAR},          {"binary", FAMILY_BINARY},
        {"enum", FAMILY_ENUM},         {"set", FAMILY_ENUM},           {"date", FAMILY_DATE},
        {"datetime", FAMILY_DATETIME}, {"timestamp", FAMILY_DATETIME}, {"time", FAMILY_TIME},
    };
    struct bytes name = {type, strcspn(type, "( ")};
    struct mysql_type parsed = {.size = type[name.size] == '(' ? strtoul(type + name.size + 1, NULL, 10) : 0};
    for (size_t i = 0; i < COUNT_OF(families); i++)
        if (bytes_equal(name, bytes_of(families[i].name)))
            parsed.family = families[i].family;
    return parsed;
}

static size_t count_digits(struct bytes text)
{
    size_t count = 0;
    while (count < text.size && isdigit((unsigned char)text.data[count]))
        count++;
    return count;
}

static bool is_digits(struct bytes text)
{
    return text.size && count_digits(text) == text.size;
}

/* The digits after the point, without trailing zeros. */
static size_t fraction_digits(struct bytes text)
{
    const char *point = text.size ? memchr(text.data, '.', text.size) : NULL;
    size_t count = point ? count_digits(bytes_from(text, (size_t)(point + 1 - text.data))) : 0;
    while (count && point[count] == '0')
        count--;
    return count;
}

static bool starts_with_date(struct bytes text)
{
    return text.size >= DATE_BYTES && count_digits(text) == 4 && text.data[4] == '-' && text.data[7] == '-';
}

static bool is_member(const char *type, struct bytes digits)
{
    char *quoted = memory_format("'%.*s'", BYTES_ARGS(digits));
    bool found = strstr(type, quoted) != NULL;
    free(quoted);
    return found;
}

/* What the column would do to the text, or NULL if it stores it as it is or refuses it by itself. */
static const char *silent_change(const struct table_column *column, struct mysql_type type, struct bytes text)
{
    switch (type.family) {
    case FAMILY_INTEGER:
        return fraction_digits(text) || (text.size && memchr(text.data, 'e', text.size)) ? "round" : NULL;
    case FAMILY_YEAR:
        return is_digits(text) && (text.size == 4 || bytes_equal(text, BYTES("0"))) ? NULL : "misread";
    case FAMILY_BIT:
        return is_digits(text) ? NULL : "misread";
    case FAMILY_CHAR:
        return text.size && text.data[text.size - 1] == ' ' ? "drop the trailing space of" : NULL;
    case FAMILY_BINARY:
        return text.size < type.size ? "pad" : NULL;
    case FAMILY_ENUM:
        return is_digits(text) && !is_member(column->type, text) ? "misread" : NULL;
    case FAMILY_DATE:
        return starts_with_date(text) ? NULL : "misread";
    case FAMILY_DATETIME:
        return !starts_with_date(text) ? "misread" : fraction_digits(text) > type.size ? "round" : NULL;
    case FAMILY_TIME:
        return !text.size || !memchr(text.data, ':', text.size) ? "misread"
               : fraction_digits(text) > type.size              ? "round"
                                                                : NULL;
    default:
        return NULL;
    }
}

static struct json_parser *parser_of(struct mysql_connection *my)
{
    if (!my->parser)
        my->parser = json_parser_new();
    return my->parser;
}

/* MariaDB takes no zone, and the session is in UTC. Text that cannot be read is left for it to refuse. */
static struct bytes in_utc(struct mysql_connection *my, struct value time)
{
    bool has_offset = false;
    for (size_t i = DATE_BYTES; i < time.size; i++)
        has_offset |= time.text[i] == '+' || time.text[i] == '-';
    struct value converted = time;
    if (has_offset && convert_value(&converted, TYPE_TIMESTAMP, &(struct convert_options){0}, parser_of(my),
                                    &my->arena, &(struct error){0}))
        time = converted;
    return (struct bytes){time.text, time.size - (time.size && time.text[time.size - 1] == 'Z')};
}

static bool reads_as_json(struct mysql_connection *my, const struct value *text)
{
    return json_parse(parser_of(my), arena_copy(&my->arena, value_bytes(text)), &my->arena,
                      &(struct value){0}, &(struct error){0});
}

/* -1 unless the value is a boolean, or a CSV file's word for one. */
static int truth_of(const struct value *value)
{
    if (value->kind != VALUE_TEXT)
        return value->kind == VALUE_TRUE ? 1 : value->kind == VALUE_FALSE ? 0 : -1;
    return text_find((const char *const[]){"false", "true", NULL}, value_bytes(value));
}

/* The text that the column is given. It borrows from the value or the connection. */
static struct bytes text_of(struct mysql_connection *my, enum form form, struct mysql_type type,
                            const struct value *value)
{
    my->scratch.size = 0;
    if (form == FORM_NUMBER && truth_of(value) >= 0)
        return truth_of(value) ? BYTES("1") : BYTES("0");
    if (form == FORM_BINARY && sql_decode_binary(&my->scratch, value))
        return buffer_bytes(&my->scratch);
    if (type.family == FAMILY_DATETIME && value->kind == VALUE_TEXT)
        return in_utc(my, *value);
    if (value->kind == VALUE_NUMBER || (value->kind == VALUE_TEXT && form != FORM_JSON &&
                                        (form != FORM_JSON_TEXT || reads_as_json(my, value))))
        return value_bytes(value);
    json_write(&my->scratch, value);
    return buffer_bytes(&my->scratch);
}

bool mysql_add_value(struct mysql_connection *my, size_t column, const struct value *value, struct error *err)
{
    const struct table_column *into = &my->base.load_columns[column];
    struct mysql_type type = my->types[column];
    struct buffer *out = &my->insert.text;
    if (value->kind == VALUE_NULL) {
        buffer_add_string(out, "NULL");
        return true;
    }
    struct bytes text = text_of(my, into->form, type, value);
    const char *change = silent_change(into, type, text);
    if (change)
        return error_set(err, ERROR_INPUT, "MySQL: the column %s, of type %s, would %s this value",
                         into->name, into->type, change);
    if (type.family == FAMILY_BIT || type.family == FAMILY_YEAR) {
        buffer_add_bytes(out, text);
    } else if (into->form == FORM_BINARY) {
        buffer_add_string(out, "X'");
        text_add_hex(out, text);
        buffer_add_char(out, '\'');
    } else {
        sql_add_string(&my->insert, text);
    }
    return true;
}
