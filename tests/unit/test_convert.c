#include "support.h"

#include <time.h>

#include "base/memory.h"
#include "row/calendar.h"
#include "row/convert.h"
#include "json/write.h"

/* `want` is JSON, or "!" and words of the error. */
struct conversion {
    const char *text, *want;
    struct convert_options options;
};

static char *zero_day[] = {"0000-00-00"};

static void check(enum type_kind kind, const struct conversion *cases, size_t count)
{
    struct json_parser *parser = json_parser_new();
    struct arena arena = {0};
    struct buffer got = {0};
    for (size_t i = 0; i < count; i++) {
        struct value value = value_of(VALUE_TEXT, bytes_of(cases[i].text));
        struct error err;
        got.size = 0;
        bool ok = convert_value(&value, kind, &cases[i].options, parser, &arena, &err);
        if (ok)
            json_write(&got, &value);
        else
            buffer_format(&got, "%s; %s", err.message, err.hint);
        const char *result = buffer_string(&got), *want = cases[i].want;
        if (want[0] == '!' ? ok || !strstr(result, want + 1) : strcmp(result, want) != 0)
            fail_msg("%s gave %s", cases[i].text, result);
    }
    buffer_free(&got);
    arena_free(&arena);
    json_parser_free(parser);
}

static void numbers(void **state)
{
    static const struct conversion cases[] = {
        {" 1.50 ", "1.5"},
        {"+7", "7"},
        {"007", "7"},
        {"00", "0"},
        {".5", "0.5"},
        {"-.5", "-0.5"},
        {"5.", "5"},
        {"1.2E+03", "1200"},
        {"1,2e3", "1200"},
        {"1.234", "1.234"},
        {"1,5", "1.5"},
        {"0,125", "0.125"},
        {"1234,567", "1234.567"},
        {"1,234.5", "1234.5"},
        {"1.234,5", "1234.5"},
        {"1,234,567", "1234567"},
        {"1.234.567", "1234567"},
        {"1 234,567", "1234.567"},
        {"1\u202f234", "1234"},
        {"1'234.5", "1234.5"},
        {"12,34,567", "1234567"},
        {"(12.5)", "-12.5"},
        {"12-", "-12"},
        {"\u22123", "-3"},
        {"-$1,200.00", "-1200"},
        {"($5)", "-5"},
        {"9,90\u00a0€", "9.9"},
        {" ", "null"},
        {"nan", "\"NaN\""},
        {"-inf", "\"-Infinity\""},
        {"1,234", "!--decimal-mark"},
        {"1,234", "1234", {.decimal_mark = '.'}},
        {"1,234", "1.234", {.decimal_mark = ','}},
        {"1.234", "1234", {.decimal_mark = ','}},
        {"1.5", "!not a number", {.decimal_mark = ','}},
        {"1,5", "!not a number", {.decimal_mark = '.'}},
        {"12.000", "!--decimal-mark", {.point_may_group = true}},
        {"12.50", "12.5", {.point_may_group = true}},
        {"12.000", "12", {.decimal_mark = '.', .point_may_group = true}},
        {"1.2.3", "!not a number"},
        {"1 2", "!not a number"},
        {"--1", "!not a number"},
        {"-", "!--null"},
        {".", "!not a number"},
        {"e5", "!not a number"},
        {"12 kg", "!not a number"},
        {"5%", "!percentage"},
    };
    (void)state;
    check(TYPE_NUMBER, cases, COUNT_OF(cases));
}

static void booleans_and_json(void **state)
{
    static const struct conversion booleans[] = {{"TRUE", "true"}, {"f", "false"}, {"Yes", "true"},
                                                 {"0", "false"},   {"on", "true"}, {"2", "!not a boolean"}};
    static const struct conversion documents[] = {
        {"{\"a\": 1.0}", "{\"a\":1}"}, {"null", "null"}, {"\"x\"", "\"x\""}, {"{a}", "!not valid JSON"}};
    (void)state;
    check(TYPE_BOOLEAN, booleans, COUNT_OF(booleans));
    check(TYPE_JSON, documents, COUNT_OF(documents));
}

#define DAY "\"2024-03-14\""

static void dates(void **state)
{
    static const struct conversion cases[] = {
        {"2024-03-14", DAY},
        {"2024/3/14", DAY},
        {"20240314", DAY},
        {"14/03/2024", DAY},
        {"3/14/2024", DAY},
        {"14.3.2024", DAY},
        {"14-MAR-2024", DAY},
        {"14MAR2024", DAY},
        {"March 14th, 2024", DAY},
        {"Thursday, 14 Mar. 2024", DAY},
        {"2024-03-14 00:00:00", DAY},
        {"2024-03-14T00:00:00+09:00", DAY},
        {"4 Mar 2024", "\"2024-03-04\""},
        {"03/03/2024", "\"2024-03-03\""},
        {"03/04/2024", "!--date-format"},
        {"14/03/24", "!century"},
        {"2009", "!--date-format"},
        {"2024-03", "!not a whole date"},
        {"March 2024", "!not a whole date"},
        {"2023-02-29", "!no such day"},
        {"2024-03-14 10:00", "!timestamp"},
        {"03/04/2024", "\"2024-04-03\"", {"%d/%m/%Y"}},
        {"03/04/2024", "\"2024-03-04\"", {"%m/%d/%Y"}},
        {"03/04/2024", "\"2024-04-03\"", {"%d/%m/%Y %H:%M"}},
        {"14/03/24", DAY, {"%d/%m/%y"}},
        {"2024-03-14", DAY, {"%d/%m/%Y"}},
        {"03/14/2024", "!no such day", {"%d/%m/%Y"}},
        {"14/03/24", "!century", {"%d/%m/%Y"}},
        {"2009", "!not a whole date", {"%Y"}},
        {"2024-03-04", "\"2024-04-03\"", {"%Y-%d-%m", .from_csv = true}},
        {"2024-03-04", "!ambiguous", {"%Y-%d-%m"}},
        {"0044-03-15 BC", "\"-0043-03-15\""},
        {"infinity", "\"infinity\""},
        {"0000-00-00", "null", {.nulls = {zero_day, 1}}},
    };
    (void)state;
    check(TYPE_DATE, cases, COUNT_OF(cases));
}

#define NOON "\"2024-03-14T12:00:00Z\""

static void timestamps(void **state)
{
    static const struct conversion cases[] = {
        {"2024-03-14T12:00:00Z", NOON},
        {"2024-03-14 13:00:00.000+01:00", NOON},
        {"2024-03-14 07:00:00-05", NOON},
        {"2024-03-14 17:30 +0530", NOON},
        {"2024-03-14 12:00:00 UTC", NOON},
        {"2024-03-14T12:00", NOON},
        {"20240314T120000Z", NOON},
        {"3/14/2024 12:00 PM", NOON},
        {"Thu, 14 Mar 2024 12:00:00 GMT", NOON},
        {"3/14/2024, 12:00:00 am", "\"2024-03-14T00:00:00Z\""},
        {"2024-03-14", "\"2024-03-14T00:00:00Z\""},
        {"9999-12-31 23:59:59,123456789", "\"9999-12-31T23:59:59.123456789Z\""},
        {"2024-03-14 12:00:00.0000000001", "!nanosecond"},
        {"2024-03-14 12", "!not a whole"},
        {"2024-03-14 25:00", "!not a whole"},
        {"2024-03-14 12:00 IST", "!not a whole"},
        {"1710417600", "!%s"},
        {"1710417600", NOON, {"%s"}},
        {"1710417600000", NOON, {"%Q"}},
        {"1710417600000", "!not a whole", {"%s"}},
        {"-750", "\"1969-12-31T23:59:59.25Z\"", {"%Q"}},
        {"14/03/24 12:00", NOON, {"%d/%m/%y"}},
        {"14.03.24 13h00m00.50 +0100", "\"2024-03-14T12:00:00.5Z\"", {"%d.%m.%y %Hh%Mm%S.%f %z"}},
        {"14-MAR-24 01.05.09.250000 PM", "\"2024-03-14T13:05:09.25Z\"", {"%d-%b-%y %I.%M.%S.%f %p"}},
        {"PM 01:05:09.25 14/03/24", "\"2024-03-14T13:05:09.25Z\"", {"%p %I:%M:%S.%f %d/%m/%y"}},
        {"14/03/24 12:05:09.25 AM", "\"2024-03-14T00:05:09.25Z\"", {"%d/%m/%y %I:%M:%S.%f %p"}},
        {"14/03/24 01:05 PM", "\"2024-03-14T13:05:00Z\"", {"%d/%m/%y %H:%M %p"}},
        {"14/03/24 13:05 PM", "\"2024-03-14T13:05:00Z\"", {"%d/%m/%y %H:%M %p"}},
        {"14/03/24 13:05 AM", "!century", {"%d/%m/%y %H:%M %p"}},
        {"14/03/24 12:00 p.m.", NOON, {"%d/%m/%y %I:%M"}},
        {"14/03/24 12:00", "!no AM or PM", {"%d/%m/%y %I:%M"}},
        {"+0100 13:00:00.0 14/03/24", NOON, {"%z %T.%f %d/%m/%y"}},
        {"14/03/24 13:00 +0100 +0200", "!century", {"%d/%m/%y %R %z"}},
        {"Thu Mar 14 12:00:00 GMT 2024", NOON, {"%a %b %d %T %Z %Y"}},
        {"Thu Mar 14 12:00:00 CET 2024", "!not a whole", {"%a %b %d %T %Z %Y"}},
        {"19 12:00:00.5 24-03-14", "\"1924-03-14T12:00:00.5Z\"", {"%C %T.%f %y-%m-%d"}},
        {"074 12:00:00.0 2024", NOON, {"%j %T.%f %Y"}},
        {"2023 366", "!no such day", {"%Y %j"}},
        {"2024 11 Thu 12", NOON, {"%Y %W %a %H"}},
        {"2024 10 4 12", NOON, {"%Y %U %w %H"}},
        {"/Date(1710417600000+0100)/", NOON, {"/Date(%Q%z)/"}},
        {"-1.25", "\"1969-12-31T23:59:58.75Z\"", {"%s.%f"}},
        {"14/03/24 12:00.5", "!century", {"%d/%m/%y %H:%M"}},
        {"14/03/24 05:09", "!century", {"%d/%m/%y %M:%S"}},
        {"14/03/24 12:00:00.5.25", "!century", {"%d/%m/%y %T.%f"}},
        {"14/03/24 12 %f", NOON, {"%d/%m/%y %H %%f"}},
        {"14032412", NOON, {"%d%m%y%H"}},
        {"90324", "!not a whole", {"%d%m%y"}},
        {"03/04/2024 12:00", "\"2024-04-03T12:00:00Z\"", {"%-d.%-m.%Y"}},
        {"2024/03/04", "!ambiguous", {"%Y/%d/%m %H:%M"}},
        {"0001-01-01 00:00:00+01", "\"0000-12-31T23:00:00Z\""},
        {"0001-12-31 23:00:00+00 BC", "\"0000-12-31T23:00:00Z\""},
        {"9999-12-31 23:59:59-05", "\"+10000-01-01T04:59:59Z\""},
        {"10000-01-01 04:59:59+00", "\"+10000-01-01T04:59:59Z\""},
        {"-0044-03-15T00:00:00.1234567Z", "\"-0044-03-15T00:00:00.1234567Z\""},
        {"Infinity", "\"infinity\"", {"%d/%m/%Y"}},
        {"-infinity", "\"-infinity\""},
    };
    (void)state;
    check(TYPE_TIMESTAMP, cases, COUNT_OF(cases));
}

static void other_kinds_convert_by_their_text(void **state)
{
    (void)state;
    struct arena arena = {0};
    struct error err;
    struct value one = value_of(VALUE_NUMBER, BYTES("1"));
    assert_ok(convert_value(&one, TYPE_BOOLEAN, &(struct convert_options){0}, NULL, &arena, &err), err);
    assert_int_equal(one.kind, VALUE_TRUE);
    assert_ok(convert_value(&one, TYPE_TEXT, &(struct convert_options){0}, NULL, &arena, &err), err);
    assert_int_equal(one.kind, VALUE_TEXT);
    assert_bytes(value_bytes(&one), "true");
    arena_free(&arena);
}

static void the_calendar_agrees_with_the_c_library(void **state)
{
    (void)state;
    uint64_t seed = 5;
    struct arena arena = {0};
    for (int i = 0; i < 5000; i++) {
        time_t seconds = (time_t)random_below(&seed, 280000000000) - 30000000000;
        struct tm fields;
        char want[32];
        assert_true(strftime(want, sizeof want, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&seconds, &fields)));
        struct value text = calendar_text((struct type){TYPE_TIMESTAMP, 0, 3}, seconds * 1000, &arena);
        assert_bytes(value_bytes(&text), want);
    }
    arena_free(&arena);
}

static void every_number_has_a_spelling_of_its_own(void **state)
{
    (void)state;
    uint64_t seed = 9;
    struct arena arena = {0};
    int64_t back;
    for (int i = 0; i < 20000; i++) {
        struct type type = {TYPE_DATE + i % 4, 0, 3 + i % 3 * 3};
        int64_t number = (int64_t)random_below(&seed, UINT64_MAX) >> random_below(&seed, 64);
        if (i < 24)
            number = i < 12 ? INT64_MIN : INT64_MAX;
        struct value text = calendar_text(type, number, &arena);
        assert_true(calendar_number(type, value_bytes(&text), &back));
        assert_int_equal(back, number);
    }
    assert_false(calendar_number((struct type){TYPE_DATE}, BYTES("2024-3-14"), &back));
    assert_false(calendar_number((struct type){TYPE_TIME, 0, 3}, BYTES("12:00:00.0001"), &back));
    assert_false(calendar_number((struct type){TYPE_TIMESTAMP, 0, 9}, BYTES("9999-12-31T00:00:00Z"), &back));
    arena_free(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers),
        cmocka_unit_test(booleans_and_json),
        cmocka_unit_test(dates),
        cmocka_unit_test(timestamps),
        cmocka_unit_test(other_kinds_convert_by_their_text),
        cmocka_unit_test(the_calendar_agrees_with_the_c_library),
        cmocka_unit_test(every_number_has_a_spelling_of_its_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
