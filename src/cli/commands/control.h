/* What `status`, `held`, `approve` and `reset` say and ask, whether the state is local or in Kafka. */
#pragma once

#include "cli/options/options.h"
#include "row/key_set.h"
#include "stream/status.h"

/* Each prints text, or with --json a list. */
bool control_print_status(const struct status_list *shards, const struct options *options, struct error *err);
bool control_print_held(const struct status_list *shards, const struct options *options, struct error *err);

/* Reads the operands of `approve`. Asking shows the held report, and succeeds on --yes or a yes at the
 * terminal. *out borrows from the invocation. */
bool control_approval(const struct invocation *invocation, struct approval *out, struct error *err);

/* Says what the reset does to this many stored keys, and returns whether --yes was given. `awaited` is
 * as for stream_meta_reset(). */
bool control_confirm_reset(const char *stream, enum reset reset, json_t *awaited, uint64_t keys,
                           const struct options *options);

/* For a command that has said what it would do: whether --yes was given. If not, it says so. */
bool control_is_confirmed(const struct options *options);

/* For `reset --keys`: ERROR_HELD if the stream has a plan, which was made without the keys' marks and could
 * undo them. */
bool control_check_no_plan(bool has_plan, struct error *err);

/* Reads the file of `reset --keys`, for the stream that has this metadata. The caller frees *out, even on
 * failure. */
bool control_read_keys(const struct options *options, enum reset reset, const struct stream_meta *meta,
                       struct key_set *out, struct error *err);
