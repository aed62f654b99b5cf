/* Kafka records as rows. */
#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"
#include "codec/registry/client.h"
#include "source/records.h"
#include "support.h"
#include "json/write.h"

#define ENVELOPE(payload)                                                                                    \
    "{\"schema\":{\"type\":\"struct\",\"fields\":[{\"field\":\"id\",\"type\":\"int32\"},"                    \
    "{\"field\":\"v\",\"type\":\"string\"}]},\"payload\":" payload "}"

static char *id[] = {"id"};

/* A bad row is "!", its trusted cells and its error. */
static void add_row(struct buffer *out, enum decoded decoded, const struct row *row, const struct error *err)
{
    size_t count = decoded != DECODED_ROW ? row->trusted
                   : row->order           ? row->order_count
                                          : row->shape->columns.count;
    buffer_add_string(out, decoded == DECODED_ROW ? "(" : "!(");
    for (size_t i = 0; i < count; i++) {
        size_t cell = decoded == DECODED_ROW && row->order ? row->order[i] : i;
        buffer_format(out, "%s%s=", i ? " " : "", row->shape->columns.items[cell].name.data);
        json_write(out, &row->cells[cell]);
    }
    buffer_format(out, ")%s", decoded == DECODED_ROW ? "" : err->message);
}

/* Also decodes each row again from its span alone. */
static void assert_rows(const struct batch *batch, const char *want)
{
    struct decoder *decoder = batch->codec->open(batch->codec), *again = batch->codec->open(batch->codec);
    struct buffer got = {0}, got_again = {0};
    struct error err;
    struct row row;
    decoder->start(decoder, buffer_bytes(&batch->data), 0);
    for (enum decoded decoded; (decoded = decoder->next(decoder, &row, &err)) != DECODED_END;) {
        assert_int_not_equal(decoded, DECODED_FAILED);
        add_row(&got, decoded, &row, &err);
        again->start(again, decoder->span, 0);
        decoded = again->next(again, &row, &err);
        add_row(&got_again, decoded, &row, &err);
    }
    assert_string_equal(buffer_string(&got), want);
    assert_string_equal(buffer_string(&got_again), want);
    buffer_free(&got);
    buffer_free(&got_again);
    decoder->close(decoder);
    again->close(again);
}

static void assert_reads(const struct input_options *options, const struct record *list, size_t count,
                         const char *want)
{
    struct records *records;
    struct batch batch = {0};
    struct error err;
    assert_ok(records_open("staff", options, &records, &err), err);
    for (size_t i = 0; i < count; i++)
        records_add(records, &list[i], &batch);
    assert_rows(&batch, want);
    buffer_free(&batch.data);
    records_close(records);
}

static void formats_are_told_apart_by_record(void **state)
{
    char *path = memory_format("%s/row.avsc", (char *)*state);
    struct error err;
    assert_ok(
        file_append(
            path,
            BYTES("{\"type\":\"record\",\"name\":\"R\",\"fields\":[{\"name\":\"id\",\"type\":\"int\"}]}"),
            &err),
        err);
    const struct record list[] = {
        {.value = BYTES("{\"id\":1}")}, {.value = BYTES(ENVELOPE("{\"id\":2,\"v\":\"a\"}"))},
        {.value = BYTES("\0")},         {.value = BYTES("{")},
        {.value = BYTES("")},
    };
    assert_reads(&(struct input_options){.schema_file = path}, list, COUNT_OF(list),
                 "(id=1)(id=2 v=\"a\")(id=0)(id=-62)!()the record has no value");
    free(path);
}

static void bad_records_say_why(void **state)
{
    (void)state;
    const struct record list[] = {
        {.value = BYTES("[{\"id\":1}]")},
        {.value = BYTES("1,Ann")},
        {.value = BYTES(ENVELOPE("{\"id\":2,\"v\":3}"))},
        {.value = BYTES(ENVELOPE("null"))},
        {.value = BYTES("x"), .value_schema_id = BYTES("\1\2")},
    };
    assert_reads(&(struct input_options){0}, list, COUNT_OF(list),
                 "!()the record holds a table, not one row!()the record is not a JSON object"
                 "!(id=2)column v: the value does not fit its Connect type, text!()the payload is null"
                 "!()the schema id in the record's header is malformed");
}

static void keys_come_from_the_record(void **state)
{
    (void)state;
    static const struct {
        const char *key, *value, *want;
    } cases[] = {
        {"{\"id\":1,\"extra\":2}", "{\"v\":0,\"id\":9}", "(id=1 v=0)"},
        {"7", "{\"v\":0}", "(id=7 v=0)"},
        {"7.0", "{\"v\":0}", "(id=\"7.0\" v=0)"},
        {"\"7\"", "{\"v\":0}", "(id=\"7\" v=0)"},
        {"{ab-12}", "{\"v\":0}", "(id=\"{ab-12}\" v=0)"},
        {"{\"schema\":{\"type\":\"int64\"},\"payload\":5}", ENVELOPE("{\"v\":\"a\"}"), "(id=5 v=\"a\")"},
        {"{\"other\":1}", "{\"id\":9}", "(other=1)"},
        {"7", "oops", "!(id=7)the record is not a JSON object"},
        {NULL, "{\"id\":9}", "!()the record key: there is none"},
        {"\xff", "{\"id\":9}", "!()the record key: it is not text, JSON or Avro"},
    };
    struct record list[COUNT_OF(cases)];
    struct buffer want = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        list[i] = (struct record){.key = bytes_of(cases[i].key), .value = bytes_of(cases[i].value)};
        buffer_add_string(&want, cases[i].want);
    }
    assert_reads(&(struct input_options){.key_from_record = true, .key = {id, 1}}, list, COUNT_OF(list),
                 buffer_string(&want));
    buffer_free(&want);
    assert_reads(&(struct input_options){.key_from_record = true, .key = {id, 1}},
                 &(struct record){.key = BYTES("\0\0\0\7"), .value = BYTES("{}")}, 1,
                 "!()the record key: it is not text, JSON or Avro");
}

static void hidden_columns_show_only_to_a_peek(void **state)
{
    (void)state;
    char *names[] = {"at", "total"};
    const struct input_options options = {.hidden = {names, 2}};
    const struct record list[] = {
        {.value = BYTES("{\"at\":\"x\",\"id\":1,\"total\":2}")},
        {.value = BYTES("{\"AT\":\"y\",\"id\":2}"), .caseless = true},
        {.value = BYTES("{\"AT\":\"z\",\"id\":3}")},
    };
    assert_reads(&options, list, COUNT_OF(list), "(id=1)(id=2)(AT=\"z\" id=3)");

    struct records *records;
    struct value values[2];
    struct error err;
    assert_ok(records_open("staff", &options, &records, &err), err);
    assert_ok(records_peek(records, &list[0], &options.hidden, values, &err), err);
    assert_bytes(value_bytes(&values[1]), "2");
    assert_ok(records_peek(records, &list[1], &options.hidden, values, &err), err);
    assert_bytes(value_bytes(&values[0]), "y");
    assert_int_equal(values[1].kind, VALUE_NULL);
    assert_false(records_peek(records, &(struct record){.value = BYTES("x")}, &options.hidden, values, &err));
    assert_int_equal(err.kind, ERROR_INPUT);
    records_close(records);
}

static void a_record_can_hold_a_table(void **state)
{
    (void)state;
    static const struct {
        const char *rows_at, *value, *want; /* NULL if refused */
    } cases[] = {
        {NULL, "[{\"id\":1}, {\"id\":2}]", "(id=1)(id=2)"},
        {NULL, "[]", ""},
        {"data.rows", "{\"data\":{\"n\":1,\"rows\":[{\"id\":1}]}}", "(id=1)"},
        {NULL,
         "{\"schema\":{\"type\":\"array\",\"items\":{\"type\":\"struct\",\"fields\":[{\"field\":\"d\","
         "\"type\":\"int32\","
         "\"name\":\"io.debezium.time.Date\"}]}},\"payload\":[{\"d\":0}]}",
         "(d=\"1970-01-01\")"},
        {NULL, "[{\"id\":1},", NULL},
        {NULL, "{\"error\":\"busy\"}", NULL},
        {"rows", "{\"error\":\"busy\"}", NULL},
        {NULL, " ", NULL},
        {NULL, NULL, NULL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct input_options options = {.rows_at = cases[i].rows_at};
        struct records *records;
        struct batch batch = {0};
        struct error err;
        assert_ok(records_open("staff", &options, &records, &err), err);
        bool ok =
            records_add_table(records, &(struct record){.value = bytes_of(cases[i].value)}, &batch, &err);
        assert_int_equal(ok, cases[i].want != NULL);
        if (ok)
            assert_rows(&batch, cases[i].want);
        else
            assert_true(err.kind == ERROR_INPUT && batch.data.size == 0);
        buffer_free(&batch.data);
        records_close(records);
    }
}

static void a_row_knows_its_place(void **state)
{
    (void)state;
    const struct input_options options = {0};
    const struct record record = {.origin = {.timestamp_ms = 5, .offset = 17, .partition = 2},
                                  .value = BYTES("[{\"id\":1},{\"id\":2}]"),
                                  .caseless = true};
    struct records *records;
    struct batch batch = {0};
    struct buffer place = {0};
    struct error err;
    struct row row;
    assert_ok(records_open("staff", &options, &records, &err), err);
    assert_ok(records_add_table(records, &record, &batch, &err), err);
    struct decoder *decoder = batch.codec->open(batch.codec);
    decoder->start(decoder, buffer_bytes(&batch.data), 0);
    for (int i = 0; i < 2; i++)
        assert_int_equal(decoder->next(decoder, &row, &err), DECODED_ROW);
    decoder->place(decoder, &place);
    assert_string_equal(buffer_string(&place), "staff partition 2 offset 17 row 2");
    assert_bytes(decoder->raw, "{\"id\":2}");
    assert_true(decoder->origin.timestamp_ms == 5 && decoder->origin.index == 1 && row.shape->caseless);
    decoder->close(decoder);
    buffer_free(&place);
    buffer_free(&batch.data);
    records_close(records);
}

/* Each is refused before any connection is made. */
static void unusable_registry_options_keep_their_secret(void **state)
{
    (void)state;
    static const struct registry_options cases[] = {
        {.url = "ftp://me:hunter2@127.0.0.1"},
        {.url = "http://127.0.0.1:1/hunter2@127.0.0.1"},
        {.url = "http://127.0.0.1:1", .auth = "hunter2"},
        {.url = "http://127.0.0.1:1", .token = "hunter2\r\nX: y"},
        {.url = "http://me:hunter2@127.0.0.1:1", .token = "hunter2"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct registry *registry = registry_new(&cases[i]);
        struct error err;
        assert_false(registry_ping(registry, &err));
        assert_error(&err, ERROR_USAGE, "--registry");
        assert_null(strstr(err.message, "hunter2"));
        registry_free(registry);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(formats_are_told_apart_by_record, scratch_setup, scratch_teardown),
        cmocka_unit_test(bad_records_say_why),
        cmocka_unit_test(keys_come_from_the_record),
        cmocka_unit_test(hidden_columns_show_only_to_a_peek),
        cmocka_unit_test(a_record_can_hold_a_table),
        cmocka_unit_test(a_row_knows_its_place),
        cmocka_unit_test(unusable_registry_options_keep_their_secret),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
