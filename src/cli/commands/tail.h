/* The core of `tail`. */
#pragma once

#include "cli/options/options.h"
#include "kafka/topics.h"

/* Prints the events in some spans of one topic to standard output, as the options of a `tail` command line
 * ask. A record that is no event is passed over with a warning, and makes the end an ERROR_INPUT.
 * Endless spans must be those of all the topic's partitions, in order. */
bool tail_spans(const struct options *options, struct cluster *cluster, const struct span *spans,
                size_t count, struct error *err);
