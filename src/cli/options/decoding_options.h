/* What a fingerprint of a row's raw bytes must cover beside those bytes. */
#pragma once

#include "cli/options/options.h"
#include "row/rules.h"

/* For pipeline.decoding_options. The caller frees it. It may hold secrets, and is only ever hashed. */
char *decoding_options_describe(const struct options *options, const struct rules *rules);
