#include "support.h"

#include "base/memory.h"
#include "io/token.h"

enum { NOW_MS = 1000000 };

/* The claims are {"exp":1060,"sub":"a>>>b"}, whose base64url has a character that base64 lacks. */
#define JWT "e30.eyJleHAiOjEwNjAsInN1YiI6ImE-Pj5iIn0."

static void reads_a_token_and_its_expiry(void **state)
{
    (void)state;
    static const struct {
        const char *output, *token;
        int64_t expires_ms;
    } cases[] = {
        {"opaque\n", "opaque", NOW_MS + 300000},
        {"has.dots.too", "has.dots.too", NOW_MS + 300000},
        {JWT "\r\n", JWT, 1060000},
        {"{\"access_token\": \"abc\", \"expires_in\": 20}", "abc", NOW_MS + 20000},
        {"{\"access_token\": \"" JWT "\"}", JWT, 1060000},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer token = {0};
        struct error err = {0};
        int64_t expires_ms;
        assert_ok(token_parse(bytes_of(cases[i].output), NOW_MS, &token, &expires_ms, &err), err);
        assert_bytes(buffer_bytes(&token), cases[i].token);
        assert_int_equal(expires_ms, cases[i].expires_ms);
        buffer_free(&token);
    }
}

static void refuses_other_output_without_quoting_it(void **state)
{
    (void)state;
    static const struct {
        const char *output, *words;
    } cases[] = {
        {"", "one token"},
        {"Signed in\nhunter2", "one token"},
        {"{\"error\": \"hunter2\"}", "access_token"},
        {"{\"access_token\":\"hunter2", "access_token"},
        {JWT, "expired"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer token = {0};
        struct error err = {0};
        int64_t expires_ms;
        assert_false(token_parse(bytes_of(cases[i].output), 1060000, &token, &expires_ms, &err));
        assert_error(&err, ERROR_SYSTEM, cases[i].words);
        assert_null(strstr(err.message, "hunter2"));
        buffer_free(&token);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_a_token_and_its_expiry),
        cmocka_unit_test(refuses_other_output_without_quoting_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
