/* The settings that topics are created with: those of the topic's role, and then the user's.
 *
 * The user's are `given` as NAME=VALUE, or as NAME= or NAME to leave a setting out. The last of a name
 * counts. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* What a topic is for, which decides how it is created and what is required of it. */
enum topic_role {
    TOPIC_PLAIN,   /* the broker's defaults */
    TOPIC_CHANGES, /* created to be compacted after 7 days */
    TOPIC_STATE,   /* must be compacted and nothing else */
};

#define TOPIC_WEEK_MS 604800000

bool topic_configs_check(const struct strings *given, struct error *err);

/* Adds NAME=VALUE for each setting. A given cleanup.policy counts only for TOPIC_CHANGES, since the other
 * topics would lose records under any policy but their own. */
void topic_configs_for(enum topic_role role, const struct strings *given, struct strings *out);

/* Whether the user has set a setting or left it out. */
bool topic_configs_mention(const struct strings *given, const char *name);
