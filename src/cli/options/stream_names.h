/* Names the streams of a control command that is given a database, as `run` and `capture` name them. */
#pragma once

#include "cli/options/options.h"

/* Makes *out a copy of the invocation in which a stream with --source-table has its name. The database is
 * asked briefly, and the name is taken from the option if it does not answer. With --tables and no --stream,
 * a stream with no name stands for all. The caller frees *out, even on failure. */
bool stream_names_resolve(const struct invocation *invocation, struct invocation *out, struct error *err);
void stream_names_free(struct invocation *resolved);
