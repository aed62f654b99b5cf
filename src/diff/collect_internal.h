/* The inside of a collector, for the files of this folder. */
#pragma once

#include <pthread.h>

#include "diff/collect.h"
#include "diff/hash_batch.h"
#include "diff/raw_input.h"
#include "diff/unchanged.h"
#include "row/row_encoder.h"

/* How often something went wrong, and the case that is first in the input, whichever thread found it. */
struct first_failure {
    uint64_t count;
    uint64_t address;
    struct error err;
};

/* Each thread keeps its own, and they are added up at the end. */
struct collect_stats {
    uint64_t rows;
    uint64_t filtered_out;
    uint64_t skipped; /* of those rows, the ones whose fingerprints were known */
    uint64_t skimmed; /* and the ones that were not hashed; see collector_skim() */
    uint64_t fingerprint_sum;
    uint64_t below_watermark;
    uint64_t lost_keys; /* bad rows whose key could not be read */
    uint64_t digest;    /* of bad rows */
    struct first_failure bad, padded;
    struct buffer highest_number, highest_time; /* of the watermark */
    unsigned window_kinds;                      /* enum window_kind, of all rows together */
};

enum { TWEAKS_KEPT = 16 };

/* Results of fingerprint_tweak(). */
struct tweak_cache {
    struct tweak {
        const struct codec *codec;
        uint64_t shape_id;
        uint128 value;
    } kept[TWEAKS_KEPT];
    uint128 current;
};

/* One thread's part. */
struct collect_thread {
    struct collector *collector;
    struct bin_set bin_set;
    struct schema_inference inference;
    struct collect_stats stats;
    struct decoders decoders;
    struct row_encoder *encoder;
    struct batch batch;
    struct hash_batch hash_batch;
    struct buffer tapped, scratch;
    struct tweak_cache tweaks;
    unsigned unprobed_batches; /* still to come; see collect_changed_rows() */
    bool
        follows_bad_row; /* a JSON decoder passes that row's names on with the next, so that one is decoded */
    struct {
        struct buffer last_name;
        uint64_t last_id;
        uint64_t added[1024]; /* recent ones that have an ITEM_SCOPE, which spares most rows another */
    } scopes;
    bool lacked_key; /* the row that it failed on had none */
};

struct collector {
    struct reference reference;
    const struct pipeline *pipeline;
    struct compiled_rules compiled;
    struct collect_tap tap;
    struct spool tap_backlog; /* rows that wait until every masked column has been seen */
    struct raw_input raw_input;
    struct reference *store; /* or NULL */
    struct unchanged unchanged;
    unsigned ops_read_again; /* 1 << op */
    char *watermark;         /* as the stream metadata has it */
    struct buffer covered;   /* the name of the scope that it declares, or empty */
    bool names_must_exist;   /* rather than only draw a warning */
    struct schema_inference declared;
    const struct codec *last_codec;

    size_t thread_count;
    struct collect_thread **threads;
    struct bin_set **bin_sets; /* each thread's, and then `copies` or NULL */
    struct bin_set copies;     /* see collector_number_copies() */

    /* A row is decoded whole, into several copies. Threads handle large rows one at a time, and keep no
     * buffer that one has grown. A huge row needs the bin sets' memory too, so they go to disk. */
    size_t large_row_bytes, huge_row_bytes;
    pthread_mutex_t *large_row_lock; /* for threads that decode rows again */
    bool has_huge_row;
    uint64_t rows_past_failure; /* which other threads had read; the count must not depend on them */
    bool copies_only_changed, lacks_rows;
    bool skims;
    struct collector *older; /* the other side of a comparison, or NULL */

    /* Once the reading has ended. */
    struct schema_inference inference;
    struct collect_stats stats;
    bool has_columns;
    bool has_warned; /* of what the rows lack, on an earlier reading */
};

/* Collects one batch into the thread's part. If that fails, *at is the row's address. */
bool collect_batch(struct collect_thread *thread, uint64_t address, uint64_t *at, struct error *err);

/* Neighbouring rows from a decoder's split(), with their fingerprints. */
struct fingerprinted_rows {
    const struct raw_row *rows;
    const struct fingerprint *fingerprints;
    size_t count;
};

/* Collects the rows that the decoder was started on. A good one that is just one of `raw` gets its
 * fingerprint. `address` is that of the batch. */
bool collect_rows(struct collect_thread *thread, struct decoder *decoder, struct fingerprinted_rows raw,
                  uint64_t address, uint64_t *at, struct error *err);

/* The same for the thread's whole batch, skipping the rows whose fingerprints are known. */
bool collect_changed_rows(struct collect_thread *thread, struct decoder *decoder, uint64_t address,
                          uint64_t *at, struct error *err);

/* Notes only the columns of the decoder's remaining rows. */
void collect_infer_remaining_rows(struct collect_thread *thread, struct decoder *decoder, uint64_t address);

/* A row of another scope than the declared one is ERROR_INPUT. */
bool collect_check_scope(const struct collector *collector, const struct encoded_row *encoded,
                         struct error *err);

/* The id of a row's scope, which is SCOPE_NONE for no name. The second also has the snapshot cover it. */
uint64_t collect_scope_id(struct collect_thread *thread, struct bytes name);
bool collect_scope(struct collect_thread *thread, struct bytes name, uint64_t *scope, struct error *err);

/* Once the reading has ended: has the snapshot cover the scope that it declares, rows or none. */
bool collector_add_covered(struct collector *collector, struct error *err);

/* Frees its buffers and decoders, which are allocated again when needed. */
void collect_thread_release(struct collect_thread *thread);

void watermark_raise(struct buffer *highest, struct value value);

/* Forgets the rows, and reads the snapshot again with none left out. */
bool collector_read_again(struct collector *collector, struct error *err);

/* Reads the collector's own raw input as collector_read() reads a source. */
bool collector_read_raw_input(struct collector *collector, struct error *err);

/* Adds up the threads' parts. */
void collector_end(struct collector *collector);

/* Then: checks that the columns that options name exist. */
bool collector_check_names(const struct collector *collector, enum rule_kind only, struct error *err);

/* Then: checks --expect-rows, and warns of padded and skipped rows. */
bool collector_check_rows(const struct collector *collector, struct error *err);

/* Then: fills in the summary's columns and watermark, against the stream metadata's. */
bool collector_summarize(const struct collector *collector, const struct stream_meta *meta,
                         struct plan_summary *summary, struct error *err);

/* Then: under --key-from content, gives the second and later of equal rows their keys. */
bool collector_number_copies(struct collector *collector, struct error *err);

/* Then: fills in which masked columns are missing, and whether that withholds the plan's items. */
void collector_summarize_masks(const struct collector *collector, const struct stream_meta *meta,
                               struct plan_summary *summary);
bool collector_lacks_mask(const struct collector *collector, const struct rule *rule);
bool collector_refuse_missing_mask(const struct rule *rule, struct error *err);

/* Gives the thread's last batch to the tap. One call at a time, in input order. */
bool collector_pass_to_tap(struct collector *collector, const struct collect_thread *thread,
                           struct error *err);

/* Then: the stream's fingerprint_basis once it has these columns, or NULL. The caller frees it. */
char *collector_fingerprint_basis(const struct collector *collector, const struct columns *columns);

/* What each thread may use to sort. */
size_t collector_sort_bytes(const struct collector *collector);

/* The open() and open_unordered() of `reference`. */
bool collector_open_cursor(struct reference *reference, struct cursor **out, struct error *err);
bool collector_open_unordered_cursor(struct reference *reference, struct cursor **out, struct error *err);
