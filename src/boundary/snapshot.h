/* Where one snapshot's records are in a topic, and what they said about it. */
#pragma once

#include "boundary/snapshot_time.h"
#include "row/row.h"
#include "json/doc.h"

/* The partitions that a shard reads. They are consecutive: all of a topic's, or one. */
struct partition_range {
    int32_t first;
    size_t count;
};

/* A snapshot's offsets in one partition. Other snapshots' records may lie in between. */
struct partition_span {
    int64_t first, end; /* `end` is past the last record, and 0 if there is none */
    uint64_t rows;
    int64_t declared; /* by this partition's marker, or -1 */
    bool marked;
    int64_t restart; /* after a pass: the lowest `first` of this and all later undecided snapshots */
};

/* The name of records that should have an id and do not, and of all records where there are no ids. */
enum { SNAPSHOT_UNNAMED = 0 };

struct snapshot {
    uint64_t name; /* snapshot_name() */
    char *id;      /* for people; valid UTF-8 */
    int64_t first_ms, last_ms;
    struct snapshot_time time; /* as its headers state it */
    char *covers, *since;      /* likewise, or NULL */
    uint64_t rows;             /* in records that are not markers */
    uint64_t markers;          /* records that are */
    void *buffered;            /* the caller's; see boundary_new() */
    bool repeat;               /* an earlier snapshot has its name */

    /* Private to the boundary. Passes count from 1. */
    uint64_t first_pass;
    uint64_t end_pass;  /* in which its end was seen, or 0 */
    int64_t declared;   /* its count, or -1 */
    const char *defect; /* why it can never be complete, or NULL */
    bool active;        /* it got a record since this pass began */
    int64_t idle_since_ms;
    uint64_t later_decided; /* how many later ones have been decided */
    bool placed;            /* only while ties are being ordered */
    uint64_t index_key;
    struct snapshot *older, *newer; /* undecided ones with the same index key */

    struct partition_range range;
    struct partition_span spans[];
};

/* A 64-bit hash of an id and its attempt. Stored formats depend on its values. */
uint64_t snapshot_name(struct bytes id, struct bytes attempt);

struct snapshot *snapshot_new(struct partition_range range, uint64_t name, struct bytes id);
void snapshot_free(struct snapshot *snapshot); /* accepts NULL */

/* Whether a record with this name and place is one of the snapshot's. */
bool snapshot_has(const struct snapshot *snapshot, uint64_t name, const struct origin *origin);

/* Notes what a record's headers say of the part of the table that the snapshot has. NULL data says nothing.
 */
void snapshot_note_part(struct snapshot *snapshot, struct bytes covers, struct bytes since);

/* Takes over another's records. */
void snapshot_absorb(struct snapshot *into, const struct snapshot *from);

/* Whether `a` starts before `b` in the first partition that they share. */
bool snapshot_precedes(const struct snapshot *a, const struct snapshot *b);

/* Enough to find its records again: {"id","name","first_ms","time","rows","ranges":[[PARTITION,FIRST,END]]},
 * with "covers" and "since" if it has them.
 */
json_t *snapshot_to_json(const struct snapshot *snapshot);
struct snapshot *snapshot_from_json(const json_t *json, struct partition_range range);
