/* The json and upsert formats. A first load renders every row, so an event is only
 * copied together: its own parts are JSON already, and the rest is written once. */
#include <inttypes.h>

#include "event/formats/format.h"

static bool json_open(struct writer *writer, struct error *err)
{
    (void)err;
    const struct envelope *envelope = &writer->envelope;
    for (enum op op = 0; op < OP_COUNT; op++) {
        struct buffer *head = &writer->heads[op];
        add_literal(head, "{\"op\":");
        add_json_name(head, writer->op_names[op].data);
        add_literal(head, ",\"stream\":");
        add_json_name(head, envelope->stream);
        add_literal(head, ",\"key\":");
    }
    add_literal(&writer->tail, ",\"snapshot\":");
    add_json_name(&writer->tail, envelope->snapshot);
    buffer_format(&writer->tail, ",\"seq\":%" PRIu64 ",\"ts_ms\":%" PRId64 "}", envelope->seq,
                  envelope->ts_ms);
    return true;
}

static bool json_event(struct renderer *renderer, const struct event *event, struct buffer *out,
                       struct error *err)
{
    (void)err;
    const struct writer *writer = renderer->writer;
    buffer_add_bytes(out, buffer_bytes(&writer->heads[event->op]));
    add_json_or_null(out, event->key);
    add_literal(out, ",\"before\":");
    add_json_or_null(out, event->before);
    add_literal(out, ",\"after\":");
    add_json_or_null(out, event->after);
    add_literal(out, ",\"diff\":");
    add_json_or_null(out, event->diff);
    add_literal(out, ",\"hash\":");
    add_json_hex(out, event->hash);
    if (writer->envelope.hop_hash) {
        add_literal(out, ",\"hop_hash\":");
        add_json_hex(out, event->hop_hash);
    }
    buffer_add_bytes(out, buffer_bytes(&writer->tail));
    return true;
}

const struct event_format format_json = {.extension = "jsonl", .open = json_open, .value = json_event};

static bool upsert_value(struct renderer *renderer, const struct event *event, struct buffer *out,
                         struct error *err)
{
    (void)renderer, (void)err;
    buffer_add_bytes(out, event->after);
    return true;
}

/* A tombstone means nothing without its key, so a line holds the whole record. */
static bool upsert_line(struct renderer *renderer, const struct event *event, struct buffer *out,
                        struct error *err)
{
    (void)renderer, (void)err;
    add_literal(out, "{\"key\":");
    add_json_or_null(out, event->key);
    add_literal(out, ",\"value\":");
    add_json_or_null(out, event->after);
    add_literal(out, "}\n");
    return true;
}

const struct event_format format_upsert = {
    .extension = "jsonl", .value = upsert_value, .append = upsert_line};
