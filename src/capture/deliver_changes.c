#include "capture/deliver_changes.h"

#include "base/stop.h"
#include "json/parse.h"

/* A type that was only found from this snapshot's values is left to the sink, which sees them too. */
static void declare_columns(const struct columns *columns, struct shape *out)
{
    out->id = shape_new_id();
    for (size_t i = 0; i < columns->count; i++) {
        struct column column = columns->items[i];
        bool is_found = column.type.kind == TYPE_TEXT || column.type.kind == TYPE_BOOLEAN ||
                        column.type.kind == TYPE_INT64 || column.type.kind == TYPE_NUMBER ||
                        column.type.kind == TYPE_JSON;
        if (!column.declared && is_found)
            column.type = (struct type){0};
        columns_add(&out->columns, &column);
    }
}

/* So that the copy of an empty table exists. */
static bool declare_table(struct change_delivery *delivery, const struct strings *key, struct error *err)
{
    struct member *parts = arena_alloc(&delivery->arena, key->count * sizeof *parts);
    for (size_t i = 0; i < key->count; i++)
        parts[i] = (struct member){.name = bytes_of(key->items[i])};
    delivery->change.key =
        (struct value){.members = parts, .size = (uint32_t)key->count, .kind = VALUE_OBJECT};
    return delivery->sink->declare(delivery->sink, &delivery->change, err);
}

bool change_delivery_begin(struct change_delivery *delivery, struct change_sink *sink,
                           const struct plan_summary *summary, struct error *err)
{
    delivery->sink = sink;
    delivery->parser = json_parser_new();
    json_parser_allow_wrapping(delivery->parser, EVENT_WRAPPING);
    declare_columns(&summary->columns, &delivery->shape);
    delivery->change = (struct change){.format = OUTPUT_JSON,
                                       .stream = bytes_of(summary->stream),
                                       .snapshot = bytes_of(summary->snapshot),
                                       .seq = summary->seq,
                                       .ts_ms = summary->ts_ms,
                                       .row_shape = &delivery->shape};
    bool is_empty = !summary->stored && !summary->events && summary->columns.count;
    return sink->begin(sink, summary->stream, summary->stored && summary->reset == RESET_NONE, err) &&
           (!is_empty || declare_table(delivery, &summary->key, err));
}

static bool parse(struct change_delivery *delivery, struct bytes json, struct value *out, struct error *err)
{
    *out = (struct value){0};
    return !json.size || json_parse(delivery->parser, json, &delivery->arena, out, err);
}

bool change_delivery_add(struct change_delivery *delivery, const struct event *event, struct error *err)
{
    struct change *change = &delivery->change;
    arena_reset(&delivery->arena);
    delivery->hash.size = 0;
    text_add_hex(&delivery->hash, event->hash);
    change->op = event->op;
    change->op_name = bytes_of(op_names[event->op]);
    size_t hash_size = delivery->hash.size;
    text_add_hex(&delivery->hash, event->hop_hash);
    change->hash = (struct bytes){delivery->hash.data, hash_size};
    if (event->hop_hash.size)
        change->hop_hash = bytes_from(buffer_bytes(&delivery->hash), hash_size);
    else
        change->hop_hash = (struct bytes){0};
    if (delivery->sink->whole_events && (!parse(delivery, event->before, &change->before, err) ||
                                         !parse(delivery, event->diff, &change->diff, err)))
        return false;
    return stop_check(err) && parse(delivery, event->key, &change->key, err) &&
           parse(delivery, event->after, &change->after, err) &&
           delivery->sink->add(delivery->sink, change, err);
}

void change_delivery_end(struct change_delivery *delivery)
{
    if (!delivery->sink)
        return;
    delivery->sink->end(delivery->sink);
    columns_free(&delivery->shape.columns);
    json_parser_free(delivery->parser);
    arena_free(&delivery->arena);
    buffer_free(&delivery->hash);
}
