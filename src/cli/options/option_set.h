/* The values that one source gives: the flags, the environment, or a section of the config file. */
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "cli/options/tables.h"

struct setting {
    bool given;
    struct strings values; /* one, unless the option may be repeated */
    int64_t number;
};

/* A zeroed struct gives nothing. */
struct option_set {
    struct setting settings[OPTION_COUNT];
};

/* Checks the text against the table: ERROR_USAGE, to which the caller adds the place. */
bool option_set_set(struct option_set *set, enum option option, struct bytes text, struct error *err);
void option_set_free(struct option_set *set);

/* An unknown name is ERROR_USAGE, with the nearest one that these commands take. */
bool option_set_find_option(struct bytes name, unsigned commands, enum option *out, struct error *err);

/* Reads a count, or a percentage if it ends in a percent sign. */
bool option_set_read_limit(struct bytes text, double *amount, bool *is_percent);
