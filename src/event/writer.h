/* Events in the format that the user chose, for a byte stream or for topics.
 *
 * A writer is made for one snapshot. Its renderers first try every event while
 * the plan is built, so that nothing is refused half-way through publishing.
 * Then comes writer_register(), and then the events are rendered for real. */
#pragma once

#include "base/buffer.h"
#include "codec/registry/client.h"
#include "event/event.h"
#include "event/message.h"
#include "row/columns.h"

enum output_format {
    OUTPUT_JSON,
    OUTPUT_AVRO,
    OUTPUT_DEBEZIUM,
    OUTPUT_DEBEZIUM_CONNECT,
    OUTPUT_UPSERT,
    OUTPUT_FLAT,
    OUTPUT_CSV,
    OUTPUT_TABLE,
    OUTPUT_PARQUET,
    OUTPUT_HTML,

    /* Of --summary; --output-format does not name them. */
    OUTPUT_SUMMARY,
    OUTPUT_SUMMARY_JSON,
};

/* The record headers of an event. Only csv has the last: its header line. */
#define HEADER_EVENT_OP "snapcdc.op"
#define HEADER_EVENT_SNAPSHOT "snapcdc.snapshot"
#define HEADER_EVENT_COLUMNS "snapcdc.csv.header"

/* A tombstone has no value to hold these members of its event, so it has them as headers. */
#define HEADER_EVENT_SEQ "snapcdc.seq"
#define HEADER_EVENT_TIME "snapcdc.ts-ms"
#define HEADER_EVENT_STREAM "snapcdc.stream"

/* The columns of --meta-fields. */
#define META_FIELD_SNAPSHOT "_snapshot"
#define META_FIELD_SEQ "_seq"
#define META_FIELD_TIME "_ts"

/* The struct only borrows. */
struct output_options {
    enum output_format format;
    const char *topic;              /* with {stream} and {op}; NULL for a byte stream */
    const char *op_names[OP_COUNT]; /* NULL where not renamed */
    const char *op_field;
    const char *diff_field;          /* or NULL */
    const char *schema_file;         /* --output-schema, or NULL */
    const char *old_name, *new_name; /* of the sides of `diff`, for a page's title; or NULL */
    bool avro_key;                   /* --key-format avro */
    bool meta_fields;
    bool tombstones;
    bool logged;      /* --log-dir: a byte stream is one of a series */
    bool sharded;     /* other shards of the stream write to the same topic */
    bool exact_bytes; /* leave control characters and formula-like cells as they are */
    bool colour;
    struct strings compared, ignored; /* --compare and --ignore, for the changes that a table shows */
    size_t width;                     /* of the terminal, which a table is fitted to; 0 for any */
    struct registry *registry;        /* or NULL */
};

/* What a snapshot's events share. */
struct envelope {
    const char *stream;
    const char *snapshot;
    uint64_t seq;
    int64_t ts_ms;
    const struct strings *key;      /* the members of a key; empty with --no-key */
    const struct columns *columns;  /* this snapshot's published columns, in order */
    const struct columns *previous; /* the last snapshot's, which `before` rows and deleted keys may have */
    const struct columns *pinned;   /* from writer_pin_types(), or NULL */
    bool rows_kept;
    bool hop_hash;

    /* For the formats that sum a snapshot up. */
    struct change_totals {
        const uint64_t *ops; /* by op, whether or not they have events */
        uint64_t bad_rows;
        json_t *columns; /* changed rows by column, or NULL */
        const struct strings *columns_added, *columns_removed;
    } totals;
};

struct writer;
struct renderer;

/* Finds options that cannot work together, before any input is read: ERROR_USAGE. */
bool writer_check(const struct output_options *options, bool keyed, bool rows_kept, struct error *err);

/* Appends the topic that an op goes to. */
void writer_topic(const struct output_options *options, const char *stream, enum op op, struct buffer *out);

/* Appends the types that a topic or log keeps from this snapshot on; the envelope has those that it kept
 * so far. It may ask the registry. An --output-schema that would change a topic's is ERROR_USAGE. */
bool writer_pin_types(const struct output_options *options, const struct envelope *envelope,
                      struct columns *out, struct error *err);

/* What the arguments point to outlives the writer. Touches no network. */
bool writer_open(const struct output_options *options, const struct envelope *envelope, struct writer **out,
                 struct error *err);
void writer_close(struct writer *writer); /* accepts NULL */

/* Registers any schemas for the topics of the ops in the mask (1 << op). Until then messages
 * have their true size and a wrong schema id. Call it while no renderer is at work. */
bool writer_register(struct writer *writer, unsigned ops, struct error *err);

/* False if rendering cannot fail, so that a byte stream needs no trial. */
bool writer_may_refuse(const struct writer *writer);

/* A file name's ending, such as "jsonl". */
const char *writer_extension(const struct writer *writer);

/* For one thread at a time. An event that does not fit the format or schema is ERROR_INPUT. */
struct renderer *renderer_new(const struct writer *writer);
void renderer_free(struct renderer *renderer); /* accepts NULL */

/* For topics: the event, and perhaps a tombstone. Both borrow from the renderer and the
 * event until the next call. */
bool renderer_messages(struct renderer *renderer, const struct event *event, struct message messages[2],
                       size_t *count, struct error *err);

/* For a byte stream, which one renderer writes from start to end. It appends any header by
 * itself, and may hold a bounded amount back. The caller may empty `out` between calls. */
bool renderer_append(struct renderer *renderer, const struct event *event, struct buffer *out,
                     struct error *err);
bool renderer_finish(struct renderer *renderer, struct buffer *out, struct error *err);

/* Fails if renderer_append() would. A renderer that is used for this is used for nothing else. */
bool renderer_check(struct renderer *renderer, const struct event *event, struct error *err);

/* Lets a new renderer go on with the byte stream of an earlier one, so that a header comes again only
 * when it changes. *header starts empty, and is the caller's. Avro cannot change it, and
 * Parquet cannot go on at all: ERROR_USAGE. */
bool renderer_continue(struct renderer *renderer, struct buffer *header, struct error *err);
