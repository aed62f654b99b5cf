/* A look at a source's header or schema before its rows are read. */
#pragma once

#include "codec/source.h"

/* Reads the first batch, and replaces *source by one that gives that batch again and closes the original.
 * *shape is NULL if none is declared. */
bool source_peek(struct source **source, const struct shape **shape, struct error *err);
