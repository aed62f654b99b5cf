/* Avro schemas, logical types and limits. In the tables a ' stands for a ". */
#include <stdlib.h>

#include "base/memory.h"
#include "codec/avro/datum.h"
#include "codec/connect/envelope.h"
#include "support.h"
#include "json/write.h"

#define LOGICAL(type, name) "{'type':'" type "','logicalType':'" name "'}"
#define NAMED(type, name) "{'type':'" type "','connect.name':'" name "'}"
#define ARRAY(items) "{'type':'array','items':" items "}"
#define RECORD(type) "{'type':'record','name':'R','fields':[{'name':'a','type':" type "}]}"
#define FIXED(size, more) "{'type':'fixed','name':'F','size':" size more "}"

/* Holds the quoted texts of one test. */
static struct arena texts;

static struct bytes quoted(const char *text)
{
    struct bytes copy = arena_copy(&texts, bytes_of(text));
    for (char *at = (char *)copy.data; (at = strchr(at, '\''));)
        *at = '"';
    return copy;
}

static int free_texts(void **state)
{
    (void)state;
    arena_free(&texts);
    return 0;
}

struct datum_case {
    const char *name, *schema, *hex;
    const char *want; /* JSON, or after a ! the words of the error */
};

static const struct datum_case datum_cases[] = {
    {"the lowest long", "'long'", "ffffffffffffffffff01", "-9223372036854775808"},
    {"a float is its shortest decimal", "'float'", "cdcccc3d", "0.1"},
    {"NaN is text", "'double'", "000000000000f87f", "'NaN'"},
    {"bytes are base64", "'bytes'", "0400ff", "'AP8='"},
    {"a null stays null",
     "{'type':'record','name':'R','fields':[{'name':'a','type':['int','null'],'default':5}]}", "02",
     "{'a':null}"},
    {"blocks with a size", ARRAY("'int'"), "03040204020600", "[1,2,3]"},
    {"a decimal", "{'type':'bytes','logicalType':'decimal','precision':5,'scale':2}", "04ff6a", "-1.5"},
    {"a fixed decimal", FIXED("3", ",'logicalType':'decimal','precision':5"), "000100", "256"},
    {"a big-decimal", LOGICAL("bytes", "big-decimal"), "06020f02", "1.5"},
    {"a date", LOGICAL("int", "date"), "01", "'1969-12-31'"},
    {"a time", LOGICAL("int", "time-millis"), "b817", "'00:00:01.5'"},
    {"an instant", LOGICAL("long", "timestamp-nanos"), "01", "'1969-12-31T23:59:59.999999999Z'"},
    {"a local timestamp", LOGICAL("long", "local-timestamp-micros"), "02", "'1970-01-01T00:00:00.000001'"},
    {"a fixed UUID", FIXED("16", ",'logicalType':'uuid'"), "000102030405060708090a0b0c0d0e0f",
     "'00010203-0405-0607-0809-0a0b0c0d0e0f'"},
    {"a duration", FIXED("12", ",'logicalType':'duration'"), "0100000002000000dc050000", "'P1M2DT1.5S'"},
    {"a whole duration", FIXED("12", ",'logicalType':'duration'"), "000000000000000010270000", "'P0M0DT10S'"},
    {"an unknown logical type", LOGICAL("int", "parsecs"), "02", "1"},
    {"a logical type that does not suit", LOGICAL("long", "date"), "02", "1"},
    {"Debezium's timestamp has no zone", NAMED("long", "io.debezium.time.Timestamp"), "00",
     "'1970-01-01T00:00:00'"},
    {"Debezium's JSON", NAMED("string", "io.debezium.data.Json"), "0a5b312e305d", "[1]"},
    {"JSON that is none stays text", LOGICAL("string", "json"), "025b", "'['"},
    {"a real name",
     "{'type':'record','name':'R','fields':[{'name':'a_b','snapcdc.name':'a b','type':'int'}]}", "02",
     "{'a b':1}"},
    {"a name in a namespace", "{'type':'record','name':'n.R','fields':[{'name':'a','type':['null','R']}]}",
     "0200", "{'a':{'a':null}}"},

    {"a cut string", "'string'", "0661", "!ends inside"},
    {"bytes left over", "'int'", "0202", "!1 bytes follow"},
    {"a negative length", "'bytes'", "01", "!negative"},
    {"a huge length", "'string'", "feffffffffffffff7f", "!16 MiB"},
    {"a long of 65 bits", "'long'", "ffffffffffffffffff03", "!64 bits"},
    {"an int of 33 bits", "'int'", "8080808010", "!32 bits"},
    {"a boolean of 2", "'boolean'", "02", "!neither"},
    {"invalid UTF-8", "'string'", "12616161616161616180", "!UTF-8"},
    {"a symbol past the last", "{'type':'enum','name':'E','symbols':['a']}", "02", "!outside its enum"},
    {"a negative branch", "['null','int']", "01", "!outside its union"},
    {"a repeated key", "{'type':'map','values':'null'}", "040261026100", "!repeated"},
    {"endless nulls", ARRAY("'null'"), "feffffffffffffff7f", "!16 MiB"},
    {"the lowest count", ARRAY("'null'"), "ffffffffffffffffff0100", "!16 MiB"},
    {"a million nulls in three bytes", ARRAY("'null'"), "80897a00", "!claims 1000000 items"},
    {"a record that holds itself", RECORD("'R'"), "", "!nesting limit"},
    {"a decimal with no digits", "{'type':'bytes','logicalType':'decimal','precision':5}", "00",
     "!no digits"},

    {"an unknown type", RECORD("'Missing'"), "", "!field a: the type \"Missing\" is not defined"},
    {"a union in a union", "[['int']]", "", "!another union"},
    {"a negative size", FIXED("-1", ""), "", "!needs a size"},
    {"a repeated field",
     "{'type':'record','name':'R','fields':[{'name':'a','type':'int'},{'name':'a','type':'int'}]}", "",
     "!repeated"},
};

static void expect(const char *name, bool ok, const struct value *value, const struct error *err,
                   const char *want)
{
    struct buffer got = {0};
    if (ok)
        json_write(&got, value);
    else
        buffer_format(&got, "!%s", err->message);
    buffer_string(&got);
    if (want[0] == '!' ? ok || err->kind != ERROR_INPUT || !strstr(got.data, want + 1)
                       : strcmp(got.data, quoted(want).data) != 0)
        fail_msg("%s: got %s", name, got.data);
    buffer_free(&got);
}

static void check_datum(const char *name, struct bytes text, struct bytes data, const char *want)
{
    struct json_parser *parser = json_parser_new();
    struct schema *schema = NULL;
    struct value value;
    struct error err;
    bool ok = schema_compile(text, NULL, &schema, &err) &&
              datum_decode(schema, arena_copy(&texts, data), parser, &texts, &value, &err);
    expect(name, ok, &value, &err, want);
    schema_free(schema);
    json_parser_free(parser);
}

static void datums(void **state)
{
    (void)state;
    for (const struct datum_case *test = datum_cases; test < datum_cases + COUNT_OF(datum_cases); test++) {
        struct buffer data = {0};
        assert_true(text_from_hex(&data, bytes_of(test->hex)));
        check_datum(test->name, quoted(test->schema), buffer_bytes(&data), test->want);
        buffer_free(&data);
    }
}

/* Each level holds the one below twice, so no bytes at all stand for 2^40 nulls. */
static void a_schema_that_doubles_is_bounded(void **state)
{
    (void)state;
    char *text = memory_string("{'type':'record','name':'R0','fields':[{'name':'a','type':'null'}]}");
    for (int level = 1; level <= 40; level++) {
        char *outer = memory_format(
            "{'type':'record','name':'R%d','fields':[{'name':'a','type':%s},{'name':'b','type':'R%d'}]}",
            level, text, level - 1);
        free(text);
        text = outer;
    }
    check_datum("doubling", quoted(text), BYTES(""), "!16 MiB");
    struct schema *schema;
    struct error err;
    size_t size;
    assert_ok(schema_compile(quoted(text), NULL, &schema, &err), err);
    assert_int_equal(datum_measure(schema, BYTES(""), &size, &err), DATUM_BAD);
    schema_free(schema);
    free(text);
}

static void nesting_stops_at_the_limit(void **state)
{
    (void)state;
    struct json_parser *parser = json_parser_new();
    struct schema *schema;
    struct error err;
    struct row row;
    assert_ok(schema_compile(quoted(RECORD("['null','R']")), NULL, &schema, &err), err);
    for (size_t levels = LIMIT_NESTING; levels <= LIMIT_NESTING + 1; levels++) {
        char *data = arena_alloc(&texts, levels);
        memset(data, 2, levels);
        data[levels - 1] = 0;
        assert_int_equal(datum_decode_row(schema, (struct bytes){data, levels}, parser, &texts, &row, &err),
                         levels == LIMIT_NESTING);
    }
    assert_error(&err, ERROR_INPUT, "column a: the row is past the nesting limit of 64");
    schema_free(schema);
    json_parser_free(parser);
}

static void columns_have_types(void **state)
{
    (void)state;
    struct strings references = {0};
    strings_add(&references,
                quoted("{'type':'record','name':'shared.Place','fields':[{'name':'post code','type':" NAMED(
                    "int", "io.debezium.time.Date") "}]}"));
    struct schema *schema;
    struct error err;
    assert_ok(
        schema_compile(
            quoted("{'type':'record','name':'R','fields':["
                   "{'name':'pay','type':['null',{'type':'bytes','logicalType':'decimal','precision':9,'"
                   "scale':2}]},"
                   "{'name':'at','type':" LOGICAL(
                       "long", "timestamp-micros") "},"
                                                   "{'name':'home','type':['null','shared.Place']},"
                                                   "{'name':'either','type':['null','int','string']}]}"),
            &references, &schema, &err),
        err);
    const struct column *columns = schema->shape.columns.items;
    assert_int_equal(schema->shape.columns.count, 4);
    assert_true(columns[0].declared && columns[0].type.kind == TYPE_DECIMAL);
    assert_true(columns[0].type.precision == 9 && columns[0].type.scale == 2);
    assert_true(columns[1].type.kind == TYPE_TIMESTAMP && columns[1].type.scale == 6);
    assert_string_equal(columns[2].type.avro,
                        quoted("{'type':'record','name':'columns.home.Place','fields':[{'name':'post_code',"
                               "'snapcdc.name':'post code','type':" LOGICAL("int", "date") "}]}")
                            .data);
    assert_string_equal(columns[3].type.avro, "[\"int\",\"string\"]");
    schema_free(schema);
    strings_free(&references);
}

#define CONNECT(type, name) "{'type':'" type "','name':'" name "'}"
#define DECIMAL(scale)                                                                                       \
    "{'type':'bytes','name':'org.apache.kafka.connect.data.Decimal','parameters':{'scale':'" scale "'}}"
#define PAIR                                                                                                 \
    "{'type':'struct','fields':[{'field':'a','type':'int8'},{'field':'b','type':'string','default':'x'}]}"

static const struct {
    const char *name, *schema, *payload, *want;
} connect_cases[] = {
    {"a decimal", DECIMAL("2"), "'AJY='", "1.5"},
    {"a negative scale", DECIMAL("-2"), "'/w=='", "-100"},
    {"a decimal written as a number", DECIMAL("2"), "1.50", "1.5"},
    {"a variable scale",
     "{'type':'struct','name':'io.debezium.data.VariableScaleDecimal','fields':[{'field':'scale','type':'"
     "int32'},{'field':'value','type':'bytes'}]}",
     "{'scale':3,'value':'Bdw='}", "1.5"},
    {"a date", CONNECT("int32", "org.apache.kafka.connect.data.Date"), "1", "'1970-01-02'"},
    {"a time", CONNECT("int32", "org.apache.kafka.connect.data.Time"), "1500", "'00:00:01.5'"},
    {"a timestamp", CONNECT("int64", "org.apache.kafka.connect.data.Timestamp"), "-750",
     "'1969-12-31T23:59:59.25Z'"},
    {"nanoseconds", CONNECT("int64", "io.debezium.time.NanoTime"), "1", "'00:00:00.000000001'"},
    {"a zone becomes UTC", CONNECT("string", "io.debezium.time.ZonedTimestamp"),
     "'2026-03-01T01:00:00.500+02:00'", "'2026-02-28T23:00:00.5Z'"},
    {"infinity stays", CONNECT("string", "io.debezium.time.ZonedTimestamp"), "'infinity'", "'infinity'"},
    {"a widened float", "{'type':'float'}", "0.10000000149011612", "0.1"},
    {"a double with a needless digit", "{'type':'double'}", "2.0000000000000001E-3", "0.002"},
    {"NaN", "{'type':'double'}", "'NaN'", "'NaN'"},
    {"members in any order, and no default", PAIR, "{'b':null,'a':1}", "{'a':1,'b':null}"},
    {"a map", "{'type':'map','keys':{'type':'string'},'values':" DECIMAL("1") "}", "{'k':'Dw=='}",
     "{'k':1.5}"},
    {"a map of numbers", "{'type':'map','keys':{'type':'int32'},'values':{'type':'string'}}", "[[1,'a']]",
     "[{'key':1,'value':'a'}]"},
    {"an array", "{'type':'array','items':" DECIMAL("0") "}", "['AQ==',null]", "[1,null]"},
    {"text for a number", "{'type':'int32'}", "'1'", "!does not fit"},
    {"a fraction for an integer", "{'type':'int64'}", "1.5", "!does not fit"},
    {"bad base64", "{'type':'bytes'}", "'*'", "!does not fit"},
    {"a member with no field", PAIR, "{'c':1}", "!no field \"c\""},
    {"an unknown type", "{'type':'array','items':{'type':'int128'}}", "[]", "!int128"},
};

/* The second spelling meets a known schema, and the others cannot take that short cut. */
static void connect_payloads(void **state)
{
    (void)state;
    struct connect *connect = connect_new();
    for (size_t i = 0; i < COUNT_OF(connect_cases); i++) {
        const char *schema = connect_cases[i].schema, *payload = connect_cases[i].payload;
        char *spellings[] = {memory_format("{'schema':%s,'payload':%s}", schema, payload),
                             memory_format("{'schema':%s,'payload':%s}\r\n", schema, payload),
                             memory_format(" { 'schema' : %s , 'payload' : %s } ", schema, payload),
                             memory_format("{'payload':%s,'schema':%s}", payload, schema)};
        for (size_t j = 0; j < COUNT_OF(spellings); j++) {
            struct bytes text = quoted(spellings[j]);
            const struct schema *compiled;
            struct value value;
            struct error err;
            assert_true(connect_may_be_envelope(text));
            enum connect_result result = connect_read_value(connect, &text, &value, &compiled, &err);
            assert_int_not_equal(result, CONNECT_PLAIN);
            expect(connect_cases[i].name, result == CONNECT_READ, &value, &err, connect_cases[i].want);
            free(spellings[j]);
        }
    }
    connect_free(connect);
}

static void what_is_no_envelope_is_plain(void **state)
{
    (void)state;
    static const char *const documents[] = {
        "{'schema':" PAIR ",'payload':{'a':1},'id':1}",
        "{'schema':" PAIR ",'payload':{'a':1}",
        "{'schema':{'type':'object'},'payload':{}}",
        "{'schema':'public','payload':{}}",
    };
    struct connect *connect = connect_new();
    struct error err;
    struct row row;
    struct bytes text = quoted("{'schema':" PAIR ",'payload':{'a':1}}");
    assert_int_equal(connect_read_row(connect, &text, &row, &err), CONNECT_READ);
    for (size_t i = 0; i < COUNT_OF(documents); i++) {
        text = quoted(documents[i]);
        assert_int_equal(connect_read_row(connect, &text, &row, &err), CONNECT_PLAIN);
        assert_bytes(text, quoted(documents[i]).data);
    }
    text = quoted("{'schema':null,'payload':{'a':1}}");
    assert_int_equal(connect_read_row(connect, &text, &row, &err), CONNECT_PLAIN);
    assert_bytes(text, "{\"a\":1}");
    connect_free(connect);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(datums),
        cmocka_unit_test(a_schema_that_doubles_is_bounded),
        cmocka_unit_test(nesting_stops_at_the_limit),
        cmocka_unit_test(columns_have_types),
        cmocka_unit_test(connect_payloads),
        cmocka_unit_test(what_is_no_envelope_is_plain),
    };
    return cmocka_run_group_tests(tests, NULL, free_texts);
}
