/* Membership of a consumer group, only to learn which partitions are this worker's. It reads nothing. */
#pragma once

#include "kafka/cluster.h"

/* For one thread at a time. */
struct group_member;

bool group_open(struct cluster *cluster, const char *name, struct group_member **out, struct error *err);

/* Leaves, so that others take over at once; but waits no more than two seconds for that. Accepts NULL. */
void group_close(struct group_member *group);

/* Joins with these topics, in place of any before. */
bool group_subscribe(struct group_member *group, const struct strings *topics, struct error *err);

/* Takes part in rebalances, without waiting. Fails if the group refuses this member; it keeps trying. */
bool group_poll(struct group_member *group, struct error *err);

/* Whether it is a member, and no rebalance is under way. */
bool group_settled(const struct group_member *group);

/* Whether it has been given an assignment, and has not been thrown out since. */
bool group_joined(const struct group_member *group);

/* By the last assignment, which stands until the next. */
bool group_owns(const struct group_member *group, const char *topic, int32_t partition);

/* From outside: whether some member has a partition of the topic, or may be about to get one. */
bool group_serves(struct cluster *cluster, const char *name, const char *topic, bool *out, struct error *err);

/* A group as it is seen from outside. */
struct group_view {
    bool is_rebalancing;   /* it has members, but what they have is not known */
    struct strings topics; /* of the partitions that members have */
};

/* The caller frees out->topics, even on failure. */
bool group_describe(struct cluster *cluster, const char *name, struct group_view *out, struct error *err);
bool group_view_has(const struct group_view *view, const char *topic);
