/* Shared by the files of this folder only. */
#pragma once

#include "boundary/boundary.h"

struct lane {
    int64_t position;
    int64_t horizon;         /* this round's end */
    int64_t decided_end;     /* no decided record is at or past it */
    struct snapshot *recent; /* of the last record, or NULL */
    int64_t high_ms;         /* gap: the highest timestamp so far, since they may go back */
    int64_t lost_from;       /* the first offset that retention took unread, or -1 */
    int64_t survivor_ms;     /* the timestamp of the first record after that loss */
};

struct snapshots {
    struct snapshot **items;
    size_t count, capacity;
};

struct boundary {
    struct boundary_options options;
    struct lanes lanes;
    struct lane *lane;
    void (*release)(void *cargo);

    struct snapshots pending;
    struct snapshots decided; /* oldest first; their ranges are cleared once no restart can meet them */
    uint64_t serial;
    int64_t newest_ms; /* of the last snapshot applied or held, or 0 */

    uint64_t round;
    int64_t round_steady_ms, round_wall_ms;
    size_t lanes_behind; /* their horizons */
    bool settled;        /* the round has ended, and no record has come since */
    bool urgent;         /* a snapshot's end was seen in or after this round */
};

void snapshots_add(struct snapshots *list, struct snapshot *snapshot);
void snapshots_remove(struct snapshots *list, size_t index);

void boundary_drop_cargo(const struct boundary *boundary, struct snapshot *snapshot);

/* order.c: at the end of a round, sorts the pending snapshots and joins those that no gap parts. */
void boundary_settle(struct boundary *boundary);

/* recall.c */
void boundary_load(struct boundary *boundary, const json_t *saved);
bool boundary_recalls_record(const struct boundary *boundary, const struct sighting *sighting);
bool boundary_recalls_name(const struct boundary *boundary, uint64_t name);
