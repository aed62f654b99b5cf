#include "event/formats/avro_key.h"

#include "event/formats/avro_schema.h"
#include "event/formats/typed.h"

void avro_add_framing(struct buffer *out, int32_t schema_id)
{
    uint32_t id = htobe32((uint32_t)schema_id);
    buffer_add_char(out, 0);
    buffer_add(out, &id, sizeof id);
}

bool avro_key_open(struct writer *writer, struct error *err)
{
    avro_key_schema(writer, &writer->avro_key.schema);
    return avro_class_open(buffer_bytes(&writer->avro_key.schema), &writer->avro_key.value_class, err);
}

bool avro_key_write(struct renderer *renderer, const struct event *event, struct buffer *out,
                    struct error *err)
{
    const struct writer *writer = renderer->writer;
    struct value *cells;
    const struct member *unknown;
    if (!renderer->key_encoder)
        renderer->key_encoder = avro_encoder_new(writer->avro_key.value_class);
    if (!typed_cells(renderer, &writer->typed.key, event->key, &cells, &unknown, err))
        return false;
    int misfit = avro_encoder_set_cells(renderer->key_encoder, AVRO_WHOLE_RECORD, cells);
    if ((unknown || misfit >= 0) && event->op == OP_DELETED) {
        error_put(err, ERROR_INPUT, "a stored key does not fit the Avro schema of this snapshot's keys");
        return error_hint(
            err, "a topic's Avro keys cannot change form; reset --baseline and then --resync to a new topic");
    }
    if (unknown)
        return typed_refuse_value(unknown->name, NULL, err);
    if (misfit >= 0) {
        const struct column *column = &writer->typed.key.columns.items[misfit];
        return typed_refuse_value(column->name, &column->type, err);
    }
    avro_add_framing(out, writer->avro_key.ids[event->op]);
    return avro_encoder_write(renderer->key_encoder, out, err);
}
