#include "row/tolerance.h"

#include <openssl/bn.h>

#include "base/memory.h"
#include "json/number.h"

/* A number that is longer, or that needs an exponent even in its canonical spelling, is near no other. */
enum { LONGEST_NUMBER_BYTES = 1000 };

bool tolerance_parse(const char *text, struct arena *arena, struct tolerance *out, struct error *err)
{
    struct bytes column, amount;
    struct value number;
    bool ok = name_split_pair(bytes_of(text), &column, &amount);
    if (ok) {
        out->is_percent = amount.data[amount.size - 1] == '%';
        amount = text_trim((struct bytes){amount.data, amount.size - out->is_percent});
        ok = number_from_json(arena_copy(arena, amount), arena, &number) && number.text[0] != '-';
    }
    if (!ok) {
        error_put(err, ERROR_USAGE, "--tolerance takes COL=N or COL=N%%, not '%s'", text);
        return error_hint(err, "for example amount=0.01 or amount=2%%, with a point and no sign");
    }
    out->column = name_parse(column, arena).whole;
    out->amount = value_bytes(&number);
    return true;
}

static size_t places_of(struct bytes number)
{
    const char *point = memchr(number.data, '.', number.size);
    return point ? (size_t)(number.data + number.size - point - 1) : 0;
}

/* The number times 10^places, or NULL. */
static BIGNUM *scale(struct bytes number, size_t places, struct arena *arena)
{
    if (number.size > LONGEST_NUMBER_BYTES || memchr(number.data, 'e', number.size))
        return NULL;
    char *digits = arena_alloc(arena, number.size + places + 1), *end = digits;
    for (size_t i = 0; i < number.size; i++)
        if (number.data[i] != '.')
            *end++ = number.data[i];
    for (size_t i = places_of(number); i < places; i++)
        *end++ = '0';
    *end = '\0';
    BIGNUM *integer = NULL;
    BN_dec2bn(&integer, digits);
    return integer;
}

static bool is_near(const struct tolerance *tolerance, struct bytes from, struct bytes to,
                    struct arena *arena)
{
    size_t places = MAX_OF(MAX_OF(places_of(from), places_of(to)), places_of(tolerance->amount));
    BIGNUM *old = scale(from, places, arena), *gap = scale(to, places, arena);
    BIGNUM *limit = scale(tolerance->amount, places, arena);
    bool ok = old && gap && limit && BN_sub(gap, gap, old);
    if (ok && tolerance->is_percent) {
        BN_CTX *context = BN_CTX_new();
        BIGNUM *hundred = scale(BYTES("100"), places, arena);
        ok = context && hundred && BN_mul(gap, gap, hundred, context) && BN_mul(limit, limit, old, context);
        BN_free(hundred);
        BN_CTX_free(context);
    }
    ok = ok && BN_ucmp(gap, limit) <= 0;
    BN_free(old);
    BN_free(gap);
    BN_free(limit);
    return ok;
}

static bool read_number(const struct value *value, struct arena *arena, struct value *number)
{
    return (value->kind == VALUE_NUMBER || value->kind == VALUE_TEXT) &&
           number_from_json(text_trim(value_bytes(value)), arena, number);
}

bool tolerance_allows(const struct tolerance *tolerance, const struct value *from, const struct value *to,
                      struct arena *arena)
{
    struct value a, b;
    if (read_number(from, arena, &a) && read_number(to, arena, &b))
        return bytes_equal(value_bytes(&a), value_bytes(&b)) ||
               is_near(tolerance, value_bytes(&a), value_bytes(&b), arena);
    if (from->kind != to->kind || from->kind < VALUE_NUMBER)
        return from->kind == to->kind;
    if (from->kind < VALUE_ARRAY)
        return bytes_equal(value_bytes(from), value_bytes(to));
    bool allows = from->size == to->size;
    for (uint32_t i = 0; allows && i < from->size; i++) {
        bool is_array = from->kind == VALUE_ARRAY;
        const struct value *other = is_array ? &to->items[i] : value_member(to, from->members[i].name);
        allows = other && tolerance_allows(tolerance, is_array ? &from->items[i] : &from->members[i].value,
                                           other, arena);
    }
    return allows;
}
