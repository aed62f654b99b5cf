/* The commands and options, as data. */
#pragma once

#include <stddef.h>

enum command {
#define COMMAND(id, ...) COMMAND_##id,
#include "cli/options/command_list.h"
#undef COMMAND
    COMMAND_COUNT
};

struct command_spec {
    const char *name, *operands, *summary, *example;
};

extern const struct command_spec command_specs[COMMAND_COUNT];

/* Sets of commands. */
#define FOR(id) (1U << COMMAND_##id)
#define FOR_ALL ((1U << COMMAND_COUNT) - 1)
/* These take all of a stream's settings, so that one command line serves for each. */
#define FOR_SERVICE                                                                                          \
    (FOR(RUN) | FOR(STATUS) | FOR(HELD) | FOR(APPROVE) | FOR(RESET) | FOR(REMOVE) | FOR(CHECK))
#define FOR_POLLS (FOR_SERVICE | FOR(CAPTURE))
#define FOR_COMPARE (FOR_SERVICE | FOR(CAPTURE) | FOR(DIFF))
#define FOR_ROWS (FOR_COMPARE | FOR(SEND))
#define FOR_FILES (FOR(SEND) | FOR(CAPTURE) | FOR(DIFF))
#define FOR_READERS (FOR(APPLY) | FOR(TAIL))
#define FOR_DELIVERY (FOR(CAPTURE) | FOR(APPROVE))
#define FOR_TARGET (FOR(APPLY) | FOR_DELIVERY)
#define FOR_KAFKA (FOR_SERVICE | FOR_READERS | FOR(SEND) | FOR(CAPTURE))

enum option {
#define OPTION(id, ...) OPTION_##id,
#include "cli/options/option_list.h"
#undef OPTION
    OPTION_COUNT
};

enum group {
    GROUP_STREAMS,
    GROUP_INPUT,
    GROUP_SOURCE,
    GROUP_COMPARISON,
    GROUP_BOUNDARIES,
    GROUP_GUARDS,
    GROUP_OUTPUT,
    GROUP_ACTIONS,
    GROUP_DATABASE,
    GROUP_ENDPOINT,
    GROUP_KAFKA,
    GROUP_PROCESS,
};

extern const char *const group_titles[];

enum takes {
    TAKES_FLAG,     /* no value as a flag; true or false elsewhere */
    TAKES_TEXT,     /* given twice as a flag, the last counts */
    TAKES_SECRET,   /* text that is never printed; "file:PATH" reads it from a file */
    TAKES_SECRETS,  /* the same, and may be repeated */
    TAKES_CHOICE,   /* one of the words in `value` */
    TAKES_COUNT,    /* a whole number, 0 or more */
    TAKES_DURATION, /* with a unit: ms, s, m, h or d */
    TAKES_SIZE,     /* with a unit, such as MiB */
    TAKES_TIME,     /* ISO 8601 */
    TAKES_LIMIT,    /* a count or a percentage */
    TAKES_LIST,     /* split at commas; may be repeated */
    TAKES_REPEATED, /* not split; may be repeated */
    TAKES_PROPERTY, /* repeated, gathered from every source, and never printed */
};

struct option_spec {
    enum group group; /* the options of a group stand together */
    const char *name;
    char letter; /* or 0 */
    enum takes takes;
    const char *value;
    const char *fallback; /* the default, or NULL */
    unsigned commands;
    const char *help;
};

extern const struct option_spec option_specs[OPTION_COUNT];
