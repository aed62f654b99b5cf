/* `status`, `approve` and `reset` for streams in Kafka. It reads checkpoints and leaves commands for the
 * workers, and never fences. */
#pragma once

#include "kafka/cluster.h"
#include "stream/status.h"

struct control_client;

struct control_options {
    struct cluster *cluster; /* outlives the client, as does `app` */
    const char *app;
    int64_t block_limit_ms; /* as in struct topic_log */
    int64_t wait_ms;        /* for a worker to carry out a command; 0 not to wait */
    bool create_topics;
    bool keeps_unreadable; /* a shard that cannot be read gets a status with that failure */
};

bool control_client_open(const struct control_options *options, struct control_client **out,
                         struct error *err);
void control_client_close(struct control_client *client); /* accepts NULL */

/* Appends the app's streams in order: those that have a state topic, and those that failed before they had.
 */
bool control_client_list_streams(struct control_client *client, struct strings *out, struct error *err);

/* Reads the status of each of a stream's shards. The names outlive the client, and a polled stream has no
 * `topic`. `by_partition` gives the number of shards of a stream that has no state topic yet. */
bool control_client_add_stream(struct control_client *client, const char *stream, const char *topic,
                               bool by_partition, struct error *err);

/* Adds why each shard has failed, if it has, and whether a worker has it. */
bool control_client_read_health(struct control_client *client, struct error *err);

/* Of every shard of the streams that were added. Borrowed until the next call. */
const struct status_list *control_client_shards(const struct control_client *client);

/* Approves the snapshot in each shard that holds it. It is ERROR_INPUT if none does, or if there is one
 * stream and some shard of it holds another snapshot. */
bool control_client_approve(struct control_client *client, const struct approval *approval,
                            struct error *err);

/* Resets every shard. `awaited` is as for stream_meta_reset(). */
bool control_client_reset(struct control_client *client, enum reset reset, json_t *awaited,
                          struct error *err);

/* Has every shard send those of the keys again that it has. They are as key_set_write() gives them. */
bool control_client_resend(struct control_client *client, const char *keys, struct error *err);
