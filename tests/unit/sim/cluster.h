/* Kafka in memory: transactions, fencing, compaction, retention and uneven fetching, all by a seed. */
#pragma once

#include "base/arena.h"
#include "shard/topic_log.h"

enum { SIM_PARTITIONS = 3 };

enum sim_topic { SIM_INPUT, SIM_OUTPUT, SIM_DEAD, SIM_STATE, SIM_REPORTS, SIM_COMMANDS, SIM_TOPIC_COUNT };
extern const char *const sim_topic_names[];

/* Each takes away something that the guarantee rests on, to show that the model notices. */
enum sim_flaw {
    SIM_SOUND,
    SIM_STATE_FIRST,  /* the state is stored before the events are published */
    SIM_EVENTS_FIRST, /* and the other way about */
    SIM_NO_FENCE,     /* a zombie can still commit */
    SIM_NO_CURSOR,    /* a snapshot in progress is compared again from its start */
    SIM_NO_RECALL,    /* decided snapshots are forgotten on a restart */
    SIM_STALE_ENDS,   /* the input's ends are not fresh */
    SIM_FORGETS_LOSS, /* a lost change topic is forgotten on a restart */
    SIM_FLAW_COUNT,
};

enum sim_record_state { SIM_OPEN, SIM_COMMITTED, SIM_HIDDEN };

struct sim_record {
    enum sim_topic topic;
    enum sim_record_state state; /* hidden: aborted, compacted away, or a transaction marker */
    int32_t writer;              /* the shard whose transaction it is in */
    struct topic_item item;
};

struct sim_records {
    struct sim_record **items;
    size_t count, capacity;
};

struct sim_partition {
    struct sim_records records; /* by offset */
    int64_t start;
};

struct sim_cluster {
    uint64_t random;
    enum sim_flaw flaw;
    int64_t now_ms;
    size_t widths[SIM_TOPIC_COUNT];
    struct sim_partition partitions[SIM_TOPIC_COUNT][SIM_PARTITIONS];
    struct sim_records journal; /* all that transactions committed, in that order */
    struct arena arena;

    /* By shard. */
    uint64_t epochs[SIM_PARTITIONS];
    struct sim_records transactions[SIM_PARTITIONS];
    bool commit_delayed[SIM_PARTITIONS];

    /* The rest of the simulation, which moves at each call that a client makes. False kills the client. */
    bool (*on_call)(void *context, struct topic_log *client, bool waiting);
    void *context;
};

struct sim_client {
    struct topic_log log; /* first, to be cast */
    struct sim_cluster *cluster;
    int32_t shard;
    uint64_t epoch;
    bool dead; /* every call fails until this is cleared */

    enum sim_topic topic;
    int64_t positions[SIM_PARTITIONS];
    size_t favourite; /* the partition being fetched, while the others lag */
    int64_t edges[SIM_PARTITIONS];
    struct written_offset written[SIM_TOPIC_COUNT * SIM_PARTITIONS];
    size_t written_count;
};

void sim_cluster_free(struct sim_cluster *cluster);
void sim_client_init(struct sim_client *client, struct sim_cluster *cluster, int32_t shard);
int32_t sim_partition_of(struct bytes key, int32_t partition_count);

/* Outside any transaction. */
void sim_append(struct sim_cluster *cluster, enum sim_topic topic, int32_t partition,
                const struct message *message);

/* Deletes a topic and makes it again, between two calls. Readers go on at the offsets that they had. */
void sim_remake(struct sim_cluster *cluster, enum sim_topic topic, size_t partitions);

/* Lets a commit that timed out arrive after all. */
void sim_land_commits(struct sim_cluster *cluster);

/* Keeps the last record of each key in the state topic; with `purge`, not even that if it is a tombstone. */
void sim_compact(struct sim_cluster *cluster, bool purge);
