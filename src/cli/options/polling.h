/* The options that make a stream a polled one, and give it a schedule. */
#pragma once

#include "cli/options/options.h"
#include "stream/schedule.h"

/* --every or --cron is given. */
bool polling_has_schedule(const struct options *options);

/* Whether `run` reads the stream's source itself, in place of a topic. A config file may have `exec` for
 * the sake of `send`, so that counts only with a schedule. */
bool polling_is_meant(const struct options *options);

/* Whether the command polls the stream more than once: it has a schedule, and no --once or --dry-run. */
bool polling_repeats(const struct invocation *invocation, const struct options *options);

/* ERROR_USAGE if the options of a polled stream cannot work together. */
bool polling_check(const struct invocation *invocation, const struct options *options, struct error *err);

/* Leaves *out zeroed if there is no schedule. The caller closes its zone, even on failure. */
bool polling_schedule(const struct options *options, struct schedule *out, struct error *err);

/* --source-connections. */
bool polling_connections(const struct options *options, size_t *out, struct error *err);

/* As struct poll_options has it. It is stored, so it leaves out the user, password and parameters. */
uint64_t polling_source_id(const struct options *options);
