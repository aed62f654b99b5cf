#include "row/watermark.h"

#include "json/number.h"

/* Times are compared as text, which is right only for the years 0 to 9999. Infinity is refused too, since no
 * later row could be above it. */
static bool is_ordered(const struct value *value, enum type_kind kind)
{
    return kind == TYPE_NUMBER ? value->kind == VALUE_NUMBER
                               : value->kind == VALUE_TEXT && value->text[0] >= '0' && value->text[0] <= '9';
}

static bool reads_as(struct value *value, enum type_kind kind, const struct convert_options *options,
                     struct arena *arena, struct error *err)
{
    struct value converted = *value;
    if (!convert_value(&converted, kind, options, NULL, arena, err) || !is_ordered(&converted, kind))
        return false;
    *value = converted;
    return true;
}

bool watermark_read(struct value *value, const struct convert_options *options, struct arena *arena,
                    struct error *err)
{
    static const char midnight[] = "T00:00:00";
    if (value->kind == VALUE_NUMBER ||
        (value->kind == VALUE_TEXT && reads_as(value, TYPE_NUMBER, options, arena, err)))
        return true;
    if (value->kind == VALUE_TEXT && reads_as(value, TYPE_TIMESTAMP, options, arena, err)) {
        value->size -= value->text[value->size - 1] == 'Z';
        return true;
    }
    if (value->kind == VALUE_TEXT && reads_as(value, TYPE_DATE, options, arena, err)) {
        char *text = arena_alloc(arena, value->size + sizeof midnight);
        memcpy(mempcpy(text, value->text, value->size), midnight, sizeof midnight);
        *value = value_of(VALUE_TEXT, bytes_of(text));
        return true;
    }
    error_set(err, ERROR_INPUT, "the watermark is %s",
              value->kind == VALUE_NULL ? "null" : "neither a clear number nor a clear time");
    return error_hint(err,
                      "every row needs one; --date-format and --decimal-mark settle ambiguous spellings");
}

int watermark_compare(const struct value *a, const struct value *b)
{
    return (a->kind == VALUE_NUMBER ? number_compare : bytes_compare)(value_bytes(a), value_bytes(b));
}

struct value watermark_from_json(const char *json)
{
    if (!json)
        return (struct value){0};
    if (*json != '"' || strlen(json) < 2)
        return value_of(VALUE_NUMBER, bytes_of(json));
    return value_of(VALUE_TEXT, (struct bytes){json + 1, strlen(json) - 2});
}
