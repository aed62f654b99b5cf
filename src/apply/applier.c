#include "apply/applier.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

#include "apply/merge.h"
#include "apply/replay.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"

#define STREAM_TOKEN "{stream}"

/* Retries that take longer than a second may use a tenth of the time. */
enum { QUICK_RETRY_MS = 1000, RETRY_SHARE = 10 };

/* With no new events, refused rows are tried at intervals that double. */
enum { FIRST_QUIET_RETRY_MS = 1000, LONGEST_QUIET_RETRY_MS = 30000 };

struct event_counts {
    uint64_t written, deleted, refused;
    uint64_t skipped; /* applied before */
    uint64_t stale;   /* older than their key's newest */
};

struct table {
    char *asked; /* the name, which the database may spell in another case */
    struct target *target;
    uint64_t seq; /* the highest met */
    bool retry_due;
    int64_t retry_after_ms;
    int64_t retried_ms, quiet_retry_ms;
    int64_t failed;
    struct event_counts counts; /* since the last log line */
    struct table *next;
};

/* A transaction on its way. While `running`, its thread has the connection and these fields to itself. */
struct flight {
    struct table *table; /* NULL if there is none */
    struct edits edits;
    struct offsets offsets;
    struct passage passage;
    pthread_t thread;
    bool running;
    bool failed; /* for good: a later position would pass over these events */
    struct error error;
};

struct applier {
    const struct apply_options *options;
    struct site site;
    char *schema, *pattern;
    struct table *tables;
    struct table *current; /* that the edits are for */
    struct buffer stream;  /* that chose it */
    struct edits edits;
    struct offsets offsets;
    bool offsets_moved;
    struct replay replay;
    struct flight flight;
};

bool applier_needs_stream(const struct applier *applier)
{
    return strstr(applier->pattern, STREAM_TOKEN) != NULL;
}

static char *expand(const char *pattern, const char *stream)
{
    struct buffer name = {0};
    text_add_expanded(&name, pattern, STREAM_TOKEN, stream ? stream : STREAM_TOKEN);
    return buffer_string(&name);
}

/* The stream's name is filled in afterwards, since it may have dots of its own. */
static void split_name(struct applier *applier)
{
    struct buffer parts[2] = {0};
    size_t part = 0;
    for (const char *at = applier->options->table; *at; at++) {
        if (*at == '.' && part == 0 && applier->site.db->dialect->has_schemas) {
            part++;
            continue;
        }
        if (*at == '\\' && (at[1] == '.' || at[1] == '\\'))
            at++;
        buffer_add_char(&parts[part], *at);
    }
    applier->schema = expand(part ? buffer_string(&parts[0]) : "", applier->options->stream);
    applier->pattern = expand(buffer_string(&parts[part]), applier->options->stream);
    buffer_free(&parts[0]);
    buffer_free(&parts[1]);
}

static bool locate_step(void *context, struct error *err)
{
    struct applier *applier = context;
    struct database *db = applier->site.db;
    struct answer found = {0};
    bool ok = db->query(db, db->dialect->locate, SQL_VALUES(applier->schema, applier->pattern), &found, err);
    if (ok && !answer_rows(&found)) {
        error_put(err, ERROR_USAGE, "the database has no schema %s",
                  *applier->schema ? applier->schema : "in its search_path");
        ok = error_hint(err, "create it; write \\. in --table for a dot in a table's name, and give --stream "
                             "for {stream} in a schema's");
    }
    if (ok) {
        free(applier->schema);
        applier->schema = memory_string(answer_text(&found, 0, 0));
    }
    if (ok && *answer_text(&found, 0, 1)) {
        free(applier->pattern);
        applier->pattern = memory_string(answer_text(&found, 0, 1));
    }
    answer_free(&found);
    applier->site.schema = applier->schema;
    applier->site.pattern = applier->pattern;
    return ok;
}

static bool find_table(struct applier *applier, const char *name, struct table **out, struct error *err)
{
    for (*out = applier->tables; *out; *out = (*out)->next)
        if (strcmp((*out)->asked, name) == 0)
            return true;
    struct target *target = NULL;
    if (!target_open(&applier->site, name, &target, err))
        return false;
    for (*out = applier->tables; *out; *out = (*out)->next) {
        if (strcmp((*out)->target->name, target->name) == 0) {
            target_close(target);
            return true;
        }
    }
    *out = memory_new(1, sizeof **out);
    **out = (struct table){
        .asked = memory_string(name), .target = target, .retry_due = true, .next = applier->tables};
    applier->tables = *out;
    return true;
}

struct listing {
    struct applier *applier;
    struct books books; /* of the pattern */
    bool exist;
    struct answer names;
};

static bool list_step(void *context, struct error *err)
{
    struct listing *listing = context;
    const struct site *site = &listing->applier->site;
    listing->books = (struct books){site->db, {site->schema, site->pattern}};
    answer_free(&listing->names);
    return books_check(&listing->books, &listing->exist, err) &&
           (!listing->exist || books_list(&listing->books, &listing->names, err));
}

static bool offsets_step(void *context, struct error *err)
{
    struct listing *listing = context;
    return books_read_offsets(&listing->books, listing->applier->site.topic, &listing->applier->offsets, err);
}

static bool open_tables(struct applier *applier, struct error *err)
{
    struct listing listing = {.applier = applier};
    bool ok =
        (applier_needs_stream(applier) || find_table(applier, applier->pattern, &applier->current, err)) &&
        site_persist(&applier->site, list_step, &listing, err);
    for (size_t i = 0; ok && i < answer_rows(&listing.names); i++)
        ok = find_table(applier, answer_text(&listing.names, i, 0), &applier->current, err);
    if (ok && listing.exist && applier->site.topic)
        ok = site_persist(&applier->site, offsets_step, &listing, err);
    answer_free(&listing.names);
    return ok;
}

static bool check_extra(const struct dialect *dialect, const char *option, const char *name,
                        struct error *err)
{
    if (!name || (*name && strlen(name) <= dialect->name_limit_bytes))
        return true;
    return error_set(err, ERROR_USAGE, "%s needs a name of 1 to %zu bytes", option,
                     dialect->name_limit_bytes);
}

bool applier_open(const struct apply_options *options, enum database_use use, struct applier **out,
                  struct error *err)
{
    struct applier *applier = memory_new(1, sizeof *applier);
    *out = applier;
    applier->options = options;
    applier->site = (struct site){.extras = {options->hash_column, options->time_column,
                                             options->history ? "valid_from" : NULL,
                                             options->history ? "valid_to" : NULL},
                                  .topic = options->topic,
                                  .retry_limit_ms = options->retry_limit_ms};
    if (!database_from_url(options->url, use, &applier->site.db, err) ||
        !check_extra(applier->site.db->dialect, "--hash-column", options->hash_column, err) ||
        !check_extra(applier->site.db->dialect, "--time-column", options->time_column, err))
        return false;
    split_name(applier);
    return site_persist(&applier->site, locate_step, applier, err) &&
           (use == DATABASE_READ || open_tables(applier, err));
}

void applier_close(struct applier *applier)
{
    if (!applier)
        return;
    if (applier->flight.running)
        pthread_join(applier->flight.thread, NULL);
    edits_free(&applier->flight.edits);
    free(applier->flight.offsets.items);
    while (applier->tables) {
        struct table *table = applier->tables;
        applier->tables = table->next;
        target_close(table->target);
        free(table->asked);
        free(table);
    }
    if (applier->site.db)
        applier->site.db->close(applier->site.db);
    free(applier->schema);
    free(applier->pattern);
    free(applier->offsets.items);
    buffer_free(&applier->stream);
    edits_free(&applier->edits);
    replay_free(&applier->replay);
    free(applier);
}

bool applier_print_failed(struct applier *applier, struct error *err)
{
    struct listing listing = {.applier = applier};
    bool ok = site_persist(&applier->site, list_step, &listing, err);
    if (ok && !answer_rows(&listing.names)) {
        error_put(err, ERROR_USAGE, "nothing has been applied to a table named %s", applier->pattern);
        ok = error_hint(err, "give --to and --table as they were given to apply");
    }
    for (size_t i = 0; ok && i < answer_rows(&listing.names); i++) {
        listing.books.table.name = answer_text(&listing.names, i, 0);
        ok = target_print_failed(&listing.books, err);
    }
    answer_free(&listing.names);
    return ok;
}

const struct offsets *applier_offsets(const struct applier *applier)
{
    return &applier->offsets;
}

const struct offsets *applier_table_offsets(const struct applier *applier, size_t index)
{
    const struct table *table = applier->tables;
    while (table && index--)
        table = table->next;
    return table ? &table->target->offsets : NULL;
}

bool applier_rewind(struct applier *applier, int64_t first_ts_ms, bool *rewound, struct error *err)
{
    *rewound = false;
    if (!applier_needs_stream(applier) && !target_rewind(applier->current->target, first_ts_ms, rewound, err))
        return false;
    if (*rewound)
        applier->offsets.count = 0;
    return true;
}

void applier_advance(struct applier *applier, size_t partition, int64_t next_offset)
{
    struct partition_offset *position = offsets_at(&applier->offsets, partition);
    if (next_offset <= position->next)
        return;
    position->next = next_offset;
    applier->offsets_moved = true;
}

void applier_pass(struct applier *applier, const struct record *record)
{
    size_t partition = (size_t)record->origin.partition;
    offsets_at(&applier->offsets, partition)->last = offsets_describe(record);
    applier_advance(applier, partition, record->origin.offset + 1);
}

static void *fly(void *context)
{
    struct flight *flight = context;
    struct target *target = flight->table->target;
    bool from_topic = target->site->topic != NULL;
    flight->failed = !target_commit(target, &flight->edits, from_topic ? &flight->offsets : NULL,
                                    from_topic ? NULL : &flight->passage, &flight->error);
    return NULL;
}

/* Waits for the transaction, if there is one, and counts its events. */
static bool land(struct flight *flight, struct error *err)
{
    if (flight->running)
        pthread_join(flight->thread, NULL);
    flight->running = false;
    if (flight->failed) {
        *err = flight->error;
        return false;
    }
    struct table *table = flight->table;
    if (!table)
        return true;
    struct event_counts *counts = &table->counts;
    for (size_t i = 0; i < flight->edits.count; i++) {
        const struct edit *edit = &flight->edits.items[i];
        if (edit->refusal)
            counts->refused++;
        else if (edit->order == ORDER_STALE)
            counts->stale++;
        else
            ++*(edit->op == OP_DELETED ? &counts->deleted : &counts->written);
    }
    table->retry_due = table->retry_due || flight->edits.count;
    flight->table = NULL;
    edits_clear(&flight->edits);
    log_progress("table %s: %" PRIu64 " events", table->target->name,
                 counts->written + counts->deleted + counts->refused);
    return true;
}

/* Once the last transaction has landed, makes the next of the edits and the position after them. */
static bool board(struct applier *applier, struct error *err)
{
    struct flight *flight = &applier->flight;
    merge_sort(&applier->edits);
    if (!land(flight, err))
        return false;
    if (!applier->current || (!applier->edits.count && !applier->offsets_moved))
        return true;
    struct edits empty = flight->edits;
    flight->table = applier->current;
    flight->edits = applier->edits;
    flight->passage = applier->replay.passage;
    for (size_t i = 0; i < applier->offsets.count; i++)
        *offsets_at(&flight->offsets, i) = applier->offsets.items[i];
    applier->edits = empty;
    applier->offsets_moved = false;
    return true;
}

bool applier_commit(struct applier *applier, struct error *err)
{
    if (!board(applier, err))
        return false;
    if (applier->flight.table)
        fly(&applier->flight);
    return land(&applier->flight, err);
}

/* Commits a full batch while the next is read. Reading needs the connection, or changes the passage's
 * texts, only at a new table, snapshot or passage, and each of those begins with applier_commit(). */
static bool commit_behind(struct applier *applier, struct error *err)
{
    struct flight *flight = &applier->flight;
    if (!board(applier, err))
        return false;
    flight->running = pthread_create(&flight->thread, NULL, fly, flight) == 0;
    if (flight->running)
        return true;
    fly(flight);
    return land(flight, err);
}

/* An event that was refused counts as what became of it. */
static void count_retried(struct event_counts *counts, const struct retry_counts *retried)
{
    uint64_t written = MIN_OF(counts->refused, retried->written);
    uint64_t deleted = MIN_OF(counts->refused - written, retried->deleted);
    counts->written += written;
    counts->deleted += deleted;
    counts->refused = MIN_OF(counts->refused - written - deleted, (uint64_t)retried->left);
}

static bool retry(struct applier *applier, struct table *table, enum applier_rest rest, struct error *err)
{
    int64_t start_ms = clock_steady_ms();
    bool due = table->retry_due || (table->failed && start_ms >= table->retried_ms + table->quiet_retry_ms);
    if (!due || (rest == APPLIER_PAUSE && start_ms < table->retry_after_ms))
        return true;
    int64_t before = table->failed;
    struct retry_counts retried = {0};
    if (!target_retry(table->target, &applier->edits, &retried, err))
        return false;
    count_retried(&table->counts, &retried);
    table->failed = retried.left;
    table->retried_ms = clock_steady_ms();
    table->quiet_retry_ms =
        table->retry_due ? FIRST_QUIET_RETRY_MS : MIN_OF(2 * table->quiet_retry_ms, LONGEST_QUIET_RETRY_MS);
    int64_t took_ms = table->retried_ms - start_ms;
    table->retry_after_ms = table->failed && took_ms > QUICK_RETRY_MS ? start_ms + RETRY_SHARE * took_ms : 0;
    table->retry_due = false;
    if (table->failed && table->failed != before)
        log_warning("table %s: the database refuses %" PRId64
                    " of the rows; apply --failed shows them and why",
                    table->target->name, table->failed);
    else if (before && !table->failed)
        log_info("table %s: no row is refused any more", table->target->name);
    return true;
}

static bool choose_table(struct applier *applier, const struct change *change, struct error *err)
{
    if (!applier_needs_stream(applier) ||
        (applier->stream.size && bytes_equal(buffer_bytes(&applier->stream), change->stream)))
        return true;
    if (!change->stream.size || memchr(change->stream.data, 0, change->stream.size)) {
        error_put(err, ERROR_INPUT, "an event names no stream for {stream} in --table");
        return error_hint(err, "pass --stream");
    }
    if (!applier_commit(applier, err))
        return false;
    buffer_set(&applier->stream, change->stream);
    char *name = expand(applier->pattern, buffer_string(&applier->stream));
    bool ok = find_table(applier, name, &applier->current, err);
    free(name);
    return ok;
}

static bool check_event(const struct change *change, struct error *err)
{
    bool tombstone = change->format == OUTPUT_UPSERT && change->op == OP_DELETED;
    if (change->format != OUTPUT_JSON && change->format != OUTPUT_AVRO && !tombstone) {
        error_put(err, ERROR_INPUT, "apply reads only json and avro events");
        return error_hint(err, "publish with --output-format json or avro");
    }
    bool keyed = false;
    for (uint32_t i = 0; change->key.kind == VALUE_OBJECT && i < change->key.size; i++)
        keyed = keyed || change->key.members[i].value.kind != VALUE_NULL;
    if (keyed || (change->key.kind == VALUE_NULL && change->op != OP_DELETED))
        return true;
    return error_set(err, ERROR_INPUT, "the event's key is wholly null");
}

static bool is_applied(struct applier *applier, const struct change *change, const struct origin *origin,
                       bool *applied, struct error *err)
{
    const struct target *target = applier->current->target;
    if (origin) {
        *applied = origin->offset < offsets_get(&target->offsets, (size_t)origin->partition).next;
        return true;
    }
    bool starts = replay_look(&applier->replay, change);
    return (!starts || applier_commit(applier, err)) &&
           replay_judge(&applier->replay, target, change, starts, applied, err);
}

bool applier_add(struct applier *applier, const struct change *change, const struct record *record,
                 struct error *err)
{
    const struct origin *origin = record ? &record->origin : NULL;
    bool applied = false;
    if (!check_event(change, err) || !choose_table(applier, change, err) ||
        !is_applied(applier, change, origin, &applied, err))
        return false;
    struct table *table = applier->current;
    if (applied) {
        table->counts.skipped++;
        if (record)
            applier_pass(applier, record);
        return true;
    }
    if (change->seq > table->seq) {
        if (table->seq && !(applier_commit(applier, err) && retry(applier, table, APPLIER_PAUSE, err)))
            return false;
        table->seq = change->seq;
    }
    while (!edits_add(&applier->edits, change, origin))
        if (!applier_commit(applier, err))
            return false;
    if (record)
        applier_pass(applier, record);
    else
        replay_count(&applier->replay);

    /* There are two batches, and an arena's blocks double, so each can take twice what it holds. */
    return applier->edits.size_bytes < applier->options->memory_bytes / 8 || commit_behind(applier, err);
}

static void log_counts(struct table *table)
{
    struct event_counts *counts = &table->counts;
    struct buffer stale = {0};
    if (counts->stale)
        buffer_format(&stale, ", %" PRIu64 " older than the table's", counts->stale);
    log_info("table %s: %" PRIu64 " written, %" PRIu64 " deleted, %" PRIu64 " refused, %" PRIu64
             " applied before%s",
             table->target->name, counts->written, counts->deleted, counts->refused, counts->skipped,
             buffer_string(&stale));
    buffer_free(&stale);
    *counts = (struct event_counts){0};
}

bool applier_rest(struct applier *applier, enum applier_rest rest, struct error *err)
{
    if (!applier_commit(applier, err))
        return false;
    for (struct table *table = applier->tables; table; table = table->next) {
        const struct event_counts *counts = &table->counts;
        if (!retry(applier, table, rest, err))
            return false;
        if (rest == APPLIER_END || counts->written || counts->deleted || counts->refused || counts->skipped ||
            counts->stale)
            log_counts(table);
    }
    return true;
}
