#include "apply/sql/target.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "apply/sql/alter.h"
#include "apply/sql/history_table.h"
#include "apply/sql/key_versions.h"
#include "apply/sql/meta_failed.h"
#include "apply/sql/meta_positions.h"
#include "apply/sql/row_writer.h"
#include "base/fault.h"
#include "base/log.h"
#include "base/memory.h"

enum { MARK, LAYOUT }; /* the columns of meta_lock() */

struct sql_target {
    struct target base;
    const struct sql_destination *destination;
    struct meta_tables meta;
    char mark[META_MARK_SIZE];
};

static void new_mark(char mark[META_MARK_SIZE])
{
    uint64_t random = 0;
    digest_random(&random, sizeof random);
    (void)snprintf(mark, META_MARK_SIZE, "%016" PRIx64, random);
}

static bool run(const struct sql_target *target, const char *statement, struct error *err)
{
    return !statement || connection_query(target->meta.connection, statement, NULL, err);
}

static bool begin(const struct sql_target *target, struct error *err)
{
    return run(target, target->meta.connection->dialect->begin, err);
}

static bool retry(const struct sql_target *target, destination_attempt *attempt, void *context,
                  struct error *err)
{
    return sql_destination_retry(target->destination, attempt, context, err) ||
           error_wrap(err, "table %s", target->base.name);
}

struct transaction {
    struct sql_target *target;
    struct edits *edits;
    struct input_position position;
    char mark[META_MARK_SIZE];
    struct db_result stored; /* from meta_lock() */
};

/* *is_done says that an earlier attempt at this transaction committed. */
static bool begin_locked(struct transaction *work, bool *is_done, struct error *err)
{
    db_result_free(&work->stored);
    if (!begin(work->target, err) || !meta_lock(&work->target->meta, &work->stored, err))
        return false;
    const char *mark = db_result_rows(&work->stored) ? db_result_text(&work->stored, 0, MARK) : "";
    *is_done = strcmp(mark, work->mark) == 0;
    if (*is_done || strcmp(mark, work->target->mark) == 0)
        return true;
    error_put(err, ERROR_LOCKED, "another apply has written to it, or the database has gone back in time");
    return error_hint(err, "run one apply for each table; a new start goes on from where the table stands");
}

static bool store_layout(const struct transaction *work, const char *mark, const char *layout,
                         struct error *err)
{
    return meta_update(&work->target->meta, work->target->destination->base.pattern, mark, layout, err);
}

/* Where DDL commits by itself, the layout that it leads to is committed first, as a plan beside the layout
 * that holds. After a kill, alter_recover() finds how much of the plan was carried out. */
static bool change_table(struct transaction *work, struct mapping *mapping, const char *holding,
                         struct error *err)
{
    const struct sql_target *target = work->target;
    if (target->meta.connection->dialect->transactional_ddl || !alter_is_needed(mapping))
        return alter_table(mapping, err);
    char *plan = table_layout_with_plan(holding, mapping->layout);
    bool is_done = false;
    bool ok = (!mapping->binds || store_layout(work, target->mark, plan, err)) && run(target, "COMMIT", err);
    free(plan);
    fault_point("apply-before-ddl");
    ok = ok && alter_table(mapping, err);
    fault_point("apply-after-ddl");
    return ok && begin_locked(work, &is_done, err);
}

/* Sets *text to the layout to store, unless the stored one stays. */
static bool write_edits(struct transaction *work, char **text, struct error *err)
{
    const struct sql_target *target = work->target;
    const struct apply_options *options = target->destination->base.options;
    struct table_layout layout = {0};
    struct mapping mapping = {.destination = target->destination,
                              .table = target->meta.table,
                              .edits = work->edits,
                              .layout = &layout};
    bool ok = table_layout_read(db_result_text(&work->stored, 0, LAYOUT), &layout, err) &&
              catalog_read(target->meta.connection, mapping.table, &mapping.catalog, err) &&
              alter_recover(&mapping, err);
    char *holding = table_layout_write(&layout);
    ok = ok && mapping_bind(&mapping, err) &&
         (mapping.no_rows || (change_table(work, &mapping, holding, err) && alter_finish(&mapping, err) &&
                              mapping_place(&mapping, err))) &&
         (!work->position.offsets ||
          key_versions_order(&target->meta, options->topic, options->history, work->edits, err)) &&
         (mapping.no_rows || !work->edits->count || row_writer_write(&mapping, work->edits, err)) &&
         meta_write_failed(&target->meta, work->edits, err);
    if (ok && mapping.binds)
        *text = table_layout_write(&layout);
    free(holding);
    mapping_free(&mapping);
    table_layout_free(&layout);
    return ok;
}

/* Tables that one pattern names are written in the order of the topic, so the pattern has a position too. */
static bool write_position(const struct transaction *work, struct error *err)
{
    const struct destination *destination = &work->target->destination->base;
    const struct meta_tables *meta = &work->target->meta;
    const struct offsets *offsets = work->position.offsets;
    struct meta_tables pattern = {meta->connection, {meta->table.schema, destination->pattern}};
    if (work->position.segment)
        return meta_write_segment(meta, work->position.segment, err);
    return !offsets || (meta_write_offsets(meta, destination->options->topic, offsets, err) &&
                        (strcmp(pattern.table.name, meta->table.name) == 0 ||
                         meta_write_offsets(&pattern, destination->options->topic, offsets, err)));
}

static bool attempt_commit(void *context, struct error *err)
{
    struct transaction *work = context;
    char *layout = NULL;
    bool is_done = false;
    bool ok = begin_locked(work, &is_done, err);
    if (ok && !is_done)
        ok =
            (!(work->edits->count || work->edits->field_count) || write_edits(work, &layout, err)) &&
            store_layout(work, work->mark, layout ? layout : db_result_text(&work->stored, 0, LAYOUT), err) &&
            write_position(work, err);
    free(layout);
    db_result_free(&work->stored);
    fault_point("apply-before-commit");
    return ok && run(work->target, "COMMIT", err);
}

static bool commit(struct target *base, struct edits *edits, struct input_position position,
                   struct error *err)
{
    struct sql_target *target = (struct sql_target *)base;
    struct transaction work = {.target = target, .edits = edits, .position = position};
    new_mark(work.mark);
    if (!retry(target, attempt_commit, &work, err))
        return false;
    fault_point("apply-after-commit");
    memcpy(target->mark, work.mark, sizeof work.mark);
    return true;
}

/* The arguments of one of the other calls. */
struct request {
    const struct sql_target *target;
    struct segment *segment;
    const char *after_id;
    struct failed_page *page;
    int64_t number;
    bool answer;
};

/* Reading the topic again is safe for a table with a key and no other topic. A history table must also have
 * had no change since the topic's first event. */
static bool attempt_rewind(void *context, struct error *err)
{
    struct request *request = context;
    const struct sql_target *target = request->target;
    struct db_result row = {0};
    struct table_layout layout = {0};
    int64_t topics = 0;
    bool ok = begin(target, err) && meta_lock(&target->meta, &row, err) &&
              table_layout_read(db_result_rows(&row) ? db_result_text(&row, 0, LAYOUT) : "", &layout, err) &&
              meta_count_topics(&target->meta, &topics, err);
    bool would_repeat = layout.history;
    if (ok && layout.history && target->destination->base.options->history)
        ok = history_table_changed_since(target->destination, target->meta.table, request->number,
                                         &would_repeat, err);
    request->answer = layout.key_count && !would_repeat && topics <= 1;
    table_layout_free(&layout);
    db_result_free(&row);
    return ok && (!request->answer || meta_forget_offsets(&target->meta, err)) && run(target, "COMMIT", err);
}

static bool rewind_topic(struct target *base, int64_t first_ts_ms, bool *rewound, struct error *err)
{
    struct request request = {.target = (struct sql_target *)base, .number = first_ts_ms};
    bool ok = retry(request.target, attempt_rewind, &request, err);
    *rewound = ok && request.answer;
    if (*rewound)
        base->offsets.count = 0;
    return ok;
}

static bool attempt_read_segment(void *context, struct error *err)
{
    const struct request *request = context;
    return meta_read_segment(&request->target->meta, request->segment, err);
}

static bool read_segment(struct target *base, struct segment *segment, struct error *err)
{
    struct request request = {.target = (struct sql_target *)base, .segment = segment};
    return retry(request.target, attempt_read_segment, &request, err);
}

static bool attempt_is_overtaken(void *context, struct error *err)
{
    struct request *request = context;
    return meta_is_overtaken(&request->target->meta, request->segment, &request->answer, err);
}

static bool is_overtaken(struct target *base, const struct segment *segment, bool *overtaken,
                         struct error *err)
{
    struct segment copy = *segment;
    struct request request = {.target = (struct sql_target *)base, .segment = &copy};
    bool ok = retry(request.target, attempt_is_overtaken, &request, err);
    *overtaken = request.answer;
    return ok;
}

static bool attempt_count_failed(void *context, struct error *err)
{
    struct request *request = context;
    return meta_count_failed(&request->target->meta, &request->number, err);
}

static bool count_failed(struct target *base, int64_t *count, struct error *err)
{
    struct request request = {.target = (struct sql_target *)base};
    bool ok = retry(request.target, attempt_count_failed, &request, err);
    *count = request.number;
    return ok;
}

static bool attempt_read_failed(void *context, struct error *err)
{
    const struct request *request = context;
    return meta_read_failed(&request->target->meta, request->after_id, request->page, err);
}

static bool read_failed(struct target *base, const char *after_id, struct failed_page *out, struct error *err)
{
    struct request request = {.target = (struct sql_target *)base, .after_id = after_id, .page = out};
    return retry(request.target, attempt_read_failed, &request, err);
}

static bool attempt_count_live(void *context, struct error *err)
{
    struct request *request = context;
    return history_table_count_live(request->target->destination, request->target->meta.table,
                                    &request->number, err);
}

static bool count_live(struct target *base, int64_t *count, struct error *err)
{
    struct request request = {.target = (struct sql_target *)base};
    bool ok = retry(request.target, attempt_count_live, &request, err);
    *count = request.number;
    return ok;
}

static void close_target(struct target *base)
{
    free(base->offsets.items);
    free(base->name);
    free(base);
}

/* Takes the name as the database spells it. */
static bool locate(struct sql_target *target, bool *exists, struct error *err)
{
    struct connection *connection = target->meta.connection;
    struct db_result found = {0};
    bool ok = connection_describe(connection, connection->dialect->locate, target->meta.table, &found, err);
    *exists = db_result_rows(&found) && *db_result_text(&found, 0, 1);
    if (*exists) {
        free(target->base.name);
        target->meta.table.name = target->base.name = memory_string(db_result_text(&found, 0, 1));
    }
    db_result_free(&found);
    return ok;
}

static bool check_dropped(const struct sql_target *target, struct error *err)
{
    if (!target->destination->base.options->changes_only) {
        log_warning("table %s is gone, and is made afresh from the first event", target->base.name);
        return true;
    }
    error_put(err, ERROR_STATE, "it is gone, and the changes alone cannot fill it again");
    return error_hint(err, "run `snapcdc reset --resync`, so that the next snapshot sends every row");
}

/* Takes the table's mark, or gives a new or dropped table its row in snapcdc_tables. */
static bool register_table(struct sql_target *target, bool exists, struct error *err)
{
    const struct destination *destination = &target->destination->base;
    struct db_result row = {0};
    struct table_layout layout = {0};
    bool ok = meta_lock(&target->meta, &row, err);
    bool known = db_result_rows(&row) > 0;
    if (ok && known && !exists)
        ok = table_layout_read(db_result_text(&row, 0, LAYOUT), &layout, err);
    if (ok && known && !layout.count) {
        (void)snprintf(target->mark, sizeof target->mark, "%s", db_result_text(&row, 0, MARK));
    } else if (ok) {
        if (!known && !exists && destination->options->changes_only)
            log_warning("table %s is new, and gets only the changes; `snapcdc reset --resync` makes the next "
                        "snapshot send every row",
                        target->base.name);
        new_mark(target->mark);
        ok = (!known || check_dropped(target, err)) &&
             meta_reset(&target->meta, destination->pattern, target->mark, err);
    }
    table_layout_free(&layout);
    db_result_free(&row);
    return ok;
}

static bool attempt_open(void *context, struct error *err)
{
    struct sql_target *target = context;
    const struct meta_tables *meta = &target->meta;
    const char *topic = target->destination->base.options->topic;
    bool exists = false, has_meta = false;
    return begin(target, err) && run(target, meta->connection->dialect->lock_schema, err) &&
           locate(target, &exists, err) && catalog_check_engine(meta->connection, meta->table, err) &&
           meta_check(meta, &has_meta, err) && meta_create(meta, err) &&
           register_table(target, exists, err) &&
           (!topic || meta_read_offsets(meta, topic, &target->base.offsets, err)) &&
           run(target, "COMMIT", err);
}

bool sql_target_open(struct destination *base, const char *name, struct target **out, struct error *err)
{
    static const struct target_calls calls = {commit,       read_segment, is_overtaken, rewind_topic,
                                              count_failed, read_failed,  count_live,   close_target};
    const struct sql_destination *destination = (struct sql_destination *)base;
    const struct dialect *dialect = destination->connection->dialect;
    if (!catalog_allows_name(dialect, bytes_of(name)) || meta_is_own_name(name)) {
        error_put(err, ERROR_USAGE, "a table cannot be named '%s'", name);
        return error_hint(err, "give --table a name of 1 to %zu bytes that is not one of apply's own",
                          dialect->name_limit_bytes);
    }
    struct sql_target *target = memory_new(1, sizeof *target);
    *target = (struct sql_target){.base = {.calls = &calls, .name = memory_string(name)},
                                  .destination = destination};
    target->meta = (struct meta_tables){destination->connection, {destination->schema, target->base.name}};
    if (base->access == APPLY_WRITE && !retry(target, attempt_open, target, err)) {
        close_target(&target->base);
        return false;
    }
    *out = &target->base;
    return true;
}
