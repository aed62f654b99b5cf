/* What help puts first for each command: its place in the overview, more examples, and its common options. */
#pragma once

#include "cli/options/tables.h"

/* The headings of the overview. A command that has no guide is under the first. */
enum section { SECTION_OPERATE, SECTION_NO_BROKER, SECTION_KAFKA, SECTION_COUNT };

struct guide {
    enum section section;
    const char *examples[3];   /* after the command's own; the rest are NULL */
    const enum option *common; /* ends in OPTION_COUNT. If NULL, --help describes every option. */
};

extern const char *const section_titles[SECTION_COUNT];
extern const struct guide guides[COMMAND_COUNT];
