/* The user's librdkafka properties. Private to this folder. */
#pragma once

#include <librdkafka/rdkafka.h>

#include "base/error.h"
#include "base/text.h"

/* ERROR_USAGE for one that is unknown, malformed or would break the promise. */
bool properties_apply(const struct strings *properties, rd_kafka_conf_t *conf, struct error *err);

/* The last value of a name, or NULL. */
const char *properties_find(const struct strings *properties, const char *name);

/* Appends the values that must never be printed. */
void properties_secrets(const struct strings *properties, struct strings *out);

#define PROPERTY_EXTENSIONS "sasl.oauthbearer.extensions"

/* Adds the name and then the value of each SASL extension. */
bool properties_extensions(const struct strings *properties, struct strings *out, struct error *err);
