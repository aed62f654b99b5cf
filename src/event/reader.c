#include "event/reader.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"
#include "codec/avro/datum.h"
#include "codec/connect/envelope.h"
#include "codec/record/framing.h"
#include "event/decode.h"
#include "event/files.h"

/* The columns inside one schema of events. */
struct known_schema {
    uint64_t id;
    struct shape row, key;
    struct known_schema *next;
};

struct event_reader {
    const struct event_reader_options *options;
    const char *topic;
    struct origin origin;
    struct event_files *files;
    struct schema *bare;
    struct framed *values, *keys;
    struct json_parser *parser;
    struct arena arena;
    struct known_schema *schemas;
    struct change change;
    bool has_warned_of_key;
};

static bool reader_open(const struct event_reader_options *options, struct event_reader **out,
                        struct error *err)
{
    struct schema *bare = NULL;
    if (options->input.schema_file && !schema_load(options->input.schema_file, &bare, err))
        return false;
    struct event_reader *reader = memory_new(1, sizeof *reader);
    *reader = (struct event_reader){
        .options = options,
        .bare = bare,
        .values = framed_new(
            &(struct framed_options){options->input.format, options->input.registry, bare, RECORD_VALUE}),
        .keys = framed_new(&(struct framed_options){.registry = options->input.registry, .side = RECORD_KEY}),
        .parser = json_parser_new(),
    };
    json_parser_allow_wrapping(reader->parser, EVENT_WRAPPING);
    *out = reader;
    return true;
}

bool event_reader_open_topic(const char *topic, const struct event_reader_options *options,
                             struct event_reader **out, struct error *err)
{
    if (!reader_open(options, out, err))
        return false;
    (*out)->topic = topic;
    return true;
}

bool event_reader_open_files(const struct strings *paths, const struct event_reader_options *options,
                             struct event_reader **out, struct error *err)
{
    if (!reader_open(options, out, err))
        return false;
    (*out)->files = event_files_new(paths, (*out)->bare);
    return true;
}

void event_reader_close(struct event_reader *reader)
{
    if (!reader)
        return;
    while (reader->schemas) {
        struct known_schema *known = reader->schemas;
        reader->schemas = known->next;
        columns_free(&known->row.columns);
        columns_free(&known->key.columns);
        free(known);
    }
    event_files_free(reader->files);
    framed_free(reader->values);
    framed_free(reader->keys);
    schema_free(reader->bare);
    json_parser_free(reader->parser);
    arena_free(&reader->arena);
    free(reader);
}

/* A union of numbers, such as a decimal beside a long, is a column of numbers. */
static void type_number_union(const struct schema_node *node, struct type *type)
{
    struct type wide = {0};
    for (uint32_t i = 0; node->wire == WIRE_UNION && i < node->count; i++)
        if (node->parts[i].node->wire != WIRE_NULL)
            wide = type_widen(wide, schema_column_type(node->parts[i].node));
    if (wide.kind < TYPE_INT32 || wide.kind > TYPE_NUMBER)
        return;
    free((char *)type->avro);
    *type = wide;
}

static void shape_of_field(const struct schema_node *event, struct bytes name, struct shape *out)
{
    for (uint32_t i = 0; event && i < event->count; i++) {
        const struct schema_node *node = schema_not_null(event->parts[i].node);
        if (bytes_equal(event->parts[i].name, name) && node->wire == WIRE_RECORD) {
            out->id = shape_new_id();
            schema_columns(node, &out->columns);
            for (uint32_t column = 0; column < node->count; column++)
                type_number_union(node->parts[column].node, &out->columns.items[column].type);
        }
    }
}

static void set_shapes(struct event_reader *reader, const struct schema *schema)
{
    struct known_schema *known = reader->schemas;
    while (known && known->id != schema->shape.id)
        known = known->next;
    if (!known) {
        known = memory_new(1, sizeof *known);
        *known = (struct known_schema){.id = schema->shape.id, .next = reader->schemas};
        reader->schemas = known;
        shape_of_field(schema->row, BYTES("after"), &known->row);
        shape_of_field(schema->row, BYTES("key"), &known->key);
    }
    struct change *change = &reader->change;
    change->row_shape = known->row.id ? &known->row : NULL;
    change->key_shape = known->key.id ? &known->key : NULL;
    change->format = change->format == OUTPUT_DEBEZIUM ? OUTPUT_DEBEZIUM_CONNECT : OUTPUT_AVRO;
}

/* The only op of that name, or OP_COUNT. */
static enum op named_op(const struct event_reader_options *options, struct bytes name)
{
    enum op found = OP_COUNT;
    for (enum op op = 0; op < OP_COUNT; op++) {
        if (!bytes_equal(name, bytes_of(options->op_names[op] ? options->op_names[op] : op_names[op])))
            continue;
        if (found != OP_COUNT)
            return OP_COUNT;
        found = op;
    }
    return found;
}

/* A delete must have no row and any other op must have one. An unknown op is inferred from the row. */
static bool resolve_op(struct event_reader *reader, struct error *err)
{
    struct change *change = &reader->change;
    bool has_row = change->after.kind == VALUE_OBJECT;
    change->op = named_op(reader->options, change->op_name);
    if (change->op == OP_COUNT)
        change->op = has_row ? OP_CHANGED : OP_DELETED;
    if ((change->op != OP_DELETED) == has_row)
        return true;
    error_put(err, ERROR_INPUT, "a '%s' event %s", op_names[change->op],
              has_row ? "has an after" : "has no after");
    return error_hint(err, "if the ops were renamed, give the same --op-names here");
}

static bool read_envelope(struct event_reader *reader, const struct value *document,
                          const struct schema *schema, struct error *err)
{
    if (!event_has_envelope(document)) {
        error_put(err, ERROR_INPUT, "this is no change event: it needs op, and key or after");
        return error_hint(err, "it may be a row of a snapshot; read the events that run or capture writes, "
                               "such as the topic STREAM.changes");
    }
    if (!event_from_envelope(document, &reader->change, err))
        return false;
    if (schema)
        set_shapes(reader, schema);
    if (!value_member(document, BYTES("after")) &&
        named_op(reader->options, reader->change.op_name) == OP_COUNT) {
        error_put(err, ERROR_INPUT, "the event's op is unknown, and it has no after to tell it by");
        return error_hint(err, "if the ops were renamed, give the same --op-names here");
    }
    return resolve_op(reader, err);
}

static bool read_key(struct event_reader *reader, const struct record *record, struct error *err)
{
    const struct schema *schema;
    struct value *key = &reader->change.key;
    if (!record->key.size)
        return true;
    if (!framed_decode(reader->keys, arena_copy(&reader->arena, record->key), record->key_schema_id, key,
                       &schema, err))
        return error_wrap(err, "its key");
    return key->kind == VALUE_OBJECT || error_set(err, ERROR_INPUT, "its key is no object");
}

/* For a debezium event that has no key, neither in its record nor in its source. */
static bool take_key_from_row(struct event_reader *reader, struct error *err)
{
    const struct strings *names = reader->options->key;
    struct change *change = &reader->change;
    struct member *members = arena_alloc(&reader->arena, names->count * sizeof *members);
    for (size_t i = 0; i < names->count; i++) {
        struct bytes name = bytes_of(names->items[i]);
        const struct value *value =
            value_member(change->op == OP_DELETED ? &change->before : &change->after, name);
        if (!value)
            return error_set(err, ERROR_INPUT, "the event's row has no column %s, which --key names",
                             name.data);
        members[i] = (struct member){name, *value};
    }
    change->key = (struct value){.members = members, .size = (uint32_t)names->count, .kind = VALUE_OBJECT};
    return true;
}

/* A record with no key is from a stream that has none, but a line in a file has to say so. */
static bool settle_key(struct event_reader *reader, const struct value *document, struct error *err)
{
    const struct change *change = &reader->change;
    const struct strings *names = reader->options->key;
    if (names && names->count && change->key.kind != VALUE_NULL && !reader->has_warned_of_key) {
        log_warning("--key has no effect on events that carry a key of their own");
        reader->has_warned_of_key = true;
    }
    if (!names || (change->format != OUTPUT_DEBEZIUM && change->format != OUTPUT_DEBEZIUM_CONNECT) ||
        change->key.kind != VALUE_NULL || value_member(value_member(document, BYTES("source")), BYTES("key")))
        return true;
    if (names->count)
        return take_key_from_row(reader, err);
    if (!reader->files)
        return true;
    error_put(err, ERROR_INPUT, "a debezium event has no source.key");
    return error_hint(err, "name the key's columns with --key");
}

/* upsert, flat and csv. A flat delete carries its row as every other flat event does. */
static bool read_row(struct event_reader *reader, const struct value *document,
                     const struct event_headers *headers, struct error *err)
{
    struct change *change = &reader->change;
    if ((document->kind != VALUE_OBJECT && document->kind != VALUE_NULL) || !json_valid_utf8(headers->op) ||
        !json_valid_utf8(headers->snapshot))
        return error_set(err, ERROR_INPUT, "this is no change event");
    change->op_name = headers->op;
    change->snapshot = headers->snapshot;
    change->ts_ms = reader->origin.timestamp_ms;
    event_from_row(document, reader->options, &reader->arena, change);
    if (headers->columns.size && document->kind == VALUE_OBJECT)
        change->format = OUTPUT_CSV;
    if (change->diff.kind == VALUE_TEXT &&
        !json_parse(reader->parser, value_bytes(&change->diff), &reader->arena, &change->diff, err))
        return false;
    if (change->diff.kind != VALUE_OBJECT)
        change->diff = (struct value){0};
    if (change->after.kind == VALUE_OBJECT && named_op(reader->options, change->op_name) == OP_DELETED) {
        change->before = change->after;
        change->after = (struct value){0};
    }
    return resolve_op(reader, err);
}

/* A row may have columns named op and after, so an envelope's op must also equal the record's op header. */
static bool is_bare_row(const struct value *document, const struct event_headers *headers)
{
    if (!headers || !headers->op.size)
        return false;
    if (!event_has_envelope(document) || !value_member(document, BYTES("ts_ms")))
        return true;
    return !bytes_equal(value_bytes(value_member(document, BYTES("op"))), headers->op) &&
           !value_member(value_member(document, BYTES("source")), BYTES("snapshot_id"));
}

static bool read_record(struct event_reader *reader, const struct record *record,
                        const struct event_headers *headers, struct error *err)
{
    struct value document = {0};
    const struct schema *schema = NULL;
    struct bytes value = arena_copy(&reader->arena, record->value);
    if (record->value.data &&
        !(headers && headers->columns.size
              ? event_split_csv(headers->columns, value, &reader->arena, &document, err)
              : framed_decode(reader->values, value, record->value_schema_id, &document, &schema, err)))
        return false;
    if (!(is_bare_row(&document, headers) ? read_row(reader, &document, headers, err)
                                          : read_envelope(reader, &document, schema, err)))
        return false;
    enum output_format format = reader->change.format;
    return format == OUTPUT_JSON || format == OUTPUT_AVRO ||
           (read_key(reader, record, err) && settle_key(reader, &document, err));
}

bool event_reader_record(struct event_reader *reader, const struct record *record,
                         const struct event_headers *headers, const struct change **change, struct error *err)
{
    *change = NULL;
    if (!record->value.data && !(headers && headers->op.size))
        return true;
    arena_reset(&reader->arena);
    reader->change = (struct change){0};
    reader->origin = record->origin;
    if (!read_record(reader, record, headers, err)) {
        event_reader_place(reader, err);
        return false;
    }
    *change = &reader->change;
    return true;
}

static bool read_tombstone(struct event_reader *reader, const struct record *record,
                           const struct tombstone_headers *headers, struct error *err)
{
    struct change *change = &reader->change;
    *change = (struct change){.format = OUTPUT_UPSERT,
                              .op = OP_DELETED,
                              .stream = headers->stream,
                              .snapshot = headers->snapshot,
                              .ts_ms = record->origin.timestamp_ms,
                              .undated = !headers->ts_ms.size};
    int64_t seq = 0;
    if ((headers->seq.size && !(text_to_int64(headers->seq, &seq) && seq >= 0)) ||
        (headers->ts_ms.size && !text_to_int64(headers->ts_ms, &change->ts_ms)))
        return error_set(err, ERROR_INPUT, "a tombstone's %s and %s must be whole numbers", HEADER_EVENT_SEQ,
                         HEADER_EVENT_TIME);
    change->seq = (uint64_t)seq;
    return read_key(reader, record, err);
}

bool event_reader_tombstone(struct event_reader *reader, const struct record *record,
                            const struct tombstone_headers *headers, const struct change **change,
                            struct error *err)
{
    arena_reset(&reader->arena);
    reader->origin = record->origin;
    *change = read_tombstone(reader, record, headers, err) ? &reader->change : NULL;
    if (!*change)
        event_reader_place(reader, err);
    return *change != NULL;
}

static bool parse_line(struct event_reader *reader, struct bytes line, struct value *document,
                       const struct schema **schema, struct error *err)
{
    return connect_may_be_envelope(line)
               ? framed_decode(reader->values, line, (struct bytes){0}, document, schema, err)
               : json_parse(reader->parser, line, &reader->arena, document, err);
}

bool event_reader_next(struct event_reader *reader, const struct change **change, struct error *err)
{
    struct bytes data;
    const struct schema *schema;
    struct value document;
    *change = NULL;
    if (!event_files_next(reader->files, &data, &schema, err))
        return false;
    if (!data.data)
        return true;
    arena_reset(&reader->arena);
    reader->change = (struct change){0};
    bool ok = schema ? datum_decode(schema, data, reader->parser, &reader->arena, &document, err)
                     : parse_line(reader, data, &document, &schema, err);
    if (!ok || !read_envelope(reader, &document, schema, err) || !settle_key(reader, &document, err)) {
        event_reader_place(reader, err);
        return false;
    }
    *change = &reader->change;
    return true;
}

bool event_reader_would_wait(struct event_reader *reader)
{
    return reader->files && event_files_would_wait(reader->files);
}

void event_reader_place(const struct event_reader *reader, struct error *err)
{
    if (reader->files)
        event_files_place(reader->files, err);
    else
        error_put_place(err, "%s partition %" PRId32 " offset %" PRId64, reader->topic,
                        reader->origin.partition, reader->origin.offset);
}
