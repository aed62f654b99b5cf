/* The interface between writer.c and the output formats. */
#pragma once

#include "event/formats/column_map.h"
#include "event/writer.h"
#include "json/parse.h"

/* One format. What it does not need is NULL. */
struct event_format {
    const char *extension;
    bool typed; /* it has a schema, which an event may not fit */

    /* Works out what a snapshot's events share. */
    bool (*open)(struct writer *writer, struct error *err);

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
    bool (*finish)(struct renderer *renderer, struct buffer *out, struct error *err);

    /* Fails as append() would, where that is cheaper than appending. */
    bool (*check)(struct renderer *renderer, const struct event *event, struct error *err);
};

extern const struct event_format format_json, format_avro, format_debezium, format_connect, format_upsert,
    format_flat, format_csv, format_table, format_parquet, format_html, format_summary, format_summary_json;

/* What `--summary --json` prints. The caller owns it. */
json_t *summary_to_json(const struct change_totals *totals);

enum { ADDED_COLUMNS_LIMIT = 6 };

/* See added_columns.h. */
struct added_column {
    enum { ADDED_OP, ADDED_DIFF, ADDED_HOP_HASH, ADDED_CONSTANT } kind;
    struct column column;
    struct value constant;
};

struct writer {
    const struct event_format *format;
    struct output_options options;
    struct envelope envelope;
    struct bytes op_names[OP_COUNT];
    struct buffer topics[OP_COUNT];

    /* Filled by the format, as far as it needs them. */
    struct buffer header;          /* what starts a byte stream */
    struct buffer heads[OP_COUNT]; /* the parts that all events of an op share */
    struct buffer tail;            /* and that all events share */
    struct column_map map;
    struct arena arena;
    struct added_column added[ADDED_COLUMNS_LIMIT];
    size_t added_count;
    struct value op_values[OP_COUNT]; /* of the added column that holds the op */

    /* For values or keys with a schema; see typed.h. */
    struct typed_columns {
        struct column_map row, key;
        struct column_map earlier; /* the last snapshot's rows */
    } typed;
    struct buffer opening, key_opening; /* Connect's schemas, up to the payload */
    struct avro_part {
        struct buffer schema;
        struct avro_class *value_class; /* NULL if this part of a record is not Avro */
        int32_t ids[OP_COUNT];          /* once it is registered */
    } avro_value, avro_key;
};

struct renderer {
    const struct writer *writer;
    bool started; /* the byte stream has its header */
    struct buffer key, value, scratch;
    struct message_header headers[3], tombstone_headers[5];
    char seq_text[24], time_text[24];
    struct json_parser *parser;
    struct arena arena; /* reset for each event */
    struct avro_encoder *key_encoder;
    void *own;
};

/* Parses a member of an event into the arena. An absent one is null. */
bool renderer_parse(struct renderer *renderer, struct bytes json, struct value *out, struct error *err);

/* Null cells in the arena. */
struct value *renderer_cells(struct renderer *renderer, const struct column_map *map);

/* The first that the event has of `after`, `before` and the key. */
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
