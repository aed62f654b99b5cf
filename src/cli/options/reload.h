/* What every service says when SIGHUP makes it read its settings again. */
#pragma once

#include "cli/options/options.h"

struct reload_counts {
    size_t added, changed, removed, kept;
};

/* Also takes over the log's settings from the new invocation. */
void reload_log_done(const struct invocation *invocation, const struct reload_counts *counts);
void reload_log_refusal(struct error *cause);

/* Sets ERROR_USAGE, and returns false. */
bool reload_needs_restart(enum option option, struct error *err);
