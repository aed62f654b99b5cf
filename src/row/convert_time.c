#include "row/convert_time.h"

#include "base/time_zone.h"
#include "row/calendar.h"
#include "row/time_format.h"

enum { TEXT_MAX_BYTES = 128 };

static bool refuse(const char *cause, struct error *err)
{
    error_put(err, ERROR_INPUT, "%s", cause);
    return error_hint(err, "say how it is written with --date-format or --type COL=TYPE:FORMAT, such as "
                           "%%d/%%m/%%Y, %%m/%%d/%%y, or %%s for seconds since 1970");
}

/* Nanoseconds in 64 bits would end in 2262, so the fraction is added as text. */
static struct value add_fraction(struct value whole, int nanoseconds, struct arena *arena)
{
    struct value time = calendar_text((struct type){.kind = TYPE_TIME, .scale = 9}, nanoseconds, arena);
    struct bytes fraction = bytes_from(value_bytes(&time), strlen("00:00:00"));
    char *text = arena_alloc(arena, whole.size + fraction.size);
    *(char *)mempcpy(mempcpy(text, whole.text, whole.size - 1), fraction.data, fraction.size) = 'Z';
    return value_of(VALUE_TEXT, (struct bytes){text, whole.size + fraction.size});
}

static bool spell(struct moment moment, enum type_kind kind, const struct time_zone *zone,
                  struct arena *arena, struct value *out, struct error *err)
{
    int64_t days;
    if (!calendar_days(moment.year, moment.month, moment.day, &days))
        return refuse("there is no such day", err);
    if (kind == TYPE_DATE) {
        if (moment.seconds % DAY_SECONDS || moment.nanoseconds || moment.finer_than_nanosecond) {
            error_put(err, ERROR_INPUT, "it has a time of day, which a date would lose");
            return error_hint(err, "give the column --type timestamp");
        }
        *out = calendar_text((struct type){.kind = kind}, days + moment.seconds / DAY_SECONDS, arena);
        return true;
    }
    if (moment.finer_than_nanosecond)
        return error_set(err, ERROR_INPUT, "it is finer than a nanosecond");
    int64_t seconds = days * DAY_SECONDS + moment.seconds - moment.zone_seconds;
    if (zone && !moment.has_zone)
        seconds = time_zone_to_utc(zone, seconds);
    *out = calendar_text((struct type){.kind = kind}, seconds, arena);
    if (moment.nanoseconds)
        *out = add_fraction(*out, moment.nanoseconds, arena);
    return true;
}

static bool read_infinity(struct bytes text, struct arena *arena, struct value *out)
{
    bool negative = text.data[0] == '-';
    text = bytes_from(text, negative || text.data[0] == '+');
    if (text.size != strlen("infinity") || !text_equal_caseless(text, BYTES("infinity")))
        return false;
    *out = value_of(VALUE_TEXT, arena_copy(arena, bytes_of(negative ? "-infinity" : "infinity")));
    return true;
}

static enum reading read_moment(const char *text, const char *format, enum day_order order,
                                struct moment *moment)
{
    enum reading reading = format ? time_format_read(text, format, moment) : READ_NOTHING;
    /* A format settles the order of day and month even where it does not fit. */
    return reading == READ_NOTHING ? time_text_read(text, order, moment) : reading;
}

bool convert_time(struct bytes text, enum type_kind kind, const struct convert_options *options,
                  struct arena *arena, struct value *out, struct error *err)
{
    const char *format = options->date_format;
    enum day_order order = format ? time_format_day_order(format) : ORDER_UNKNOWN;
    int64_t number;
    bool is_canonical = calendar_number((struct type){.kind = kind, .scale = 6}, text, &number);
    if (is_canonical && order != ORDER_YEAR_DAY_MONTH) {
        *out = value_of(VALUE_TEXT, text);
        return true;
    }
    if (read_infinity(text, arena, out))
        return true;
    enum reading reading = READ_NOTHING;
    struct moment moment;
    /* Outside CSV, the value may be one that `send` or a schema has already put in ISO 8601's order. */
    if (is_canonical && !options->from_csv)
        format = NULL;
    if (text.size <= TEXT_MAX_BYTES && !memchr(text.data, '\0', text.size))
        reading = read_moment(arena_copy(arena, text).data, format, order, &moment);
    switch (reading) {
    case READ_WELL:
        return spell(moment, kind, options->time_zone, arena, out, err);
    case READ_AMBIGUOUS:
        return refuse("the date is ambiguous: the day or the month may come first", err);
    case READ_SHORT_YEAR:
        return refuse("the date is ambiguous: its year has no century", err);
    case READ_NO_AM_OR_PM:
        error_put(err, ERROR_INPUT, "the time is ambiguous: its format has %%I, and it has no AM or PM");
        return error_hint(err, "write %%H in the format for a 24-hour clock");
    default:
        return refuse(kind == TYPE_DATE ? "not a whole date" : "not a whole timestamp", err);
    }
}
