#pragma once

#include "capture/backfill.h"
#include "cli/options/options.h"

/* ERROR_USAGE for options that cannot go with --backfill. */
bool backfill_settings_check(const struct invocation *invocation, struct error *err);

/* Leaves *out empty without --backfill. The caller frees `out->files`, even on failure. */
bool backfill_settings(const struct invocation *invocation, const struct options *options,
                       struct backfill *out, struct error *err);
