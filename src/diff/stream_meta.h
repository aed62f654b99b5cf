/* What a stream remembers beside its keys. It is stored whole, as JSON, with every commit. */
#pragma once

#include "boundary/snapshot_time.h"
#include "diff/entry.h"
#include "diff/pipeline.h"
#include "diff/scopes_meta.h"

/* A zeroed struct is a stream with no history. It owns what it points to. */
struct stream_meta {
    json_t *settings;            /* rules_to_json() of the last applied snapshot, or NULL */
    char *output_topic;          /* its output_options.topic, or NULL */
    uint64_t seq;                /* of the last published snapshot */
    struct state_checksum state; /* of the stored entries; see plan_item_checksum() */
    struct columns columns;      /* of the last snapshot that had any */
    struct columns pinned_types; /* see writer_pin_types() */
    char *watermark;             /* the highest so far, as JSON text; or NULL */
    enum reset reset;            /* pending until a snapshot is applied */
    json_t *source_note;         /* of the last applied snapshot, or NULL; see pushdown.h */
    char *fingerprint_basis;     /* or NULL; see unchanged.h */
    int64_t applied_ms;          /* when the last snapshot was applied */

    /* Of the last published snapshot. NULL and unknown after a reset, or if the first release wrote it. */
    char *snapshot;
    struct snapshot_time time;

    /* A reset that only a snapshot with new settings takes. Until then, others are applied as usual. */
    enum reset later_reset;
    json_t *awaited; /* those settings, by option; NULL if there is no such reset */

    bool refill_abandoned; /* a refill was given up, and no snapshot has been applied since */
    struct scopes_meta scopes;
};

struct plan_summary;

void stream_meta_free(struct stream_meta *meta);
void stream_meta_copy(struct stream_meta *to, const struct stream_meta *from); /* frees *to first */

json_t *stream_meta_to_json(const struct stream_meta *meta);
bool stream_meta_from_json(const json_t *json, struct stream_meta *out, struct error *err);

/* ERROR_USAGE, naming the difference and the reset that resolves it, unless the
 * settings and the output topic are those in `meta` or a pending reset covers them. */
bool stream_meta_check(const struct stream_meta *meta, const struct pipeline *pipeline, struct error *err);

/* Those of the given settings that differ from those in `meta`, or NULL if none does. `given` may be
 * NULL, and has members of rules_to_json() and "output-topic". The caller owns the result. */
json_t *stream_meta_new_settings(const struct stream_meta *meta, json_t *given);

/* The reset that a request for this one becomes. An unfinished refill may have changed the key, so consumers
 * can hold rows under both, which only another refill is sure to clear. */
static inline enum reset stream_meta_needed_reset(const struct stream_meta *meta, enum reset asked)
{
    return meta->refill_abandoned && asked == RESET_RESYNC ? RESET_REFILL : asked;
}

/* Makes that reset pending, and forgets the last snapshot's time. Unless `awaited` is NULL, it is for the
 * first snapshot that has those settings, so that one which comes before the restart does not use it up. */
void stream_meta_reset(struct stream_meta *meta, enum reset reset, json_t *awaited);

/* The reset that a snapshot with these settings takes. */
enum reset stream_meta_reset_for(const struct stream_meta *meta, const struct pipeline *pipeline);

/* Whether a snapshot with these settings deletes the keys of every scope, and not only of its own. It does
 * when a reset changes the key or the --scope, since no later snapshot could name the old scopes. */
bool stream_meta_sweeps(const struct stream_meta *meta, const struct pipeline *pipeline);

/* {"reset","settings"} for a reset that awaits new settings, or null. */
json_t *stream_meta_later_reset_to_json(const struct stream_meta *meta);

/* Notes a plan as given up when some of its events may have gone out. It keeps its seq, which they carry. */
void stream_meta_abandon(struct stream_meta *meta, const struct plan_summary *summary);

/* Notes a plan as applied. It leaves `state`, which follows item by item. */
void stream_meta_advance(struct stream_meta *meta, const struct plan_summary *summary, int64_t now_ms);
