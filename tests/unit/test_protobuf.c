/* The wire format as no serializer writes it, and schemas that cannot be used. */
#include "support.h"

#include "base/memory.h"
#include "codec/protobuf/file.h"
#include "codec/protobuf/message.h"
#include "json/write.h"

#define PROTO3(fields) "syntax = 'proto3'; message M { " fields " } message P { int32 x = 1; int32 y = 2; }"
#define PROTO2(fields) "syntax = 'proto2'; message M { " fields " }"
#define WITH(file, type)                                                                                     \
    "syntax = 'proto3'; import 'google/" file ".proto'; message M { google." type " a = 1; }"

/* `data` starts with its message indexes. *out is JSON. */
static bool decode(const char *text, struct bytes data, struct buffer *out, struct error *err)
{
    const struct strings none = {0};
    struct proto_file *file = NULL;
    struct arena arena = {0};
    const struct schema *schema;
    struct value value;
    data = arena_copy(&arena, data);
    bool ok = proto_file_compile(bytes_of(text), &none, &none, &file, err) &&
              proto_file_select(file, &data, &schema, err) && proto_decode(schema, data, &arena, &value, err);
    out->size = 0;
    if (ok)
        json_write(out, &value);
    proto_file_free(file);
    arena_free(&arena);
    return ok;
}

/* `wanted` is a JSON object, or else words of the error. */
static const struct {
    const char *name, *schema, *hex, *wanted;
} cases[] = {
    {"the last scalar wins", PROTO3("int32 a = 1;"), "0008010802", "{\"a\":2}"},
    {"packed and unpacked items join", PROTO3("repeated int32 a = 1;"), "0008010a0202030804",
     "{\"a\":[1,2,3,4]}"},
    {"a message's parts merge", PROTO3("P a = 1;"), "000a0208010a021002", "{\"a\":{\"x\":1,\"y\":2}}"},
    {"a oneof keeps its last member", PROTO3("oneof o { P a = 1; int32 b = 2; }"), "000a0208011005",
     "{\"a\":null,\"b\":5}"},
    {"a oneof forgets a member's earlier parts", PROTO3("oneof o { P a = 1; int32 b = 2; }"),
     "000a02080110050a0210020a00", "{\"a\":{\"x\":0,\"y\":2},\"b\":null}"},
    {"a map's last entry wins", PROTO3("map<string, int32> a = 1;"), "000a050a016b10010a050a016b1002",
     "{\"a\":{\"k\":2}}"},
    {"an empty entry has zeros", PROTO3("map<bool, P> a = 1;"), "000a00",
     "{\"a\":[{\"key\":false,\"value\":{\"x\":0,\"y\":0}}]}"},
    {"unknown fields and groups are skipped", PROTO3("int32 a = 9;"), "000a0100130801144807", "{\"a\":7}"},
    {"a group is a message", PROTO2("optional group A = 1 { optional int32 x = 2; }"), "000b10030c",
     "{\"a\":{\"x\":3}}"},
    {"a default does not replace null", PROTO2("optional int32 a = 1 [default = 5];"), "00", "{\"a\":null}"},
    {"an alias has its first name", PROTO3("enum E { option allow_alias = true; A = 0; B = 0; } E a = 1;"),
     "00", "{\"a\":\"A\"}"},
    {"indexes in text do not count maps", PROTO3("map<string, int32> a = 1; message N { bool b = 1; }"),
     "040000", "{\"b\":false}"},
    {"options need no import",
     "syntax = 'proto3'; import 'confluent/meta.proto'; message M { int32 a = 1 [(confluent.field_meta) = { "
     "doc: 'x' }]; }",
     "00", "{\"a\":0}"},
    {"a partial date stays an object", WITH("type/date", "type.Date"), "000a021003",
     "{\"a\":{\"year\":0,\"month\":3,\"day\":0}}"},
    {"a decimal may have leading zeros", WITH("type/decimal", "type.Decimal"), "000a070a052d3030372e",
     "{\"a\":-7}"},
    {"a point is no decimal", WITH("type/decimal", "type.Decimal"), "000a030a012e", "not a number"},
    {"nanos within a second", WITH("protobuf/timestamp", "protobuf.Timestamp"), "000a06108094ebdc03",
     "nanos"},
    {"a required field", PROTO2("required int32 a = 1;"), "00", "required field a"},
    {"a wrong wire type", PROTO3("string a = 1;"), "000801", "wrong wire type"},
    {"text is UTF-8", PROTO3("string a = 1;"), "000a01ff", "UTF-8"},
    {"a cut string", PROTO3("string a = 1;"), "000a0261", "cut short"},
    {"a cut packed item", PROTO3("repeated fixed32 a = 1;"), "000a03000000", "cut short"},
    {"a group with no end", PROTO3(""), "000b", "cut short"},
    {"field number 0", PROTO3(""), "000000", "malformed"},
    {"no indexes", PROTO3(""), "", "message indexes"},
    {"an index past the end", PROTO3(""), "0204", "message indexes"},
    {"an undefined type", PROTO3("Missing a = 1;"), "00", "Missing"},
    {"bad syntax", "syntax = 'proto3';\nmessage {", "00", "line 2"},
    {"editions", "edition = '2023'; message M {}", "00", "editions"},
};

static void records_read_as_the_specification_says(void **state)
{
    (void)state;
    struct buffer data = {0}, json = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err;
        buffer_reserve(&data, 0);
        data.size = 0;
        assert_true(text_from_hex(&data, bytes_of(cases[i].hex)));
        bool ok = decode(cases[i].schema, buffer_bytes(&data), &json, &err);
        if (cases[i].wanted[0] == '{'
                ? !ok || strcmp(buffer_string(&json), cases[i].wanted) != 0
                : ok || err.kind != ERROR_INPUT || !strstr(err.message, cases[i].wanted))
            fail_msg("%s: %s", cases[i].name, ok ? buffer_string(&json) : err.message);
    }
    buffer_free(&data);
    buffer_free(&json);
}

static void nesting_stops_at_the_limit(void **state)
{
    (void)state;
    struct buffer inner = {0}, data = {0}, json = {0};
    struct error err;
    for (int levels = 2; levels <= LIMIT_NESTING + 1; levels++) {
        buffer_set(&data, BYTES("\0\x0a"));
        buffer_add_sized(&data, buffer_bytes(&inner));
        buffer_set(&inner, bytes_from(buffer_bytes(&data), 1));
        if (levels >= LIMIT_NESTING)
            assert_int_equal(decode(PROTO3("M a = 1;"), buffer_bytes(&data), &json, &err),
                             levels == LIMIT_NESTING);
    }
    assert_error(&err, ERROR_INPUT, "nesting limit");

    data.size = 0;
    for (int i = 0; i < 100000; i++)
        buffer_add_string(&data, "message M {");
    assert_false(decode(buffer_string(&data), BYTES("\0"), &json, &err));
    assert_error(&err, ERROR_INPUT, "nesting limit");
    buffer_free(&inner);
    buffer_free(&data);
    buffer_free(&json);
}

static void fields_that_take_no_bytes_count_towards_the_limit(void **state)
{
    (void)state;
    struct buffer text = {0}, data = {0}, json = {0};
    struct error err;
    buffer_format(&text, "syntax = 'proto3'; message M { repeated M a = 1; int32 b%01000d = 2; }", 0);
    buffer_add_char(&data, 0);
    for (int i = 0; i < 20000; i++)
        buffer_add_bytes(&data, BYTES("\x0a\0"));
    assert_false(decode(buffer_string(&text), buffer_bytes(&data), &json, &err));
    assert_error(&err, ERROR_INPUT, "16 MiB");
    buffer_free(&text);
    buffer_free(&data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_read_as_the_specification_says),
        cmocka_unit_test(nesting_stops_at_the_limit),
        cmocka_unit_test(fields_that_take_no_bytes_count_towards_the_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
