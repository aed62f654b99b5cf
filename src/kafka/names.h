/* The names of an app's groups and transactional ids, and the ACLs that it needs; shard/topic_names.h
 * names its topics. Each starts with "APP.", and the caller frees it. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* ERROR_USAGE if the name has a dot, or is unfit for a topic. */
bool names_check_app(const char *app, struct error *err);

char *names_transactional_id(const char *app, const char *stream, int32_t shard);

/* The group through which workers share streams. */
char *names_worker_group(const char *app);

/* The groups whose offsets show the lag of `run` and of `apply`. */
char *names_lag_group(const char *app);
char *names_apply_group(const char *app);

enum acl_subject { ACL_OWN_TOPICS, ACL_OWN_GROUPS, ACL_OWN_TRANSACTIONS, ACL_INPUT, ACL_OUTPUT, ACL_COUNT };

/* What `run` and the control commands need, in the words of kafka-acls.sh. Dead letters are an
 * output. `send` needs ACL_OUTPUT on its topic; `tail` and `apply` need ACL_INPUT on theirs. */
struct acl_need {
    const char *resource;      /* topic, group or transactional-id */
    bool prefixed;             /* on "APP.", rather than on one topic's name */
    const char *operations[4]; /* ends in NULL */
    bool creates;              /* also Create, unless --no-create-topics */
};

extern const struct acl_need acl_needs[ACL_COUNT];
