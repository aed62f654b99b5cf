#include "row/window.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/time_zone.h"
#include "row/calendar.h"
#include "row/rank.h"

enum { TAG_BYTES = 2 };

static enum rank_class class_of(struct bytes window)
{
    return (enum rank_class)window.data[TAG_BYTES];
}

bool window_write(const char *column, const struct value *value, const struct convert_options *options,
                  struct arena *arena, struct buffer *out, struct error *err)
{
    size_t start = out->size;
    if (value->kind == VALUE_NULL || (value->kind == VALUE_TEXT && !value->size))
        return true;
    buffer_add_be64(out, digest_quick(bytes_of(column), 0));
    out->size = start + TAG_BYTES;
    rank_write(value, options, arena, out);
    struct bytes window = bytes_from(buffer_bytes(out), start);
    if (window.size <= WINDOW_VALUE_MAX_BYTES &&
        (class_of(window) != RANK_TEXT ||
         text_equal_caseless(bytes_from(window, TAG_BYTES + 1), BYTES("infinity"))))
        return true;
    error_put(err, ERROR_INPUT, "--window needs a clear number or time");
    return error_hint(err, "--date-format and --decimal-mark settle ambiguous spellings");
}

enum window_kind window_kind_of(struct bytes window)
{
    if (window.size <= TAG_BYTES)
        return WINDOW_OTHER;
    return class_of(window) == RANK_NUMBER ? WINDOW_NUMBER
           : class_of(window) == RANK_TIME ? WINDOW_TIME
                                           : WINDOW_OTHER;
}

/* Digits and a unit, such as 90d. */
static bool read_duration(struct bytes text, int64_t *ms)
{
    static const char *const units[] = {"ms", "s", "m", "h", "d", "w", NULL};
    static const double unit_ms[] = {1, 1e3, 6e4, 36e5, 864e5, 6048e5};
    struct bytes amount = {text.data, MIN_OF(strspn(text.data, "0123456789."), text.size)};
    int unit = text_find(units, text_trim(bytes_from(text, amount.size)));
    char *end;
    if (!amount.size || unit < 0)
        return false;
    double product = strtod(text.data, &end) * unit_ms[unit];
    if (end != amount.data + amount.size || product > 1e15)
        return false;
    *ms = (int64_t)product;
    return true;
}

bool window_write_start(const struct rules *rules, const char *since, int64_t end_ms, enum window_end end,
                        struct buffer *out, struct error *err)
{
    struct bytes text = text_trim(bytes_of(since));
    struct arena arena = {0};
    struct value value = value_of(VALUE_TEXT, arena_copy(&arena, text));
    struct convert_options options = {.date_format = rules->convert.date_format,
                                      .time_zone = rules->convert.time_zone};
    size_t start = out->size;
    int64_t span_ms;

    if (read_duration(text, &span_ms) && end_ms > INT64_MIN / 2) {
        int64_t start_ms = end_ms - span_ms;
        if (end == WINDOW_ENDS_WITH_DAY && options.time_zone)
            start_ms = time_zone_to_utc(options.time_zone, start_ms / 1000) * 1000 + start_ms % 1000;
        value = calendar_text((struct type){.kind = TYPE_TIMESTAMP, .scale = 3}, start_ms, &arena);
    }
    bool ok = text_equal_caseless(text, BYTES(SINCE_ALL)) ||
              (json_valid_utf8(text) &&
               window_write(rules->window ? rules->window : "", &value, &options, &arena, out, err) &&
               window_kind_of(bytes_from(buffer_bytes(out), start)) != WINDOW_OTHER);
    arena_free(&arena);
    return ok ||
           error_set(err, ERROR_INPUT,
                     "--since takes a number, a date, a timestamp, a duration such as 90d, or " SINCE_ALL
                     ", not '%.*s'",
                     BYTES_ARGS(text_clip(text, 100)));
}

bool window_contains(struct bytes start, struct bytes window)
{
    if (window.size <= TAG_BYTES || memcmp(window.data, start.data, TAG_BYTES) != 0)
        return false;
    return class_of(window) == RANK_TEXT ||
           (class_of(window) == class_of(start) &&
            rank_compare(bytes_from(window, TAG_BYTES), bytes_from(start, TAG_BYTES)) >= 0);
}
