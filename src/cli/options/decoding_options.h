/* What a row's fingerprint must cover beside the row: every option that may decide what becomes of it. */
#pragma once

#include "cli/options/options.h"

/* It holds no secret. The caller frees it. */
char *decoding_options_describe(const struct options *options);
