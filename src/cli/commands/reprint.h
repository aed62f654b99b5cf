/* Writes events that were read back to standard output, in any format.
 *
 * A writer needs a snapshot's columns before its first event, and partitions arrive one after another.
 * So events are held back in bounded batches, and printed snapshot by snapshot. Each
 * partition's order, and so each key's, is kept. */
#pragma once

#include "event/reader.h"

struct reprint;

/* `options` outlives it. */
struct reprint *reprint_new(const struct output_options *options, size_t partitions);
void reprint_free(struct reprint *reprint); /* accepts NULL */

/* `key` is the record's, by which a tombstone is known to repeat the delete before it. */
bool reprint_add(struct reprint *reprint, size_t partition, struct bytes key, const struct change *change,
                 struct error *err);
bool reprint_flush(struct reprint *reprint, struct error *err);
