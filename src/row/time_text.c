/* strptime() cannot tell 03/04 from 04/03 or 24 from 2024, and trying formats in turn would be slow. */
#include "row/time_text.h"

#include <ctype.h>
#include <strings.h>

static const char *const months[] = {"january",  "february", "march",  "april",     "may",
                                     "june",     "july",     "august", "september", "october",
                                     "november", "december", NULL};
static const char *const weekdays[] = {"monday", "tuesday",  "wednesday", "thursday",
                                       "friday", "saturday", "sunday",    NULL};

size_t time_text_digits(const char *at)
{
    size_t count = 0;
    while (at[count] >= '0' && at[count] <= '9')
        count++;
    return count;
}

int time_text_take_number(const char **at, size_t digits)
{
    int number = 0;
    while (digits--)
        number = number * 10 + (*(*at)++ - '0');
    return number;
}

bool time_text_take_word(const char **at, const char *word)
{
    size_t size = strlen(word);
    if (tolower((unsigned char)**at) != word[0] || strncasecmp(*at, word, size) != 0)
        return false;
    *at += size;
    return true;
}

void time_text_skip_spaces(const char **at)
{
    while (time_text_take_word(at, " ") || time_text_take_word(at, "\u00a0") ||
           time_text_take_word(at, "\u202f"))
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
    part->digits = time_text_digits(*at);
    if (!part->digits)
        return (part->number = take_name(at, months)) != 0;
    if (part->digits > 4 || part->digits == 3)
        return false;
    part->number = time_text_take_number(at, part->digits);
    if (**at > '9')
        (void)(time_text_take_word(at, "st") || time_text_take_word(at, "nd") ||
               time_text_take_word(at, "rd") || time_text_take_word(at, "th"));
    return true;
}

static enum reading arrange(const struct part parts[3], enum day_order order, struct moment *moment)
{
    if (!parts[2].digits || parts[1].digits == 4 || (!parts[0].digits && !parts[1].digits))
        return READ_NOTHING;
    if (parts[0].digits == 4) {
        *moment = (struct moment){.year = parts[0].number, .month = parts[1].number, .day = parts[2].number};
        if (order == ORDER_YEAR_DAY_MONTH && parts[1].digits && moment->day <= 12 &&
            moment->day != moment->month)
            return READ_AMBIGUOUS;
        return parts[2].digits == 4 ? READ_NOTHING : READ_WELL;
    }
    if (parts[2].digits != 4)
        return READ_SHORT_YEAR;
    int first = parts[0].number, second = parts[1].number;
    if (!parts[0].digits || !parts[1].digits)
        order = parts[0].digits ? ORDER_DAY_FIRST : ORDER_MONTH_FIRST;
    if (order == ORDER_UNKNOWN && first <= 12 && second <= 12 && first != second)
        return READ_AMBIGUOUS;
    bool day_first = order == ORDER_UNKNOWN ? first > 12 : order != ORDER_MONTH_FIRST;
    *moment = (struct moment){
        .year = parts[2].number, .month = day_first ? second : first, .day = day_first ? first : second};
    return READ_WELL;
}

/* ISO 8601 gives a year outside 0 to 9999 a sign, and PostgreSQL just writes more digits. */
static bool take_long_year_date(const char **text, struct moment *moment)
{
    const char *at = *text + (**text == '+' || **text == '-');
    size_t digits = time_text_digits(at);
    if (digits < (at > *text ? 4U : 5U) || digits > 7 || at[digits] != '-' ||
        time_text_digits(at + digits + 1) != 2 || at[digits + 3] != '-' ||
        time_text_digits(at + digits + 4) != 2)
        return false;
    *moment = (struct moment){.year = (**text == '-' ? -1 : 1) * time_text_take_number(&at, digits)};
    at++;
    moment->month = time_text_take_number(&at, 2);
    at++;
    moment->day = time_text_take_number(&at, 2);
    *text = at;
    return true;
}

static enum reading take_date(const char **at, enum day_order order, struct moment *moment)
{
    if (time_text_digits(*at) == 8) {
        *moment = (struct moment){.year = time_text_take_number(at, 4)};
        moment->month = time_text_take_number(at, 2);
        moment->day = time_text_take_number(at, 2);
        return READ_WELL;
    }
    if (take_name(at, weekdays))
        *at += strspn(*at, "., ");
    struct part parts[3];
    for (int i = 0; i < 3; i++) {
        if (i && **at && strchr("-/.,", **at))
            (*at)++;
        time_text_skip_spaces(at);
        if (!take_part(at, &parts[i]))
            return READ_NOTHING;
    }
    return arrange(parts, order, moment);
}

void time_text_take_fraction_digits(const char **at, struct moment *moment)
{
    moment->nanoseconds = 0;
    for (int i = 0; i < FRACTION_DIGITS; i++)
        moment->nanoseconds =
            moment->nanoseconds * 10 + (time_text_digits(*at) ? time_text_take_number(at, 1) : 0);
    for (; **at >= '0' && **at <= '9'; (*at)++)
        moment->finer_than_nanosecond |= **at != '0';
}

void time_text_take_fraction(const char **at, struct moment *moment)
{
    if ((**at == '.' || **at == ',') && time_text_digits(*at + 1)) {
        (*at)++;
        time_text_take_fraction_digits(at, moment);
    }
}

/* H, H:MM, H:MM:SS, HHMM or HHMMSS, as both clocks and zones are written. Gives the count of fields. */
static int take_fields(const char **at, int fields[3])
{
    size_t digits = time_text_digits(*at);
    int count = 0;
    if (digits == 4 || digits == 6) {
        while (count < (int)digits / 2)
            fields[count++] = time_text_take_number(at, 2);
    } else if (digits == 1 || digits == 2) {
        fields[count++] = time_text_take_number(at, digits);
        while (count < 3 && **at == ':' && time_text_digits(*at + 1) == 2) {
            (*at)++;
            fields[count++] = time_text_take_number(at, 2);
        }
    }
    return fields[1] < 60 && fields[2] < 60 ? count : 0;
}

static int seconds_of(const int fields[3])
{
    return (fields[0] * 60 + fields[1]) * 60 + fields[2];
}

enum half_day time_text_take_half_day(const char **at)
{
    if (time_text_take_word(at, "pm") || time_text_take_word(at, "p.m."))
        return HALF_DAY_PM;
    return time_text_take_word(at, "am") || time_text_take_word(at, "a.m.") ? HALF_DAY_AM : HALF_DAY_NONE;
}

static bool take_clock(const char **at, struct moment *moment)
{
    int fields[3] = {0};
    int count = take_fields(at, fields);
    if (count == 3)
        time_text_take_fraction(at, moment);
    time_text_skip_spaces(at);
    enum half_day half_day = time_text_take_half_day(at);
    if (half_day ? !count || fields[0] < 1 || fields[0] > 12 : count < 2)
        return false;
    if (half_day)
        fields[0] = fields[0] % 12 + (half_day == HALF_DAY_PM ? 12 : 0);
    moment->seconds = seconds_of(fields);
    return moment->seconds <= DAY_SECONDS;
}

/* Names such as CET and IST are not read: several mean different zones in different countries. */
bool time_text_take_zone(const char **at, struct moment *moment)
{
    int sign = 0, fields[3] = {0};
    time_text_skip_spaces(at);
    bool is_zulu = time_text_take_word(at, "z"),
         is_named = is_zulu || time_text_take_word(at, "utc") || time_text_take_word(at, "gmt");
    if (!is_zulu && (**at == '+' || **at == '-'))
        sign = *(*at)++ == '-' ? -1 : 1;
    if (!sign && !is_named)
        return true;
    if (sign && !(take_fields(at, fields) && fields[0] < 24))
        return false;
    int64_t seconds = (int64_t)sign * seconds_of(fields);
    if (moment->has_zone && seconds != moment->zone_seconds)
        return false;
    moment->has_zone = true;
    moment->zone_seconds = seconds;
    return true;
}

/* PostgreSQL ends a year before 1 with BC. There 1 BC is ISO 8601's year 0. */
static bool take_era_and_end(const char *at, struct moment *moment)
{
    time_text_skip_spaces(&at);
    if (moment->year > 0 && time_text_take_word(&at, "bc"))
        moment->year = 1 - moment->year;
    return !*at;
}

bool time_text_read_time(const char *at, struct moment *moment)
{
    if (!time_text_take_word(&at, "t")) {
        time_text_take_word(&at, ",");
        time_text_skip_spaces(&at);
        if (!time_text_digits(at) && *at != '+' && *at != '-')
            return time_text_take_zone(&at, moment) && take_era_and_end(at, moment);
    }
    return take_clock(&at, moment) && time_text_take_zone(&at, moment) && take_era_and_end(at, moment);
}

enum reading time_text_read(const char *text, enum day_order order, struct moment *moment)
{
    enum reading reading = take_long_year_date(&text, moment) ? READ_WELL : take_date(&text, order, moment);
    /* In Mar 14 12:00 2024, the 12 is no year. */
    if (reading == READ_SHORT_YEAR && *text == ':')
        return READ_NOTHING;
    return reading == READ_WELL && !time_text_read_time(text, moment) ? READ_NOTHING : reading;
}
