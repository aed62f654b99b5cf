/* What `status`, `held`, `approve` and `reset` say and ask, whether the state is local or in Kafka. */
#pragma once

#include "cli/options/options.h"
#include "diff/stream_meta.h"

/* Prints a list of shards, and releases it. Each is an object of `stream`, `shard`, `phase`
 * (new, idle, reading, publishing or held), `seq`, `keys`, `reset`, `later_reset`, `applied_ms`, `lag` (or
 * null), `held` (its report, or null) and `reports` (the last few, oldest first). */
bool control_print_status(json_t *shards, bool as_json, struct error *err);

/* Prints a list of held reports, and releases it. */
bool control_print_held(json_t *reports, bool as_json, struct error *err);

/* Shows the held report, and succeeds on --yes or a yes at the terminal. */
bool control_confirm_approval(const json_t *report, const struct options *options, struct error *err);

/* Says what the reset does to this many stored keys, and returns whether --yes was given. `awaited` is
 * as for stream_meta_reset(). */
bool control_confirm_reset(const char *stream, enum reset reset, json_t *awaited, uint64_t keys,
                           const struct options *options);
