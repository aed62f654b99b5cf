/* The INI file of --config, and the properties file of -F. */
#pragma once

#include "cli/options/option_set.h"

struct config_stream {
    char *name;
    struct option_set set;
};

/* A zeroed struct is an empty file. The [kafka] section is the shared option set's OPTION_KAFKA_PROPERTY. */
struct config {
    struct option_set shared;
    struct option_set *commands[COMMAND_COUNT]; /* NULL for one that has no section */
    struct config_stream *streams;
    size_t stream_count;
};

/* Fills in each ${VAR}. The caller frees *out, even on failure, which is ERROR_USAGE. */
bool config_read(const char *path, struct config *out, struct error *err);
void config_free(struct config *config);

/* Appends PROP=VALUE for each line of a file in kcat's format. */
bool config_read_properties(const char *path, struct strings *out, struct error *err);
