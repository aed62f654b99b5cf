/* Offsets, ids and timestamps in; complete snapshots out, in order. No I/O.
 *
 * Partitions are fetched unevenly, so the order in which records arrive means nothing. Reading
 * therefore goes in rounds: the caller asks the broker for every partition's end, and notes records
 * until all those ends are reached. Nothing is decided during a round. A snapshot is judged only
 * after a whole round that began after its end was seen, for by then everything that was written
 * before that end has been read. */
#pragma once

#include "boundary/options.h"
#include "boundary/snapshot.h"

/* What one record says. Text with NULL data is absent. */
struct observation {
    struct origin origin;
    uint64_t name;
    struct bytes id;
    bool marker;
    struct bytes rows;           /* the count, from a marker or a column */
    struct bytes partition_rows; /* from a marker */
    struct snapshot_time time;
};

enum verdict {
    VERDICT_COMPLETE,
    VERDICT_INCOMPLETE,
    VERDICT_REJECTED,
    VERDICT_SKIPPED,
    VERDICT_ECHO, /* only the late markers of a snapshot that is decided; not worth a report */
};

struct ruling {
    struct snapshot *snapshot;
    enum verdict verdict;
    struct error cause; /* unless it is complete */
};

struct boundary;

/* `saved` is from boundary_save(), or NULL; `starts` has each partition's first offset, for those that
 * it does not cover. release() is given each snapshot's snapshot buffer that is not NULL, when the snapshot
 * is forgotten, or when two turn out to be one; that one then has no snapshot buffer. */
struct boundary *boundary_new(const struct boundary_options *options, struct lanes lanes, const json_t *saved,
                              const int64_t *starts, void (*release)(void *buffered));
void boundary_free(struct boundary *boundary); /* accepts NULL */

/* What a new owner needs in order to decide each undecided snapshot, and no other. */
json_t *boundary_save(struct boundary *boundary);

/* The next offset to read, and the one that a new owner would start from. */
int64_t boundary_position(const struct boundary *boundary, int32_t partition);
int64_t boundary_restart(const struct boundary *boundary, int32_t partition);

/* `ends` is by partition, and was asked for after `steady_ms` and after the last record was noted. */
void boundary_begin_round(struct boundary *boundary, const int64_t *ends, int64_t steady_ms, int64_t wall_ms);
bool boundary_in_round(const struct boundary *boundary);

/* Whether only the lack of another round keeps something from being decided. Timeouts and gaps also
 * need rounds, so begin one now and then whatever this says. */
bool boundary_wants_round(const struct boundary *boundary);

/* After a time in which producers may have been unable to write: silence counts from now. */
void boundary_stir(struct boundary *boundary);

/* Returns the record's snapshot, or NULL if it is to be ignored. Then advance past the record. */
struct snapshot *boundary_note(struct boundary *boundary, const struct observation *observation);

/* Nothing below `offset` is left to note. This may end the round. */
void boundary_advance(struct boundary *boundary, int32_t partition, int64_t offset);

/* The position is no longer in the log, which now begins at `start`. */
void boundary_lose(struct boundary *boundary, int32_t partition, int64_t start);

/* The undecided snapshots. From the end of a round until the next record they are oldest first. */
struct snapshot *const *boundary_pending(const struct boundary *boundary, size_t *count);

/* Tells which snapshots the next one follows, so that one with a newer time is neither overtaken nor passed
 * over for an older one. The ids must last until the next call, or the next decision. */
void boundary_follow(struct boundary *boundary, const struct predecessors *before);

/* A pending snapshot that comes after this one by timestamp but before it in the log, or NULL. */
const struct snapshot *boundary_logged_earlier(const struct boundary *boundary,
                                               const struct snapshot *snapshot);

/* Whether a snapshot with later timestamps was applied or held before this one's turn. */
bool boundary_is_late(const struct boundary *boundary, const struct snapshot *snapshot);

/* The next thing to decide. False if there is none, as there never is during a round, or once a record
 * has been noted after it. Follow it with boundary_decide(). */
bool boundary_next(struct boundary *boundary, struct ruling *ruling);

/* A complete snapshot is about to be applied or held, so none that began before it may be, unless its time
 * may prove newer. Call this until it is false, and decide each of those first. */
bool boundary_overtake(struct boundary *boundary, const struct snapshot *winner, struct ruling *ruling);

/* Frees the snapshot, and remembers enough to know its records and its name again. */
void boundary_decide(struct boundary *boundary, struct snapshot *snapshot);

/* For --once, when boundary_next() has nothing: all that was in the log at the start is dealt with. */
bool boundary_finished(const struct boundary *boundary);
