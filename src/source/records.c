#include "source/records.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "codec/avro/container.h"
#include "codec/connect/envelope.h"
#include "codec/json/split.h"
#include "codec/record/decoder.h"
#include "codec/record/framing.h"
#include "codec/record/pack.h"
#include "codec/record/view.h"
#include "json/write.h"

/* On the rows of one record, which compression could otherwise make endless. */
enum { TABLE_LIMIT_BYTES = 128 * 1024 * 1024 };

/* The schema of a container that came in a record. Batches point to it, so it stays. */
struct table_schema {
    struct buffer text;
    struct schema *schema;
};

struct records {
    struct record_codec codec;
    char *topic;
    struct schema *bare;
    struct table_schema *schemas;
    size_t schema_count, schema_capacity;

    struct framed *tables; /* made when first needed, as is the next */
    struct decoder *peeker;
    struct buffer copy; /* of a record, since Kafka's own bytes have no slack after them */
};

bool records_open(const char *topic, const struct input_options *options, struct records **out,
                  struct error *err)
{
    if (options->format == INPUT_CSV || options->format == INPUT_TSV) {
        error_put(err, ERROR_USAGE, "records hold JSON, Connect JSON, Avro or Protobuf, and not CSV");
        return error_hint(err, "leave out --input-format; snapcdc send turns a CSV file into records");
    }
    if (options->format == INPUT_PARQUET || options->format == INPUT_XLSX || options->format == INPUT_XML) {
        error_put(err, ERROR_USAGE, "%s is a format of files, and not of records",
                  options->format == INPUT_PARQUET ? "Parquet"
                  : options->format == INPUT_XML   ? "XML"
                                                   : "xlsx");
        return error_hint(err, "leave out --input-format; snapcdc send turns such a file into records");
    }
    struct schema *bare = NULL;
    if (options->schema_file && !schema_load(options->schema_file, &bare, err))
        return false;
    struct records *records = *out = memory_new(1, sizeof *records);
    records->topic = memory_string(topic);
    records->bare = bare;
    records->codec = (struct record_codec){
        .codec = {.open = record_decoder_open, .describe = record_codec_describe, .rows_know_place = true},
        .topic = records->topic,
        .options = options,
        .bare = bare};
    return true;
}

void records_close(struct records *records)
{
    if (!records)
        return;
    for (size_t i = 0; i < records->schema_count; i++) {
        buffer_free(&records->schemas[i].text);
        schema_free(records->schemas[i].schema);
    }
    free(records->schemas);
    framed_free(records->tables);
    if (records->peeker)
        records->peeker->close(records->peeker);
    buffer_free(&records->copy);
    schema_free(records->bare);
    free(records->topic);
    free(records);
}

/* An id too long for its size field is malformed anyway, and stays so when cut. */
static struct bytes clip_id(struct bytes id)
{
    return (struct bytes){id.data, MIN_OF(id.size, (size_t)UINT8_MAX)};
}

static void pack(const struct records *records, const struct record *record, enum batch_record_kind kind,
                 struct buffer *out)
{
    bool keyed = records->codec.options->key_from_record;
    struct bytes key = keyed ? record->key : (struct bytes){0};
    struct bytes key_id = keyed ? clip_id(record->key_schema_id) : (struct bytes){0};
    struct bytes value_id = clip_id(record->value_schema_id);

    /* The padding is cleared too, so that a record always gives the same bytes. */
    struct batch_record packed;
    memset(&packed, 0, sizeof packed);
    packed.origin = record->origin;
    packed.key_size = (uint32_t)key.size;
    packed.value_size = (uint32_t)record->value.size;
    packed.masked_size = (uint32_t)record->masked.size;
    packed.key_id_size = (uint8_t)key_id.size;
    packed.value_id_size = (uint8_t)value_id.size;
    packed.kind = (uint8_t)kind;
    packed.caseless = record->caseless;
    buffer_add(out, &packed, sizeof packed);
    buffer_add_bytes(out, key);
    buffer_add_bytes(out, record->value);
    buffer_add_bytes(out, key_id);
    buffer_add_bytes(out, value_id);
    buffer_add_bytes(out, record->masked);
}

void records_add(struct records *records, const struct record *record, struct batch *batch)
{
    batch->codec = &records->codec.codec;
    pack(records, record, BATCH_RECORD, &batch->data);
}

bool records_add_pack(struct records *records, const struct record *record, uint64_t rows,
                      struct batch *batch, struct error *err)
{
    struct record row = *record;
    struct bytes rest;
    if (!pack_open(record->value, rows, &rest, err))
        return error_wrap(err, "%s partition %" PRId32 " offset %" PRId64, records->topic,
                          record->origin.partition, record->origin.offset);
    for (row.origin.index = 1; pack_take(&rest, &row.key, &row.value); row.origin.index++)
        records_add(records, &row, batch);
    return true;
}

/* The rows of one record, on their way to a batch. */
struct table {
    struct records *records;
    struct record row;
    struct buffer *out;
    size_t start;
};

static bool add_row(struct table *table, struct bytes value, enum batch_record_kind kind, struct error *err)
{
    table->row.value = value;
    pack(table->records, &table->row, kind, table->out);
    table->row.origin.index++;
    if (table->out->size - table->start <= TABLE_LIMIT_BYTES)
        return true;
    error_put(err, ERROR_INPUT, "the rows of one record are past the limit of 128 MiB");
    return error_hint(err, "send one row in each record, with --boundary count");
}

static bool keep_schema(struct records *records, struct bytes text, const struct schema **out,
                        struct error *err)
{
    for (size_t i = 0; i < records->schema_count; i++)
        if (bytes_equal(buffer_bytes(&records->schemas[i].text), text)) {
            *out = records->schemas[i].schema;
            return true;
        }
    struct table_schema kept = {0};
    if (!schema_compile(text, NULL, &kept.schema, err))
        return false;
    buffer_set(&kept.text, text);
    records->schemas =
        memory_grow(records->schemas, &records->schema_capacity, records->schema_count + 1, sizeof kept);
    records->schemas[records->schema_count++] = kept;
    *out = kept.schema;
    return true;
}

static bool add_container(struct table *table, struct bytes value, struct error *err)
{
    struct byte_stream *stream = byte_stream_of_bytes("the record's", value);
    struct container *container = NULL;
    const struct schema *schema = NULL;
    bool ok = container_open(stream, NULL, &container, err) &&
              schema_has_rows(container_schema(container), err) &&
              keep_schema(table->records, container_schema_text(container), &schema, err);
    table->row.value_schema_id = (struct bytes){(const char *)&schema, sizeof schema};
    struct bytes datum;
    while (ok && (ok = container_next(container, &datum, err)) && datum.data)
        ok = add_row(table, datum, BATCH_AVRO_ROW, err);
    table->row.value_schema_id = (struct bytes){0};
    container_close(container);
    byte_stream_close(stream);
    return ok;
}

static bool add_json(struct table *table, struct bytes text, struct error *err)
{
    if (!text_trim(text).size)
        return error_set(err, ERROR_INPUT, "the record has no value; an empty table is []");
    struct json_split *split = json_split_new(table->records->codec.options->rows_at, LONE_OBJECT_IS_ERROR);
    struct bytes row;
    bool ok = true;
    while (ok && (ok = json_split_next(split, &text, &row, err)) && row.data)
        ok = add_row(table, row, BATCH_JSON_ROW, err);
    ok = ok && json_split_finish(split, err);
    json_split_free(split);
    return ok;
}

/* A table inside one Avro value or one Connect envelope is first written out as plain JSON. */
static bool add_document(struct table *table, const struct record *record, struct error *err)
{
    struct records *records = table->records;
    const struct input_options *options = records->codec.options;
    if (!records->tables)
        records->tables = framed_new(
            &(struct framed_options){options->format, options->registry, records->bare, RECORD_VALUE});
    buffer_set(&records->copy, record->value);
    struct bytes whole = buffer_bytes(&records->copy), body = whole;
    const struct schema *schema = NULL;
    if ((whole.size || record->value_schema_id.size) &&
        !framed_unwrap(records->tables, &body, record->value_schema_id, &schema, err))
        return false;
    if (!schema &&
        (options->format == INPUT_JSON || options->format == INPUT_JSONL || !connect_may_be_envelope(body)))
        return add_json(table, body, err);

    struct value value;
    if (!framed_decode(records->tables, whole, record->value_schema_id, &value, &schema, err))
        return false;
    struct buffer text = {0};
    json_write(&text, &value);
    bool ok = add_json(table, buffer_bytes(&text), err);
    buffer_free(&text);
    return ok;
}

bool records_add_table(struct records *records, const struct record *record, struct batch *batch,
                       struct error *err)
{
    struct table table = {.records = records, .row = *record, .out = &batch->data, .start = batch->data.size};
    table.row.origin.index = 0;
    table.row.value_schema_id = (struct bytes){0};
    if (container_starts(record->value) ? !add_container(&table, record->value, err)
                                        : !add_document(&table, record, err)) {
        batch->data.size = table.start;
        return false;
    }
    buffer_reserve(&batch->data, 0);
    batch->codec = &records->codec.codec;
    return true;
}

bool records_peek(struct records *records, const struct record *record, const struct strings *names,
                  struct value *values, struct error *err)
{
    if (!records->peeker)
        records->peeker = record_decoder_open(&records->codec.codec);
    records->copy.size = 0;
    pack(records, record, BATCH_RECORD, &records->copy);
    records->peeker->start(records->peeker, buffer_bytes(&records->copy), 0);
    struct row row;
    if (record_decoder_next_value(records->peeker, &row, err) != DECODED_ROW)
        return false;
    const struct columns *columns = &row.shape->columns;
    for (size_t i = 0; i < names->count; i++) {
        struct bytes name = bytes_of(names->items[i]);
        values[i] = (struct value){0};
        for (size_t cell = 0; cell < columns->count && values[i].kind == VALUE_NULL; cell++)
            if (record_name_matches(columns->items[cell].name, name, record->caseless))
                values[i] = row.cells[cell];
    }
    return true;
}
