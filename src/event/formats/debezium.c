/* Debezium's envelope: as plain JSON, and with Connect's schemas. */
#include <inttypes.h>

#include "base/memory.h"
#include "event/formats/connect_row.h"
#include "event/formats/typed.h"
#include "json/write.h"

/* An identical row is what Debezium calls a snapshot read. */
static const char letters[OP_COUNT] = {
    [OP_NEW] = 'c', [OP_CHANGED] = 'u', [OP_DELETED] = 'd', [OP_IDENTICAL] = 'r'};

static const struct column source_fields[] = {
    {.name.data = "connector", .type.kind = TYPE_TEXT},    {.name.data = "name", .type.kind = TYPE_TEXT},
    {.name.data = "table", .type.kind = TYPE_TEXT},        {.name.data = "ts_ms", .type.kind = TYPE_INT64},
    {.name.data = "snapshot_id", .type.kind = TYPE_TEXT},  {.name.data = "seq", .type.kind = TYPE_INT64},
    {.name.data = "hash", .type.kind = TYPE_TEXT},         {.name.data = "hop_hash", .type.kind = TYPE_TEXT},
    {.name.data = "unfit_before", .type.kind = TYPE_JSON},
};

static bool plain_open(struct writer *writer, struct error *err)
{
    (void)err;
    const struct envelope *envelope = &writer->envelope;
    for (enum op op = 0; op < OP_COUNT; op++) {
        struct buffer *head = &writer->heads[op];
        buffer_format(head,
                      ",\"op\":\"%c\",\"ts_ms\":%" PRId64 ",\"source\":{\"connector\":\"snapcdc\",\"name\":",
                      letters[op], envelope->ts_ms);
        add_json_name(head, envelope->stream);
        add_literal(head, ",\"table\":");
        add_json_name(head, envelope->stream);
        buffer_format(head, ",\"ts_ms\":%" PRId64 ",\"snapshot_id\":", envelope->ts_ms);
        add_json_name(head, envelope->snapshot);
        buffer_format(head, ",\"seq\":%" PRIu64 ",\"hash\":", envelope->seq);
    }
    return true;
}

/* The caller appends the closing braces of the source and the envelope. */
static void add_source(const struct writer *writer, const struct event *event, struct buffer *out)
{
    buffer_add_bytes(out, buffer_bytes(&writer->heads[event->op]));
    add_json_hex(out, event->hash);
    if (writer->envelope.hop_hash) {
        add_literal(out, ",\"hop_hash\":");
        add_json_hex(out, event->hop_hash);
    }
    /* A line in a file has no record key beside it. Connect carries JSON as text. */
    if (writer->options.topic)
        return;
    add_literal(out, ",\"key\":");
    if (writer->format->typed && event->key.size)
        json_write_text(out, event->key);
    else
        add_json_or_null(out, event->key);
}

/* Consumers refuse an update or delete with no `before`, so the key stands in for a row that was not kept. */
static struct bytes before_of(const struct event *event)
{
    if (event->op != OP_CHANGED && event->op != OP_DELETED)
        return (struct bytes){0};
    return event->before.size ? event->before : event->key;
}

static bool plain_value(struct renderer *renderer, const struct event *event, struct buffer *out,
                        struct error *err)
{
    (void)err;
    add_literal(out, "{\"before\":");
    add_json_or_null(out, before_of(event));
    add_literal(out, ",\"after\":");
    add_json_or_null(out, event->after);
    add_source(renderer->writer, event, out);
    add_literal(out, "}}");
    return true;
}

const struct event_format format_debezium = {.extension = "jsonl", .open = plain_open, .value = plain_value};

static json_t *as_field(const char *name, json_t *schema)
{
    json_object_set_new(schema, "field", json_string(name));
    return schema;
}

static void add_opening(json_t *schema, struct buffer *out)
{
    json_object_set_new(schema, "optional", json_false());
    add_literal(out, "{\"schema\":");
    json_doc_write(out, schema);
    add_literal(out, ",\"payload\":");
}

static bool connect_open(struct writer *writer, struct error *err)
{

    const struct column_map none = {0};
    json_t *source = connect_struct_schema(writer, "Source", &none);
    for (size_t i = 0; i < COUNT_OF(source_fields); i++)
        json_array_append_new(
            json_object_get(source, "fields"),
            as_field(source_fields[i].name.data, connect_field_schema(source_fields[i].type)));
    if (!writer->options.topic)
        json_array_append_new(json_object_get(source, "fields"),
                              as_field("key", connect_field_schema((struct type){.kind = TYPE_JSON})));
    json_t *envelope = connect_struct_schema(writer, "Envelope", &none);
    json_object_set_new(
        envelope, "fields",
        json_pack("[ooooo]", as_field("before", connect_struct_schema(writer, "Value", &writer->typed.row)),
                  as_field("after", connect_struct_schema(writer, "Value", &writer->typed.row)),
                  as_field("op", connect_field_schema((struct type){.kind = TYPE_TEXT})),
                  as_field("ts_ms", connect_field_schema((struct type){.kind = TYPE_INT64})),
                  as_field("source", source)));
    add_opening(envelope, &writer->opening);
    add_opening(connect_struct_schema(writer, "Key", &writer->typed.key), &writer->key_opening);
    return plain_open(writer, err);
}

/* A key from before a change of --key or of type, spelled as the last snapshot did, so that it deletes that
 * record. */
static bool add_earlier_key(struct renderer *renderer, const struct event *event, struct buffer *out,
                            struct error *err)
{
    const struct writer *writer = renderer->writer;
    struct value key;
    struct column_map map = {0};
    if (!renderer_parse(renderer, event->key, &key, err))
        return false;
    for (uint32_t i = 0; i < key.size; i++)
        typed_add_key(&writer->typed.earlier, key.members[i].name, &map);
    add_opening(connect_struct_schema(writer, "Key", &map), out);
    bool ok = connect_add_row(renderer, &map, event->key, out, err);
    column_map_free(&map);
    return ok;
}

static bool connect_key(struct renderer *renderer, const struct event *event, struct buffer *out,
                        struct error *err)
{
    const struct writer *writer = renderer->writer;
    size_t start = out->size;
    buffer_add_bytes(out, buffer_bytes(&writer->key_opening));
    if (!connect_add_row(renderer, &writer->typed.key, event->key, out, err)) {
        out->size = start;
        if (event->op != OP_DELETED || !add_earlier_key(renderer, event, out, err))
            return false;
    }
    buffer_add_char(out, '}');
    return true;
}

static bool connect_value(struct renderer *renderer, const struct event *event, struct buffer *out,
                          struct error *err)
{
    const struct writer *writer = renderer->writer;
    buffer_add_bytes(out, buffer_bytes(&writer->opening));
    add_literal(out, "{\"before\":");
    bool before_fits = connect_add_row(renderer, &writer->typed.row, before_of(event), out, err);
    add_literal(out, ",\"after\":");
    if (!connect_add_row(renderer, &writer->typed.row, event->after, out, err))
        return false;
    add_source(writer, event, out);
    if (!before_fits) {
        add_literal(out, ",\"unfit_before\":");
        json_write_text(out, before_of(event));
    }
    add_literal(out, "}}}");
    return true;
}

const struct event_format format_connect = {
    .extension = "jsonl", .typed = true, .open = connect_open, .key = connect_key, .value = connect_value};
