/* Membership of a consumer group, only to learn which partitions are this worker's. It reads nothing. */
#pragma once

#include "kafka/cluster.h"

/* For one thread at a time. */
struct membership;

bool group_open(struct cluster *cluster, const char *name, struct membership **out, struct error *err);

/* Leaves, so that others take over at once; but waits no more than two seconds for that. Accepts NULL. */
void group_close(struct membership *group);

/* Joins with these topics, in place of any before. */
bool group_subscribe(struct membership *group, const struct strings *topics, struct error *err);

/* Takes part in rebalances, without waiting. Fails if the group refuses this member; it keeps trying. */
bool group_poll(struct membership *group, struct error *err);

/* Whether it is a member, and no rebalance is under way. */
bool group_settled(const struct membership *group);

/* Whether it has been given an assignment, and has not been thrown out since. */
bool group_joined(const struct membership *group);

/* By the last assignment, which stands until the next. */
bool group_owns(const struct membership *group, const char *topic, int32_t partition);

/* From outside: whether some member has a partition of the topic, or may be about to get one. */
bool group_serves(struct cluster *cluster, const char *name, const char *topic, bool *out, struct error *err);
