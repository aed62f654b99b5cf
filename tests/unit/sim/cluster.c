#include "sim/cluster.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"
#include "support.h"

const char *const sim_topic_names[] = {"in",          "out",          "dead", "app.t.state",
                                       "app.reports", "app.commands", NULL};

static uint64_t roll(struct sim_cluster *cluster, uint64_t bound)
{
    return random_below(&cluster->random, bound);
}

static enum sim_topic topic_of(const char *name)
{
    if (strcmp(name, "staff") == 0) /* as the fixture of format 1 calls it */
        return SIM_INPUT;
    int topic = text_find(sim_topic_names, bytes_of(name));
    assert_true(topic >= 0);
    return (enum sim_topic)topic;
}

static void push(struct sim_records *list, struct sim_record *record)
{
    list->items = memory_grow(list->items, &list->capacity, list->count + 1, sizeof(struct sim_record *));
    list->items[list->count++] = record;
}

static struct bytes keep(struct sim_cluster *cluster, struct bytes bytes)
{
    return bytes.data ? arena_copy(&cluster->arena, bytes) : bytes;
}

static struct sim_record *append(struct sim_cluster *cluster, enum sim_topic topic, int32_t partition,
                                 const struct message *message, enum sim_record_state state)
{
    struct sim_records *records = &cluster->partitions[topic][partition].records;
    struct sim_record *record = arena_alloc(&cluster->arena, sizeof *record);
    struct message_header *headers =
        arena_alloc(&cluster->arena, (message->header_count + 1) * sizeof *headers);

    for (size_t i = 0; i < message->header_count; i++)
        headers[i] = (struct message_header){keep(cluster, bytes_of(message->headers[i].name)).data,
                                             keep(cluster, message->headers[i].value)};
    struct origin origin = {cluster->now_ms, (int64_t)records->count, partition, 0};
    *record = (struct sim_record){topic,
                                  state,
                                  0,
                                  {TOPIC_ITEM_RECORD, origin, keep(cluster, message->key),
                                   keep(cluster, message->value), headers, message->header_count}};
    push(records, record);
    return record;
}

void sim_append(struct sim_cluster *cluster, enum sim_topic topic, int32_t partition,
                const struct message *message)
{
    append(cluster, topic, partition, message, SIM_COMMITTED);
}

/* Commits the records of the topics in the mask, and aborts the rest. */
static void end_transaction(struct sim_cluster *cluster, int32_t shard, unsigned topics)
{
    struct sim_records *open = &cluster->transactions[shard];
    bool marked[SIM_TOPIC_COUNT][SIM_PARTITIONS] = {0};

    for (size_t i = 0; i < open->count; i++) {
        struct sim_record *record = open->items[i];
        int32_t partition = record->item.origin.partition;
        record->state = topics & 1U << record->topic ? SIM_COMMITTED : SIM_HIDDEN;
        if (record->state == SIM_COMMITTED)
            push(&cluster->journal, record);
        if (!marked[record->topic][partition])
            append(cluster, record->topic, partition, &(struct message){0}, SIM_HIDDEN);
        marked[record->topic][partition] = true;
    }
    open->count = 0;
    cluster->commit_delayed[shard] = false;
}

void sim_land_commits(struct sim_cluster *cluster)
{
    for (int32_t shard = 0; shard < SIM_PARTITIONS; shard++)
        if (cluster->commit_delayed[shard])
            end_transaction(cluster, shard, ~0U);
}

void sim_remake(struct sim_cluster *cluster, enum sim_topic topic, size_t partitions)
{
    for (size_t p = 0; p < SIM_PARTITIONS; p++) {
        cluster->partitions[topic][p].records.count = 0;
        cluster->partitions[topic][p].start = 0;
    }
    cluster->widths[topic] = partitions;
}

static int64_t stable_end(const struct sim_partition *partition)
{
    size_t end = 0;
    while (end < partition->records.count && partition->records.items[end]->state != SIM_OPEN)
        end++;
    return (int64_t)end;
}

void sim_compact(struct sim_cluster *cluster, bool purge)
{
    for (size_t p = 0; p < cluster->widths[SIM_STATE]; p++) {
        struct sim_record **records = cluster->partitions[SIM_STATE][p].records.items;
        for (int64_t i = stable_end(&cluster->partitions[SIM_STATE][p]); i-- > 0;) {
            if (records[i]->state != SIM_COMMITTED)
                continue;
            for (int64_t older = 0; older < i; older++)
                if (bytes_equal(records[older]->item.key, records[i]->item.key))
                    records[older]->state = SIM_HIDDEN;
            if (purge && !records[i]->item.value.data)
                records[i]->state = SIM_HIDDEN;
        }
    }
}

void sim_cluster_free(struct sim_cluster *cluster)
{
    for (size_t p = 0; p < SIM_PARTITIONS; p++) {
        for (size_t topic = 0; topic < SIM_TOPIC_COUNT; topic++)
            free(cluster->partitions[topic][p].records.items);
        free(cluster->transactions[p].items);
    }
    free(cluster->journal.items);
    arena_free(&cluster->arena);
}

static bool survives(struct sim_client *client, bool waiting, struct error *err)
{
    struct sim_cluster *cluster = client->cluster;
    if (!client->dead && !cluster->on_call(cluster->context, &client->log, waiting))
        client->dead = true;
    return !client->dead || error_set(err, ERROR_RETRY, "killed");
}

static bool owns(struct sim_client *client, struct error *err)
{
    assert_true(client->epoch);
    return client->epoch == client->cluster->epochs[client->shard] || client->cluster->flaw == SIM_NO_FENCE ||
           error_set(err, ERROR_FENCED, "fenced");
}

/* The partitions are asked one by one, while the simulation moves on. */
static bool client_edges(struct topic_log *log, const char *name, enum offset_edge edge,
                         struct partition_offsets *out, struct error *err)
{
    struct sim_client *client = (struct sim_client *)log;
    struct sim_cluster *cluster = client->cluster;
    enum sim_topic topic = topic_of(name);

    for (size_t p = 0; p < cluster->widths[topic]; p++) {
        const struct sim_partition *partition = &cluster->partitions[topic][p];
        if (!survives(client, false, err))
            return false;
        client->edges[p] = edge == EDGE_START ? partition->start
                           : edge == EDGE_END ? (int64_t)partition->records.count
                                              : stable_end(partition);
        if (cluster->flaw == SIM_STALE_ENDS && topic == SIM_INPUT && client->topic == topic &&
            edge == EDGE_END && client->positions[p] != OFFSET_UNREAD && p && roll(cluster, 2))
            client->edges[p] = MAX_OF(client->positions[p], client->edges[p] - 2);
    }
    *out = (struct partition_offsets){client->edges, cluster->widths[topic]};
    return true;
}

static bool client_read(struct topic_log *log, const char *name, struct partition_offsets from,
                        struct error *err)
{
    struct sim_client *client = (struct sim_client *)log;
    client->topic = topic_of(name);
    for (size_t p = 0; p < SIM_PARTITIONS; p++)
        client->positions[p] = p < from.count ? from.items[p] : OFFSET_UNREAD;
    return survives(client, false, err);
}

static bool fetch(struct sim_client *client, size_t p, struct topic_item *item)
{
    const struct sim_partition *partition = &client->cluster->partitions[client->topic][p];
    int64_t *position = &client->positions[p], before = *position;

    *item = (struct topic_item){.kind = TOPIC_ITEM_POSITION, .origin.partition = (int32_t)p};
    if (before == OFFSET_UNREAD)
        return false;
    if (before < partition->start || before > (int64_t)partition->records.count) {
        item->kind = TOPIC_ITEM_LOST;
        *position = OFFSET_UNREAD;
        return true;
    }
    for (int64_t end = stable_end(partition); *position < end;) {
        const struct sim_record *record = partition->records.items[(*position)++];
        if (record->state == SIM_COMMITTED) {
            *item = record->item;
            return true;
        }
    }
    item->origin.offset = *position;
    return *position > before;
}

static bool client_poll(struct topic_log *log, int64_t wait_ms, struct topic_item *item, struct error *err)
{
    struct sim_client *client = (struct sim_client *)log;
    (void)wait_ms;
    if (!survives(client, false, err))
        return false;
    if (!roll(client->cluster, 12))
        client->favourite = roll(client->cluster, SIM_PARTITIONS);
    for (size_t i = 0; i < SIM_PARTITIONS; i++)
        if (fetch(client, (client->favourite + i) % SIM_PARTITIONS, item))
            return true;

    /* A transaction that holds a reader back times out in the end. */
    if (client->topic == SIM_STATE && !roll(client->cluster, 4) &&
        client->cluster->transactions[client->shard].count) {
        end_transaction(client->cluster, client->shard, 0);
        client->cluster->epochs[client->shard]++;
    }
    *item = (struct topic_item){.kind = TOPIC_ITEM_NOTHING};
    return survives(client, true, err);
}

static bool client_prepare(struct topic_log *log, const char *name, enum topic_kind kind, size_t *limit_bytes,
                           struct error *err)
{
    assert_int_equal(topic_of(name) == SIM_STATE, kind == TOPIC_KIND_STATE);
    *limit_bytes = 1000000;
    return survives((struct sim_client *)log, false, err);
}

static bool client_fence(struct topic_log *log, struct error *err)
{
    struct sim_client *client = (struct sim_client *)log;
    if (!survives(client, false, err))
        return false;
    end_transaction(client->cluster, client->shard, 0);
    client->epoch = ++client->cluster->epochs[client->shard];
    client->written_count = 0;
    return true;
}

/* Renames a member of a checkpoint, so that no reader finds it. */
static void blot(struct bytes value, const char *member)
{
    char *at = value.data ? strstr(value.data, member) : NULL;
    if (at)
        at[1] = '_';
}

static bool client_send(struct topic_log *log, const struct message *message, int32_t partition,
                        struct error *err)
{
    struct sim_client *client = (struct sim_client *)log;
    struct sim_cluster *cluster = client->cluster;
    enum sim_topic topic = topic_of(message->topic);

    if (!survives(client, false, err) || !owns(client, err))
        return false;
    if (partition == SEND_BY_KEY)
        partition = sim_partition_of(message->key, (int32_t)cluster->widths[topic]);
    struct sim_record *record = append(cluster, topic, partition, message, SIM_OPEN);
    record->writer = client->shard;
    push(&cluster->transactions[client->shard], record);
    if (cluster->flaw == SIM_NO_CURSOR || cluster->flaw == SIM_NO_RECALL)
        blot(record->item.value, cluster->flaw == SIM_NO_CURSOR ? "\"cursor\"" : "\"decided_ahead\"");
    if (cluster->flaw == SIM_FORGETS_LOSS && topic == SIM_STATE)
        blot(record->item.value, "\"lost_output\"");

    size_t i = 0;
    while (i < client->written_count &&
           (client->written[i].topic != sim_topic_names[topic] || client->written[i].partition != partition))
        i++;
    client->written[i] =
        (struct written_offset){sim_topic_names[topic], partition, record->item.origin.offset + 1, false};
    client->written_count += i == client->written_count;
    return true;
}

static bool client_flush(struct topic_log *log, struct error *err)
{
    return survives((struct sim_client *)log, false, err) && owns((struct sim_client *)log, err);
}

/* A client can die before its commit arrives, with it on the way, or after it has taken effect. */
static bool client_commit(struct topic_log *log, struct error *err)
{
    struct sim_client *client = (struct sim_client *)log;
    struct sim_cluster *cluster = client->cluster;

    if (!client_flush(log, err))
        return false;
    bool alive = survives(client, false, err);
    if (!owns(client, err))
        return false;
    if (alive)
        end_transaction(cluster, client->shard, ~0U);
    else if (cluster->flaw == SIM_STATE_FIRST || cluster->flaw == SIM_EVENTS_FIRST)
        end_transaction(cluster, client->shard,
                        cluster->flaw == SIM_STATE_FIRST ? ~(1U << SIM_OUTPUT) : 1U << SIM_OUTPUT);
    else
        cluster->commit_delayed[client->shard] = true;
    return survives(client, false, err);
}

static void client_abort(struct topic_log *log)
{
    struct sim_client *client = (struct sim_client *)log;
    if (!client->dead && client->epoch == client->cluster->epochs[client->shard])
        end_transaction(client->cluster, client->shard, 0);
}

static const struct written_offset *client_written(struct topic_log *log, size_t *count)
{
    *count = ((struct sim_client *)log)->written_count;
    return ((struct sim_client *)log)->written;
}

int32_t sim_partition_of(struct bytes key, int32_t partition_count)
{
    int32_t sum = 0;
    for (size_t i = 0; i < key.size; i++)
        sum += (unsigned char)key.data[i];
    return sum % partition_count;
}

static int64_t client_now(struct topic_log *log)
{
    return ((struct sim_client *)log)->cluster->now_ms;
}

void sim_client_init(struct sim_client *client, struct sim_cluster *cluster, int32_t shard)
{
    *client = (struct sim_client){.log = {.edges = client_edges,
                                          .read = client_read,
                                          .poll = client_poll,
                                          .prepare = client_prepare,
                                          .fence = client_fence,
                                          .send = client_send,
                                          .flush = client_flush,
                                          .commit = client_commit,
                                          .abort = client_abort,
                                          .written = client_written,
                                          .partition_of = sim_partition_of,
                                          .wall_ms = client_now,
                                          .steady_ms = client_now},
                                  .cluster = cluster,
                                  .shard = shard,
                                  .positions = {OFFSET_UNREAD, OFFSET_UNREAD, OFFSET_UNREAD}};
}
