/* Writes one snapshot to a topic: its rows, and then a marker in every partition.
 *
 * boundary/marks.h lists the record headers. The markers go out only after every row has been checked and
 * acknowledged, so a snapshot that fails half way has none, and is never applied. */
#pragma once

#include "boundary/snapshot_time.h"
#include "diff/collect.h"
#include "kafka/cluster.h"

/* The struct only borrows. */
struct send_options {
    const char *topic;
    const char *snapshot; /* its id */
    struct snapshot_time time;
    bool overrides_older; /* the markers carry time.apply_older, in place of the reader's --older */
    bool packs;           /* many rows go in each record */
    bool create_topic;
    int32_t partitions;    /* of a topic that is created; -1 for the broker's setting */
    size_t producer_bytes; /* for records that await their acknowledgement */
};

/* Reads the source to its end, but does not close it. Sets *rows to the number that were sent. */
bool send_snapshot(struct cluster *cluster, const struct send_options *options,
                   const struct pipeline *pipeline, struct source *source, uint64_t *rows, struct error *err);
