#include "kafka/topic_configs.h"

#include "base/memory.h"

#define QUOTE(number) #number
#define TEXT_OF(number) QUOTE(number)

static const char *const role_configs[][4] = {
    [TOPIC_PLAIN] = {NULL},
    [TOPIC_CHANGES] = {"cleanup.policy=compact", "min.compaction.lag.ms=" TEXT_OF(TOPIC_WEEK_MS),
                       "delete.retention.ms=" TEXT_OF(TOPIC_WEEK_MS), NULL},
    [TOPIC_STATE] = {"cleanup.policy=compact", "delete.retention.ms=" TEXT_OF(TOPIC_WEEK_MS), NULL},
};

static struct bytes name_of(const char *config)
{
    return (struct bytes){config, strcspn(config, "=")};
}

static bool is_mentioned_from(const struct strings *given, size_t start, struct bytes name)
{
    for (size_t i = start; i < given->count; i++)
        if (bytes_equal(name_of(given->items[i]), name))
            return true;
    return false;
}

bool topic_configs_mention(const struct strings *given, const char *name)
{
    return is_mentioned_from(given, 0, bytes_of(name));
}

bool topic_configs_check(const struct strings *given, struct error *err)
{
    for (size_t i = 0; i < given->count; i++) {
        struct bytes name = name_of(given->items[i]);
        if (!name.size || strcspn(name.data, " \t:,") < name.size) {
            error_put(err, ERROR_USAGE, "--topic-config: '%s' is not NAME=VALUE", given->items[i]);
            return error_hint(err, "write it as retention.ms=86400000, or as retention.ms= to leave it out");
        }
    }
    return true;
}

static bool is_fixed(enum topic_role role, struct bytes name)
{
    return role != TOPIC_CHANGES && bytes_equal(name, BYTES("cleanup.policy"));
}

void topic_configs_for(enum topic_role role, const struct strings *given, struct strings *out)
{
    for (const char *const *config = role_configs[role]; *config; config++)
        if (is_fixed(role, name_of(*config)) || !is_mentioned_from(given, 0, name_of(*config)))
            strings_add(out, bytes_of(*config));
    for (size_t i = 0; i < given->count; i++) {
        struct bytes config = bytes_of(given->items[i]), name = name_of(config.data);
        if (config.size > name.size + 1 && !is_fixed(role, name) && !is_mentioned_from(given, i + 1, name))
            strings_add(out, config);
    }
}
