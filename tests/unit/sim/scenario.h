/* A random history: the settings, the snapshots of a small table, and the producers that send them. */
#pragma once

#include "boundary/options.h"
#include "sim/cluster.h"

enum {
    SIM_KEYS = 10,
    SIM_SCOPES = 3,
    SIM_SNAPSHOTS = 9,
    SIM_GAP_MS = 1000,
    SIM_TIMEOUT_MS = 20000,
    SIM_ABSENT = 0, /* a table's values are otherwise positive */
    SIM_UNREADABLE = -1,
};

enum sim_marking {
    SIM_ALL_MARKERS,
    SIM_ONE_MARKER,
    SIM_BY_PARTITION,
    SIM_FIELDS,
    SIM_MESSAGE,
    SIM_GAP,
    SIM_DRAIN,
    SIM_MARKING_COUNT,
};

struct sim_settings {
    enum sim_marking marking;
    size_t partitions, shards;
    uint64_t delete_after;
    int max_deletes; /* or -1 */
    bool latest, keep_rows, no_key, skip_bad_rows;
    bool scoped, windowed; /* the window's column is the value */
    bool retention, repeats, resets;
    bool loses_input, loses_output; /* with their topics */
    size_t transaction_keys, buffer_bytes;
};

/* Of a snapshot, as one shard gets it. */
enum sim_condition {
    SIM_UNSEEN,
    SIM_WHOLE,
    SIM_CUT,    /* a row or its marker is missing */
    SIM_BROKEN, /* a bad row that is not to be skipped */
    SIM_REPEAT,
};

struct sim_snapshot {
    char id[32];
    int attempt;
    int values[SIM_KEYS];
    enum sim_condition conditions[SIM_PARTITIONS];
    int declared_scope; /* or -1 */
    int since;          /* 0 for the whole table */
    bool overlapped;    /* the next one may end before it does */

    /* For its producer. */
    bool repeat, abandoned, omits_scope;
    int dropped_key; /* or -1 */
    int next_key, partition_rows[SIM_PARTITIONS], markers;
    bool begun, sent;
};

struct sim_scenario {
    struct sim_cluster *cluster;
    struct sim_settings settings;
    struct sim_snapshot snapshots[SIM_SNAPSHOTS];
    size_t count;                      /* the last is always whole */
    size_t current;                    /* the first that is not all sent */
    size_t released;                   /* a producer may start only those below this */
    int64_t expirable[SIM_PARTITIONS]; /* the input's ends when no snapshot was last under way */
    bool expired;                      /* retention or a deletion has taken some input */
    bool lost_output;
};

void sim_scenario_init(struct sim_scenario *scenario, struct sim_cluster *cluster);

/* Writes one record, or lets time pass between snapshots. False if there is nothing to write. */
bool sim_scenario_advance(struct sim_scenario *scenario);
void sim_scenario_expire(struct sim_scenario *scenario);

/* Each returns whether this is a moment at which the model can follow it, and otherwise does nothing. */
bool sim_scenario_remake_input(struct sim_scenario *scenario);
bool sim_scenario_widen_input(struct sim_scenario *scenario);

static inline int sim_scope_of(const struct sim_scenario *scenario, int key)
{
    return scenario->settings.scoped ? key % SIM_SCOPES : 0;
}

int32_t sim_shard_of(const struct sim_scenario *scenario, int key);
