/* Offsets, ids and timestamps in; complete snapshots out, in order. No I/O.
 *
 * Partitions are fetched unevenly, so the order in which records arrive means nothing. Reading
 * therefore goes in passes: the caller asks the broker for every partition's end, and notes records
 * until all those ends are reached. Nothing is decided during a pass. A snapshot is decided only
 * after a whole pass that began after its end was seen, for by then everything that was written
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
    uint32_t packed_rows;        /* 0 unless it holds several */
    struct bytes rows;           /* the count, from a marker or a column */
    struct bytes partition_rows; /* from a marker */
    struct snapshot_time time;
    struct bytes covers, since;
};

static inline uint64_t observation_rows(const struct observation *observation)
{
    return observation->marker ? 0 : observation->packed_rows ? observation->packed_rows : 1;
}

enum boundary_status {
    SNAPSHOT_COMPLETE,
    SNAPSHOT_INCOMPLETE,
    SNAPSHOT_REJECTED,
    SNAPSHOT_SKIPPED,
    SNAPSHOT_LATE_MARKERS, /* only the late markers of a snapshot that is decided; not worth a report */
};

struct boundary_result {
    struct snapshot *snapshot;
    enum boundary_status status;
    struct error cause; /* unless it is complete */
};

struct boundary;

/* `saved` is from boundary_save(), or NULL; `starts` has each partition's first offset, for those that
 * it does not cover. release() frees a snapshot's `buffered`, if that is not NULL, when the snapshot is
 * decided or freed, and when two snapshots are joined; the joined one then has none. */
struct boundary *boundary_new(const struct boundary_options *options, struct partition_range range,
                              const json_t *saved, const int64_t *starts, void (*release)(void *buffered));
void boundary_free(struct boundary *boundary); /* accepts NULL */

/* What a new owner needs in order to decide each undecided snapshot, and no other. */
json_t *boundary_save(struct boundary *boundary);

/* The next offset to read, and the one that a new owner would start from. */
int64_t boundary_position(const struct boundary *boundary, int32_t partition);
int64_t boundary_restart(const struct boundary *boundary, int32_t partition);

/* `ends` is by partition, and was asked for after `steady_ms` and after the last record was noted. */
void boundary_begin_pass(struct boundary *boundary, const int64_t *ends, int64_t steady_ms, int64_t wall_ms);
bool boundary_in_pass(const struct boundary *boundary);

/* Whether another pass would let a snapshot be decided. Timeouts and gaps also
 * need passes, so begin one now and then whatever this says. */
bool boundary_wants_pass(const struct boundary *boundary);

/* Restarts the timeouts and gaps of pending snapshots. For after an outage that may have blocked producers.
 */
void boundary_reset_idle_time(struct boundary *boundary);

/* Returns the record's snapshot, or NULL if it is to be ignored. Then advance past the record. */
struct snapshot *boundary_note(struct boundary *boundary, const struct observation *observation);

/* Nothing below `offset` is left to note. This may end the pass. */
void boundary_advance(struct boundary *boundary, int32_t partition, int64_t offset);

/* Moves a position that is no longer in the log to `start`, where the log now begins. */
void boundary_skip_lost(struct boundary *boundary, int32_t partition, int64_t start);

/* The undecided snapshots. From the end of a pass until the next record they are oldest first. */
struct snapshot *const *boundary_pending(const struct boundary *boundary, size_t *count);

/* Tells which snapshots the next one follows, so that one with a newer time is neither overtaken nor passed
 * over for an older one. The ids must last until the next call, or the next decision. */
void boundary_set_predecessors(struct boundary *boundary, const struct predecessors *before);

/* A pending snapshot that comes after this one by timestamp but before it in the log, or NULL. */
const struct snapshot *boundary_logged_earlier(const struct boundary *boundary,
                                               const struct snapshot *snapshot);

/* Whether a snapshot with later timestamps was applied or held before this one's turn. */
bool boundary_is_late(const struct boundary *boundary, const struct snapshot *snapshot);

/* The next snapshot to decide. False if there is none, which is always so during a pass, and once a record
 * has been noted after the pass. Follow it with boundary_mark_decided(). */
bool boundary_next(struct boundary *boundary, struct boundary_result *result);

/* Before `winner` is applied or held: gives a snapshot that began earlier, and can no longer be applied. One
 * whose stated time may prove newer is left pending, as is one that may be of another scope. Call this until
 * it is false, and decide each one. */
bool boundary_overtake(struct boundary *boundary, const struct snapshot *winner,
                       struct boundary_result *result);

/* Takes the snapshot from the caller. Its offsets and name are kept, so that a repeat is recognised. */
void boundary_mark_decided(struct boundary *boundary, struct snapshot *snapshot);

/* For --once, when boundary_next() has nothing: all that was in the log at the start is dealt with. */
bool boundary_finished(const struct boundary *boundary);
