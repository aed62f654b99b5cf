/* `--output-to`: an applier behind the interface that `capture` delivers to. */
#pragma once

#include "apply/options.h"
#include "event/change_sink.h"

/* Checks the options and copies the struct; it connects anew for each snapshot. The caller closes *out. */
bool apply_sink_open(const struct apply_options *options, struct change_sink **out, struct error *err);
