/* One snapshot, collected as small items: key, hash, and where the row is.
 *
 * Decoding and hashing run on every core. What does not fit in the workspace's
 * memory spills to disk, and a small snapshot touches no file at all. */
#pragma once

#include "codec/source.h"
#include "diff/stream_meta.h"

struct collector;

/* Copies the spelling of names and the watermark from `meta`. The pipeline outlives the collector, and so
 * does the store or older snapshot that the snapshot will be compared with, which may be NULL. */
bool collector_open(const struct pipeline *pipeline, const struct stream_meta *meta, struct reference *store,
                    struct collector **out, struct error *err);
void collector_close(struct collector *collector); /* accepts NULL */

/* Before any row is read: declares the snapshot's one scope, as covers_from_pairs() gives it. ERROR_INPUT if
 * it does not suit the rules. collector_open() does this for the pipeline's own. */
bool collector_cover(struct collector *collector, const char *covers, struct error *err);

/* Reads a source to its end. May be called again for more of the same snapshot. The source's
 * codecs and files must outlive the collector. Under --bad-rows reject, the first bad row is an
 * ERROR_INPUT. After any failure the collector can only be closed. */
bool collector_read(struct collector *collector, struct source *source, struct error *err);

/* Declares columns, under their input names, that the rows did not, as a marker does. */
bool collector_declare(struct collector *collector, const struct shape *shape, struct error *err);

/* Moves everything to disk and frees the memory, while the rest of a snapshot is awaited. */
bool collector_park(struct collector *collector, struct error *err);

/* Rows read so far, good and bad. */
uint64_t collector_rows(const struct collector *collector);

/* Before the first read: no row will be skipped as unchanged. */
void collector_decode_all(struct collector *collector);

/* Before the first read, for a caller that can get the rows again: those that are skipped as unchanged are
 * not copied to disk. If plan_build() then needs them it fails, and collector_lacks_rows() is true. */
void collector_copy_only_changed(struct collector *collector);
bool collector_lacks_rows(const struct collector *collector); /* accepts NULL */

/* If no row was skipped: a digest of those rows that ignores their order, so it is equal for two readings of
 * one snapshot. */
uint64_t collector_digest(const struct collector *collector);

/* Once the reading has ended: how many rows were skipped as bad, and a checksum of their bytes. */
struct state_checksum collector_bad_rows(const struct collector *collector);

/* Sees rows as they are collected. Set it before the first read. */
struct collect_tap {
    void *context;

    /* On any thread, for each good row that has a key: ERROR_INPUT rejects the snapshot. May be NULL. */
    bool (*check_key)(void *context, struct bytes key, const struct origin *origin, struct error *err);

    /* One call at a time, in input order, for each batch. `rows` holds, for each good row, its key
     * and then the row as JSON, each to be read by bytes_take_sized(). A row has its input names and
     * all its columns, with --type applied. A bad row's batch is not passed on. May be NULL. */
    bool (*take_rows)(void *context, struct bytes rows, bool caseless, struct error *err);
    size_t row_limit_bytes; /* if not 0, a larger key and row together make a bad row */
    bool keeps_spelling;    /* a row that was read as JSON may be passed on as it was written */
};

void collector_tap(struct collector *collector, const struct collect_tap *tap);

/* Ends the reading without a comparison, as `send` does: checks names, duplicates and
 * --expect-rows. Then appends the columns that take_rows() saw to *columns. */
bool collector_check(struct collector *collector, struct columns *columns, struct error *err);

/* Before the first read, for the old side of a comparison whose rows are mostly the new side's, byte for
 * byte. Where it can, it checks a row and reads its key, and leaves the hash until the join asks for it. */
void collector_skim(struct collector *collector);

/* Ends the reading, and gives the snapshot as the old side of a comparison. *meta, which the
 * caller frees, describes it. The reference lives as long as the collector. */
bool collector_reference(struct collector *collector, struct reference **out, struct stream_meta *meta,
                         struct error *err);

/* For the new side of that comparison: a column that an option names need only be in one of the two,
 * and they share their memory for huge rows. */
bool collector_follow(struct collector *collector, struct collector *older, struct error *err);

/* Once the new side is read: if the join would need many skimmed rows, reads and hashes them in order. */
bool collector_hash_older_if_needed(struct collector *collector, struct error *err);
