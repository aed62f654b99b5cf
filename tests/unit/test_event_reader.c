/* Events written, and read back. */
#include "support.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "event/formats/typed.h"
#include "event/reader.h"
#include "json/number.h"
#include "json/write.h"

static const struct event_reader_options plain = {.op_field = "_op"};

struct trip {
    struct arena arena;
    struct buffer data;
    struct strings paths;
    struct event_reader *reader;
    const struct change *change;
    struct error err;
};

static void trip_free(struct trip *trip)
{
    event_reader_close(trip->reader);
    arena_free(&trip->arena);
    buffer_free(&trip->data);
    strings_free(&trip->paths);
}

static void open_file(struct trip *trip, const char *directory, struct bytes content,
                      const struct event_reader_options *options)
{
    char *path = memory_format("%s/events", directory);
    assert_ok(file_remove(path, &trip->err) && file_append(path, content, &trip->err), trip->err);
    strings_add(&trip->paths, bytes_of(path));
    free(path);
    assert_ok(event_reader_open_files(&trip->paths, options, &trip->reader, &trip->err), trip->err);
}

/* One change of the column "v", through an Avro file or a Connect record. False if the writer refuses it. */
static bool travel(struct trip *trip, const char *directory, enum output_format format, struct type type,
                   const char *before, const char *after)
{
    struct column items[] = {{.name = BYTES("id"), .type.kind = TYPE_INT64},
                             {.name = BYTES("v"), .type = type}};
    char *names[] = {"id"};
    const struct envelope envelope = {.stream = "a-b",
                                      .snapshot = "s",
                                      .seq = 3,
                                      .key = &(struct strings){names, 1},
                                      .columns = &(struct columns){.items = items, .count = 2}};
    const struct event event = {.op = OP_CHANGED,
                                .key = arena_copy(&trip->arena, BYTES("{\"id\":1}")),
                                .before = arena_copy(&trip->arena, bytes_of(before)),
                                .after = arena_copy(&trip->arena, bytes_of(after))};
    struct writer *writer = NULL;
    struct error *err = &trip->err;
    assert_ok(writer_open(&(struct output_options){.format = format}, &envelope, &writer, err), *err);
    struct renderer *renderer = renderer_new(writer);
    bool ok =
        renderer_append(renderer, &event, &trip->data, err) && renderer_finish(renderer, &trip->data, err);
    renderer_free(renderer);
    writer_close(writer);
    if (ok && format == OUTPUT_AVRO) {
        open_file(trip, directory, buffer_bytes(&trip->data), &plain);
        assert_ok(event_reader_next(trip->reader, &trip->change, err), *err);
    } else if (ok) {
        assert_ok(event_reader_open_topic("t", &plain, &trip->reader, err), *err);
        assert_ok(event_reader_record(trip->reader, &(struct record){.value = buffer_bytes(&trip->data)},
                                      NULL, &trip->change, err),
                  *err);
    }
    return ok;
}

static void assert_json(const struct value *value, const char *want)
{
    struct buffer text = {0};
    json_write(&text, value);
    assert_string_equal(buffer_string(&text), want);
    buffer_free(&text);
}

#define NESTED(schema)                                                                                       \
    {                                                                                                        \
        .kind = TYPE_JSON, .avro = (schema)                                                                  \
    }
#define LIST                                                                                                 \
    "{\"type\":\"record\",\"name\":\"c.L\",\"fields\":[{\"name\":\"next\",\"type\":[\"null\",\"c.L\"]}]}"

static const enum output_format typed_formats[] = {OUTPUT_AVRO, OUTPUT_DEBEZIUM_CONNECT};

static const struct {
    struct type type;
    const char *fits, *refused;
} values[] = {
    {{.kind = TYPE_TEXT}, "\"a\\u0000é\"", "1"},
    {{.kind = TYPE_BOOLEAN}, "false", "0"},
    {{.kind = TYPE_INT32}, "-2147483648", "2147483648"},
    {{.kind = TYPE_INT64}, "9223372036854775807", "1.5"},
    {{.kind = TYPE_FLOAT}, "0.1", "16777217"},
    {{.kind = TYPE_DOUBLE}, "0.1", "9007199254740993"},
    {{.kind = TYPE_DECIMAL, .precision = 5, .scale = 2}, "-999.99", "1000"},
    {{.kind = TYPE_DECIMAL, .scale = 2}, "0", "0.001"},
    {{.kind = TYPE_NUMBER, .precision = 32, .scale = 20}, "123456789012.12345678901234567891", "\"1\""},
    {{.kind = TYPE_NUMBER, .precision = 501, .scale = 500}, "1.5e-499", NULL},
    {{.kind = TYPE_DATE}, "\"1969-12-31\"", "\"2026-02-30\""},
    {{.kind = TYPE_TIME, .scale = 3}, "\"23:59:59.999\"", "\"00:00:00.0001\""},
    {{.kind = TYPE_TIME, .scale = 9}, "\"23:59:59.000000001\"", "1"},
    {{.kind = TYPE_TIMESTAMP, .scale = 9}, "\"2026-03-01T12:00:00.000000001Z\"", "1"},
    {{.kind = TYPE_LOCAL_TIMESTAMP, .scale = 6},
     "\"1900-03-01T12:00:00.25\"",
     "\"1900-03-01T12:00:00.0000001\""},
    {{.kind = TYPE_BYTES}, "\"AP8=\"", "\"not base64\""},
    {{.kind = TYPE_JSON}, "{\"a\":[1,\"1\",null]}", NULL},
    {NESTED("[\"int\",\"string\"]"), "\"7\"", NULL},
    {NESTED(LIST), "{\"next\":{\"next\":null}}", NULL},
    {NESTED("{\"type\":\"map\",\"values\":{\"type\":\"bytes\",\"logicalType\":\"big-decimal\"}}"),
     "{\"a\":-1.25,\"\":0}", NULL},
    {NESTED("{\"type\":\"array\",\"items\":{\"type\":\"enum\",\"name\":\"c.E\",\"symbols\":[\"A\",\"B\"]}}"),
     "[\"B\",\"A\"]", NULL},
    {NESTED("{\"type\":\"array\",\"items\":{\"type\":\"fixed\",\"name\":\"c.F\",\"size\":2}}"), "[\"AP8=\"]",
     NULL},
    {NESTED("{\"type\":\"record\",\"name\":\"c.Empty\",\"fields\":[]}"), "{}", NULL},
};

static void a_value_comes_back_exactly_or_is_refused(void **state)
{
    for (size_t i = 0; i < COUNT_OF(values) * COUNT_OF(typed_formats); i++) {
        enum output_format format = typed_formats[i % COUNT_OF(typed_formats)];
        size_t at = i / COUNT_OF(typed_formats);
        struct trip good = {0};
        char *row = memory_format("{\"id\":1,\"v\":%s}", values[at].fits);
        assert_ok(travel(&good, *state, format, values[at].type, row, row), good.err);
        assert_int_equal(good.change->format, format);
        assert_json(&good.change->before, row);
        assert_json(&good.change->after, row);
        assert_int_equal(good.change->row_shape->columns.count, 2);
        trip_free(&good);
        free(row);
        if (!values[at].refused)
            continue;
        struct trip bad = {0};
        row = memory_format("{\"id\":1,\"v\":%s}", values[at].refused);
        assert_false(travel(&bad, *state, format, values[at].type, NULL, row));
        assert_error(&bad.err, ERROR_INPUT, "column 'v'");
        trip_free(&bad);
        free(row);
    }
}

static void an_old_row_that_the_schema_cannot_hold_is_not_lost(void **state)
{
    static const char *const rows[] = {"{\"id\":1,\"v\":\"ten\"}", "{\"id\":1,\"long gone\":true}"};
    for (size_t i = 0; i < COUNT_OF(rows) * COUNT_OF(typed_formats); i++) {
        struct trip trip = {0};
        assert_ok(travel(&trip, *state, typed_formats[i % 2], (struct type){.kind = TYPE_INT64}, rows[i / 2],
                         "{\"id\":1,\"v\":10}"),
                  trip.err);
        assert_json(&trip.change->before, rows[i / 2]);
        trip_free(&trip);
    }
}

static void random_decimals_come_back(void **state)
{
    (void)state;
    uint64_t seed = 1;
    struct arena arena = {0};
    struct buffer digits = {0};
    for (int i = 0; i < 5000; i++) {
        char raw[20];
        size_t size = 1 + random_below(&seed, sizeof raw);
        for (size_t at = 0; at < size; at++)
            raw[at] =
                (char)(random_below(&seed, 3) ? random_below(&seed, 256) : random_below(&seed, 3) * 0x80 - 1);
        struct type type = {.scale = (int32_t)random_below(&seed, 30)};
        struct value number;
        struct value back;
        digits.size = 0;
        assert_true(number_from_unscaled((struct bytes){raw, size}, type.scale, &arena, &number));
        assert_true(typed_decimal(type, &number, &digits));
        assert_in_range(digits.size, 1, size);
        assert_true(number_from_unscaled(buffer_bytes(&digits), type.scale, &arena, &back));
        assert_true(bytes_equal(value_bytes(&back), value_bytes(&number)));
    }
    arena_free(&arena);
    buffer_free(&digits);
}

static void ops_are_known_by_name_or_else_by_their_row(void **state)
{
    static const struct event_reader_options renamed = {
        .op_names = {[OP_NEW] = "put", [OP_CHANGED] = "put", [OP_IDENTICAL] = "same"}};
    static const enum op want[] = {OP_CHANGED, OP_IDENTICAL, OP_CHANGED, OP_DELETED, OP_DELETED};
    struct trip trip = {0};
    open_file(
        &trip, *state,
        BYTES("{\"op\":\"put\",\"after\":{}}\r\n\n{\"op\":\"same\",\"after\":{}}\n{\"op\":\"odd\","
              "\"after\":{}}\n"
              "{\"op\":\"gone\",\"key\":{\"id\":1},\"after\":null}\n{\"op\":\"deleted\",\"key\":{\"id\":1}}"),
        &renamed);
    for (size_t i = 0; i < COUNT_OF(want); i++) {
        assert_ok(event_reader_next(trip.reader, &trip.change, &trip.err), trip.err);
        assert_int_equal(trip.change->op, want[i]);
    }
    assert_ok(event_reader_next(trip.reader, &trip.change, &trip.err), trip.err);
    assert_null(trip.change);
    trip_free(&trip);
}

static void what_is_no_event_fails_after_the_events_before_it(void **state)
{
    static const char *const cases[][2] = {
        {"{\"op\":\"new\",\"after\":{\"id\"", "events line 2"},
        {"{\"id\":1}", "no change event"},
        {"{\"op\":\"ping\",\"key\":{\"id\":1}}", "--op-names"},
        {"{\"op\":\"changed\",\"key\":{\"id\":1},\"after\":null}", "has no after"},
        {"{\"op\":\"new\",\"after\":[1]}", "objects or null"},
        {"{\"op\":\"new\",\"after\":{},\"seq\":-1}", "whole numbers"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct trip trip = {0};
        buffer_format(&trip.data, "{\"op\":\"new\",\"after\":{}}\n%s", cases[i][0]);
        open_file(&trip, *state, buffer_bytes(&trip.data), &plain);
        assert_ok(event_reader_next(trip.reader, &trip.change, &trip.err), trip.err);
        assert_false(event_reader_next(trip.reader, &trip.change, &trip.err));
        assert_error(&trip.err, ERROR_INPUT, cases[i][1]);
        trip_free(&trip);
    }
}

static void a_pipe_gives_each_event_as_it_arrives(void **state)
{
    (void)state;
    int ends[2];
    struct trip trip = {0};
    assert_int_equal(pipe(ends), 0);
    buffer_format(&trip.data, "/dev/fd/%d", ends[0]);
    strings_add(&trip.paths, buffer_bytes(&trip.data));
    assert_ok(event_reader_open_files(&trip.paths, &plain, &trip.reader, &trip.err), trip.err);
    assert_ok(
        file_write(ends[1], "pipe", BYTES("{\"op\":\"new\",\"after\":{}}\n{\"op\":\"new\","), &trip.err),
        trip.err);
    assert_ok(event_reader_next(trip.reader, &trip.change, &trip.err), trip.err);
    assert_true(event_reader_would_wait(trip.reader));
    assert_ok(file_write(ends[1], "pipe", BYTES("\"after\":{\"a\":1}}\n"), &trip.err), trip.err);
    assert_false(event_reader_would_wait(trip.reader));
    assert_ok(event_reader_next(trip.reader, &trip.change, &trip.err), trip.err);
    assert_json(&trip.change->after, "{\"a\":1}");
    trip_free(&trip);
    close(ends[0]);
    close(ends[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_value_comes_back_exactly_or_is_refused),
        cmocka_unit_test(an_old_row_that_the_schema_cannot_hold_is_not_lost),
        cmocka_unit_test(random_decimals_come_back),
        cmocka_unit_test(ops_are_known_by_name_or_else_by_their_row),
        cmocka_unit_test(what_is_no_event_fails_after_the_events_before_it),
        cmocka_unit_test(a_pipe_gives_each_event_as_it_arrives),
    };
    return cmocka_run_group_tests(tests, scratch_setup, scratch_teardown);
}
