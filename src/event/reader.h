/* Events read back, in any format that writer.h writes to a topic, or from files of json, avro or debezium
 * events. A reader is for one thread, and allocates nothing for an event once warm. */
#pragma once

#include "event/writer.h"
#include "source/records.h"

/* Borrowed from the reader and the record, until the next call. */
struct change {
    enum output_format format; /* json and avro give every member; the others what they hold */

    /* A name that is unknown, or that several ops share, is OP_CHANGED if `after` is
     * a row, and OP_DELETED if it is given as null. */
    enum op op;
    struct bytes op_name; /* as written */

    struct bytes stream, snapshot; /* no bytes if absent */
    uint64_t seq;                  /* 0 if absent */
    int64_t ts_ms;
    bool undated;                /* a tombstone with no time of its own: ts_ms is its record's */
    struct bytes hash, hop_hash; /* hex text; no bytes if absent */

    /* Objects or null, under the columns' original names. `after` is null exactly on OP_DELETED. */
    struct value key, before, after, diff;

    /* The typed columns of rows and of the key, or NULL if the event has no schema.
     * They live as long as the reader, and another schema has another `id`. */
    const struct shape *row_shape, *key_shape;
};

/* The struct only borrows. */
struct event_reader_options {
    struct input_options input;     /* format, schema_file and registry count */
    const char *op_names[OP_COUNT]; /* NULL where not renamed */
    const struct strings *key;      /* the key's columns, for debezium events that have no key; or NULL */
    const char *op_field;           /* of flat and csv events, or NULL */
    const char *diff_field;         /* likewise */
    bool meta_fields;               /* they were written with --meta-fields */
};

/* The headers that the formats with no envelope depend on. No bytes if absent. */
struct event_headers {
    struct bytes op, snapshot, columns;
};

/* The headers that order a tombstone among its key's events. No bytes if absent. */
struct tombstone_headers {
    struct bytes stream, snapshot, seq, ts_ms;
};

struct event_reader;

/* The arguments outlive the reader. A path may be "-". */
bool event_reader_open_topic(const char *topic, const struct event_reader_options *options,
                             struct event_reader **out, struct error *err);
bool event_reader_open_files(const struct strings *paths, const struct event_reader_options *options,
                             struct event_reader **out, struct error *err);
void event_reader_close(struct event_reader *reader); /* accepts NULL */

/* Reads one record of a topic. A tombstone is an OUTPUT_UPSERT delete. With NULL `headers`
 * only events with an envelope are read, and a tombstone gives a NULL *change. Anything that is
 * no event is an ERROR_INPUT that names its place. After ERROR_RETRY, give the record again. */
bool event_reader_record(struct event_reader *reader, const struct record *record,
                         const struct event_headers *headers, const struct change **change,
                         struct error *err);

/* Reads a record that has a key and no value as an OUTPUT_UPSERT delete. Errors are as above. */
bool event_reader_tombstone(struct event_reader *reader, const struct record *record,
                            const struct tombstone_headers *headers, const struct change **change,
                            struct error *err);

/* Reads the next event of the files; *change is NULL at the end. A cut file fails only
 * after the events before the cut. */
bool event_reader_next(struct event_reader *reader, const struct change **change, struct error *err);

/* Whether event_reader_next() would now wait for a pipe. Compressed and Avro input never says so. */
bool event_reader_would_wait(struct event_reader *reader);

/* Puts the place of the last event in front of an error. */
void event_reader_place(const struct event_reader *reader, struct error *err);
