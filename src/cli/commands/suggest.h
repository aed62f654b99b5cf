/* The error for a file command that has no --key. */
#pragma once

#include "cli/options/options.h"

/* Always fails, with ERROR_USAGE and the columns that look unique in the first rows of the first file. */
bool suggest_key(const struct invocation *invocation, const struct options *options, struct error *err);
