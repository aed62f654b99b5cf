/* strptime() reads a format that the user gave. The common spellings are read here instead, as
 * it cannot tell 03/04 from 04/03 or 24 from 2024, and trying formats in turn would be slow. */
#include "row/convert_time.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <strings.h>
#include <time.h>

#include "row/calendar.h"

enum { TEXT_MAX_BYTES = 128, DAY_SECONDS = 86400, FRACTION_DIGITS = 9, UNSET = INT_MIN };

struct moment {
    int year, month, day;
    int64_t seconds; /* since that day began, on the writer's clock */
    int64_t zone_seconds;
    struct bytes fraction;
};

enum day_order { ORDER_UNKNOWN, ORDER_DAY_FIRST, ORDER_MONTH_FIRST };
enum reading { READ_WELL, READ_NOTHING, READ_AMBIGUOUS, READ_SHORT_YEAR };

static const char *const months[] = {"january",  "february", "march",  "april",     "may",
                                     "june",     "july",     "august", "september", "october",
                                     "november", "december", NULL};
static const char *const weekdays[] = {"monday", "tuesday",  "wednesday", "thursday",
                                       "friday", "saturday", "sunday",    NULL};

/* The readers below move a cursor through terminated text. */

static size_t count_digits(const char *at)
{
    size_t count = 0;
    while (at[count] >= '0' && at[count] <= '9')
        count++;
    return count;
}

static int take_number(const char **at, size_t digits)
{
    int number = 0;
    while (digits--)
        number = number * 10 + (*(*at)++ - '0');
    return number;
}

static bool take_word(const char **at, const char *word)
{
    size_t size = strlen(word);
    if (tolower((unsigned char)**at) != word[0] || strncasecmp(*at, word, size) != 0)
        return false;
    *at += size;
    return true;
}

static void skip_spaces(const char **at)
{
    while (take_word(at, " ") || take_word(at, "\u00a0") || take_word(at, "\u202f"))
        ;
}

/* Three letters or more of one of the names. Gives its place from 1, or 0. */
static int take_name(const char **at, const char *const *names)
{
    size_t size = 0;
    while (isalpha((unsigned char)(*at)[size]))
        size++;
    for (int i = 0; size >= 3 && names[i]; i++) {
        if (strncasecmp(*at, names[i], size) == 0) {
            *at += size;
            return i + 1;
        }
    }
    return 0;
}

/* One of a date's three parts. */
struct part {
    int number;
    size_t digits; /* 0 for a month's name */
};

static bool take_part(const char **at, struct part *part)
{
    part->digits = count_digits(*at);
    if (!part->digits)
        return (part->number = take_name(at, months)) != 0;
    if (part->digits > 4 || part->digits == 3)
        return false;
    part->number = take_number(at, part->digits);
    if (**at > '9')
        (void)(take_word(at, "st") || take_word(at, "nd") || take_word(at, "rd") || take_word(at, "th"));
    return true;
}

static enum reading arrange(const struct part parts[3], enum day_order order, struct moment *moment)
{
    if (!parts[2].digits || parts[1].digits == 4 || (!parts[0].digits && !parts[1].digits))
        return READ_NOTHING;
    if (parts[0].digits == 4) {
        *moment = (struct moment){.year = parts[0].number, .month = parts[1].number, .day = parts[2].number};
        return parts[2].digits == 4 ? READ_NOTHING : READ_WELL;
    }
    if (parts[2].digits != 4)
        return READ_SHORT_YEAR;
    int first = parts[0].number, second = parts[1].number;
    if (!parts[0].digits || !parts[1].digits)
        order = parts[0].digits ? ORDER_DAY_FIRST : ORDER_MONTH_FIRST;
    if (order == ORDER_UNKNOWN && first <= 12 && second <= 12 && first != second)
        return READ_AMBIGUOUS;
    bool day_first = order == ORDER_UNKNOWN ? first > 12 : order == ORDER_DAY_FIRST;
    *moment = (struct moment){
        .year = parts[2].number, .month = day_first ? second : first, .day = day_first ? first : second};
    return READ_WELL;
}

static enum reading take_date(const char **at, enum day_order order, struct moment *moment)
{
    if (count_digits(*at) == 8) {
        *moment = (struct moment){.year = take_number(at, 4)};
        moment->month = take_number(at, 2);
        moment->day = take_number(at, 2);
        return READ_WELL;
    }
    if (take_name(at, weekdays))
        *at += strspn(*at, "., ");
    struct part parts[3];
    for (int i = 0; i < 3; i++) {
        if (i && **at && strchr("-/.,", **at))
            (*at)++;
        skip_spaces(at);
        if (!take_part(at, &parts[i]))
            return READ_NOTHING;
    }
    return arrange(parts, order, moment);
}

static void take_fraction_digits(const char **at, struct moment *moment)
{
    moment->fraction = (struct bytes){*at, count_digits(*at)};
    *at += moment->fraction.size;
}

static void take_fraction(const char **at, struct moment *moment)
{
    if ((**at == '.' || **at == ',') && count_digits(*at + 1)) {
        (*at)++;
        take_fraction_digits(at, moment);
    }
}

/* H, H:MM, H:MM:SS, HHMM or HHMMSS, as both clocks and zones are written. Gives the count of fields. */
static int take_fields(const char **at, int fields[3])
{
    size_t digits = count_digits(*at);
    int count = 0;
    if (digits == 4 || digits == 6) {
        while (count < (int)digits / 2)
            fields[count++] = take_number(at, 2);
    } else if (digits == 1 || digits == 2) {
        fields[count++] = take_number(at, digits);
        while (count < 3 && **at == ':' && count_digits(*at + 1) == 2) {
            (*at)++;
            fields[count++] = take_number(at, 2);
        }
    }
    return fields[1] < 60 && fields[2] < 60 ? count : 0;
}

static int seconds_of(const int fields[3])
{
    return (fields[0] * 60 + fields[1]) * 60 + fields[2];
}

static bool take_clock(const char **at, struct moment *moment)
{
    int fields[3] = {0};
    int count = take_fields(at, fields);
    if (count == 3)
        take_fraction(at, moment);
    skip_spaces(at);
    bool pm = take_word(at, "pm") || take_word(at, "p.m.");
    if (pm || take_word(at, "am") || take_word(at, "a.m.")) {
        if (!count || fields[0] < 1 || fields[0] > 12)
            return false;
        fields[0] = fields[0] % 12 + (pm ? 12 : 0);
    } else if (count < 2) {
        return false;
    }
    moment->seconds = seconds_of(fields);
    return moment->seconds <= DAY_SECONDS;
}

/* Names such as CET and IST are not read: several mean different zones in different countries. */
static bool take_zone_and_end(const char *at, struct moment *moment)
{
    skip_spaces(&at);
    if (take_word(&at, "z"))
        return !*at;
    (void)(take_word(&at, "utc") || take_word(&at, "gmt"));
    if (*at != '+' && *at != '-')
        return !*at;
    int sign = *at++ == '-' ? -1 : 1, fields[3] = {0};
    bool ok = take_fields(&at, fields) && fields[0] < 24;
    moment->zone_seconds = (int64_t)sign * seconds_of(fields);
    return ok && !*at;
}

static bool take_time_and_end(const char *at, struct moment *moment)
{
    if (!take_word(&at, "t")) {
        take_word(&at, ",");
        skip_spaces(&at);
        if (!*at || take_word(&at, "z"))
            return !*at;
    }
    return take_clock(&at, moment) && take_zone_and_end(at, moment);
}

static enum reading read_common(const char *at, const char *format, struct moment *moment)
{
    /* One format serves every column, so it settles the order even where it does not fit. */
    const char *day = format ? strstr(format, "%d") : NULL, *month = format ? strstr(format, "%m") : NULL;
    enum day_order order = !day || !month ? ORDER_UNKNOWN : day < month ? ORDER_DAY_FIRST : ORDER_MONTH_FIRST;
    enum reading reading = take_date(&at, order, moment);
    return reading == READ_WELL && !take_time_and_end(at, moment) ? READ_NOTHING : reading;
}

/* Seconds since 1970 for %s, with any fraction; milliseconds for %Q. */
static bool read_epoch(const char *at, size_t unit_digits, struct arena *arena, struct moment *moment)
{
    bool negative = take_word(&at, "-");
    size_t digits = count_digits(at);
    if (!digits || digits > 11 + unit_digits)
        return false;
    __int128 nanoseconds = 0;
    while (digits--)
        nanoseconds = nanoseconds * 10 + take_number(&at, 1);
    take_word(&at, ".");
    for (size_t i = unit_digits; i < FRACTION_DIGITS; i++)
        nanoseconds = nanoseconds * 10 + (count_digits(at) ? take_number(&at, 1) : 0);
    const int billion = 1000000000;
    nanoseconds *= negative ? -1 : 1;
    int rest = (int)((nanoseconds % billion + billion) % billion);
    char *fraction = arena_alloc(arena, 16);
    snprintf(fraction, 16, "%09d", rest);
    *moment = (struct moment){1970, 1, 1, (int64_t)((nanoseconds - rest) / billion), 0, bytes_of(fraction)};
    return !*at;
}

static bool read_formatted(const char *at, const char *format, struct arena *arena, struct moment *moment)
{
    if (strcmp(format, "%s") == 0 || strcmp(format, "%Q") == 0)
        return read_epoch(at, format[1] == 'Q' ? 3 : 0, arena, moment);
    /* strptime() would read %s in the machine's zone, and would skip a zone's name unread. */
    if (strstr(format, "%s") || strstr(format, "%Z"))
        return false;
    struct tm fields = {.tm_year = UNSET, .tm_mon = UNSET, .tm_mday = UNSET, .tm_hour = UNSET};
    *moment = (struct moment){0};
    const char *fraction = strstr(format, "%f");
    if (fraction) {
        at = strptime(at, arena_copy(arena, (struct bytes){format, (size_t)(fraction - format)}).data,
                      &fields);
        if (!at)
            return false;
        take_fraction_digits(&at, moment);
        format = fraction + 2;
    }
    at = strptime(at, format, &fields);
    /* %Y reads 24 as the year 24. */
    if (!at || fields.tm_year < 1000 - 1900 || fields.tm_mon == UNSET || fields.tm_mday == UNSET)
        return false;
    moment->year = fields.tm_year + 1900;
    moment->month = fields.tm_mon + 1;
    moment->day = fields.tm_mday;
    moment->zone_seconds = fields.tm_gmtoff;
    if (fields.tm_hour == UNSET)
        return take_time_and_end(at, moment);
    moment->seconds = seconds_of((int[]){fields.tm_hour, fields.tm_min, fields.tm_sec});
    take_fraction(&at, moment);
    return take_zone_and_end(at, moment);
}

static bool refuse(const char *cause, struct error *err)
{
    error_put(err, ERROR_INPUT, "%s", cause);
    return error_hint(err, "say how it is written with --date-format, such as %%d/%%m/%%Y, %%m/%%d/%%y, "
                           "or %%s for seconds since 1970");
}

static bool spell(struct moment moment, enum type_kind kind, struct arena *arena, struct value *out,
                  struct error *err)
{
    int64_t days;
    if (!calendar_days(moment.year, moment.month, moment.day, &days))
        return refuse("there is no such day", err);
    struct bytes fraction = moment.fraction;
    while (fraction.size && fraction.data[fraction.size - 1] == '0')
        fraction.size--;
    if (kind == TYPE_DATE) {
        if (moment.seconds % DAY_SECONDS || fraction.size) {
            error_put(err, ERROR_INPUT, "it has a time of day, which a date would lose");
            return error_hint(err, "give the column --type timestamp");
        }
        *out = calendar_text((struct type){.kind = kind}, days + moment.seconds / DAY_SECONDS, arena);
        return true;
    }
    if (fraction.size > FRACTION_DIGITS)
        return error_set(err, ERROR_INPUT, "it is finer than a nanosecond");
    /* Nanoseconds in 64 bits would end in 2262, so the fraction stays text. */
    *out = calendar_text((struct type){.kind = kind},
                         days * DAY_SECONDS + moment.seconds - moment.zone_seconds, arena);
    if (!fraction.size)
        return true;
    size_t whole = out->size - 1;
    char *text = arena_alloc(arena, whole + fraction.size + 2);
    memcpy(text, out->text, whole);
    text[whole] = '.';
    memcpy(text + whole + 1, fraction.data, fraction.size);
    text[whole + 1 + fraction.size] = 'Z';
    *out = value_of(VALUE_TEXT, (struct bytes){text, whole + fraction.size + 2});
    return true;
}

bool convert_time(struct bytes text, enum type_kind kind, const char *format, struct arena *arena,
                  struct value *out, struct error *err)
{
    int64_t number;
    if (calendar_number((struct type){.kind = kind, .scale = 6}, text, &number)) {
        *out = value_of(VALUE_TEXT, text);
        return true;
    }
    enum reading reading = READ_NOTHING;
    struct moment moment;
    if (text.size <= TEXT_MAX_BYTES && !memchr(text.data, '\0', text.size)) {
        const char *terminated = arena_copy(arena, text).data;
        reading = format && read_formatted(terminated, format, arena, &moment)
                      ? READ_WELL
                      : read_common(terminated, format, &moment);
    }
    switch (reading) {
    case READ_WELL:
        return spell(moment, kind, arena, out, err);
    case READ_AMBIGUOUS:
        return refuse("the date is ambiguous: the day or the month may come first", err);
    case READ_SHORT_YEAR:
        return refuse("the date is ambiguous: its year has no century", err);
    default:
        return refuse(kind == TYPE_DATE ? "not a whole date" : "not a whole timestamp", err);
    }
}
