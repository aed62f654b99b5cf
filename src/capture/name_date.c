/* A name is cut into numbers and words, and each spelling of a date is tried at each of them. */
#include "capture/name_date.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/memory.h"
#include "row/calendar.h"

enum { FIRST_YEAR = 1900, LAST_YEAR = 2099, YEAR_DIGITS = 4, DATE_DIGITS = 8, DATE_TOKENS = 3 };

struct token {
    const char *text, *end;
    size_t digits; /* 0 for a word */
    int number;    /* if it has up to four digits */
    int month;     /* if it names one, from 1 */
};

struct search {
    enum day_order order;
    struct name_date found;
};

static int month_of(const char *word, size_t size)
{
    static const char *const names[] = {"january",   "february", "march",    "april",
                                        "may",       "june",     "july",     "august",
                                        "september", "october",  "november", "december"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if ((size == 3 || size == strlen(names[i]) || (size == 4 && i == 8)) &&
            strncasecmp(word, names[i], size) == 0)
            return (int)i + 1;
    return 0;
}

/* The caller frees the result, which ends in DATE_TOKENS zeroed ones. */
static struct token *split(const char *at)
{
    struct token *tokens = memory_new(strlen(at) + DATE_TOKENS, sizeof *tokens), *token = tokens;
    while (*at) {
        if (!isalnum((unsigned char)*at)) {
            at++;
            continue;
        }
        *token = (struct token){.text = at, .digits = time_text_digits(at)};
        if (token->digits) {
            const char *digits = at;
            token->number = token->digits <= YEAR_DIGITS ? time_text_take_number(&digits, token->digits) : 0;
            at += token->digits;
            if (token->digits <= 2)
                (void)(time_text_take_word(&at, "st") || time_text_take_word(&at, "nd") ||
                       time_text_take_word(&at, "rd") || time_text_take_word(&at, "th"));
        } else {
            /* A capital starts a word, as in StaffMarch. */
            for (at++; isalpha((unsigned char)*at) &&
                       !(isupper((unsigned char)*at) && islower((unsigned char)at[-1]));)
                at++;
            token->month = month_of(token->text, (size_t)(at - token->text));
        }
        token++->end = at;
    }
    return tokens;
}

static bool is_year(const struct token *token)
{
    return token->digits == YEAR_DIGITS && token->number >= FIRST_YEAR && token->number <= LAST_YEAR;
}

static bool is_short(const struct token *token)
{
    return token->digits == 1 || token->digits == 2;
}

/* Milliseconds since midnight UTC for the text after a date, or 0 if it is no time of day. A lone number of
 * one to three digits is a part or a version, and so is one that starts with 00. */
static int64_t time_after(const char *at, bool is_joined)
{
    if (!is_joined && strncasecmp(at, " at ", 4) == 0)
        at += 3;
    bool is_marked = is_joined || *at == 'T';
    if (!is_joined && (!*at || !strchr("T_-. ", *at++)))
        return 0;
    size_t digits = time_text_digits(at);
    if (!is_joined &&
        ((digits != 2 && digits != 4 && digits != 6) || (digits > 2 && !is_marked && !strncmp(at, "00", 2))))
        return 0;
    int parts[3] = {0};
    size_t count = 0;
    for (; count < COUNT_OF(parts); count++) {
        const char *next = at + (count && digits == 2 && *at && strchr(":-_.h", *at));
        if (time_text_digits(next) < 2 || (digits == 2 && time_text_digits(next) != 2))
            break;
        parts[count] = time_text_take_number(&next, 2);
        at = next;
    }
    if ((count < 2 && !is_marked) || parts[0] > 23 || parts[1] > 59 || parts[2] > 59)
        return 0;
    struct moment zone = {0};
    if (!(*at == '+' || (*at == '-' && is_marked && count == 3 && strchr(at, ':'))) ||
        !time_text_take_zone(&at, &zone))
        zone.zone_seconds = 0;
    return 1000 * (parts[0] * 3600 + parts[1] * 60 + parts[2] - zone.zone_seconds);
}

static bool date_ms(int year, int month, int day, int64_t *ms)
{
    int64_t days = 0;
    bool ok = year >= FIRST_YEAR && year <= LAST_YEAR && month >= 1 && month <= 12 && day >= 1 &&
              calendar_days(year, month, day, &days);
    *ms = days * DAY_SECONDS * 1000;
    return ok;
}

static void note(struct search *search, struct name_date date)
{
    if (search->found.kind == NAME_DATE_NONE)
        search->found = date;
    else if (search->found.ms != date.ms)
        search->found.kind = NAME_DATE_SEVERAL;
}

static bool note_date(struct search *search, int year, int month, int day, int64_t time_ms)
{
    int64_t ms = 0;
    if (!date_ms(year, month, day, &ms))
        return false;
    note(search, (struct name_date){.kind = NAME_DATE_FOUND, .ms = ms + time_ms});
    return true;
}

static bool note_either_order(struct search *search, int first, int second, int year, int64_t time_ms)
{
    int64_t day_first_ms = 0, month_first_ms = 0;
    bool day_first = date_ms(year, second, first, &day_first_ms);
    bool month_first = date_ms(year, first, second, &month_first_ms);
    if (!day_first && !month_first)
        return false;
    struct name_date date = {.kind = NAME_DATE_FOUND};
    if (day_first != month_first)
        date.order = day_first ? ORDER_DAY_FIRST : ORDER_MONTH_FIRST;
    else if (first != second && search->order == ORDER_UNKNOWN)
        date.kind = NAME_DATE_AMBIGUOUS;
    bool by_month = month_first && (!day_first || search->order == ORDER_MONTH_FIRST);
    date.ms = (by_month ? month_first_ms : day_first_ms) + time_ms;
    note(search, date);
    return true;
}

/* 20260301, perhaps with the time in the same digits; or 01032026. */
static bool match_digits(struct search *search, const struct token *token)
{
    const char *at = token->text;
    size_t rest = token->digits - DATE_DIGITS;
    if (token->digits < DATE_DIGITS || (rest > 6 ? rest != 9 : rest % 2))
        return false;
    int pairs[4];
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        pairs[i] = time_text_take_number(&at, 2);
    int64_t time_ms = time_after(at, rest > 0);
    return note_date(search, 100 * pairs[0] + pairs[1], pairs[2], pairs[3], time_ms) ||
           (rest != 2 && rest != 9 &&
            note_either_order(search, pairs[0], pairs[1], 100 * pairs[2] + pairs[3], time_ms));
}

/* Numbers make a date only with the same mark between them, which keeps a time or a version out of it. */
static bool are_evenly_joined(const struct token *t)
{
    return t[1].text == t[0].end + 1 && t[2].text == t[1].end + 1 && *t[0].end == *t[1].end;
}

/* Gives how many tokens to pass. Those of a date that ends in its year may also start another. */
static size_t match_day(struct search *search, const struct token *t)
{
    if (match_digits(search, t) || !t[1].text || !t[2].text)
        return 1;
    int64_t time_ms = time_after(t[2].end, false);
    if (is_year(t) && is_short(&t[2]) && (t[1].month || (is_short(&t[1]) && are_evenly_joined(t))))
        return note_date(search, t->number, t[1].month + t[1].number, t[2].number, time_ms) ? DATE_TOKENS : 1;
    if (!is_year(&t[2]))
        return 1;
    if (is_short(t) && t[1].month)
        note_date(search, t[2].number, t[1].month, t->number, time_ms);
    else if (t->month && is_short(&t[1]))
        note_date(search, t[2].number, t->month, t[1].number, time_ms);
    else if (is_short(t) && is_short(&t[1]) && are_evenly_joined(t))
        note_either_order(search, t->number, t[1].number, t[2].number, time_ms);
    return 1;
}

/* A number next to it would be the day of a date that does not exist. */
static void match_month(struct search *search, const struct token *t, bool follows_number)
{
    if (is_year(t) && (t[1].month || t[1].digits == 2) && !t[2].digits && !follows_number)
        note_date(search, t->number, t[1].month + t[1].number, 1, 0);
    else if (t->month && is_year(&t[1]) && !follows_number)
        note_date(search, t[1].number, t->month, 1, 0);
}

/* As partitioned folders are named. */
static void match_labelled(struct search *search, const char *name)
{
    static const char *const labels[] = {"year=", "month=", "day="};
    int parts[COUNT_OF(labels)];
    for (size_t i = 0; i < COUNT_OF(labels); i++) {
        const char *at = strstr(name, labels[i]);
        at = at ? at + strlen(labels[i]) : "";
        parts[i] = time_text_take_number(&at, MIN_OF(time_text_digits(at), (size_t)YEAR_DIGITS));
    }
    note_date(search, parts[0], parts[1], parts[2], 0);
}

struct name_date name_date_read(const char *name, enum day_order order)
{
    struct search search = {.order = order};
    struct token *tokens = split(name);
    for (const struct token *t = tokens; t->text;)
        t += match_day(&search, t);
    match_labelled(&search, name);
    bool has_day = search.found.kind != NAME_DATE_NONE;
    for (const struct token *t = tokens; !has_day && t->text; t++)
        match_month(&search, t, t > tokens && is_short(t - 1));
    free(tokens);
    return search.found;
}
