#include "kafka/group.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "kafka/client.h"

enum { SESSION_MS = 10000, HEARTBEAT_MS = 1000, LEAVE_WAIT_MS = 2000, LEAVE_SLICE_MS = 10 };

struct group_member {
    struct client *client;
    char *name;
    rd_kafka_topic_partition_list_t *assignment;
    bool settled, joined;
};

static void on_rebalance(rd_kafka_t *handle, rd_kafka_resp_err_t code,
                         rd_kafka_topic_partition_list_t *partitions, void *opaque)
{
    struct group_member *group = ((struct client *)opaque)->owner;
    if (!group || code != RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS) {
        if (group) {
            group->settled = false;
            group->joined &= !rd_kafka_assignment_lost(handle);
        }
        rd_kafka_assign(handle, NULL);
        return;
    }
    group->settled = group->joined = true;
    rd_kafka_topic_partition_list_destroy(group->assignment);
    group->assignment = rd_kafka_topic_partition_list_copy(partitions);
    rd_kafka_topic_partition_list_t *nothing = rd_kafka_topic_partition_list_new(0);
    rd_kafka_assign(handle, nothing);
    rd_kafka_topic_partition_list_destroy(nothing);
}

bool group_open(struct cluster *cluster, const char *name, struct group_member **out, struct error *err)
{
    rd_kafka_conf_t *conf = client_conf(cluster, RD_KAFKA_CONSUMER);
    client_set(conf, "group.id", name);
    /* The default, range, gives every one-partition topic to the same member. */
    client_set(conf, "partition.assignment.strategy", "roundrobin");
    client_suggest(cluster, conf, "session.timeout.ms", SESSION_MS);
    client_suggest(cluster, conf, "heartbeat.interval.ms", HEARTBEAT_MS);
    rd_kafka_conf_set_rebalance_cb(conf, on_rebalance);
    struct group_member *group = memory_new(1, sizeof *group);
    if (!client_open(cluster, RD_KAFKA_CONSUMER, conf, group, &group->client, err)) {
        free(group);
        return false;
    }
    rd_kafka_poll_set_consumer(group->client->handle);
    group->name = memory_string(name);
    group->assignment = rd_kafka_topic_partition_list_new(0);
    *out = group;
    return true;
}

void group_close(struct group_member *group)
{
    if (!group)
        return;
    rd_kafka_t *handle = group->client->handle;
    rd_kafka_queue_t *queue = rd_kafka_queue_get_consumer(handle);
    rd_kafka_error_destroy(rd_kafka_consumer_close_queue(handle, queue));
    rd_kafka_queue_destroy(queue);
    int64_t end_ms = clock_steady_ms() + LEAVE_WAIT_MS;
    while (!rd_kafka_consumer_closed(handle) && clock_steady_ms() < end_ms) {
        rd_kafka_message_t *notice = rd_kafka_consumer_poll(handle, LEAVE_SLICE_MS);
        if (notice)
            rd_kafka_message_destroy(notice);
    }
    group->client->owner = NULL;
    if (rd_kafka_consumer_closed(handle))
        client_close(group->client);
    else
        client_abandon(group->client);
    rd_kafka_topic_partition_list_destroy(group->assignment);
    free(group->name);
    free(group);
}

bool group_subscribe(struct group_member *group, const struct strings *topics, struct error *err)
{
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new((int)topics->count);
    for (size_t i = 0; i < topics->count; i++)
        rd_kafka_topic_partition_list_add(list, topics->items[i], RD_KAFKA_PARTITION_UA);
    rd_kafka_resp_err_t code = topics->count ? rd_kafka_subscribe(group->client->handle, list)
                                             : rd_kafka_unsubscribe(group->client->handle);
    rd_kafka_topic_partition_list_destroy(list);
    return !code || client_fail(code, NULL, err) || error_wrap(err, "group %s", group->name);
}

bool group_poll(struct group_member *group, struct error *err)
{
    bool ok = true;
    for (rd_kafka_message_t *notice; (notice = rd_kafka_consumer_poll(group->client->handle, 0));) {
        if (notice->err)
            ok = client_fail(notice->err, rd_kafka_message_errstr(notice), err) ||
                 error_wrap(err, "group %s", group->name);
        rd_kafka_message_destroy(notice);
    }
    return ok;
}

bool group_settled(const struct group_member *group)
{
    return group->settled;
}

bool group_joined(const struct group_member *group)
{
    return group->joined;
}

bool group_owns(const struct group_member *group, const char *topic, int32_t partition)
{
    return rd_kafka_topic_partition_list_find(group->assignment, topic, partition) != NULL;
}

static void read_assignment(const rd_kafka_ConsumerGroupDescription_t *description, struct group_view *view)
{
    size_t members = rd_kafka_ConsumerGroupDescription_member_count(description);
    view->is_rebalancing = members && rd_kafka_ConsumerGroupDescription_state(description) !=
                                          RD_KAFKA_CONSUMER_GROUP_STATE_STABLE;
    for (size_t i = 0; i < members && !view->is_rebalancing; i++) {
        const rd_kafka_topic_partition_list_t *partitions = rd_kafka_MemberAssignment_partitions(
            rd_kafka_MemberDescription_assignment(rd_kafka_ConsumerGroupDescription_member(description, i)));
        for (int p = 0; partitions && p < partitions->cnt; p++)
            strings_add(&view->topics, bytes_of(partitions->elems[p].topic));
    }
}

bool group_view_has(const struct group_view *view, const char *topic)
{
    for (size_t i = 0; i < view->topics.count; i++)
        if (strcmp(view->topics.items[i], topic) == 0)
            return true;
    return false;
}

bool group_serves(struct cluster *cluster, const char *name, const char *topic, bool *out, struct error *err)
{
    struct group_view view;
    bool ok = group_describe(cluster, name, &view, err);
    *out = view.is_rebalancing || group_view_has(&view, topic);
    strings_free(&view.topics);
    return ok;
}

bool group_describe(struct cluster *cluster, const char *name, struct group_view *out, struct error *err)
{
    *out = (struct group_view){0};
    struct client *admin;
    if (!client_admin(cluster, &admin, err))
        return false;
    if (cluster->is_mock)
        return true;
    rd_kafka_queue_t *queue = rd_kafka_queue_new(admin->handle);
    rd_kafka_DescribeConsumerGroups(admin->handle, &name, 1, NULL, queue);
    rd_kafka_event_t *event = NULL;
    bool ok = client_await(admin, queue, &event, err);
    if (ok) {
        size_t count;
        const rd_kafka_ConsumerGroupDescription_t **groups = rd_kafka_DescribeConsumerGroups_result_groups(
            rd_kafka_event_DescribeConsumerGroups_result(event), &count);
        const rd_kafka_error_t *error = count ? rd_kafka_ConsumerGroupDescription_error(groups[0]) : NULL;
        if (error && rd_kafka_error_code(error) != RD_KAFKA_RESP_ERR_GROUP_ID_NOT_FOUND)
            ok = client_fail(rd_kafka_error_code(error), NULL, err);
        if (count && !error)
            read_assignment(groups[0], out);
    }
    rd_kafka_event_destroy(event);
    return ok || error_wrap(err, "group %s", name);
}
