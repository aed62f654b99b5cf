/* When a snapshot was taken, and which of two is older. */
#pragma once

#include "json/doc.h"

enum time_source {
    TIME_UNKNOWN,
    TIME_ARRIVAL, /* when `capture` started, or its earliest record's timestamp */
    TIME_READ,    /* when `send` began to read it */
    TIME_AS_OF,
};

/* A zeroed struct is unknown. */
struct snapshot_time {
    enum time_source source;
    int64_t ms;
    bool is_date;     /* the --as-of is only a date, and `ms` is its start */
    bool apply_older; /* --older apply */
};

/* The snapshots that the next one is compared with. An id is borrowed, and NULL if there is none. */
struct predecessors {
    struct predecessor {
        const char *id;
        struct snapshot_time time;
    } applied, held;
};

/* Whether both have an --as-of, or both a time at which `send` began to read them. */
static inline bool snapshot_time_orders(struct snapshot_time a, struct snapshot_time b)
{
    return a.source == b.source && (a.source == TIME_AS_OF || a.source == TIME_READ);
}

/* Whether a snapshot must not follow another: it is older, and has no --older apply. */
static inline bool snapshot_time_yields(struct snapshot_time time, struct snapshot_time other)
{
    return !time.apply_older && snapshot_time_orders(time, other) && time.ms < other.ms;
}

/* The latest moment that it may have been taken at. */
static inline int64_t snapshot_time_end_ms(struct snapshot_time time)
{
    return time.ms + (time.is_date && time.ms < INT64_MAX / 2 ? 24 * 60 * 60 * 1000 : 0);
}

/* {"source","ms"}, with "is_date" if so, or null if it is unknown. `apply_older` is not stored. */
json_t *snapshot_time_to_json(struct snapshot_time time);

/* Unknown for NULL, since the first release stores no times. */
struct snapshot_time snapshot_time_from_json(const json_t *json);
