#include "event/writer.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "codec/arrow/parquet.h"
#include "event/formats/avro_key.h"
#include "event/formats/pinned.h"
#include "event/formats/typed.h"

static const struct event_format *const formats[] = {
    [OUTPUT_JSON] = &format_json,         [OUTPUT_AVRO] = &format_avro,
    [OUTPUT_DEBEZIUM] = &format_debezium, [OUTPUT_DEBEZIUM_CONNECT] = &format_connect,
    [OUTPUT_UPSERT] = &format_upsert,     [OUTPUT_FLAT] = &format_flat,
    [OUTPUT_CSV] = &format_csv,           [OUTPUT_TABLE] = &format_table,
    [OUTPUT_PARQUET] = &format_parquet,   [OUTPUT_HTML] = &format_html,
    [OUTPUT_SUMMARY] = &format_summary,   [OUTPUT_SUMMARY_JSON] = &format_summary_json,
};

static const char *name_of(const struct output_options *options, enum op op)
{
    return options->op_names[op] ? options->op_names[op] : op_names[op];
}

static bool refuse(struct error *err, const char *cause, const char *remedy)
{
    error_put(err, ERROR_USAGE, "%s", cause);
    return error_hint(err, "%s", remedy);
}

static bool check_topic(const struct output_options *options, bool keyed, struct error *err)
{
    if (options->format == OUTPUT_TABLE)
        return refuse(err, "--output-format table is for people, and cannot go to a topic",
                      "publish json, and read the topic with snapcdc tail");
    if (options->format == OUTPUT_HTML)
        return refuse(err, "--output-format html is for people, and cannot go to a topic", "publish json");
    if (options->format == OUTPUT_PARQUET)
        return refuse(err, "--output-format parquet makes files, and cannot go to a topic",
                      "use capture with --output or --log-dir, or publish avro");
    if (options->format == OUTPUT_AVRO && !options->registry)
        return refuse(err, "--output-format avro needs a schema registry for a topic", "pass --registry URL");
    if (options->avro_key && !keyed)
        return refuse(err, "--key-format avro has no key to write with --no-key", "leave out --key-format");
    if (options->avro_key && !options->registry)
        return refuse(err, "--key-format avro needs a schema registry", "pass --registry URL");
    return true;
}

bool writer_check(const struct output_options *options, bool keyed, bool rows_kept, struct error *err)
{
    bool flat =
        options->format == OUTPUT_FLAT || options->format == OUTPUT_CSV || options->format == OUTPUT_PARQUET;
    const struct parquet_calls *calls;
    if (options->format == OUTPUT_DEBEZIUM && keyed && !rows_kept)
        return refuse(err, "--output-format debezium needs each row as it was before a change",
                      "pass --keep rows, or use debezium-connect, which can do without");
    if (flat && options->diff_field && !rows_kept)
        return refuse(err, "--diff-field needs each row as it was before a change", "pass --keep rows");
    if (flat && options->diff_field && strcmp(options->diff_field, options->op_field) == 0)
        return refuse(err, "--op-field and --diff-field name the same column", "give them different names");
    if (options->topic)
        return check_topic(options, keyed, err);
    return options->format != OUTPUT_PARQUET || parquet_load(&calls, err);
}

void writer_topic(const struct output_options *options, const char *stream, enum op op, struct buffer *out)
{
    struct buffer pattern = {0};
    text_add_expanded(&pattern, options->topic, STREAM_TOKEN, stream);
    text_add_expanded(out, buffer_string(&pattern), "{op}", name_of(options, op));
    buffer_free(&pattern);
}

static struct writer *writer_new(const struct output_options *options, const struct envelope *envelope)
{
    struct writer *writer = memory_new(1, sizeof *writer);
    writer->format = formats[options->format];
    writer->options = *options;
    writer->envelope = *envelope;
    for (enum op op = 0; op < OP_COUNT; op++) {
        writer->op_names[op] = bytes_of(name_of(options, op));
        if (options->topic)
            writer_topic(options, envelope->stream, op, &writer->topics[op]);
        buffer_string(&writer->topics[op]);
    }
    return writer;
}

bool writer_pin_types(const struct output_options *options, const struct envelope *envelope,
                      struct columns *out, struct error *err)
{
    bool is_typed = formats[options->format]->typed || (options->avro_key && options->topic);
    if (!is_typed || !(options->topic || options->logged)) {
        if (envelope->pinned)
            columns_copy(out, envelope->pinned);
        return true;
    }
    struct writer *writer = writer_new(options, envelope);
    bool ok = typed_lay_out_rows(writer, err) && pinned_update(writer, out, err);
    writer_close(writer);
    return ok;
}

bool writer_open(const struct output_options *options, const struct envelope *envelope, struct writer **out,
                 struct error *err)
{
    struct writer *writer = writer_new(options, envelope);
    bool avro_key = options->avro_key && options->topic;
    if (((writer->format->typed || avro_key) && !typed_lay_out(writer, err)) ||
        (writer->format->open && !writer->format->open(writer, err)) ||
        (avro_key && !avro_key_open(writer, err))) {
        writer_close(writer);
        return false;
    }
    *out = writer;
    return true;
}

void writer_close(struct writer *writer)
{
    if (!writer)
        return;

    for (enum op op = 0; op < OP_COUNT; op++) {
        buffer_free(&writer->topics[op]);
        buffer_free(&writer->heads[op]);
    }
    buffer_free(&writer->header);
    buffer_free(&writer->opening);
    buffer_free(&writer->key_opening);
    buffer_free(&writer->avro_value.schema);
    buffer_free(&writer->avro_key.schema);
    avro_class_close(writer->avro_value.value_class);
    avro_class_close(writer->avro_key.value_class);
    column_map_free(&writer->typed.row);
    column_map_free(&writer->typed.key);
    column_map_free(&writer->typed.earlier);
    buffer_free(&writer->tail);
    column_map_free(&writer->map);
    arena_free(&writer->arena);
    free(writer);
}

static bool register_schema(const struct writer *writer, enum op op, const char *ending,
                            struct avro_part *part, struct error *err)
{
    if (!part->value_class)
        return true;
    char *subject = memory_format("%s-%s", writer->topics[op].data, ending);
    bool ok = registry_register(writer->options.registry, subject, buffer_bytes(&part->schema),
                                &part->ids[op], err);
    if (!ok && err->kind == ERROR_INPUT)
        error_put_hint(
            err, "keep the columns' types with --type or --output-schema, or relax the compatibility of %s",
            subject);
    free(subject);
    return ok;
}

bool writer_register(struct writer *writer, unsigned ops, struct error *err)
{
    for (enum op op = 0; writer->options.topic && op < OP_COUNT; op++) {
        if (!(ops & 1U << op))
            continue;
        if (!register_schema(writer, op, "key", &writer->avro_key, err) ||
            !register_schema(writer, op, "value", &writer->avro_value, err))
            return false;
    }
    return true;
}

bool writer_may_refuse(const struct writer *writer)
{
    return writer->format->typed || writer->avro_key.value_class;
}

const char *writer_extension(const struct writer *writer)
{
    return writer->format->extension;
}

static void set_tombstone_headers(struct renderer *renderer)
{
    const struct envelope *envelope = &renderer->writer->envelope;
    (void)snprintf(renderer->seq_text, sizeof renderer->seq_text, "%" PRIu64, envelope->seq);
    (void)snprintf(renderer->time_text, sizeof renderer->time_text, "%" PRId64, envelope->ts_ms);
    const struct message_header headers[COUNT_OF(renderer->tombstone_headers)] = {
        {HEADER_EVENT_OP, renderer->writer->op_names[OP_DELETED]},
        {HEADER_EVENT_SNAPSHOT, bytes_of(envelope->snapshot)},
        {HEADER_EVENT_SEQ, bytes_of(renderer->seq_text)},
        {HEADER_EVENT_TIME, bytes_of(renderer->time_text)},
        {HEADER_EVENT_STREAM, bytes_of(envelope->stream)},
    };
    memcpy(renderer->tombstone_headers, headers, sizeof headers);
}

struct renderer *renderer_new(const struct writer *writer)
{
    struct renderer *renderer = memory_new(1, sizeof *renderer);
    renderer->writer = writer;
    renderer->parser = json_parser_new();
    json_parser_allow_wrapping(renderer->parser, EVENT_WRAPPING);
    renderer->headers[0].name = HEADER_EVENT_OP;
    renderer->headers[1] =
        (struct message_header){HEADER_EVENT_SNAPSHOT, bytes_of(writer->envelope.snapshot)};
    if (writer->options.format == OUTPUT_CSV)
        renderer->headers[2] =
            (struct message_header){HEADER_EVENT_COLUMNS, {writer->header.data, writer->header.size - 1}};
    set_tombstone_headers(renderer);
    if (writer->format->start)
        writer->format->start(renderer);
    return renderer;
}

void renderer_free(struct renderer *renderer)
{
    if (!renderer)
        return;
    if (renderer->writer->format->stop)
        renderer->writer->format->stop(renderer);
    buffer_free(&renderer->key);
    buffer_free(&renderer->value);
    buffer_free(&renderer->scratch);
    json_parser_free(renderer->parser);
    avro_encoder_free(renderer->key_encoder);
    arena_free(&renderer->arena);
    free(renderer);
}

static bool render_key(struct renderer *renderer, const struct event *event, struct bytes *key,
                       struct error *err)
{
    const struct writer *writer = renderer->writer;
    *key = event->key.size ? event->key : (struct bytes){0};
    if (!key->size || (!writer->avro_key.value_class && !writer->format->key))
        return true;
    renderer->key.size = 0;
    bool ok = (writer->avro_key.value_class ? avro_key_write : writer->format->key)(renderer, event,
                                                                                    &renderer->key, err);
    *key = buffer_bytes(&renderer->key);
    return ok;
}

bool renderer_messages(struct renderer *renderer, const struct event *event, struct message messages[2],
                       size_t *count, struct error *err)
{
    const struct writer *writer = renderer->writer;
    struct message message = {.topic = writer->topics[event->op].data,
                              .headers = renderer->headers,
                              .header_count = renderer->headers[2].name ? 3 : 2};
    renderer->headers[0].value = writer->op_names[event->op];
    renderer->value.size = 0;
    arena_reset(&renderer->arena);
    if (!render_key(renderer, event, &message.key, err) ||
        !writer->format->value(renderer, event, &renderer->value, err))
        return false;

    *count = 0;
    if (renderer->value.size) {
        messages[*count] = message;
        messages[(*count)++].value = buffer_bytes(&renderer->value);
    }
    if (event->op == OP_DELETED && (writer->options.tombstones || *count == 0)) {
        message.headers = renderer->tombstone_headers;
        message.header_count = COUNT_OF(renderer->tombstone_headers);
        messages[(*count)++] = message;
    }
    return true;
}

static void start_stream(struct renderer *renderer, struct buffer *out)
{
    if (!renderer->started)
        buffer_add_bytes(out, buffer_bytes(&renderer->writer->header));
    renderer->started = true;
}

bool renderer_append(struct renderer *renderer, const struct event *event, struct buffer *out,
                     struct error *err)
{
    const struct event_format *format = renderer->writer->format;
    start_stream(renderer, out);
    arena_reset(&renderer->arena);
    size_t start = out->size;
    if (!(format->append ? format->append : format->value)(renderer, event, out, err)) {
        out->size = start;
        return false;
    }
    if (!format->append)
        buffer_add_char(out, '\n');
    return true;
}

bool renderer_finish(struct renderer *renderer, struct buffer *out, struct error *err)
{
    const struct event_format *format = renderer->writer->format;
    start_stream(renderer, out);
    return !format->finish || format->finish(renderer, out, err);
}

bool renderer_check(struct renderer *renderer, const struct event *event, struct error *err)
{
    const struct event_format *format = renderer->writer->format;
    renderer->value.size = 0;
    if (!format->check)
        return renderer_append(renderer, event, &renderer->value, err);
    arena_reset(&renderer->arena);
    return format->check(renderer, event, err);
}

bool renderer_continue(struct renderer *renderer, struct buffer *header, struct error *err)
{
    const struct writer *writer = renderer->writer;
    if (writer->options.format == OUTPUT_PARQUET) {
        if (header->size)
            return refuse(err, "a Parquet file cannot be added to",
                          "use --log-dir, for a file each snapshot");
        buffer_set(header, bytes_of(writer->format->extension));
        return true;
    }
    renderer->started = bytes_equal(buffer_bytes(header), buffer_bytes(&writer->header));
    if (!renderer->started && header->size && writer->options.format == OUTPUT_AVRO)
        return refuse(err, "the columns or their types change here, and an Avro file has only one schema",
                      "give every column's type in --output-schema, or use --output-format json");
    buffer_set(header, buffer_bytes(&writer->header));
    return true;
}
