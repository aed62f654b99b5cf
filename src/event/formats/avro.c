/* The avro format: framed records on a topic, and a container file on a byte stream.
 *
 * Avro C encodes every event. Its file writer would drop the logical types from
 * the header's schema, so the container is put together here. */
#include <stdlib.h>

#include "base/digest.h"
#include "base/memory.h"
#include "event/formats/avro_key.h"
#include "event/formats/avro_schema.h"
#include "event/formats/typed.h"

enum { SYNC_BYTES = 16, BLOCK_BYTES = 64 * 1024 };

struct events {
    struct avro_encoder *encoder;
    struct buffer block;
    size_t count; /* in the block */
};

static const struct value null;

/* The sync marker, which ends the header, comes from the schema, so equal events make equal files. */
static void add_container_header(struct bytes schema, struct buffer *out)
{
    add_literal(out, "Obj\x01");
    avro_add_count(out, 2);
    avro_add_counted(out, BYTES("avro.schema"));
    avro_add_counted(out, schema);
    avro_add_counted(out, BYTES("avro.codec"));
    avro_add_counted(out, BYTES("null"));
    avro_add_count(out, 0);
    buffer_add_be64(out, digest_quick(schema, 1));
    buffer_add_be64(out, digest_quick(schema, 2));
}

static bool events_open(struct writer *writer, struct error *err)
{
    avro_event_schema(writer, &writer->avro_value.schema);
    add_container_header(buffer_bytes(&writer->avro_value.schema), &writer->header);
    return avro_class_open(buffer_bytes(&writer->avro_value.schema), &writer->avro_value.value_class, err);
}

static void set_name(struct avro_encoder *encoder, enum event_field field, const char *name)
{
    json_t *valid = json_doc_string(name ? name : "");
    struct value value = value_of(VALUE_TEXT, bytes_of(json_string_value(valid)));
    avro_encoder_set(encoder, field, &value);
    json_decref(valid);
}

static void set_number(struct renderer *renderer, enum event_field field, int64_t number)
{
    struct events *events = renderer->own;
    renderer->scratch.size = 0;
    text_add_int64(&renderer->scratch, number);
    struct value value = value_of(VALUE_NUMBER, buffer_bytes(&renderer->scratch));
    avro_encoder_set(events->encoder, field, &value);
}

static void set_hex(struct renderer *renderer, enum event_field field, struct bytes data)
{
    struct events *events = renderer->own;
    renderer->scratch.size = 0;
    text_add_hex(&renderer->scratch, data);
    struct value value = value_of(data.size ? VALUE_TEXT : VALUE_NULL, buffer_bytes(&renderer->scratch));
    avro_encoder_set(events->encoder, field, &value);
}

static void events_start(struct renderer *renderer)
{
    const struct envelope *envelope = &renderer->writer->envelope;
    struct events *events = memory_new(1, sizeof *events);
    renderer->own = events;
    events->encoder = avro_encoder_new(renderer->writer->avro_value.value_class);
    set_name(events->encoder, FIELD_STREAM, envelope->stream);
    set_name(events->encoder, FIELD_SNAPSHOT, envelope->snapshot);
    set_number(renderer, FIELD_SEQ, (int64_t)envelope->seq);
    set_number(renderer, FIELD_TS_MS, envelope->ts_ms);
}

static void events_stop(struct renderer *renderer)
{
    struct events *events = renderer->own;
    avro_encoder_free(events->encoder);
    buffer_free(&events->block);
    free(events);
}

/* Sets the cells that fit, and fails if any does not. */
static bool set_row(struct renderer *renderer, enum event_field field, struct bytes json, struct error *err)
{
    struct events *events = renderer->own;
    const struct column_map *map =
        field == FIELD_KEY ? &renderer->writer->typed.key : &renderer->writer->typed.row;
    struct value *cells;
    const struct member *unknown;
    if (!json.size)
        return avro_encoder_set(events->encoder, field, &null);
    if (!typed_cells(renderer, map, json, &cells, &unknown, err))
        return false;
    int misfit = avro_encoder_set_cells(events->encoder, (int)field, cells);
    if (misfit >= 0)
        return typed_refuse_value(map->columns.items[misfit].name, &map->columns.items[misfit].type, err);
    return !unknown || typed_refuse_value(unknown->name, NULL, err);
}

static bool set_diff(struct renderer *renderer, struct bytes json, struct error *err)
{
    struct events *events = renderer->own;
    struct value diff;
    if (renderer_parse(renderer, json, &diff, err) && avro_encoder_set(events->encoder, FIELD_DIFF, &diff))
        return true;
    avro_encoder_set(events->encoder, FIELD_DIFF, &null);
    return false;
}

/* A stored row or key may be older than any schema at hand. To refuse it would stop the
 * stream for good, so whatever the schema cannot hold goes whole into `unfit`, as JSON. */
static bool set_old_values(struct renderer *renderer, const struct event *event, struct error *err)
{
    struct events *events = renderer->own;
    const struct {
        struct bytes name, json;
        bool fits;
    } parts[] = {
        {BYTES("key"), event->key, set_row(renderer, FIELD_KEY, event->key, err)},
        {BYTES("before"), event->before, set_row(renderer, FIELD_BEFORE, event->before, err)},
        {BYTES("diff"), event->diff, set_diff(renderer, event->diff, err)},
    };
    struct member members[COUNT_OF(parts)];
    struct value unfit = {.members = members};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (parts[i].fits)
            continue;
        unfit.kind = VALUE_OBJECT;
        members[unfit.size].name = parts[i].name;
        if (!renderer_parse(renderer, parts[i].json, &members[unfit.size++].value, err))
            return false;
    }
    avro_encoder_set(events->encoder, FIELD_UNFIT, &unfit);
    return true;
}

static bool write_event(struct renderer *renderer, const struct event *event, struct buffer *out,
                        struct error *err)
{
    struct events *events = renderer->own;
    struct value op = value_of(VALUE_TEXT, renderer->writer->op_names[event->op]);
    avro_encoder_set(events->encoder, FIELD_OP, &op);
    set_hex(renderer, FIELD_HASH, event->hash);
    set_hex(renderer, FIELD_HOP_HASH, event->hop_hash);
    return set_row(renderer, FIELD_AFTER, event->after, err) && set_old_values(renderer, event, err) &&
           avro_encoder_write(events->encoder, out, err);
}

static bool events_value(struct renderer *renderer, const struct event *event, struct buffer *out,
                         struct error *err)
{
    avro_add_framing(out, renderer->writer->avro_value.ids[event->op]);
    return write_event(renderer, event, out, err);
}

static void end_block(struct renderer *renderer, struct buffer *out)
{
    struct events *events = renderer->own;
    struct bytes header = buffer_bytes(&renderer->writer->header);
    if (!events->count)
        return;
    avro_add_count(out, events->count);
    avro_add_counted(out, buffer_bytes(&events->block));
    buffer_add_bytes(out, bytes_from(header, header.size - SYNC_BYTES));
    events->block.size = events->count = 0;
}

/* A large event gets its own block, which is encoded straight into `out` to save a copy. */
static bool append_large_event(struct renderer *renderer, const struct event *event, struct buffer *out,
                               struct error *err)
{
    struct bytes header = buffer_bytes(&renderer->writer->header);
    struct buffer *counts = &renderer->scratch;
    end_block(renderer, out);
    size_t start = out->size;
    if (!write_event(renderer, event, out, err))
        return false;
    size_t size = out->size - start;
    counts->size = 0;
    avro_add_count(counts, 1);
    avro_add_count(counts, size);
    buffer_reserve(out, counts->size);
    memmove(out->data + start + counts->size, out->data + start, size);
    memcpy(out->data + start, counts->data, counts->size);
    out->size += counts->size;
    buffer_add_bytes(out, bytes_from(header, header.size - SYNC_BYTES));
    return true;
}

static bool events_append(struct renderer *renderer, const struct event *event, struct buffer *out,
                          struct error *err)
{
    struct events *events = renderer->own;
    if (event->before.size + event->after.size >= BLOCK_BYTES)
        return append_large_event(renderer, event, out, err);
    if (!write_event(renderer, event, &events->block, err))
        return false;
    events->count++;
    if (events->block.size >= BLOCK_BYTES)
        end_block(renderer, out);
    return true;
}

static bool events_finish(struct renderer *renderer, struct buffer *out, struct error *err)
{
    (void)err;
    end_block(renderer, out);
    return true;
}

const struct event_format format_avro = {.extension = "avro",
                                         .typed = true,
                                         .open = events_open,
                                         .start = events_start,
                                         .stop = events_stop,
                                         .value = events_value,
                                         .append = events_append,
                                         .finish = events_finish};
