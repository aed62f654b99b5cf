/* `diff`: two snapshots compared with each other, with no state. The old one stands in for it. */
#pragma once

#include "capture/deliver.h"

enum { SIDE_OLD, SIDE_NEW, SIDE_COUNT };

/* The struct only borrows. */
struct comparison {
    /* Both pipelines have one key and one hash key. The new side's decides the guards and the output. */
    struct comparison_side {
        const struct pipeline *pipeline;
        struct source *source;
    } sides[SIDE_COUNT];

    bool pushes_down; /* the sources are as pushdown_compare_sources() takes them */
    bool spelt_alike; /* an unchanged row is likely to have the same bytes on both sides */

    struct delivery *delivery;
    const char *snapshot;
    struct snapshot_time time; /* of the events */
    const char *report_file;   /* or NULL */
    int64_t started_ms;
    bool fails_if_different; /* with ERROR_DIFFERENT, once the events are delivered */
};

/* Reads both sides, delivers the events that turn the old into the new, and reports. */
bool comparison_run(const struct comparison *comparison, struct error *err);
