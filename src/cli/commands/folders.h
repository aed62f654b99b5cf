/* Finding streams' folders under --state. */
#pragma once

#include "cli/options/options.h"

enum folder_kinds { FOLDERS_OF_CAPTURE, FOLDERS_OF_CAPTURE_OR_RUN };

/* Appends the existing folders of the named streams, or of all if none is named. */
void folders_list(const struct invocation *invocation, enum folder_kinds kinds, struct strings *out);

/* The same, but none is ERROR_USAGE. */
bool folders_some(const struct invocation *invocation, enum folder_kinds kinds, struct strings *out,
                  struct error *err);

/* Exactly one of `capture`, which the caller frees. */
bool folders_one(const struct invocation *invocation, char **dir, struct error *err);
