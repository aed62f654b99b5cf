/* A look at a source's header or schema before its rows are read. */
#pragma once

#include "codec/source.h"

/* Reads the first batch, and replaces *source by one that gives that batch again and closes the original.
 * Returns NULL if no shape is declared, or if the reading failed; the new source then fails likewise. */
const struct shape *source_peek(struct source **source);
