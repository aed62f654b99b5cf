/* Takes events in order, sends each to its target, and decides when to commit and when to try
 * refused events again. An applier is for one thread. */
#pragma once

#include "apply/offsets.h"
#include "apply/options.h"
#include "event/reader.h"

struct applier;

/* Finds what is wrong with the options, without connecting. */
bool applier_check(const struct apply_options *options, struct error *err);

/* The caller closes *out, even on failure. */
bool applier_open(const struct apply_options *options, struct applier **out, struct error *err);
void applier_close(struct applier *applier); /* accepts NULL; what is not committed is dropped */

/* How far the topic has been read; at first, the position that the destination has stored. */
const struct offsets *applier_offsets(const struct applier *applier);

/* The position of each target in turn, as it was when it was opened; NULL past the last. */
const struct offsets *applier_target_offsets(const struct applier *applier, size_t index);

/* Before any event is added: see `rewind` in destination.h. It never rewinds the targets of {stream}. */
bool applier_rewind(struct applier *applier, int64_t first_ts_ms, bool *rewound, struct error *err);

/* Whether each event's stream picks its target. */
bool applier_needs_stream(const struct applier *applier);

/* `record` is NULL for files. An event that is applied already is skipped. A full batch is committed in
 * the background, so its failure is that of a later call. */
bool applier_add(struct applier *applier, const struct change *change, const struct record *record,
                 struct error *err);

/* Before any event is added: gives the target the key and columns of a change, but not its row. */
bool applier_declare(struct applier *applier, const struct change *change, struct error *err);

/* Notes that every event of a partition before this offset has been added. */
void applier_advance(struct applier *applier, size_t partition, int64_t next_offset);

/* Moves the position past a record without adding it. */
void applier_skip(struct applier *applier, const struct record *record);

/* Commits what has been added. */
bool applier_commit(struct applier *applier, struct error *err);

/* The input has paused, or has ended: commits, tries refused events again if that is due, and logs what was
 * done. Call it again and again while the input is quiet. */
enum applier_input { APPLIER_PAUSE, APPLIER_END };
bool applier_flush(struct applier *applier, enum applier_input input, struct error *err);
