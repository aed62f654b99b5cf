#include "row/convert_number.h"

#include "base/text.h"
#include "json/number.h"

static const char *const minus_signs[] = {"-", "\u2212", NULL};
static const char *const currencies[] = {"$", "\u20ac", "\u00a3", "\u00a5", "\u20b9", NULL};
static const char *const spaces[] = {" ", "\u00a0", "\u202f", "\u2009", NULL};
static const char *const group_marks[] = {",", ".", "'", "\u2019", " ", "\u00a0", "\u202f", "\u2009", NULL};

/* Each takes one of the words off the text and gives it, or gives NULL. */
static const char *take_start(struct bytes *text, const char *const *words)
{
    for (; *words; words++) {
        size_t size = strlen(*words);
        if (size <= text->size && memcmp(text->data, *words, size) == 0) {
            *text = bytes_from(*text, size);
            return *words;
        }
    }
    return NULL;
}

static const char *take_end(struct bytes *text, const char *const *words)
{
    for (; *words; words++) {
        size_t size = strlen(*words);
        if (size <= text->size && memcmp(text->data + text->size - size, *words, size) == 0) {
            text->size -= size;
            return *words;
        }
    }
    return NULL;
}

/* Strips one sign and one currency symbol, in either order and on either side. True for a minus. */
static bool strip_signs(struct bytes *text)
{
    bool negative = false, has_sign = false, has_currency = false;
    for (size_t before = 0; text->size && text->size != before;) {
        before = text->size;
        if (!has_sign && text->size > 2 && text->data[0] == '(' && text->data[text->size - 1] == ')') {
            *text = (struct bytes){text->data + 1, text->size - 2};
            has_sign = negative = true;
        } else if (!has_sign && text->data[0] == '+') {
            *text = bytes_from(*text, 1);
            has_sign = true;
        } else if (!has_sign && (take_start(text, minus_signs) || take_end(text, minus_signs))) {
            has_sign = negative = true;
        } else if (!has_currency && (take_start(text, currencies) || take_end(text, currencies))) {
            has_currency = true;
        } else if (!take_start(text, spaces)) {
            take_end(text, spaces);
        }
    }
    return negative;
}

static size_t count_digits(struct bytes text)
{
    size_t count = 0;
    while (count < text.size && text.data[count] >= '0' && text.data[count] <= '9')
        count++;
    return count;
}

/* Whether the text is one to three digits, the mark, and three digits: 1,234. */
static bool could_be_thousands(struct bytes text)
{
    size_t lead = count_digits(text);
    return lead >= 1 && lead <= 3 && text.data[0] != '0' && text.size == lead + 4 &&
           count_digits(bytes_from(text, lead + 1)) == 3;
}

/* The last point or comma is the decimal mark, unless it comes more than once. 0 if it cannot be told. */
static char infer_mark(struct bytes text, const struct convert_options *options)
{
    const char *point = memrchr(text.data, '.', text.size), *comma = memrchr(text.data, ',', text.size);
    const char *last = !comma || (point && point > comma) ? point : comma;
    if (!last)
        return '.';
    if (last != memchr(text.data, *last, text.size))
        return *last == '.' ? ',' : '.';
    if (could_be_thousands(text) && (*last == ',' || options->point_may_group))
        return '\0';
    return *last;
}

static char *move_digits(char *to, struct bytes *rest, size_t count)
{
    memcpy(to, rest->data, count);
    *rest = bytes_from(*rest, count);
    return to + count;
}

/* Groups have three digits; in India, all but the last have two. Gives NULL for any other grouping. */
static char *move_whole(char *to, struct bytes *rest, char decimal_mark)
{
    size_t count = count_digits(*rest);
    bool may_group = count >= 1 && count <= 3 && rest->data[0] != '0';
    to = move_digits(to, rest, count);
    const char *first_mark = NULL, *mark;
    while (rest->size && rest->data[0] != decimal_mark && (mark = take_start(rest, group_marks))) {
        count = count_digits(*rest);
        if (!may_group || (first_mark && mark != first_mark) || count < 2 || count > 3)
            return NULL;
        first_mark = mark;
        to = move_digits(to, rest, count);
    }
    return first_mark && count != 3 ? NULL : to;
}

/* Respells the digits in JSON's grammar, which then judges what is left: the exponent. */
static bool read_digits(struct bytes rest, bool negative, char decimal_mark, struct arena *arena,
                        struct value *out)
{
    char *start = (char *)arena_alloc(arena, rest.size + 2) + 2;
    char *to = move_whole(start, &rest, decimal_mark);
    if (!to)
        return false;
    char *point = to;
    if (rest.size && rest.data[0] == decimal_mark) {
        rest = bytes_from(rest, 1);
        if (count_digits(rest)) {
            *to++ = '.';
            to = move_digits(to, &rest, count_digits(rest));
        }
    }
    if (to == start || (rest.size && rest.data[0] != 'e' && rest.data[0] != 'E'))
        return false;
    to = move_digits(to, &rest, rest.size);
    *--start = '0';
    while (start + 1 < point && *start == '0')
        start++;
    if (negative)
        *--start = '-';
    return number_from_json((struct bytes){start, (size_t)(to - start)}, arena, out);
}

/* These are what a binary float's NaN and infinities are read as. */
static bool read_not_finite(struct bytes text, bool negative, struct arena *arena, struct value *out)
{
    const char *name = negative ? "-Infinity" : "Infinity";
    if (text_equal_caseless(text, BYTES("nan")))
        name = "NaN";
    else if (!text_equal_caseless(text, BYTES("inf")) && !text_equal_caseless(text, BYTES("infinity")))
        return false;
    *out = value_of(VALUE_TEXT, arena_copy(arena, bytes_of(name)));
    return true;
}

bool convert_number(struct bytes text, const struct convert_options *options, struct arena *arena,
                    struct value *out, struct error *err)
{
    bool point_is_decimal = options->decimal_mark ? options->decimal_mark == '.' : !options->point_may_group;
    if (point_is_decimal && number_from_json(text, arena, out))
        return true;
    bool negative = strip_signs(&text);
    char mark = (char)(options->decimal_mark ? options->decimal_mark : infer_mark(text, options));
    if (!mark) {
        error_put(err, ERROR_INPUT,
                  "the number is ambiguous: its mark may group thousands or start decimals");
        return error_hint(
            err, "pass --decimal-mark . if one and a half is written 1.5, or --decimal-mark , if 1,5");
    }
    if (read_digits(text, negative, mark, arena, out) || read_not_finite(text, negative, arena, out))
        return true;
    if (text.size && text.data[text.size - 1] == '%') {
        error_put(err, ERROR_INPUT, "a percentage is ambiguous as a number: 5%% may mean 5 or 0.05");
        return error_hint(err, "export it as a plain number, or leave the column out of --type");
    }
    error_put(err, ERROR_INPUT, "not a number");
    return error_hint(err, "check --decimal-mark, and name any text that stands for no value with --null");
}
