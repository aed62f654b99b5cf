/* Shared by the files of this folder only. */
#pragma once

#include "boundary/boundary.h"

struct partition_state {
    int64_t position;
    int64_t end_offset;      /* this pass's end */
    int64_t decided_end;     /* no decided record is at or past it */
    struct snapshot *recent; /* of the last record, or NULL */
    int64_t high_ms;         /* gap: the highest timestamp so far, since they may go back */
    int64_t lost_from;       /* the first offset that retention took unread, or -1 */
    int64_t after_loss_ms;   /* the timestamp of the first record after that loss */
};

struct snapshots {
    struct snapshot **items;
    size_t count, capacity;
    size_t removed; /* the unused places before `items` in its allocation, which `capacity` counts */
};

struct boundary {
    struct boundary_options options;
    struct partition_range range;
    struct partition_state *partitions; /* by index in the range */
    void (*release)(void *buffered);

    struct snapshots pending;
    void *pending_index;      /* a tsearch() tree of the newest with each index key */
    struct snapshots decided; /* oldest first; their ranges are cleared once no restart can meet them */
    int64_t newest_ms;        /* of the last snapshot applied or held, or 0 */
    struct predecessors before;

    uint64_t pass;
    int64_t pass_steady_ms, pass_wall_ms;
    size_t partitions_behind;         /* how many are short of their end offsets */
    bool ordered;                     /* the pass has ended, and no record has come since */
    struct snapshot *newest_complete; /* found when first needed after a pass, or NULL */
    bool needs_pass;                  /* a snapshot's end was seen in or after this pass */
};

void snapshots_add(struct snapshots *list, struct snapshot *snapshot);

/* Takes time in proportion to `index`. */
void snapshots_remove(struct snapshots *list, size_t index);

void boundary_drop_buffer(const struct boundary *boundary, struct snapshot *snapshot);

/* pending.c. The index key is a snapshot's name, or with gaps the interval of time in which it began. */
void pending_add(struct boundary *boundary, struct snapshot *snapshot, uint64_t index_key);
void pending_remove(struct boundary *boundary, struct snapshot *snapshot);

/* The one with that key that was added last, or NULL. */
struct snapshot *pending_find(const struct boundary *boundary, uint64_t index_key);

/* For a caller that takes the snapshot out of the list itself. */
void pending_unindex(struct boundary *boundary, struct snapshot *snapshot);

/* Sets `restart` in the parts of the first `count`. */
void pending_find_restarts(struct boundary *boundary, size_t count);

/* The lowest offset of any undecided record in the partition, or INT64_MAX. */
int64_t pending_first_offset(const struct boundary *boundary, size_t index);

/* order.c: at the end of a pass, sorts the pending snapshots and joins those with no gap between them. */
void boundary_end_pass(struct boundary *boundary);

/* decided.c */
void boundary_load(struct boundary *boundary, const json_t *saved);
bool decided_has_record(const struct boundary *boundary, const struct observation *observation);
bool decided_has_name(const struct boundary *boundary, uint64_t name);
