#include "row/convert.h"

#include <strings.h>

#include "base/memory.h"
#include "row/convert_number.h"
#include "row/convert_time.h"
#include "json/write.h"

static bool to_boolean(struct bytes text, struct value *out, struct error *err)
{
    static const char *const words[] = {"false", "true", "f", "t", "no",  "yes",
                                        "n",     "y",    "0", "1", "off", "on"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strlen(words[i]) == text.size && strncasecmp(text.data, words[i], text.size) == 0) {
            *out = (struct value){.kind = i % 2 ? VALUE_TRUE : VALUE_FALSE};
            return true;
        }
    }
    error_put(err, ERROR_INPUT, "not a boolean");
    return error_hint(err, "write true or false, t or f, yes or no, y or n, on or off, or 1 or 0; name any "
                           "text that stands for no value with --null");
}

static struct value to_text(const struct value *value, struct arena *arena)
{
    if (value->kind == VALUE_TEXT || value->kind == VALUE_NUMBER)
        return value_of(VALUE_TEXT, value_bytes(value));
    struct buffer json = {0};
    json_write(&json, value);
    struct bytes text = arena_copy(arena, buffer_bytes(&json));
    buffer_free(&json);
    return value_of(VALUE_TEXT, text);
}

static bool fits_in(const struct value *value, int levels)
{
    if (value->kind != VALUE_ARRAY && value->kind != VALUE_OBJECT)
        return true;
    for (uint32_t i = 0; levels && i < value->size; i++)
        if (!fits_in(value->kind == VALUE_ARRAY ? &value->items[i] : &value->members[i].value, levels - 1))
            return false;
    return levels > 0;
}

static bool to_json(struct bytes text, struct json_parser *parser, struct arena *arena, struct value *out,
                    struct error *err)
{
    /* The copy has the slack that the parser needs. */
    if (!json_parse(parser, arena_copy(arena, text), arena, out, err))
        return false;
    /* The row itself is the first level. */
    return fits_in(out, LIMIT_NESTING - 1) ||
           error_set(err, ERROR_INPUT, "nesting is deeper than the limit of %d levels", LIMIT_NESTING);
}

static bool has_type(const struct value *value, enum type_kind kind)
{
    switch (kind) {
    case TYPE_NUMBER:
        return value->kind == VALUE_NUMBER;
    case TYPE_BOOLEAN:
        return value->kind == VALUE_TRUE || value->kind == VALUE_FALSE;
    case TYPE_JSON:
        return value->kind != VALUE_TEXT;
    default:
        return false;
    }
}

static bool convert_text(struct bytes text, enum type_kind kind, const struct convert_options *options,
                         struct json_parser *parser, struct arena *arena, struct value *out,
                         struct error *err)
{
    switch (kind) {
    case TYPE_NUMBER:
        return convert_number(text, options, arena, out, err);
    case TYPE_BOOLEAN:
        return to_boolean(text, out, err);
    case TYPE_JSON:
        return to_json(text, parser, arena, out, err);
    default:
        return convert_time(text, kind, options, arena, out, err);
    }
}

static bool spells_null(const struct value *value, const struct convert_options *options)
{
    if (options->from_csv || (value->kind != VALUE_TEXT && value->kind != VALUE_NUMBER))
        return false;
    for (size_t i = 0; i < options->nulls.count; i++)
        if (bytes_equal(value_bytes(value), bytes_of(options->nulls.items[i])))
            return true;
    return false;
}

bool convert_value(struct value *value, enum type_kind kind, const struct convert_options *options,
                   struct json_parser *parser, struct arena *arena, struct error *err)
{
    if (kind != TYPE_TEXT && spells_null(value, options))
        *value = (struct value){0};
    if (value->kind == VALUE_NULL || has_type(value, kind))
        return true;
    struct value text = to_text(value, arena);
    if (kind == TYPE_TEXT) {
        *value = text;
        return true;
    }
    struct bytes trimmed = text_trim(value_bytes(&text));
    struct value converted = {0};
    if (trimmed.size && !convert_text(trimmed, kind, options, parser, arena, &converted, err))
        return false;
    *value = converted;
    return true;
}
