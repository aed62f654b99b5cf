/* From options to the structs that the pipeline takes. They borrow from the options. */
#pragma once

#include "cli/options/options.h"
#include "codec/source.h"
#include "diff/stream_meta.h"

enum destination {
    TO_STANDARD_OUTPUT, /* may be a terminal: table and colour are then the default */
    TO_FILE,
    TO_TOPIC,
};

/* NULL without --registry. The caller frees it. */
struct registry *settings_registry(const struct options *options);

bool settings_input(const struct options *options, struct registry *registry, struct input_options *out,
                    struct error *err);
bool settings_output(const struct options *options, struct registry *registry, enum destination destination,
                     struct output_options *out, struct error *err);

/* Fills and checks all of it. The workspace gets the scratch directory and half of --memory, for
 * the caller to change. Without --key or --no-key it fails, but for `send`. The caller frees *out
 * with settings_free(), even on failure. */
bool settings_pipeline(const struct options *options, enum command command, enum destination destination,
                       struct pipeline *out, struct error *err);
void settings_free(struct pipeline *pipeline);

/* The workspace's memory for a command that has no Kafka client. */
size_t settings_memory_alone(const struct options *options);

/* Neither --key nor --no-key is given. */
bool settings_lack_key(const struct options *options);

/* The FILE operands, --exec or --source, for `send` and `capture`. */
bool settings_source(const struct options *options, const struct strings *files,
                     const struct input_options *input, struct source **out, struct error *err);

/* --id, or a new id that sorts by time. The caller frees it. */
char *settings_snapshot_id(const struct options *options);

/* --as-of, or else now from the given source; and --older. */
struct snapshot_time settings_snapshot_time(const struct options *options, enum time_source otherwise);

/* Those of the settings that a state records which were given, as stream_meta_new_settings() takes them. The
 * caller owns the result. */
json_t *settings_given(const struct options *options);

/* Exactly one of --baseline, --resync and --refill. */
bool settings_reset(const struct options *options, enum reset *out, struct error *err);
