#include "stream/cron.h"

#include <ctype.h>
#include <strings.h>
#include <time.h>

#include "base/memory.h"
#include "base/text.h"

enum { FIELD_COUNT = 5, SECONDS_A_DAY = 86400, EVERY_HOUR = (1 << 24) - 1 };

/* After this many years the calendar repeats, but for the turn of a century. */
enum { SEARCH_DAYS = 40 * 366 };

struct field {
    const char *name;
    int least, most;
    const char *words; /* three letters for each value from `least` on, or "" */
};

static const struct field fields[FIELD_COUNT] = {
    {"minute", 0, 59, ""},
    {"hour", 0, 23, ""},
    {"day of the month", 1, 31, ""},
    {"month", 1, 12, "janfebmaraprmayjunjulaugsepoctnovdec"},
    {"day of the week", 0, 7, "sunmontuewedthufrisat"},
};

static const char *expand_macro(const char *text)
{
    static const char *const macros[][2] = {{"@hourly", "0 * * * *"},   {"@daily", "0 0 * * *"},
                                            {"@midnight", "0 0 * * *"}, {"@weekly", "0 0 * * 0"},
                                            {"@monthly", "0 0 1 * *"},  {"@yearly", "0 0 1 1 *"},
                                            {"@annually", "0 0 1 1 *"}};
    for (size_t i = 0; i < COUNT_OF(macros); i++)
        if (text_equal_caseless(text_trim(bytes_of(text)), bytes_of(macros[i][0])))
            return macros[i][1];
    return text;
}

static bool take_char(const char **at, char wanted)
{
    bool is_there = **at == wanted;
    *at += is_there;
    return is_there;
}

static bool take_number(const char **at, int least, int most, int *out)
{
    const char *start = *at;
    for (*out = 0; isdigit((unsigned char)**at) && *out <= most; ++*at)
        *out = *out * 10 + (**at - '0');
    return *at > start && *out >= least && *out <= most;
}

static bool take_value(const char **at, const struct field *field, int *out)
{
    for (const char *word = field->words; *word; word += 3) {
        if (strncasecmp(*at, word, 3) == 0) {
            *out = field->least + (int)(word - field->words) / 3;
            *at += 3;
            return true;
        }
    }
    return take_number(at, field->least, field->most, out);
}

/* One item of a list: *, N or N-M, and perhaps /STEP. N/STEP runs to the field's last value. */
static bool take_range(const char **at, const struct field *field, uint64_t *bits)
{
    int first = field->least, last = field->most, step = 1;
    if (!take_char(at, '*')) {
        if (!take_value(at, field, &first))
            return false;
        if (**at != '/')
            last = first;
        if (take_char(at, '-') && !take_value(at, field, &last))
            return false;
    }
    if (field == &fields[FIELD_COUNT - 1] && last == 0 && first > 0)
        last = 7; /* fri-sun */
    if (first > last || (take_char(at, '/') && !take_number(at, 1, field->most + 1, &step)))
        return false;
    for (int value = first; value <= last; value += step)
        *bits |= 1ULL << value;
    return true;
}

static bool read_field(struct bytes text, const struct field *field, uint64_t *bits, struct error *err)
{
    const char *at = text.data;
    bool ok;
    do
        ok = take_range(&at, field, bits);
    while (ok && take_char(&at, ','));
    if (ok && at == text.data + text.size)
        return true;
    error_put(err, ERROR_USAGE, "'%.*s' is no %s", BYTES_ARGS(text_clip(text, 100)), field->name);
    return error_hint(
        err, "write *, a number from %d to %d, a rising range A-B, a step such as */5, or a list of those",
        field->least, field->most);
}

/* Returns the number of words, of which the first FIELD_COUNT are kept. */
static size_t split(const char *text, struct bytes words[FIELD_COUNT])
{
    size_t count = 0;
    for (; *(text += strspn(text, " \t")); count++) {
        struct bytes word = {text, strcspn(text, " \t")};
        if (count < FIELD_COUNT)
            words[count] = word;
        text += word.size;
    }
    return count;
}

bool cron_parse(const char *text, struct cron *out, struct error *err)
{
    uint64_t *bits[FIELD_COUNT] = {&out->minutes, &out->hours, &out->days, &out->months, &out->weekdays};
    struct bytes words[FIELD_COUNT];
    size_t count = split(expand_macro(text), words);

    *out = (struct cron){0};
    if (count != FIELD_COUNT) {
        error_put(err, ERROR_USAGE, "it has %zu field%s, and needs five", count, count == 1 ? "" : "s");
        return error_hint(err,
                          "give the minute, hour, day of the month, month and day of the week in quotes, "
                          "as in '30 2 * * mon-fri'");
    }
    for (size_t i = 0; i < FIELD_COUNT; i++)
        if (!read_field(words[i], &fields[i], bits[i], err))
            return false;
    out->weekdays |= out->weekdays >> 7;
    out->either_day = words[2].data[0] != '*' && words[4].data[0] != '*';
    return cron_next_ms(out, NULL, 0) != INT64_MAX ||
           error_set(err, ERROR_USAGE, "none of its months has that day");
}

static bool has_day(const struct cron *cron, int64_t day)
{
    time_t seconds = day * SECONDS_A_DAY;
    struct tm date;
    gmtime_r(&seconds, &date);
    bool by_date = cron->days >> date.tm_mday & 1, by_weekday = cron->weekdays >> date.tm_wday & 1;
    return cron->months >> (date.tm_mon + 1) & 1 &&
           (cron->either_day ? by_date || by_weekday : by_date && by_weekday);
}

/* The first of a day's times that is after `after_ms`, or INT64_MAX. */
static int64_t first_of_day_ms(const struct cron *cron, const struct time_zone *zone, int64_t day,
                               int64_t after_ms)
{
    int64_t first_ms = INT64_MAX;
    for (int64_t minute = 0; minute < SECONDS_A_DAY / 60; minute++) {
        if (!(cron->hours >> minute / 60 & 1 && cron->minutes >> minute % 60 & 1))
            continue;
        int64_t local = day * SECONDS_A_DAY + minute * 60;
        int64_t time_ms = 1000 * (zone ? time_zone_to_utc(zone, local) : local);
        if (time_ms <= after_ms && zone && cron->hours == EVERY_HOUR)
            time_ms = 1000 * time_zone_to_last_utc(zone, local);
        if (time_ms > after_ms)
            first_ms = MIN_OF(first_ms, time_ms);
    }
    return first_ms;
}

/* A zone's day begins less than a day before or after UTC's. */
int64_t cron_next_ms(const struct cron *cron, const struct time_zone *zone, int64_t after_ms)
{
    int64_t next_ms = INT64_MAX, today = after_ms / 1000 / SECONDS_A_DAY;
    for (int64_t day = today - 1; day < today + SEARCH_DAYS && (day - 1) * SECONDS_A_DAY * 1000 < next_ms;
         day++) {
        int64_t first_ms = has_day(cron, day) ? first_of_day_ms(cron, zone, day, after_ms) : INT64_MAX;
        next_ms = MIN_OF(next_ms, first_ms);
    }
    return next_ms;
}
