/* strptime() reads one directive at a time. Given a whole format it has no fraction, drops %p beside %H,
 * skips %Z unread, reads %s in the machine's zone, and takes 24 for a year. */
#include "row/time_format.h"

#include <ctype.h>
#include <time.h>

#include "base/memory.h"
#include "row/calendar.h"

enum { UNSET = -1, CENTURY_PIVOT = 69 };

struct fields {
    int year, century, short_year, month, day, day_of_year;
    int week, week_start, weekday; /* Sunday is 0 */
    int hour, minute, second;
    bool twelve_hours, has_fraction, is_epoch;
    enum half_day half_day;
};

/* Passes the % and any flags, such as those of %-d. Gives the directive's letter, or 0 at the end. */
static char take_directive(const char **format)
{
    *format += 1 + strspn(*format + 1, "_-^#0123456789EO");
    return **format ? *(*format)++ : '\0';
}

static char next_directive(const char **format)
{
    *format = strchrnul(*format, '%');
    return **format ? take_directive(format) : '\0';
}

static const char *expansion_of(char directive)
{
    switch (directive) {
    case 'c':
        return "%a %b %e %H:%M:%S %Y";
    case 'D':
    case 'x':
        return "%m/%d/%y";
    case 'F':
        return "%Y-%m-%d";
    case 'r':
        return "%I:%M:%S %p";
    case 'R':
        return "%H:%M";
    case 'T':
    case 'X':
        return "%H:%M:%S";
    case 'n':
    case 't':
        return " ";
    default:
        return NULL;
    }
}

/* Seconds since 1970 with no `unit_digits`, and milliseconds with 3; either with any fraction. */
static bool take_epoch(const char **at, size_t unit_digits, struct moment *moment)
{
    const int billion = 1000000000;
    bool negative = time_text_take_word(at, "-");
    size_t digits = time_text_digits(*at);
    if (!digits || digits > 11 + unit_digits)
        return false;
    __int128 nanoseconds = 0;
    while (digits--)
        nanoseconds = nanoseconds * 10 + time_text_take_number(at, 1);
    time_text_take_word(at, ".");
    for (size_t i = unit_digits; i < FRACTION_DIGITS; i++)
        nanoseconds = nanoseconds * 10 + (time_text_digits(*at) ? time_text_take_number(at, 1) : 0);
    nanoseconds *= negative ? -1 : 1;
    moment->nanoseconds = (int)((nanoseconds % billion + billion) % billion);
    moment->seconds = (int64_t)((nanoseconds - moment->nanoseconds) / billion);
    return true;
}

static bool take_fixed(const char **at, size_t digits, int *field)
{
    if (time_text_digits(*at) < digits)
        return false;
    *field = time_text_take_number(at, digits);
    return true;
}

static bool take_by_library(const char **at, char directive, struct fields *fields)
{
    struct tm read = {0};
    if (!(*at = strptime(*at, (char[]){'%', directive, '\0'}, &read)))
        return false;
    if (strchr("de", directive))
        fields->day = read.tm_mday;
    else if (strchr("mbBh", directive))
        fields->month = read.tm_mon + 1;
    else if (strchr("HkIl", directive))
        fields->hour = read.tm_hour;
    else if (strchr("aAuw", directive))
        fields->weekday = read.tm_wday;
    else if (directive == 'j')
        fields->day_of_year = read.tm_yday;
    else if (directive == 'M')
        fields->minute = read.tm_min;
    else if (directive == 'S')
        fields->second = read.tm_sec;
    fields->twelve_hours |= directive == 'I' || directive == 'l';
    return true;
}

static bool take_field(const char **at, char directive, struct fields *fields, struct moment *moment)
{
    if (directive != '%')
        time_text_skip_spaces(at);
    const char *start = *at;
    switch (directive) {
    case 'Y':
        return take_fixed(at, 4, &fields->year);
    case 'C':
        return take_fixed(at, 2, &fields->century);
    case 'y':
        return take_fixed(at, 2, &fields->short_year);
    case 'U':
    case 'W':
        fields->week_start = directive == 'W';
        return take_fixed(at, time_text_digits(*at) == 1 ? 1 : 2, &fields->week);
    case 'f':
        fields->has_fraction = true;
        time_text_take_fraction_digits(at, moment);
        return true;
    case 'p':
    case 'P':
        return (fields->half_day = time_text_take_half_day(at)) != HALF_DAY_NONE;
    case 'z':
    case 'Z':
        return time_text_take_zone(at, moment) && *at > start;
    case 's':
    case 'Q':
        fields->is_epoch = true;
        return take_epoch(at, directive == 'Q' ? 3 : 0, moment);
    default:
        return directive && take_by_library(at, directive, fields);
    }
}

/* With nothing between two numbers, only their widths tell them apart: 1124 is not 01/01/24. */
static bool is_too_narrow(char directive, const char *start, const char *end, bool follows_number)
{
    size_t digits = MIN_OF(time_text_digits(start), (size_t)(end - start));
    return strchr("dmHIMSj", directive) && digits && digits < (directive == 'j' ? 3U : 2U) &&
           (follows_number || time_text_digits(end));
}

static bool take_fields(const char **at, const char *format, struct fields *fields, struct moment *moment)
{
    for (const char *text = *at; *format;) {
        if (isspace((unsigned char)*format)) {
            format++;
            *at += strspn(*at, "\t\r\n");
            time_text_skip_spaces(at);
        } else if (*format != '%') {
            if (*(*at)++ != *format++)
                return false;
        } else {
            const char *start = *at, directive = take_directive(&format),
                       *expansion = expansion_of(directive);
            if (expansion
                    ? !take_fields(at, expansion, fields, moment)
                    : !take_field(at, directive, fields, moment) ||
                          is_too_narrow(directive, start, *at, start > text && time_text_digits(start - 1)))
                return false;
            /* The count took its own fraction, since a minus applies to that too. */
            if (fields->is_epoch && strncmp(format, ".%f", 3) == 0)
                format += 3;
        }
    }
    return true;
}

static bool find_day(struct fields fields, struct moment *moment)
{
    if (fields.short_year != UNSET && fields.century == UNSET)
        fields.century = fields.short_year < CENTURY_PIVOT ? 20 : 19;
    if (fields.year == UNSET && fields.short_year == UNSET)
        return false;
    moment->year = fields.year != UNSET ? fields.year : fields.century * 100 + fields.short_year;
    moment->month = fields.month;
    moment->day = fields.day;
    if (fields.month != UNSET && fields.day != UNSET)
        return true;

    int64_t new_year, unused;
    calendar_days(moment->year, 1, 1, &new_year);
    if (fields.week != UNSET && fields.weekday != UNSET) {
        /* 1970 began on a Thursday. */
        int first = (int)(((fields.week_start - 4 - new_year) % 7 + 7) % 7);
        fields.day_of_year = first + (fields.week - 1) * 7 + (fields.weekday - fields.week_start + 7) % 7;
    }
    if (fields.day_of_year < 0)
        return false;
    moment->month = 12;
    while (calendar_days(moment->year, moment->month, 1, &unused) && unused - new_year > fields.day_of_year)
        moment->month--;
    moment->day = fields.day_of_year - (int)(unused - new_year) + 1;
    return true;
}

static enum reading find_time(const char *rest, struct fields fields, struct moment *moment)
{
    if (fields.hour == UNSET)
        return fields.minute == UNSET && fields.second == UNSET && !fields.has_fraction && !fields.half_day &&
                       time_text_read_time(rest, moment)
                   ? READ_WELL
                   : READ_NOTHING;
    if (fields.second != UNSET && !fields.has_fraction)
        time_text_take_fraction(&rest, moment);
    time_text_skip_spaces(&rest);
    if (!fields.half_day)
        fields.half_day = time_text_take_half_day(&rest);
    if (!time_text_take_zone(&rest, moment) || *rest || fields.second > 60 ||
        (fields.has_fraction && fields.second == UNSET))
        return READ_NOTHING;
    if (fields.twelve_hours && !fields.half_day)
        return READ_NO_AM_OR_PM;
    /* Some programs write 13:05 PM. Neither 13:05 AM nor 00:05 PM is a time. */
    if (fields.half_day == HALF_DAY_AM ? fields.hour > 12
                                       : fields.half_day && !fields.twelve_hours && !fields.hour)
        return READ_NOTHING;
    if (fields.half_day)
        fields.hour = fields.hour % 12 + (fields.half_day == HALF_DAY_PM ? 12 : 0);
    moment->seconds = (fields.hour * 60 + MAX_OF(fields.minute, 0)) * 60 + MAX_OF(fields.second, 0);
    return READ_WELL;
}

enum reading time_format_read(const char *text, const char *format, struct moment *moment)
{
    struct fields fields = {UNSET, UNSET, UNSET, UNSET, UNSET, UNSET, UNSET, UNSET,
                            UNSET, UNSET, UNSET, UNSET, false, false, false, HALF_DAY_NONE};
    *moment = (struct moment){0};
    if (!take_fields(&text, format, &fields, moment))
        return READ_NOTHING;
    if (fields.is_epoch) {
        *moment = (struct moment){1970, 1, 1, moment->seconds, true, 0, false, moment->nanoseconds};
        return *text ? READ_NOTHING : READ_WELL;
    }
    /* The rest of a longer year is no time of day. */
    size_t size = strlen(format);
    if (size && format[size - 1] == 'y' && time_text_digits(text))
        return READ_NOTHING;
    return find_day(fields, moment) ? find_time(text, fields, moment) : READ_NOTHING;
}

enum day_order time_format_day_order(const char *format)
{
    bool year = false, day = false, month = false;
    for (char directive; (directive = next_directive(&format));) {
        if (strchr("DxF", directive) || (month && strchr("de", directive)))
            return ORDER_MONTH_FIRST;
        if (day && directive == 'm')
            return year ? ORDER_YEAR_DAY_MONTH : ORDER_DAY_FIRST;
        year |= directive == 'Y' && !day;
        day |= directive == 'd' || directive == 'e';
        month |= directive == 'm';
    }
    return ORDER_UNKNOWN;
}

bool time_format_is_valid(const char *format)
{
    bool has_directive = false;
    while ((format = strchr(format, '%'))) {
        char directive = take_directive(&format);
        if (!directive || !(expansion_of(directive) || strchr("%aAbBCdefhHIjklmMpPQsSuUwWyYzZ", directive)))
            return false;
        has_directive = true;
    }
    return has_directive;
}
