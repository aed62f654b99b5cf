/* The topics, groups and ACLs that `run` needs for its streams. Nothing here touches a broker. */
#pragma once

#include "kafka/topics.h"
#include "worker/worker.h"
#include "json/doc.h"

enum topic_use { USE_INPUT, USE_OUTPUT, USE_DEAD_LETTERS, USE_STATE, USE_REPORTS, USE_COMMANDS };

struct topic_need {
    char *name;
    enum topic_use use;
    enum topic_role role;
    bool created;       /* by `run`, if it is missing */
    int32_t partitions; /* the number that it must have, or 0 for any */
    size_t follows; /* for a state topic, 1 + the index of the input whose partitions it mirrors; else 0 */
    const struct worker_stream *reader; /* of an input; of several, one that needs it whole */
    int32_t found; /* the partitions that it has: 0 if it is missing, -1 until someone looks */
};

/* A zeroed struct with `app` and `topic_configs` set is empty. */
struct needs {
    const char *app;
    const struct strings *topic_configs;
    struct topic_need *topics;
    size_t count, capacity;
};

void needs_add_stream(struct needs *needs, const struct worker_stream *stream);

/* Sets the members `topics`, `groups` and `acls` of an object. */
void needs_to_json(const struct needs *needs, json_t *out);

void needs_free(struct needs *needs);
