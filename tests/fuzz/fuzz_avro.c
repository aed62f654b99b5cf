/* An input is an Avro container file, a Kafka record with Connect JSON, or a schema, a line end and a datum.
 * Besides the sanitizers, it checks that whatever is accepted keeps the promises of json/value.h. */
#include <stdlib.h>

#include "codec/avro/container.h"
#include "codec/avro/datum.h"
#include "codec/avro/source.h"
#include "event/event.h"
#include "source/records.h"
#include "json/write.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Enough to reach every path, and few enough that a well compressed file stays quick. */
enum { ROWS_LIMIT = 200 };

static void require(bool holds)
{
    if (!holds)
        abort();
}

static void check_value(struct json_parser *parser, const struct value *value)
{
    struct buffer text = {0}, again = {0};
    struct arena arena = {0};
    struct value parsed;
    struct error err;
    json_write(&text, value);
    if (text.size <= LIMIT_ROW_BYTES / 16) {
        require(json_parse(parser, buffer_bytes(&text), &arena, &parsed, &err));
        json_write(&again, &parsed);
        require(bytes_equal(buffer_bytes(&text), buffer_bytes(&again)));
    }
    buffer_free(&text);
    buffer_free(&again);
    arena_free(&arena);
}

static void check_nested_schemas(const struct columns *columns)
{
    for (size_t i = 0; i < columns->count; i++) {
        struct schema *schema = NULL;
        struct error err;
        const char *text = columns->items[i].type.avro;
        require(!text || schema_compile(bytes_of(text), NULL, &schema, &err) || strstr(err.message, "limit"));
        schema_free(schema);
    }
}

static void check_batch(struct json_parser *parser, const struct batch *batch)
{
    struct decoder *decoder = batch->codec->open(batch->codec);
    struct row row;
    struct error err;
    decoder->start(decoder, buffer_bytes(&batch->data), batch->first);
    for (size_t rows = 0; rows < ROWS_LIMIT; rows++) {
        enum decoded decoded = decoder->next(decoder, &row, &err);
        if (decoded == DECODED_END || decoded == DECODED_FAILED)
            break;
        for (size_t i = 0; i < (decoded == DECODED_ROW ? row.shape->columns.count : row.trusted); i++)
            check_value(parser, &row.cells[i]);
    }
    decoder->close(decoder);
}

static void try_file(struct json_parser *parser, struct bytes input)
{
    struct byte_stream *stream = byte_stream_of_bytes("input", input);
    struct source *source;
    struct error err;
    if (avro_source_open(stream, "input", &(struct input_options){0}, &source, &err)) {
        struct batch batch = {.fd = -1};
        if (source->next(source, &batch, &err) && batch.codec) {
            check_nested_schemas(&batch.codec->shape->columns);
            check_batch(parser, &batch);
        }
        buffer_free(&batch.data);
        source->close(source);
    }
    byte_stream_close(stream);
}

/* Twice, since the second record meets a known schema; then as a whole table. */
static void try_record(struct json_parser *parser, struct bytes input, struct bytes key)
{
    char *names[] = {"id"};
    struct input_options options = {.key_from_record = key.size > 0, .key = {names, 1}};
    struct record record = {.key = key, .value = input, .caseless = input.size % 2};
    struct batch batch = {.fd = -1};
    struct records *records;
    struct error err;
    require(records_open("topic", &options, &records, &err));
    records_add(records, &record, &batch);
    records_add(records, &record, &batch);
    records_add_table(records, &record, &batch, &err);
    check_batch(parser, &batch);
    buffer_free(&batch.data);
    records_close(records);
}

static void try_datum(struct json_parser *parser, const struct schema *schema, struct bytes input)
{
    struct arena arena = {0};
    struct value value;
    struct error err;
    size_t size = 0;
    struct bytes data = arena_copy(&arena, input);
    check_nested_schemas(&schema->shape.columns);
    enum datum_extent extent = datum_measure(schema, data, &size, &err);
    if (extent == DATUM_WHOLE)
        data.size = size;
    if (datum_decode(schema, data, parser, &arena, &value, &err)) {
        require(extent == DATUM_WHOLE);
        check_value(parser, &value);
    }
    arena_free(&arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes input = {(const char *)data, size}, first = input, rest = {0};
    const char *line_end = size ? memchr(data, '\n', size) : NULL;
    if (line_end) {
        first.size = (size_t)(line_end - input.data);
        rest = bytes_from(input, first.size + 1);
    }
    struct json_parser *parser = json_parser_new();
    json_parser_allow_wrapping(parser, EVENT_WRAPPING);
    struct schema *schema = NULL;
    struct error err;
    if (container_starts(input))
        try_file(parser, input);
    else if (schema_compile(first, NULL, &schema, &err))
        try_datum(parser, schema, rest);
    else
        try_record(parser, first, rest);
    schema_free(schema);
    json_parser_free(parser);
    return 0;
}
