#include "codec/xlsx/numbers.h"

#include <math.h>
#include <stdlib.h>

#include "row/calendar.h"
#include "row/time_text.h"
#include "json/number.h"

enum {
    DAY_MS = DAY_SECONDS * 1000,
    SERIAL_OF_1970 = 25569,
    DAYS_1900_TO_1904 = 1462,
    SERIAL_OF_10000 = 2958466,
    SERIAL_OF_YEAR_1 = -693593,
    /* Excel counts a 29 February 1900, which never was. So the serials before it are one too low. */
    SERIAL_OF_LEAP_DAY = 60,
    /* Every decimal of this many digits survives a double. */
    EXACT_DIGITS = 15,
};

static struct value time_text(int64_t ms, struct arena *arena)
{
    return calendar_text((struct type){.kind = TYPE_TIME, .scale = 3}, ms, arena);
}

/* A time of day that the style hides is kept, or a change to it would be lost. */
static struct value date_text(int64_t ms_since_1970, enum number_style style, struct arena *arena)
{
    if (style != STYLE_DATE_TIME && ms_since_1970 % DAY_MS == 0)
        return calendar_text((struct type){.kind = TYPE_DATE}, ms_since_1970 / DAY_MS, arena);
    return calendar_text((struct type){.kind = TYPE_LOCAL_TIMESTAMP, .scale = 3}, ms_since_1970, arena);
}

/* A serial counts days. It is rounded to the millisecond, which is as fine as Excel shows it. */
static struct value serial_text(double serial, enum number_style style, enum date_system system,
                                struct arena *arena)
{
    int64_t ms = llround(serial * DAY_MS);
    if (style == STYLE_ELAPSED || (style == STYLE_TIME && ms <= DAY_MS))
        return time_text(ms, arena);
    if (system == DATES_FROM_1904)
        ms += (int64_t)DAYS_1900_TO_1904 * DAY_MS;
    else if (ms >= DAY_MS && ms / DAY_MS < SERIAL_OF_LEAP_DAY)
        ms += DAY_MS;
    else if (ms / DAY_MS == SERIAL_OF_LEAP_DAY)
        return number_from_double(serial, arena);
    return date_text(ms - (int64_t)SERIAL_OF_1970 * DAY_MS, style, arena);
}

bool xlsx_number(struct bytes text, enum number_style style, enum date_system system, struct arena *arena,
                 struct value *out)
{
    /* Excel writes 0.1 as 0.10000000000000001, so a long fraction goes through a double. A long whole number
     * may be an id that a program wrote, and is kept. */
    bool is_exact = text.size <= EXACT_DIGITS || strspn(text.data, "-0123456789") == text.size;
    if (style == STYLE_NUMBER && is_exact && number_from_json(arena_copy(arena, text), arena, out))
        return true;
    char *end;
    double number = strtod(text.data, &end);
    if (end != text.data + text.size)
        return false;
    bool is_date = style != STYLE_NUMBER && number >= SERIAL_OF_YEAR_1 && number < SERIAL_OF_10000;
    *out = is_date ? serial_text(number, style, system, arena) : number_from_double(number, arena);
    return true;
}

bool xlsx_iso_date(struct bytes text, enum number_style style, struct arena *arena, struct value *out)
{
    bool is_time = text.size > 2 && text.data[2] == ':';
    struct moment moment = {0};
    int64_t days = 0;
    if (is_time ? !time_text_read_time(text.data, &moment)
                : time_text_read(text.data, ORDER_UNKNOWN, &moment) != READ_WELL ||
                      !calendar_days(moment.year, moment.month, moment.day, &days))
        return false;
    int64_t ms = (moment.seconds - moment.zone_seconds) * 1000 + (moment.nanoseconds + 500000) / 1000000;
    *out = is_time ? time_text(ms, arena) : date_text(days * DAY_MS + ms, style, arena);
    return true;
}

enum type_kind xlsx_time_kind(const struct value *value, enum number_style style)
{
    if (value->kind != VALUE_TEXT || style == STYLE_ELAPSED)
        return TYPE_UNKNOWN;
    if (memchr(value->text, 'T', value->size))
        return TYPE_LOCAL_TIMESTAMP;
    if (!memchr(value->text, ':', value->size))
        return TYPE_DATE;
    return value->text[0] != '-' && memcmp(value->text, "24", 2) < 0 ? TYPE_TIME : TYPE_UNKNOWN;
}
