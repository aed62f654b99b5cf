#include "source/pushdown_source.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "source/bucket_search.h"

/* The members of the note. */
#define BASIS "basis"
#define FULL_READ_MS "full_read_ms"

struct pushdown_source {
    struct source source;
    struct pushdown pushdown;
    int64_t full_every_ms;
    char *label;

    /* The second is for starting over, and connects only then. */
    struct source *readings[2], *reading;
    struct buckets stored; /* its wanted rows are those that the source no longer has */
};

static struct pushdown_source *owner(const struct pushdown *pushdown)
{
    return (struct pushdown_source *)((char *)pushdown - offsetof(struct pushdown_source, pushdown));
}

static bool describe(struct source *source, struct error *err)
{
    query_source_start(source, db_pushdown_describe);
    return query_source_wait(source, err);
}

/* NULL if the stored fingerprints may be used. */
static const char *reason_to_read_all(const struct pushdown_source *self,
                                      const struct stored_fingerprints *stored, uint64_t basis,
                                      int64_t now_ms)
{
    if (!stored || !stored->note)
        return "there is no earlier read to go by";
    if (json_doc_get_hex64(stored->note, BASIS) != basis)
        return "the columns, their types, the table, the server or the settings have changed";
    int64_t age_ms = now_ms - json_doc_get_int64(stored->note, FULL_READ_MS);
    return self->full_every_ms && (age_ms < 0 || age_ms >= self->full_every_ms) ? "--full-every has passed"
                                                                                : NULL;
}

static bool begin(struct pushdown *pushdown, const struct stored_fingerprints *stored, struct error *err)
{
    struct pushdown_source *self = owner(pushdown);
    int64_t full_read_ms = clock_wall_ms();
    self->reading = self->readings[self->reading != NULL];
    buckets_free(&self->stored);
    json_decref(pushdown->note);
    pushdown->note = NULL;
    pushdown->unchanged_rows = 0;
    if (!describe(self->reading, err))
        return false;
    const struct db_pushdown *database = query_source_pushdown(self->reading);
    if (database->obstacle) {
        log_warning("%s: --pushdown has no effect: %s", self->label, database->obstacle);
        return true;
    }
    struct bucket_search search = {.newer = self->reading,
                                   .memory_bytes = stored ? stored->memory_bytes : 0,
                                   .stored = stored,
                                   .stored_buckets = &self->stored};
    const char *reason = reason_to_read_all(self, stored, database->basis, full_read_ms);
    if (reason)
        log_debug("--pushdown reads every row: %s", reason);
    else if (!bucket_search_run(&search, err))
        return false;
    if (search.shared_rows)
        full_read_ms = json_doc_get_int64(stored->note, FULL_READ_MS);
    pushdown->unchanged_rows = search.shared_rows;
    pushdown->note = json_pack("{s:o,s:I}", BASIS, json_doc_hex64(database->basis), FULL_READ_MS,
                               (json_int_t)full_read_ms);
    return true;
}

static bool is_unchanged(const struct pushdown *pushdown, struct bytes fingerprint)
{
    const struct buckets *stored = &owner(pushdown)->stored;
    struct row_fingerprint row;
    return stored->count && fingerprint_load(fingerprint, &row) &&
           !(stored->is_chosen[buckets_index(stored, row.key_hash)] &&
             listed_rows_have(&stored->wanted, row.fingerprint));
}

static bool source_next(struct source *source, struct batch *batch, struct error *err)
{
    struct pushdown_source *self = (struct pushdown_source *)source;
    if (!self->reading->next(self->reading, batch, err))
        return false;
    /* No stored row is then unchanged, which does not add up, and so the snapshot is read again. */
    if (!batch->codec && !query_source_is_whole(self->reading))
        buckets_free(&self->stored);
    return true;
}

static void source_close(struct source *source)
{
    struct pushdown_source *self = (struct pushdown_source *)source;
    for (size_t i = 0; i < COUNT_OF(self->readings) && self->readings[i]; i++)
        self->readings[i]->close(self->readings[i]);
    buckets_free(&self->stored);
    json_decref(self->pushdown.note);
    free(self->label);
    free(self);
}

bool pushdown_source_open(const struct pushdown_options *options, struct source **out, struct error *err)
{
    struct pushdown_source *self = memory_new(1, sizeof *self);
    *self = (struct pushdown_source){
        .source = {.next = source_next, .close = source_close, .pushdown = &self->pushdown},
        .pushdown = {.begin = begin, .is_unchanged = is_unchanged},
        .full_every_ms = options->full_every_ms,
        .label = memory_string(options->label)};
    if (!query_source_open(&options->query, &self->readings[0], err) ||
        !query_source_open(&options->query, &self->readings[1], err)) {
        source_close(&self->source);
        return false;
    }
    *out = &self->source;
    return true;
}

bool pushdown_compare_sources(struct source *older, struct source *newer, size_t memory_bytes,
                              uint64_t *shared_rows, struct error *err)
{
    struct bucket_search search = {.older = older, .newer = newer, .memory_bytes = memory_bytes};
    if (!describe(older, err) || !describe(newer, err))
        return false;
    const struct db_pushdown *a = query_source_pushdown(older), *b = query_source_pushdown(newer);
    const char *obstacle = a->obstacle ? a->obstacle : b->obstacle;
    if (!obstacle && !bytes_equal(buffer_bytes(&a->method), buffer_bytes(&b->method)))
        obstacle = "the sides differ in their kind of database, or in their columns' names or types";
    if (obstacle)
        log_warning("--pushdown has no effect: %s", obstacle);
    bool ok = obstacle || bucket_search_run(&search, err);
    *shared_rows = search.shared_rows;
    return ok;
}
