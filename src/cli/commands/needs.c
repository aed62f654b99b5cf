#include "cli/commands/needs.h"

#include <stdlib.h>

#include "base/memory.h"
#include "kafka/names.h"
#include "shard/topic_names.h"

static const struct {
    const char *name;
    enum acl_subject acl;
} uses[] = {
    [USE_INPUT] = {"input", ACL_INPUT},
    [USE_OUTPUT] = {"output", ACL_OUTPUT},
    [USE_DEAD_LETTERS] = {"dead letters", ACL_OUTPUT},
    [USE_STATE] = {"state", ACL_OWN_TOPICS},
    [USE_REPORTS] = {"reports", ACL_OWN_TOPICS},
    [USE_COMMANDS] = {"commands", ACL_OWN_TOPICS},
};

/* Takes over the name, and returns the topic's index. Streams and ops may share a topic. */
static size_t add(struct needs *needs, struct topic_need topic)
{
    for (size_t i = 0; i < needs->count; i++) {
        if (needs->topics[i].use == topic.use && strcmp(needs->topics[i].name, topic.name) == 0) {
            if (topic.reader && topic.reader->boundary.kind != BOUNDARY_MESSAGE)
                needs->topics[i].reader = topic.reader;
            free(topic.name);
            return i;
        }
    }
    topic.found = -1;
    needs->topics = memory_grow(needs->topics, &needs->capacity, needs->count + 1, sizeof topic);
    needs->topics[needs->count] = topic;
    return needs->count++;
}

void needs_add_stream(struct needs *needs, const struct worker_stream *stream)
{
    const struct pipeline *pipeline = &stream->pipeline;
    bool create = stream->create_topics;
    add(needs, (struct topic_need){topic_name_reports(needs->app), USE_REPORTS, TOPIC_PLAIN, create,
                                   .partitions = 1});
    add(needs, (struct topic_need){topic_name_commands(needs->app), USE_COMMANDS, TOPIC_PLAIN, create,
                                   .partitions = 1});

    size_t input = stream->topic ? add(needs, (struct topic_need){memory_string(stream->topic), USE_INPUT,
                                                                  TOPIC_PLAIN, .reader = stream})
                                 : 0;
    bool by_partition = stream->boundary.by_partition;
    add(needs,
        (struct topic_need){topic_name_state(needs->app, pipeline->stream), USE_STATE, TOPIC_STATE, create,
                            .partitions = !by_partition, .follows = by_partition ? input + 1 : 0});

    enum topic_role role = pipeline->rules.key.count ? TOPIC_CHANGES : TOPIC_PLAIN;
    for (enum op op = 0; op < OP_COUNT; op++) {
        if (!(pipeline->policy.emit & 1U << op))
            continue;
        struct buffer output = {0};
        writer_topic(&pipeline->output, pipeline->stream, op, &output);
        add(needs, (struct topic_need){buffer_string(&output), USE_OUTPUT, role, .created = create});
    }
    if (pipeline->policy.dead_letter) {
        struct buffer letters = {0};
        text_add_expanded(&letters, pipeline->policy.dead_letter, STREAM_TOKEN, pipeline->stream);
        add(needs,
            (struct topic_need){buffer_string(&letters), USE_DEAD_LETTERS, TOPIC_PLAIN, .created = create});
    }
}

static json_t *list_of(const char *const *words)
{
    json_t *list = json_array();
    for (; *words; words++)
        json_array_append_new(list, json_doc_string(*words));
    return list;
}

static json_t *topic_to_json(const struct needs *needs, const struct topic_need *topic)
{
    struct strings settings = {0};
    topic_configs_for(topic->role, needs->topic_configs, &settings);
    json_t *configs = json_doc_strings(&settings);
    strings_free(&settings);
    json_t *partitions = topic->partitions ? json_integer(topic->partitions)
                         : topic->follows  ? json_string("as many as the input")
                                           : json_null();
    return json_pack("{so ss so so so sb}", "name", json_doc_string(topic->name), "use",
                     uses[topic->use].name, "partitions", partitions, "configs", configs, "exists",
                     topic->found < 0 ? json_null() : json_boolean(topic->found), "created_by_run",
                     topic->created);
}

static json_t *acl_to_json(enum acl_subject subject, const char *name, bool create)
{
    const struct acl_need *need = &acl_needs[subject];
    json_t *operations = list_of(need->operations);
    if (need->creates && create)
        json_array_append_new(operations, json_string("Create"));
    return json_pack("{ss so ss so}", "resource", need->resource, "name", json_doc_string(name), "pattern",
                     need->prefixed ? "prefixed" : "literal", "operations", operations);
}

void needs_to_json(const struct needs *needs, json_t *out)
{
    json_t *topics = json_array(), *acls = json_array();
    bool create = false;
    for (size_t i = 0; i < needs->count; i++) {
        json_array_append_new(topics, topic_to_json(needs, &needs->topics[i]));
        create |= needs->topics[i].created;
    }

    char *prefix = memory_format("%s.", needs->app);
    for (enum acl_subject subject = 0; subject < ACL_COUNT; subject++) {
        if (acl_needs[subject].prefixed)
            json_array_append_new(acls, acl_to_json(subject, prefix, create));
        for (const struct topic_need *topic = needs->topics; topic < needs->topics + needs->count; topic++)
            if (!acl_needs[subject].prefixed && uses[topic->use].acl == subject)
                json_array_append_new(acls, acl_to_json(subject, topic->name, topic->created));
    }

    char *workers = names_worker_group(needs->app), *lag = names_lag_group(needs->app);
    json_object_set_new(out, "topics", topics);
    json_object_set_new(out, "groups", list_of((const char *[]){workers, lag, NULL}));
    json_object_set_new(out, "acls", acls);
    free(prefix);
    free(workers);
    free(lag);
}

void needs_free(struct needs *needs)
{
    for (size_t i = 0; i < needs->count; i++)
        free(needs->topics[i].name);
    free(needs->topics);
}
