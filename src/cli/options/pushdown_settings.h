/* From --pushdown and the options that bear on it to a source. */
#pragma once

#include "cli/options/options.h"
#include "source/pushdown_source.h"

/* The source of one stream: with a pushdown, unless there is none or another option rules it out, which
 * gets a warning. */
bool pushdown_settings_open(const struct options *options, const struct query_options *query,
                            struct source **out, struct error *err);

/* For `diff`: sets *seed to a random number if the sides can be compared inside their databases. Otherwise it
 * is 0, with a warning if that was asked for. */
bool pushdown_settings_pair(const struct options *older, const struct options *newer, bool are_databases,
                            uint64_t *seed, struct error *err);

/* The source of one such side. */
bool pushdown_settings_open_side(const struct options *options, const struct query_options *query,
                                 uint64_t seed, struct source **out, struct error *err);
