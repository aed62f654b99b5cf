/* From options to what `apply` and `--output-to` share. */
#pragma once

#include "apply/options.h"
#include "cli/options/options.h"

/* `url` is OPTION_TO or OPTION_OUTPUT_TO. The result borrows from the options. It waits for
 * --broker-timeout, and has no stream, topic or memory yet. */
struct apply_options apply_settings(const struct options *options, enum option url);
