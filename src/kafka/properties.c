#include "kafka/properties.h"

#include <stdlib.h>
#include <strings.h>

#include "base/memory.h"

/* A reserved property may still be given with the value that snapcdc would choose. */
static const struct reserved {
    const char *name, *allowed[2], *reason;
} reserved[] = {
    {"acks", {"all", "-1"}, "a record that not all replicas have could be lost"},
    {"request.required.acks", {"all", "-1"}, "a record that not all replicas have could be lost"},
    {"enable.idempotence", {"true"}, "a retry could repeat or reorder records"},
    {"isolation.level", {"read_committed"}, "aborted records would be read"},
    {"check.crcs", {"true"}, "a damaged record would be read as a change"},
    {"transactional.id", {NULL}, "each shard has its own, which starts with --app"},
    {"group.id", {NULL}, "groups are named after --app"},
    {"group.protocol", {"classic"}, "only the classic protocol shares streams evenly"},
    {"partition.assignment.strategy", {"roundrobin"}, "only roundrobin shares streams evenly"},
    {"partitioner", {"murmur2_random"}, "a key must stay in its partition"},
    {"enable.auto.commit", {"false"}, "positions are stored with the data"},
    {"auto.commit.enable", {"false"}, "positions are stored with the data"},
    {"enable.auto.offset.store", {"false"}, "positions are stored with the data"},
    {"auto.offset.reset", {"error"}, "records could be skipped unnoticed"},
    {"enable.partition.eof", {"true"}, "the end of a partition would go unnoticed"},
    {"delivery.report.only.error", {"false"}, "every acknowledgement is counted"},
    {"allow.auto.create.topics", {"false"}, "a topic could be made with the wrong settings"},
    {"log.queue", {"false"}, "the log would be kept in memory and never shown"},
};

static bool check_reserved(const char *name, const char *value, struct error *err)
{
    /* librdkafka accepts a topic's property with this prefix too. */
    const char *bare = strncmp(name, "topic.", 6) == 0 ? name + 6 : name;
    for (const struct reserved *rule = reserved; rule < reserved + COUNT_OF(reserved); rule++) {
        if (strcmp(bare, rule->name) != 0)
            continue;
        for (size_t i = 0; i < COUNT_OF(rule->allowed); i++)
            if (rule->allowed[i] && strcasecmp(value, rule->allowed[i]) == 0)
                return true;
        error_put(err, ERROR_USAGE, "the Kafka property %s cannot be set: %s", name, rule->reason);
        return error_hint(err, "remove it from -X, the -F file or the [kafka] section");
    }
    return true;
}

static bool apply_one(const char *property, rd_kafka_conf_t *conf, struct error *err)
{
    const char *equals = strchr(property, '=');
    if (!equals)
        return error_set(err, ERROR_USAGE, "a Kafka property is not written as PROP=VALUE");
    char *name = memory_copy(property, (size_t)(equals - property));
    char cause[512];
    bool ok = check_reserved(name, equals + 1, err);
    /* Debian's librdkafka refuses the extensions as a property, and takes them with each token. */
    if (ok && rd_kafka_conf_set(conf, name, equals + 1, cause, sizeof cause) != RD_KAFKA_CONF_OK &&
        strcmp(name, PROPERTY_EXTENSIONS) != 0) {
        error_put(err, ERROR_USAGE, "the Kafka property %s: %s", name, cause);
        ok = error_hint(err, "properties are those of librdkafka %s, not of the Java client",
                        rd_kafka_version_str());
    }
    free(name);
    return ok;
}

bool properties_apply(const struct strings *properties, rd_kafka_conf_t *conf, struct error *err)
{
    for (size_t i = 0; i < properties->count; i++)
        if (!apply_one(properties->items[i], conf, err))
            return false;
    return true;
}

const char *properties_find(const struct strings *properties, const char *name)
{
    size_t size = strlen(name);
    for (size_t i = properties->count; i-- > 0;)
        if (strncmp(properties->items[i], name, size) == 0 && properties->items[i][size] == '=')
            return properties->items[i] + size + 1;
    return NULL;
}

bool properties_extensions(const struct strings *properties, struct strings *out, struct error *err)
{
    for (const char *rest = properties_find(properties, PROPERTY_EXTENSIONS); rest && *rest;) {
        size_t size = strcspn(rest, ","), name_size = strcspn(rest, "=,");
        if (name_size == size)
            return error_set(err, ERROR_USAGE,
                             PROPERTY_EXTENSIONS " is not written as NAME=VALUE,NAME=VALUE");
        strings_add(out, text_trim((struct bytes){rest, name_size}));
        strings_add(out, text_trim(bytes_from((struct bytes){rest, size}, name_size + 1)));
        rest += size + (rest[size] == ',');
    }
    return true;
}

void properties_secrets(const struct strings *properties, struct strings *out)
{
    static const char *const marks[] = {"password", "passphrase", "secret", "pem", "oauthbearer.config"};
    for (size_t i = 0; i < properties->count; i++) {
        const char *property = properties->items[i];
        const char *equals = strchr(property, '=');
        for (size_t m = 0; equals && equals[1] && m < COUNT_OF(marks); m++)
            if (memmem(property, (size_t)(equals - property), marks[m], strlen(marks[m])))
                strings_add(out, bytes_of(equals + 1));
    }
}
