#include "row/calendar.h"

enum { DAY_SECONDS = 86400, ERA_DAYS = 146097, MARCH_0000_TO_1970 = 719468, TEXT_MAX_BYTES = 64 };

/* Any 64-bit count of days or seconds has a date, and the sums on the way need more room. */
typedef __int128 wide;

/* Leaves the remainder, never negative, in *rest. */
static int64_t divide_down(int64_t number, int64_t by, int64_t *rest)
{
    *rest = number % by;
    if (*rest >= 0)
        return number / by;
    *rest += by;
    return number / by - 1;
}

static int64_t power_of_ten(int exponent)
{
    int64_t power = 1;
    while (exponent-- > 0)
        power *= 10;
    return power;
}

/* Years are counted from March, which puts the leap day last, and repeat in eras of 400. */
bool calendar_days(int64_t year, int month, int day, int64_t *days)
{
    static const int lengths[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    if (month < 1 || month > 12 || day < 1 || day > lengths[month - 1] + (month == 2 && leap))
        return false;
    int64_t of_era;
    int64_t era = divide_down(year - (month <= 2), 400, &of_era);
    int64_t of_year = (153 * ((month + 9) % 12) + 2) / 5 + day - 1;
    wide total = (wide)era * ERA_DAYS + (of_era * 365 + of_era / 4 - of_era / 100 + of_year);
    return !__builtin_sub_overflow(total, MARCH_0000_TO_1970, days);
}

static char *put_number(char *to, uint64_t number, int width)
{
    char digits[20];
    int count = 0;
    for (; number || count < width; number /= 10)
        digits[count++] = (char)('0' + number % 10);
    while (count)
        *to++ = digits[--count];
    return to;
}

static char *put_date(char *to, int64_t days)
{
    int64_t day;
    int64_t era = divide_down(days, ERA_DAYS, &day);
    era += divide_down(day + MARCH_0000_TO_1970, ERA_DAYS, &day);
    int64_t of_era = (day - day / 1460 + day / 36524 - day / (ERA_DAYS - 1)) / 365;
    day -= of_era * 365 + of_era / 4 - of_era / 100;
    int64_t from_march = (5 * day + 2) / 153;
    int64_t year = era * 400 + of_era + (from_march >= 10);
    if (year < 0 || year > 9999)
        *to++ = year < 0 ? '-' : '+';
    to = put_number(to, (uint64_t)(year < 0 ? -year : year), 4);
    *to++ = '-';
    to = put_number(to, (uint64_t)((from_march + 2) % 12 + 1), 2);
    *to++ = '-';
    return put_number(to, (uint64_t)(day - (153 * from_march + 2) / 5 + 1), 2);
}

static char *put_time(char *to, uint64_t seconds, uint64_t fraction, int scale)
{
    to = put_number(to, seconds / 3600, 2);
    *to++ = ':';
    to = put_number(to, seconds / 60 % 60, 2);
    *to++ = ':';
    to = put_number(to, seconds % 60, 2);
    if (!fraction)
        return to;
    for (; fraction % 10 == 0; fraction /= 10)
        scale--;
    *to++ = '.';
    return put_number(to, fraction, scale);
}

static struct bytes spell(struct type type, int64_t number, char *text)
{
    int64_t unit = power_of_ten(type.scale);
    char *to = text;
    if (type.kind == TYPE_DATE) {
        to = put_date(to, number);
    } else if (type.kind == TYPE_TIME) {
        /* MySQL's TIME is a span: it may be negative, or more than a day. */
        uint64_t span = number < 0 ? 0 - (uint64_t)number : (uint64_t)number;
        if (number < 0)
            *to++ = '-';
        to = put_time(to, span / (uint64_t)unit, span % (uint64_t)unit, type.scale);
    } else {
        int64_t fraction, seconds;
        to = put_date(to, divide_down(divide_down(number, unit, &fraction), DAY_SECONDS, &seconds));
        *to++ = 'T';
        to = put_time(to, (uint64_t)seconds, (uint64_t)fraction, type.scale);
        if (type.kind == TYPE_TIMESTAMP)
            *to++ = 'Z';
    }
    return (struct bytes){text, (size_t)(to - text)};
}

struct value calendar_text(struct type type, int64_t number, struct arena *arena)
{
    return value_of(VALUE_TEXT, spell(type, number, arena_alloc(arena, TEXT_MAX_BYTES)));
}

/* Takes up to 18 digits and the one byte after them, whatever it is. */
static int64_t take_field(struct bytes *rest, int *width)
{
    int64_t number = 0;
    size_t at = 0;
    for (; at < rest->size && at < 18 && rest->data[at] >= '0' && rest->data[at] <= '9'; at++)
        number = number * 10 + (rest->data[at] - '0');
    *width = (int)at;
    *rest = bytes_from(*rest, at + (at < rest->size));
    return number;
}

/* Reads loosely, then proves the reading by spelling it again. */
bool calendar_number(struct type type, struct bytes text, int64_t *number)
{
    if (!text.size)
        return false;
    int sign = text.data[0] == '-' ? -1 : 1, width;
    struct bytes rest = bytes_from(text, sign < 0 || text.data[0] == '+');
    int64_t days = 0;
    if (type.kind != TYPE_TIME) {
        int64_t year = sign * take_field(&rest, &width);
        int month = (int)(take_field(&rest, &width) % 100);
        if (!calendar_days(year, month, (int)(take_field(&rest, &width) % 100), &days))
            return false;
    }
    wide total = days;
    if (type.kind != TYPE_DATE) {
        total = total * 24 + take_field(&rest, &width);
        total = total * 60 + take_field(&rest, &width);
        total = total * 60 + take_field(&rest, &width);
        int64_t fraction = take_field(&rest, &width);
        if (width > type.scale)
            return false;
        total = total * power_of_ten(type.scale) + (wide)fraction * power_of_ten(type.scale - width);
    }
    char again[TEXT_MAX_BYTES];
    return !__builtin_mul_overflow(total, type.kind == TYPE_TIME ? sign : 1, number) &&
           bytes_equal(text, spell(type, *number, again));
}
