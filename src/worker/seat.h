/* One shard's place in this worker, whether or not the worker owns it just now. */
#pragma once

#include <stdatomic.h>

#include "kafka/link.h"
#include "worker/trouble.h"
#include "worker/worker.h"

/* What a runner brings to a turn. */
struct kit {
    struct consumer *consumer; /* opened by the first turn */
    size_t consumer_bytes;
    _Atomic int64_t alive_ms; /* when the runner last showed that it is not stuck */
};

/* For the runner that holds it, but for `owned`. */
struct seat {
    const struct worker_options *worker;
    const struct worker_stream *stream;
    int32_t number;
    size_t producer_bytes;
    char *name; /* for the log */
    atomic_bool owned;

    char *state_dir;
    struct link *link;
    struct shard *shard; /* NULL until the first turn, and after seat_leave() */
    struct series *series;
    struct kit *kit;
    uint64_t counted_events[OP_COUNT];
    bool running; /* the next step will not fence */
    bool busy;
    bool has_news;          /* the input or the commands have grown since the last turn */
    struct trouble trouble; /* once finished, its outcome */
    bool finished;
};

struct seat *seat_new(const struct worker_options *worker, const struct worker_stream *stream, int32_t number,
                      size_t producer_bytes);
void seat_free(struct seat *seat);

/* Steps the shard, and returns how long it can do without a turn if no input comes. */
int64_t seat_turn(struct seat *seat, struct kit *kit);

/* Gives back the kit and nearly all memory, so that the runner can take another seat. */
void seat_park(struct seat *seat);

/* Lets go of the shard, its store and its producer. */
void seat_leave(struct seat *seat);
