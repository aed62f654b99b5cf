#include "support.h"

#include <math.h>

#include "codec/packed/codec.h"
#include "codec/packed/writer.h"
#include "transcript.h"

struct fixture {
    struct packed_writer writer;
    struct batch batch;
    struct codec *codec;
};

static int setup(void **state)
{
    struct fixture *fixture = *state = calloc(1, sizeof *fixture);
    struct columns columns = {0};
    columns_add(&columns, &(struct column){.name = BYTES("id"), .declared = true});
    columns_add(&columns, &(struct column){.name = BYTES("v"), .declared = true});
    fixture->codec = packed_codec_new(&columns, "in row");
    fixture->batch = (struct batch){.codec = fixture->codec, .first = 1};
    columns_free(&columns);
    return 0;
}

static int teardown(void **state)
{
    struct fixture *fixture = *state;
    packed_codec_free(fixture->codec);
    buffer_free(&fixture->batch.data);
    free(fixture);
    return 0;
}

/* Ends any row before it, and leaves the writer at the second cell of a new one. */
static struct packed_writer *row(struct fixture *fixture, uint64_t number)
{
    if (fixture->writer.out)
        packed_end_row(&fixture->writer);
    packed_begin_row(&fixture->writer, &fixture->batch.data, number);
    packed_add_uint64(&fixture->writer, number);
    return &fixture->writer;
}

static void assert_rows(struct fixture *fixture, const char *want)
{
    struct buffer got = {0};
    struct error err;
    packed_end_row(&fixture->writer);
    assert_ok(transcribe_batch(&fixture->batch, &got, &err), err);
    assert_bytes(buffer_bytes(&got), want);
    buffer_free(&got);
}

static void values_are_spelled_as_from_avro(void **state)
{
    struct fixture *f = *state;
    packed_add_int64(row(f, 1), INT64_MIN);
    packed_add_uint64(row(f, 2), UINT64_MAX);
    packed_add_float(row(f, 3), 0.1F);
    packed_add_double(row(f, 4), -INFINITY);
    packed_add_number(row(f, 5), BYTES("1.500e2"));
    packed_add_number(row(f, 6), BYTES("NaN"));
    packed_add_decimal(row(f, 7), BYTES("\xFF\x06"), 2);
    packed_add_calendar(row(f, 8), (struct type){.kind = TYPE_TIMESTAMP, .scale = 6}, -750000);
    packed_add_bytes(row(f, 9), BYTES("\0\xFF"));
    packed_add_uuid(row(f, 10), "0123456789abcdef");
    packed_add_json(row(f, 11), BYTES(" {\"a\": [1.0, null]}"));
    packed_add_json(row(f, 12), BYTES("{not JSON"));
    packed_add_boolean(row(f, 13), true);
    row(f, 14);
    assert_rows(f, "{\"id\":1,\"v\":-9223372036854775808}\n"
                   "{\"id\":2,\"v\":18446744073709551615}\n"
                   "{\"id\":3,\"v\":0.1}\n"
                   "{\"id\":4,\"v\":\"-Infinity\"}\n"
                   "{\"id\":5,\"v\":150}\n"
                   "{\"id\":6,\"v\":\"NaN\"}\n"
                   "{\"id\":7,\"v\":-2.5}\n"
                   "{\"id\":8,\"v\":\"1969-12-31T23:59:59.25Z\"}\n"
                   "{\"id\":9,\"v\":\"AP8=\"}\n"
                   "{\"id\":10,\"v\":\"30313233-3435-3637-3839-616263646566\"}\n"
                   "{\"id\":11,\"v\":{\"a\":[1,null]}}\n"
                   "{\"id\":12,\"v\":\"{not JSON\"}\n"
                   "{\"id\":13,\"v\":true}\n"
                   "{\"id\":14,\"v\":null}\n");
}

static void values_nest(void **state)
{
    struct fixture *f = *state;
    const struct value items[] = {{0}, value_of(VALUE_NUMBER, BYTES("2")), {.kind = VALUE_FALSE}};
    const struct member member = {BYTES("é"), {.items = items, .size = 3, .kind = VALUE_ARRAY}};
    packed_begin_array(row(f, 1), 2);
    packed_begin_object(&f->writer, 0);
    packed_add_value(&f->writer, &(struct value){.members = &member, .size = 1, .kind = VALUE_OBJECT});
    assert_rows(f, "{\"id\":1,\"v\":[{},{\"é\":[null,2,false]}]}\n");
}

static void a_bad_row_keeps_its_place_and_earlier_cells(void **state)
{
    struct fixture *f = *state;
    char *large = calloc(LIMIT_ROW_BYTES, 1);
    packed_add_text(row(f, 3), BYTES("\xFF"));
    packed_begin_array(row(f, 4), 1000);
    packed_add_text(&f->writer, (struct bytes){large, LIMIT_ROW_BYTES});
    packed_add_null(&f->writer);
    packed_refuse(row(f, 500), "no such day");
    packed_begin_object(row(f, 501), 2);
    for (int i = 0; i < 4; i++)
        packed_add_text(&f->writer, BYTES("a"));
    row(f, 502);
    for (int i = 0; i < LIMIT_NESTING; i++)
        packed_begin_array(&f->writer, 1);
    packed_add_null(&f->writer);
    packed_add_text(row(f, 503), BYTES("good"));
    free(large);
    assert_rows(f, "in row 3: column v: the text is not valid UTF-8 {\"id\":3}\n"
                   "in row 4: column v: the row is past the limit of 16 MiB {\"id\":4}\n"
                   "in row 500: column v: no such day {\"id\":500}\n"
                   "in row 501: column v: the name 'a' is repeated in an object {\"id\":501}\n"
                   "in row 502: column v: the row is past the nesting limit of 64 {\"id\":502}\n"
                   "{\"id\":503,\"v\":\"good\"}\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(values_are_spelled_as_from_avro, setup, teardown),
        cmocka_unit_test_setup_teardown(values_nest, setup, teardown),
        cmocka_unit_test_setup_teardown(a_bad_row_keeps_its_place_and_earlier_cells, setup, teardown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
