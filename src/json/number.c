#include "json/number.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/memory.h"
#include "json/shortest.h"

enum {
    MAX_PADDING = 400,
    MAX_EXPONENT_DIGITS = 18,
    MAX_UNSCALED_BYTES = 1024, /* the conversion is quadratic */
    INT64_TEXT_BYTES = 24,
};

/* 0.DIGITS times 10^point, where DIGITS are `whole` and then `fraction`. */
struct decimal {
    bool negative;
    struct bytes whole, fraction;
    int64_t point;
};

static inline bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline struct bytes take_digits(struct bytes *rest)
{
    size_t size = 0;
    while (size < rest->size && is_digit(rest->data[size]))
        size++;
    struct bytes digits = {rest->data, size};
    *rest = bytes_from(*rest, size);
    return digits;
}

static inline bool take_char(struct bytes *rest, char c)
{
    if (!rest->size || rest->data[0] != c)
        return false;
    *rest = bytes_from(*rest, 1);
    return true;
}

static struct bytes without_leading_zeros(struct bytes digits)
{
    while (take_char(&digits, '0'))
        ;
    return digits;
}

static struct bytes without_trailing_zeros(struct bytes digits)
{
    while (digits.size && digits.data[digits.size - 1] == '0')
        digits.size--;
    return digits;
}

static inline bool take_mantissa(struct bytes *rest, struct decimal *number)
{
    number->negative = take_char(rest, '-');
    number->whole = take_digits(rest);
    number->fraction = (struct bytes){rest->data, 0};
    number->point = (int64_t)number->whole.size;
    if (!number->whole.size || (number->whole.size > 1 && number->whole.data[0] == '0'))
        return false;
    if (!take_char(rest, '.'))
        return true;
    number->fraction = take_digits(rest);
    return number->fraction.size > 0;
}

static bool apply_exponent(struct bytes rest, struct decimal *number)
{
    if (!take_char(&rest, 'e') && !take_char(&rest, 'E'))
        return !rest.size;
    bool negative = take_char(&rest, '-');
    if (!negative)
        take_char(&rest, '+');
    struct bytes digits = take_digits(&rest);
    if (!digits.size || rest.size)
        return false;
    digits = without_leading_zeros(digits);
    if (digits.size > MAX_EXPONENT_DIGITS)
        return false;
    int64_t exponent = 0;
    for (size_t i = 0; i < digits.size; i++)
        exponent = exponent * 10 + (digits.data[i] - '0');
    number->point += negative ? -exponent : exponent;
    return true;
}

static size_t digit_count(const struct decimal *number)
{
    return number->whole.size + number->fraction.size;
}

static char digit_at(const struct decimal *number, size_t i)
{
    if (i < number->whole.size)
        return number->whole.data[i];
    if (i < digit_count(number))
        return number->fraction.data[i - number->whole.size];
    return '0';
}

/* Leaves only significant digits, so zero has none. */
static void strip_zeros(struct decimal *number)
{
    size_t before = digit_count(number);
    number->whole = without_leading_zeros(number->whole);
    if (!number->whole.size)
        number->fraction = without_leading_zeros(number->fraction);
    number->point -= (int64_t)(before - digit_count(number));
    number->fraction = without_trailing_zeros(number->fraction);
    if (!number->fraction.size)
        number->whole = without_trailing_zeros(number->whole);
}

static char *put_digits(char *to, const struct decimal *number, size_t from, size_t end)
{
    for (size_t i = from; i < end; i++)
        *to++ = digit_at(number, i);
    return to;
}

static struct value spell(struct decimal number, struct arena *arena)
{
    strip_zeros(&number);
    size_t count = digit_count(&number);
    if (!count)
        return value_of(VALUE_NUMBER, arena_copy(arena, BYTES("0")));
    int64_t padding = number.point <= 0 ? -number.point : MAX_OF(number.point - (int64_t)count, 0);
    bool scientific = padding > MAX_PADDING;
    char *text = arena_alloc(arena, count + 3 + (scientific ? INT64_TEXT_BYTES : (size_t)padding));
    char *to = text;
    size_t whole = scientific ? 1 : (size_t)MAX_OF(number.point, 0);
    if (number.negative)
        *to++ = '-';
    if (!whole)
        *to++ = '0';
    to = put_digits(to, &number, 0, whole);
    if (whole < count)
        *to++ = '.';
    for (int64_t i = 0; !whole && i < padding; i++)
        *to++ = '0';
    to = put_digits(to, &number, whole, count);
    if (scientific)
        to += snprintf(to, INT64_TEXT_BYTES, "e%" PRId64, number.point - 1);
    return value_of(VALUE_NUMBER, (struct bytes){text, (size_t)(to - text)});
}

bool number_from_json(struct bytes text, struct arena *arena, struct value *out)
{
    struct decimal number;
    struct bytes rest = text;
    if (!take_mantissa(&rest, &number))
        return false;
    if (!rest.size && text.size <= MAX_PADDING) {
        size_t kept = without_trailing_zeros(number.fraction).size;
        text.size -= number.fraction.size - kept + (number.fraction.size && !kept);
        if (number.negative && !kept && number.whole.data[0] == '0')
            text = number.whole;
        *out = value_of(VALUE_NUMBER, text);
        return true;
    }
    if (!apply_exponent(rest, &number))
        return false;
    *out = spell(number, arena);
    return true;
}

struct value number_from_int64(int64_t number, struct arena *arena)
{
    char *end = (char *)arena_alloc(arena, INT64_TEXT_BYTES) + INT64_TEXT_BYTES;
    char *text = end;
    uint64_t rest = number < 0 ? 0 - (uint64_t)number : (uint64_t)number;
    do {
        *--text = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest);
    if (number < 0)
        *--text = '-';
    return value_of(VALUE_NUMBER, (struct bytes){text, (size_t)(end - text)});
}

/* `text` is known to be a number. */
static struct decimal decimal_of(struct bytes text)
{
    struct decimal number;
    take_mantissa(&text, &number);
    apply_exponent(text, &number);
    strip_zeros(&number);
    return number;
}

static struct value not_finite(double number, struct arena *arena)
{
    const char *name = isnan(number) ? "NaN" : number > 0 ? "Infinity" : "-Infinity";
    return value_of(VALUE_TEXT, arena_copy(arena, bytes_of(name)));
}

struct value number_from_double(double number, struct arena *arena)
{
    char text[SHORTEST_MAX_BYTES];
    if (!isfinite(number))
        return not_finite(number, arena);
    return spell(decimal_of((struct bytes){text, shortest_double(number, text)}), arena);
}

struct value number_from_float(float number, struct arena *arena)
{
    char text[SHORTEST_MAX_BYTES];
    if (!isfinite(number))
        return not_finite(number, arena);
    return spell(decimal_of((struct bytes){text, shortest_float(number, text)}), arena);
}

/* Divides a big-endian magnitude by 10^9 in place, and returns the remainder. */
static uint32_t divide_by_billion(unsigned char *magnitude, size_t size)
{
    uint64_t carry = 0;
    for (size_t i = 0; i < size; i++) {
        carry = carry << 8 | magnitude[i];
        magnitude[i] = (unsigned char)(carry / 1000000000);
        carry %= 1000000000;
    }
    return (uint32_t)carry;
}

bool number_from_unscaled(struct bytes integer, int32_t scale, struct arena *arena, struct value *out)
{
    unsigned char magnitude[MAX_UNSCALED_BYTES];
    char digits[MAX_UNSCALED_BYTES * 3];
    if (integer.size > MAX_UNSCALED_BYTES)
        return false;
    bool negative = integer.size && (integer.data[0] & 0x80);
    unsigned carry = negative;
    for (size_t i = integer.size; i--; carry >>= 8) {
        carry += (unsigned char)(negative ? ~integer.data[i] : integer.data[i]);
        magnitude[i] = (unsigned char)carry;
    }
    size_t at = sizeof digits;
    for (size_t first = 0; first < integer.size;) {
        if (!magnitude[first]) {
            first++;
            continue;
        }
        uint32_t group = divide_by_billion(magnitude + first, integer.size - first);
        for (int i = 0; i < 9; i++, group /= 10)
            digits[--at] = (char)('0' + group % 10);
    }
    struct bytes whole = {digits + at, sizeof digits - at};
    *out = spell((struct decimal){negative, whole, BYTES(""), (int64_t)whole.size - scale}, arena);
    return true;
}

static int sign_of(const struct decimal *number)
{
    return !digit_count(number) ? 0 : number->negative ? -1 : 1;
}

int number_compare(struct bytes a, struct bytes b)
{
    struct decimal x = decimal_of(a), y = decimal_of(b);
    int sign = sign_of(&x);
    if (sign != sign_of(&y))
        return sign < sign_of(&y) ? -1 : 1;
    if (x.point != y.point)
        return x.point < y.point ? -sign : sign;
    for (size_t i = 0; i < MAX_OF(digit_count(&x), digit_count(&y)); i++)
        if (digit_at(&x, i) != digit_at(&y, i))
            return digit_at(&x, i) < digit_at(&y, i) ? -sign : sign;
    return 0;
}

struct value number_round(struct bytes number, unsigned places, struct arena *arena)
{
    struct decimal exact = decimal_of(number);
    int64_t wanted = exact.point + places;
    if (wanted >= (int64_t)digit_count(&exact))
        return value_of(VALUE_NUMBER, number);
    size_t kept = (size_t)MAX_OF(wanted, 0);
    char *digits = arena_alloc(arena, kept + 1);
    digits[0] = '0'; /* room for a carry */
    put_digits(digits + 1, &exact, 0, kept);
    if (wanted >= 0 && digit_at(&exact, kept) >= '5') {
        size_t i = kept;
        for (; digits[i] == '9'; i--)
            digits[i] = '0';
        digits[i]++;
    }
    return spell((struct decimal){exact.negative, {digits, kept + 1}, BYTES(""), exact.point + 1}, arena);
}
