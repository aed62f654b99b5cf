#include "codec/record/decoder.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "codec/avro/container.h"
#include "codec/avro/datum.h"
#include "codec/avro/logical.h"
#include "codec/connect/envelope.h"
#include "codec/json/rows.h"
#include "codec/protobuf/message.h"
#include "codec/record/framing.h"
#include "codec/record/view.h"
#include "codec/registry/client.h"
#include "json/number.h"

struct record_decoder {
    struct decoder decoder;
    const struct record_codec *codec;
    struct bytes rest;

    /* The last record; its value is the decoder's `raw`. */
    struct batch_record packed;
    struct bytes key, key_id, value_id, masked;
    struct member lone_key;

    struct framed *values, *keys;
    struct json_rows *json;
    struct connect *connect;
    struct json_parser *parser;
    struct arena arena;
    struct record_views *views;
};

static enum decoded failure(const struct error *err)
{
    return err->kind == ERROR_INPUT ? DECODED_BAD : DECODED_FAILED;
}

static void unpack(struct record_decoder *self)
{
    const char *start = self->rest.data;
    memcpy(&self->packed, start, sizeof self->packed);
    self->rest = bytes_from(self->rest, sizeof self->packed);
    bytes_take(&self->rest, self->packed.key_size, &self->key);
    bytes_take(&self->rest, self->packed.value_size, &self->decoder.raw);
    bytes_take(&self->rest, self->packed.key_id_size, &self->key_id);
    bytes_take(&self->rest, self->packed.value_id_size, &self->value_id);
    bytes_take(&self->rest, self->packed.masked_size, &self->masked);
    self->decoder.span = (struct bytes){start, (size_t)(self->rest.data - start)};
    self->decoder.origin = self->packed.origin;
}

/* A JSON parser's complaint would not help with a record that is something else altogether. */
static void explain_not_json(struct bytes value, struct error *err)
{
    struct bytes text = text_trim(value);
    if (!text.size) {
        error_put(err, ERROR_INPUT, "the record has no value");
    } else if (text.data[0] == '[' || container_starts(value)) {
        error_put(err, ERROR_INPUT, "the record holds a table, not one row");
        error_put_hint(err, "if each record is a whole snapshot, pass --boundary message");
    } else if (text.data[0] != '{') {
        error_put(err, ERROR_INPUT, "the record is not a JSON object");
        error_put_hint(
            err,
            "Avro and Protobuf need a schema id and --registry URL; bare Avro needs --input-schema FILE");
    }
}

static enum decoded decode_json(struct record_decoder *self, struct bytes text, struct row *row,
                                struct error *err)
{
    enum input_format format = self->codec->options->format;
    if (format == INPUT_CONNECT || (format == INPUT_AUTO && connect_may_be_envelope(text))) {
        enum connect_result result = connect_read_row(self->connect, &text, row, err);
        if (result != CONNECT_PLAIN)
            return result == CONNECT_READ ? DECODED_ROW : DECODED_BAD;
    }
    enum decoded decoded = json_rows_decode(self->json, text, row, err);
    if (decoded == DECODED_BAD && self->packed.kind == BATCH_RECORD)
        explain_not_json(text, err);
    return decoded;
}

/* Of the last record's value. *schema is NULL for JSON. */
static bool find_schema(struct record_decoder *self, struct bytes *body, const struct schema **schema,
                        struct error *err)
{
    *body = self->decoder.raw;
    *schema = NULL;
    if (self->packed.kind == BATCH_AVRO_ROW)
        memcpy(schema, self->value_id.data, sizeof(void *));
    /* A Protobuf message whose fields are all zero has no bytes, so a header may be all that there is. */
    return self->packed.kind != BATCH_RECORD || !(body->size || self->value_id.size) ||
           framed_unwrap(self->values, body, self->value_id, schema, err);
}

enum decoded record_decoder_next_value(struct decoder *decoder, struct row *row, struct error *err)
{
    struct record_decoder *self = (struct record_decoder *)decoder;
    if (!self->rest.size)
        return DECODED_END;
    unpack(self);
    arena_reset(&self->arena);
    *row = (struct row){0};

    struct bytes body;
    const struct schema *schema;
    if (!find_schema(self, &body, &schema, err))
        return failure(err);
    if (!schema)
        return decode_json(self, body, row, err);
    if (schema->protobuf)
        return proto_decode_row(schema, body, &self->arena, row, err) ? DECODED_ROW : DECODED_BAD;
    if (datum_decode_row(schema, body, self->parser, &self->arena, row, err))
        return DECODED_ROW;
    if (schema == self->codec->bare && registry_id_size(body))
        error_put_hint(err,
                       "if the records start with a schema id, pass --registry in place of --input-schema");
    return DECODED_BAD;
}

/* As Kafka's string serializer writes a key. Only a number in its one canonical
 * spelling is taken as a number, so that 7, 07 and 7.0 stay three keys. */
static bool read_plain_key(struct record_decoder *self, struct value *key, struct error *err)
{
    if (number_from_json(self->key, &self->arena, key) && bytes_equal(value_bytes(key), self->key))
        return true;
    *key = value_of(VALUE_TEXT, self->key);
    if (json_valid_utf8(self->key) && !memchr(self->key.data, 0, self->key.size))
        return true;
    error_put(err, ERROR_INPUT, "it is not text, JSON or Avro");
    return error_hint(err, "binary integers cannot be read; write the key as text, or pass --key-from row");
}

static bool read_key(struct record_decoder *self, struct record_key *key, struct error *err)
{
    const struct strings *names = &self->codec->options->key;
    if (!self->key.size && !self->key_id.size) {
        error_put(err, ERROR_INPUT, "there is none");
        return error_hint(err, "give every record a key, or pass --key-from row");
    }
    bool structured = self->key_id.size || registry_id_size(self->key) || self->key.data[0] == '"' ||
                      (self->key.data[0] == '{' && memchr(self->key.data, '"', self->key.size));
    if (structured ? !framed_decode(self->keys, self->key, self->key_id, &key->object, &key->schema, err)
                   : !read_plain_key(self, &key->object, err))
        return false;
    if (!logical_nests_within(&key->object, LIMIT_NESTING - 1))
        return error_set(err, ERROR_INPUT, "it is past the nesting limit of %d", LIMIT_NESTING);
    if (key->object.kind == VALUE_OBJECT)
        return key->object.size <= LIMIT_COLUMNS ||
               error_set(err, ERROR_INPUT, "it is past the limit of %d columns", LIMIT_COLUMNS);
    if (key->object.kind == VALUE_NULL)
        return error_set(err, ERROR_INPUT, "it is null");
    if (names->count != 1)
        return error_set(err, ERROR_INPUT, "it is one value, and --key names %zu columns", names->count);
    self->lone_key = (struct member){bytes_of(names->items[0]), key->object};
    key->object = (struct value){.members = &self->lone_key, .size = 1, .kind = VALUE_OBJECT};
    return true;
}

static enum decoded decoder_next(struct decoder *decoder, struct row *row, struct error *err)
{
    struct record_decoder *self = (struct record_decoder *)decoder;
    const struct input_options *options = self->codec->options;
    enum decoded decoded = record_decoder_next_value(decoder, row, err);
    if (decoded == DECODED_END || decoded == DECODED_FAILED)
        return decoded;
    struct record_key key = {0};
    if (options->key_from_record && !read_key(self, &key, err)) {
        *row = (struct row){0};
        error_put_place(err, "the record key");
        return failure(err);
    }
    if (options->key_from_record || options->hidden.count || self->packed.caseless || self->masked.size)
        record_views_apply(self->views, &key, self->packed.caseless, self->masked, decoded, row);
    return decoded;
}

/* The bytes that a record's fingerprint covers: all but its origin. There are none if the row depends on a
 * schema that its shape does not identify. */
static struct bytes content_of(const struct record_decoder *self, const struct schema *schema)
{
    if (self->packed.kind == BATCH_AVRO_ROW || self->key_id.size || registry_id_size(self->key) ||
        (schema && !schema->shape.schema_digest.size))
        return (struct bytes){0};
    return bytes_from(self->decoder.span, sizeof(struct origin));
}

static size_t decoder_split(struct decoder *decoder, struct bytes *rest, uint64_t *first,
                            struct raw_row *rows, size_t most)
{
    struct record_decoder *self = (struct record_decoder *)decoder;
    size_t count = 0;
    self->rest = *rest;
    /* A record whose schema cannot be had is left for next() to explain. */
    for (bool ok = true; ok && count < most && self->rest.size; count++) {
        struct error ignored;
        struct bytes body;
        const struct schema *schema;
        unpack(self);
        ok = find_schema(self, &body, &schema, &ignored);
        rows[count] =
            (struct raw_row){decoder->span, ok ? content_of(self, schema) : (struct bytes){0}, *first,
                             ok && schema && schema->shape.schema_digest.size ? &schema->shape : NULL};
    }
    *rest = self->rest;
    return count;
}

void record_codec_describe(const struct codec *codec, struct buffer *out)
{
    (void)codec;
    buffer_add_string(out, "record");
}

static void decoder_start(struct decoder *decoder, struct bytes data, uint64_t first)
{
    (void)first; /* each record carries its own place */
    ((struct record_decoder *)decoder)->rest = data;
}

static void decoder_place(struct decoder *decoder, struct buffer *out)
{
    const struct record_decoder *self = (struct record_decoder *)decoder;
    buffer_format(out, "%s partition %" PRId32 " offset %" PRId64, self->codec->topic,
                  decoder->origin.partition, decoder->origin.offset);
    uint32_t row = decoder->origin.index + (self->packed.kind != BATCH_RECORD);
    if (row)
        buffer_format(out, " row %" PRIu32, row);
}

static void decoder_close(struct decoder *decoder)
{
    struct record_decoder *self = (struct record_decoder *)decoder;
    framed_free(self->values);
    framed_free(self->keys);
    json_rows_free(self->json);
    connect_free(self->connect);
    json_parser_free(self->parser);
    arena_free(&self->arena);
    record_views_free(self->views);
    free(self);
}

struct decoder *record_decoder_open(const struct codec *codec)
{
    struct record_decoder *self = memory_new(1, sizeof *self);
    self->decoder = (struct decoder){.start = decoder_start,
                                     .next = decoder_next,
                                     .split = decoder_split,
                                     .place = decoder_place,
                                     .close = decoder_close};
    self->codec = (const struct record_codec *)codec;
    const struct input_options *options = self->codec->options;
    self->values = framed_new(
        &(struct framed_options){options->format, options->registry, self->codec->bare, RECORD_VALUE});
    if (options->key_from_record)
        self->keys = framed_new(&(struct framed_options){.registry = options->registry, .side = RECORD_KEY});
    self->json = json_rows_new();
    self->connect = connect_new();
    self->parser = json_parser_new();
    self->views = record_views_new(options);
    return &self->decoder;
}
