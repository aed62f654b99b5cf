/* The connection's thread fills one batch while the pipeline works on the last. */
#include "source/query.h"

#include <stdlib.h>

#include "base/memory.h"
#include "codec/packed/codec.h"
#include "database/catalog.h"
#include "source/copy_codec.h"
#include "source/db_thread.h"
#include "source/fingerprint_codec.h"

/* The context of the steps. */
struct fetch {
    struct db_scan scan; /* owns its text */
    struct db_layout layout;
    struct buffer rows;
    uint64_t count; /* of all rows so far */
    bool ended;
    struct db_pushdown *pushdown; /* or NULL */
    db_pushdown_step *step;
};

struct query_source {
    struct source source;
    struct db_thread *thread; /* NULL after the last row, or a failure */
    struct fetch *fetch;
    char *label;
    struct codec *codec; /* NULL until the first batch */
    void (*free_codec)(struct codec *codec);
    struct codec *fingerprinted; /* over `codec`, or NULL */
    bool is_whole;
    uint64_t count; /* of the rows that were passed on */
    struct error failure;
};

static void fetch_free(void *context)
{
    struct fetch *fetch = context;
    free((char *)fetch->scan.schema);
    free((char *)fetch->scan.table);
    free((char *)fetch->scan.query);
    db_layout_free(&fetch->layout);
    db_pushdown_free(fetch->pushdown);
    buffer_free(&fetch->rows);
    free(fetch);
}

static bool fetch_more(void *context, struct db *db, struct error *err)
{
    struct fetch *fetch = context;
    if (fetch->pushdown)
        return db_pushdown_fetch(fetch->pushdown, db, BATCH_BYTES, &fetch->rows, &fetch->count, &fetch->ended,
                                 err);
    return db_scan_fetch(db, BATCH_BYTES, &fetch->rows, &fetch->count, &fetch->ended, err);
}

static bool fetch_first(void *context, struct db *db, struct error *err)
{
    struct fetch *fetch = context;
    return (fetch->pushdown ? db_pushdown_begin(fetch->pushdown, db, &fetch->layout, err)
                            : db_scan_begin(db, &fetch->scan, &fetch->layout, err)) &&
           fetch_more(fetch, db, err);
}

static bool run_step(void *context, struct db *db, struct error *err)
{
    struct fetch *fetch = context;
    return fetch->step(fetch->pushdown, db, err);
}

static void make_codec(struct query_source *self)
{
    const struct db_layout *layout = &self->fetch->layout;
    char *place = memory_format("%s row", self->label);
    bool is_copy = layout->format == DB_ROWS_COPY;
    self->codec = is_copy ? copy_codec_new(layout, place) : packed_codec_new(&layout->columns, place);
    self->free_codec = is_copy ? copy_codec_free : packed_codec_free;
    if (self->fetch->pushdown && self->fetch->pushdown->rule.width)
        self->fingerprinted = fingerprint_codec_new(self->codec, &self->fetch->pushdown->rule);
    free(place);
}

static bool check_whole(struct query_source *self, struct error *err)
{
    const struct db_pushdown *pushdown = self->fetch->pushdown;
    self->is_whole = !pushdown || !pushdown->fetches_wanted || !pushdown->is_inconsistent;
    if (self->is_whole || !pushdown->terms.shared_seed)
        return true;
    error_put(err, ERROR_SYSTEM, "its rows were not the same from one statement to the next");
    return error_hint(err, "compare it without --pushdown");
}

static void disconnect(struct query_source *self)
{
    db_thread_close(self->thread);
    self->thread = NULL;
}

static bool take_batch(struct query_source *self, struct batch *batch, struct error *err)
{
    struct fetch *fetch = self->fetch;
    if (!self->codec)
        db_thread_start(self->thread, fetch_first);
    if (!db_thread_wait(self->thread, err))
        return false;
    if (!self->codec)
        make_codec(self);
    if (!check_whole(self, err))
        return false;
    struct buffer empty = batch->data;
    *batch = (struct batch){.codec = self->fingerprinted ? self->fingerprinted : self->codec,
                            .data = fetch->rows,
                            .first = self->count + 1,
                            .fd = -1};
    buffer_reserve(&batch->data, 0);
    fetch->rows = empty;
    self->count = fetch->count;
    if (fetch->ended)
        disconnect(self);
    else
        db_thread_start(self->thread, fetch_more);
    return true;
}

static bool source_next(struct source *source, struct batch *batch, struct error *err)
{
    struct query_source *self = (struct query_source *)source;
    if (self->thread && !take_batch(self, batch, &self->failure)) {
        if (self->failure.kind != ERROR_STOPPED)
            error_put_place(&self->failure, "%s", self->label);
        disconnect(self);
    }
    /* Other threads may ask before they learn of a failure, and must not be told that the rows have ended. */
    if (self->failure.kind != ERROR_NONE)
        *err = self->failure;
    return self->failure.kind == ERROR_NONE;
}

static void source_close(struct source *source)
{
    struct query_source *self = (struct query_source *)source;
    disconnect(self);
    fingerprint_codec_free(self->fingerprinted);
    if (self->codec)
        self->free_codec(self->codec);
    free(self->label);
    free(self);
}

bool query_source_open(const struct query_options *options, struct source **out, struct error *err)
{
    const struct db_scan *scan = &options->scan;
    struct db_thread *thread;
    struct fetch *fetch = memory_new(1, sizeof *fetch);
    fetch->scan = (struct db_scan){.schema = memory_string(scan->schema),
                                   .table = memory_string(scan->table),
                                   .query = memory_string(scan->query),
                                   .allow_hidden_rows = scan->allow_hidden_rows};
    fetch->pushdown = options->terms ? db_pushdown_new(options->terms, &fetch->scan) : NULL;
    if (!db_thread_open(options->url, options->timeout_ms, fetch, fetch_free, &thread, err))
        return false;
    struct query_source *self = memory_new(1, sizeof *self);
    const struct db_table table = {.schema = (char *)scan->schema, .name = (char *)scan->table};
    *self = (struct query_source){.source = {.next = source_next, .close = source_close},
                                  .thread = thread,
                                  .fetch = fetch,
                                  .label = scan->query ? memory_string("--query") : db_table_label(&table)};
    *out = &self->source;
    return true;
}

void query_source_start(struct source *source, db_pushdown_step *step)
{
    struct query_source *self = (struct query_source *)source;
    self->fetch->step = step;
    db_thread_start(self->thread, run_step);
}

bool query_source_wait(struct source *source, struct error *err)
{
    struct query_source *self = (struct query_source *)source;
    return db_thread_wait(self->thread, err) ||
           (err->kind != ERROR_STOPPED && error_wrap(err, "%s", self->label));
}

struct db_pushdown *query_source_pushdown(struct source *source)
{
    return ((struct query_source *)source)->fetch->pushdown;
}

bool query_source_is_whole(const struct source *source)
{
    return ((const struct query_source *)source)->is_whole;
}
