/* From options to a delivery, for `capture`, `approve` and `diff`. */
#pragma once

#include "capture/deliver.h"
#include "cli/options/settings.h"

/* ERROR_USAGE if the options name more than one, or a file that is also an input. */
bool outputs_destination(const struct invocation *invocation, enum destination *out, struct error *err);

/* The options and `output` outlive *out, which the caller frees even on failure. `stream` fills in {stream}
 * in paths. */
bool outputs_open(const struct options *options, const char *stream, const struct output_options *output,
                  struct delivery *out, struct error *err);
