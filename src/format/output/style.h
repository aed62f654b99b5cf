/* What writer.c and the output formats know of each other. */
#pragma once

#include "format/output/layout.h"
#include "format/writer.h"
#include "json/parse.h"

/* One format. Any function but `value` or `append` may be NULL. */
struct style {
    const char *extension;
    bool may_refuse;

    /* Works out what a snapshot's events share. `close` is called even if it fails. */
    bool (*open)(struct writer *writer, struct error *err);
    void (*close)(struct writer *writer);

    /* A renderer's own state. */
    void (*start)(struct renderer *renderer);
    void (*stop)(struct renderer *renderer);

    /* Append a record's key, in place of the key object, and its value. */
    bool (*key)(struct renderer *renderer, const struct event *event, struct buffer *out, struct error *err);
    bool (*value)(struct renderer *renderer, const struct event *event, struct buffer *out,
                  struct error *err);

    /* For a byte stream, in place of the value and a line end. */
    bool (*append)(struct renderer *renderer, const struct event *event, struct buffer *out,
                   struct error *err);
    void (*finish)(struct renderer *renderer, struct buffer *out);
};

extern const struct style style_json, style_avro, style_debezium, style_connect, style_upsert, style_flat,
    style_csv, style_table;

struct writer {
    const struct style *style;
    struct output_options options;
    struct envelope envelope;
    struct bytes op_names[OP_COUNT];
    struct buffer topics[OP_COUNT];
    struct avro_key *avro_key;   /* for --key-format avro, or NULL */
    int32_t value_ids[OP_COUNT]; /* of `schema`, once it is registered */

    /* Filled by the style, as far as it needs them. */
    struct buffer header;          /* what starts a byte stream */
    struct buffer schema;          /* the Avro schema of values */
    struct buffer heads[OP_COUNT]; /* what comes before an event's own parts */
    struct buffer tail;            /* and after them */
    struct layout layout;
    void *shared;
};

struct renderer {
    const struct writer *writer;
    bool started; /* the byte stream has its header */
    struct buffer key, value, scratch;
    struct message_header headers[3];
    struct json_parser *parser;
    struct arena arena; /* reset for each event */
    struct avro_encoder *key_encoder;
    void *own;
};

/* Parses a member of an event into the arena. An absent one is null. */
bool renderer_parse(struct renderer *renderer, struct bytes json, struct value *out, struct error *err);

/* Null cells in the arena. */
struct value *renderer_cells(struct renderer *renderer, const struct layout *layout);

/* The most that an event tells of its row: `after`, `before` or the key. */
static inline struct bytes event_row(const struct event *event)
{
    return event->after.size ? event->after : event->before.size ? event->before : event->key;
}

static inline void add_json_or_null(struct buffer *out, struct bytes json)
{
    buffer_add_bytes(out, json.size ? json : BYTES("null"));
}

#define add_literal(out, literal) buffer_add_bytes(out, BYTES(literal))

/* A JSON string of hex digits, or null. */
void add_json_hex(struct buffer *out, struct bytes data);

/* A JSON string of a name that may not be valid UTF-8. */
void add_json_name(struct buffer *out, const char *name);
