#include "support.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "json/number.h"
#include "json/parse.h"
#include "json/write.h"

static struct arena arena;

static int reset_arena(void **state)
{
    (void)state;
    arena_free(&arena);
    return 0;
}

static struct bytes canonical(const char *text)
{
    struct value number;
    if (!number_from_json(bytes_of(text), &arena, &number))
        fail_msg("%s was refused", text);
    return value_bytes(&number);
}

static void assert_value(struct value value, enum value_kind kind, const char *want)
{
    assert_int_equal(value.kind, kind);
    assert_bytes(value_bytes(&value), want);
}

static void numbers_have_one_spelling(void **state)
{
    static const char *const cases[][2] = {
        {"1", "1"},
        {"1.0", "1"},
        {"1e0", "1"},
        {"100", "100"},
        {"100.00", "100"},
        {"-0", "0"},
        {"-0.0", "0"},
        {"-0e5", "0"},
        {"0.10", "0.1"},
        {"-0.5", "-0.5"},
        {"12.5E+1", "125"},
        {"1250e-3", "1.25"},
        {"5e-3", "0.005"},
        {"0.005e3", "5"},
        {"10.01e3", "10010"},
        {"1e401", "1e401"},
        {"-15e-500", "-1.5e-499"},
        {"1e0000000000000000000002", "100"},
        {"9007199254740993", "9007199254740993"},
    };
    static const char *const refused[] = {"",   "-",   "+1", "01",  "1.",    ".5",
                                          "1e", "1e+", "1 ", "0x1", "1e5.0", "1e9999999999999999999"};
    (void)state;
    struct value number;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_bytes(canonical(cases[i][0]), cases[i][1]);
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_false(number_from_json(bytes_of(refused[i]), &arena, &number));

    char *plain = memory_format("1%0401d", 0);
    assert_bytes(canonical(plain), "1e401");
    plain[401] = '\0';
    assert_bytes(canonical("1e400"), plain);
    free(plain);
}

static void binary_numbers_are_their_shortest_decimal(void **state)
{
    (void)state;
    assert_value(number_from_int64(INT64_MIN, &arena), VALUE_NUMBER, "-9223372036854775808");
    assert_value(number_from_int64(0, &arena), VALUE_NUMBER, "0");
    assert_value(number_from_double(0.1 + 0.2, &arena), VALUE_NUMBER, "0.30000000000000004");
    assert_value(number_from_double(-0.0, &arena), VALUE_NUMBER, "0");
    assert_value(number_from_double(1e23, &arena), VALUE_NUMBER, "100000000000000000000000");
    assert_value(number_from_float(0.1F, &arena), VALUE_NUMBER, "0.1");
    assert_value(number_from_double(NAN, &arena), VALUE_TEXT, "NaN");
    assert_value(number_from_float(-INFINITY, &arena), VALUE_TEXT, "-Infinity");
}

static void unscaled_integers_agree_with_their_text(void **state)
{
    (void)state;
    uint64_t seed = 1;
    struct value number;
    for (int i = 0; i < 2000; i++) {
        int64_t integer = (int64_t)random_below(&seed, UINT64_MAX) >> random_below(&seed, 64);
        int scale = (int)random_below(&seed, 40) - 10;
        char raw[8];
        bytes_put_be64(raw, (uint64_t)integer);
        assert_true(number_from_unscaled((struct bytes){raw, 8}, scale, &arena, &number));
        char *text = memory_format("%llde%d", (long long)integer, -scale);
        assert_true(bytes_equal(value_bytes(&number), canonical(text)));
        free(text);
    }
    assert_true(number_from_unscaled(BYTES("\xff\0\0\0\0\0\0\0\0"), 1, &arena, &number));
    assert_value(number, VALUE_NUMBER, "-1844674407370955161.6");
    static const char huge[2000] = {1};
    assert_false(number_from_unscaled((struct bytes){huge, sizeof huge}, 0, &arena, &number));
}

static void numbers_order_and_round(void **state)
{
    static const char *const rising[] = {"-1e500", "-10",  "-9.5", "-0.01", "0",  "1e-500",
                                         "0.1",    "0.11", "1",    "9",     "10", "1.5e500"};
    static const struct {
        const char *number;
        unsigned places;
        const char *want;
    } cases[] = {{"2.5", 0, "3"},    {"-2.5", 0, "-3"},    {"9.995", 2, "10"}, {"0.005", 2, "0.01"},
                 {"-0.004", 2, "0"}, {"0.0009", 2, "0"},   {"120", 0, "120"},  {"0.30000004", 6, "0.3"},
                 {"1e-500", 2, "0"}, {"1e500", 2, "1e500"}};
    (void)state;
    for (size_t i = 0; i < COUNT_OF(rising); i++)
        for (size_t k = 0; k < COUNT_OF(rising); k++)
            assert_int_equal(number_compare(bytes_of(rising[i]), bytes_of(rising[k])), (i > k) - (i < k));
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_value(number_round(bytes_of(cases[i].number), cases[i].places, &arena), VALUE_NUMBER,
                     cases[i].want);
}

/* The slack after the text is filled with `after`, which must make no difference. */
static bool rewrite(struct bytes text, char after, struct buffer *out, struct error *err)
{
    char *copy = memory_new(text.size + BUFFER_SLACK_BYTES, 1);
    memset(copy, after, text.size + BUFFER_SLACK_BYTES);
    memcpy(copy, text.data, text.size);
    struct json_parser *parser = json_parser_new();
    struct value value;
    bool ok = json_parse(parser, (struct bytes){copy, text.size}, &arena, &value, err);
    out->size = 0;
    if (ok)
        json_write(out, &value);
    json_parser_free(parser);
    free(copy);
    return ok;
}

static void documents_are_rewritten_compactly(void **state)
{
    static const char *const cases[][2] = {
        {" { \"a\" : [ 1.0 , true , null , \"x\" ] , \"b\" : { } } ", "{\"a\":[1,true,null,\"x\"],\"b\":{}}"},
        {"{\"\\u00e9\\\"\":\"\\ud834\\udd1e\\/\\u0000\\u001f\\t\\\\\"}",
         "{\"é\\\"\":\"𝄞/\\u0000\\u001f\\t\\\\\"}"},
        {"\"a long text, with \\\"quotes\\\" far in!\"", "\"a long text, with \\\"quotes\\\" far in!\""},
        {"{\"\":\"\"}", "{\"\":\"\"}"},
        {"[[],[[]]]", "[[],[[]]]"},
        {" false\n", "false"},
        {"-1e2", "-100"},
    };
    (void)state;
    struct buffer out = {0};
    struct error err;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_ok(rewrite(bytes_of(cases[i][0]), '1', &out, &err), err);
        assert_bytes(buffer_bytes(&out), cases[i][1]);
    }
    buffer_free(&out);
}

static void bad_documents_are_refused_whatever_follows_them(void **state)
{
    static const char *const cases[][2] = {
        {"", "no value"},
        {"[1,]", "missing"},
        {"{\"a\":1,}", "misplaced"},
        {"{\"a\":}", "missing"},
        {"[[1]", "closing bracket"},
        {"{\"a\":{}", "closing bracket"},
        {"{\"a\":[1}}", "misplaced"},
        {"{\"a\":\"b\":1}", "misplaced"},
        {"{}{}", "more follows"},
        {"\"a\" \"b\"", "more follows"},
        {"[01]", "number"},
        {"1 2", "number"},
        {"[nul]", "word"},
        {"[NaN]", "word"},
        {"[truex]", "word"},
        {"[\"a]", "closing quote"},
        {"[\"\t\"]", "control"},
        {"[\"\\x\"]", "escape"},
        {"[\"\\ud800\"]", "surrogate"},
        {"[\"\\udc00\"]", "surrogate"},
        {"[\"\xe9\"]", "--encoding"},
        {"[{\"k\":1,\"\\u006b\":1}]", "\"k\" is repeated"},
    };
    (void)state;
    struct buffer out = {0};
    struct error err;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        for (const char *after = " ,]}\""; *after; after++) {
            if (rewrite(bytes_of(cases[i][0]), *after, &out, &err))
                fail_msg("%s was accepted", cases[i][0]);
            assert_error(&err, ERROR_INPUT, cases[i][1]);
        }
    }
    buffer_free(&out);
}

static void nesting_has_a_limit(void **state)
{
    (void)state;
    char text[2 * (LIMIT_NESTING + 1)];
    memset(text, '[', LIMIT_NESTING + 1);
    memset(text + LIMIT_NESTING + 1, ']', LIMIT_NESTING + 1);
    struct buffer out = {0};
    struct error err;
    assert_ok(rewrite((struct bytes){text + 1, sizeof text - 2}, ' ', &out, &err), err);
    assert_false(rewrite((struct bytes){text, sizeof text}, ' ', &out, &err));
    assert_error(&err, ERROR_INPUT, "64");
    buffer_free(&out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_have_one_spelling),
        cmocka_unit_test(binary_numbers_are_their_shortest_decimal),
        cmocka_unit_test(unscaled_integers_agree_with_their_text),
        cmocka_unit_test(numbers_order_and_round),
        cmocka_unit_test(documents_are_rewritten_compactly),
        cmocka_unit_test(bad_documents_are_refused_whatever_follows_them),
        cmocka_unit_test(nesting_has_a_limit),
    };
    return cmocka_run_group_tests(tests, NULL, reset_arena);
}
