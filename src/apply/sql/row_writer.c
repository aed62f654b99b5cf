/* Edits are written in the groups of edits_sort(). A group is first tried whole, under a savepoint.
 *
 * If it is refused, the search narrows to the row that the database names, or else by halves. A row counts as
 * refused only when it has been tried alone. The next try then takes as many rows as lay between the last two
 * refused ones. A statement that times out is tried again with half the rows, and no later statement of the
 * batch has more. */
#include "apply/sql/row_writer.h"

#include <stdlib.h>

#include "apply/sql/deleted_column.h"
#include "apply/sql/history.h"
#include "base/memory.h"
#include "base/stop.h"

/* Deleting a few rows from the stage is quicker than emptying it, but every scan then passes them. */
enum { STAGE_LEFTOVER_ROWS = 64 };

struct group {
    struct connection *connection;
    const struct mapping *mapping;
    bool deletes, late;
    bool keys_only;               /* deletes that remove or end a row, and mark none */
    size_t longest;               /* rows in a statement */
    struct table_column *columns; /* of the stage */
    size_t column_count;
    bool direct;
    struct table_name stage; /* has no name until it is needed */
    size_t staged_rows;      /* since it was last emptied */
    struct sql sql;          /* from the stage to the table */
    struct value *values;
    struct arena arena;
};

static void put(struct group *group, size_t column, struct value value)
{
    if (column != MAPPING_NOWHERE)
        group->values[column] = value;
}

static void put_time(struct group *group, size_t column, int64_t ts_ms)
{
    if (column != MAPPING_NOWHERE)
        group->values[column] =
            sql_time_value(group->connection->dialect, &group->columns[column], ts_ms, &group->arena);
}

static bool load(struct group *group, struct table_name into, const struct edit *edits, size_t count,
                 struct error *err)
{
    const struct mapping *mapping = group->mapping;
    if (!connection_load_begin(group->connection, into, group->columns, group->column_count, err))
        return false;
    if (mapping->deleted)
        put(group, mapping->of_extra[EXTRA_DELETED],
            group->deletes && mapping->valid_from ? (struct value){.kind = VALUE_NULL}
                                                  : deleted_column_value(mapping->deleted, group->deletes));
    for (const struct edit *edit = edits; edit < edits + count; edit++) {
        memset(group->values, 0, mapping->stream_count * sizeof *group->values);
        for (size_t i = 0; i < edit->cell_count; i++)
            put(group, mapping->of_field[edit->cells[i].field], edit->cells[i].value);
        if (!group->keys_only)
            put(group, mapping->of_extra[EXTRA_HASH],
                value_of(edit->hash.size ? VALUE_TEXT : VALUE_NULL, edit->hash));
        if (edit == edits || group->late || edit->stamp->ts_ms != edit[-1].stamp->ts_ms) {
            arena_reset(&group->arena);
            if (!group->keys_only) {
                put_time(group, mapping->of_extra[EXTRA_TIME], edit->stamp->ts_ms);
                put_time(group, mapping->of_extra[EXTRA_VALID_FROM], edit->stamp->ts_ms);
            }
        }
        if (group->keys_only && mapping->valid_from) {
            arena_reset(&group->arena);
            put_time(group, mapping->key_count, edit->stamp->ts_ms);
        }
        if (group->late)
            put_time(group, group->column_count - 1, edit->until_ms);
        connection_load_row(group->connection, group->values);
    }
    return connection_load_end(group->connection, err);
}

/* Keeps the connection's hints about the attempt. */
static bool undo_attempt(struct connection *connection, struct error *err)
{
    bool duplicate = connection->refused_duplicate;
    bool ok = sql_run(connection, NULL, err, "ROLLBACK TO SAVEPOINT attempt; RELEASE SAVEPOINT attempt");
    connection->refused_duplicate = duplicate;
    return ok;
}

/* Ends the savepoint. Work that was refused or took too long is undone, which succeeds and leaves the reason
 * in *err. */
static bool end_attempt(struct connection *connection, bool done, struct error *err)
{
    if (done)
        return sql_run(connection, NULL, err, "RELEASE SAVEPOINT attempt");
    return (err->kind == ERROR_INPUT || (err->kind == ERROR_RETRY && connection->timed_out)) &&
           undo_attempt(connection, err);
}

/* New keys can go straight into a table whose own index would refuse one that is not. */
static bool can_go_direct(const struct mapping *mapping, const struct edit *edits, size_t count)
{
    bool possible = mapping->unique && !mapping->valid_from;
    for (size_t i = 0; possible && i < mapping->key_count; i++)
        possible = edits->cells[i].value.kind != VALUE_NULL && mapping->columns[i].access != ACCESS_GENERATED;
    for (size_t i = 0; possible && i < count; i++)
        possible = edits[i].op == OP_NEW;
    return possible;
}

static bool try_direct(struct group *group, const struct edit *edits, size_t count, bool *done,
                       struct error *err)
{
    if (!sql_run(group->connection, NULL, err, "SAVEPOINT attempt"))
        return false;
    *done = load(group, group->mapping->table, edits, count, err);
    return end_attempt(group->connection, *done, err);
}

/* A temporary table with the group's columns, and none of their constraints. It replaces the last one. */
static bool make_stage(struct group *group, struct error *err)
{
    const struct dialect *dialect = group->connection->dialect;
    struct sql sql = {.connection = group->connection};
    group->stage = (struct table_name){
        dialect->stage_schema ? dialect->stage_schema : group->mapping->table.schema, "snapcdc_stage"};
    sql_add(&sql, "%s %T; CREATE TEMPORARY TABLE %T (", dialect->drop_stage, &group->stage, &group->stage);
    for (size_t i = 0; i < group->column_count; i++)
        sql_add(&sql, i ? ", %N %s" : "%N %s", group->columns[i].name, group->columns[i].type);
    if (dialect->add_stage_index && group->mapping->key_count && !group->mapping->unique)
        dialect->add_stage_index(&sql, group->columns, group->mapping->key_count);
    sql_end_table(&sql);
    return sql_finish(&sql, NULL, err);
}

static void write_statements(struct group *group, const struct edit *edits)
{
    struct staging staging = {group->mapping, group->stage, edits->cells};
    group->sql.text.size = 0;
    if (group->deletes && group->mapping->deleted && group->mapping->valid_from)
        (group->late ? history_late_mark_deleted : history_mark_deleted)(&staging, &group->sql);
    else if (group->deletes && group->mapping->deleted)
        statements_mark_deleted(&staging, &group->sql);
    else if (group->late)
        (group->deletes ? history_late_delete : history_late_upsert)(&staging, &group->sql);
    else if (group->mapping->valid_from)
        (group->deletes ? history_delete : history_upsert)(&staging, &group->sql);
    else
        (group->deletes ? statements_delete : statements_upsert)(&staging, &group->sql);
}

/* Leaves the stage empty, and the savepoint set. */
static bool clear_stage(struct group *group, const struct edit *edits, struct error *err)
{
    if (!group->stage.name) {
        if (!make_stage(group, err))
            return false;
        group->staged_rows = 0;
        write_statements(group, edits);
    }
    bool few = group->staged_rows <= STAGE_LEFTOVER_ROWS;
    group->staged_rows = few ? group->staged_rows : 0;
    return sql_run(group->connection, NULL, err, "%s %T; SAVEPOINT attempt",
                   few ? "DELETE FROM" : group->connection->dialect->empty_stage, &group->stage);
}

static bool try_staged(struct group *group, const struct edit *edits, size_t count, bool *done,
                       struct error *err)
{
    struct connection *connection = group->connection;
    if (!clear_stage(group, edits, err))
        return false;
    group->staged_rows += count;
    bool staged = load(group, group->stage, edits, count, err);
    *done = staged && sql_execute(&group->sql, NULL, err);
    if (!end_attempt(connection, *done, err))
        return false;

    /* No row has a key that its columns cannot hold, so there is nothing to delete. */
    *done = *done || (group->deletes && !staged && count == 1 && err->kind == ERROR_INPUT);
    return true;
}

static bool write_edits(struct group *group, struct edits *all, struct edit *edits, size_t count,
                        struct error *err)
{
    struct connection *connection = group->connection;
    size_t stride = count;
    size_t suspect_end = 0; /* if past `at`, a row before it will be refused */
    size_t good_from = 0;
    for (size_t at = 0; at < count;) {
        size_t taken = MIN_OF(stride, count - at);
        taken = MIN_OF(taken, group->longest);
        bool direct = group->direct && taken > 1;
        bool done = false;
        if (!(direct ? try_direct : try_staged)(group, edits + at, taken, &done, err) ||
            (!done && !stop_check(err)))
            return false;
        if (done) {
            at += taken;
            stride = at < suspect_end ? (suspect_end - at + 1) / 2 : 2 * taken;
        } else if (err->kind == ERROR_RETRY) {
            if (taken == 1)
                return false;
            group->longest = taken / 2;
        } else if (direct && connection->refused_duplicate) {
            group->direct = false;
        } else if (taken == 1) {
            edits[at].refusal = arena_copy(&all->arena, bytes_of(err->message)).data;
            stride = MAX_OF(at - good_from, 1);
            good_from = suspect_end = ++at;
        } else if (connection->refused_row && connection->refused_row <= taken) {
            suspect_end = at + connection->refused_row;
            stride = MAX_OF(connection->refused_row - 1, 1);
        } else {
            suspect_end = at + taken;
            stride = (taken + 1) / 2;
        }
    }
    return true;
}

static bool write_group(struct group *group, struct edits *all, struct edit *edits, size_t count,
                        struct error *err)
{
    const struct mapping *mapping = group->mapping;
    group->deletes = edits->op == OP_DELETED;
    group->keys_only = group->deletes && !mapping->deleted;
    group->column_count = group->keys_only ? mapping->key_count : mapping->count;
    memcpy(group->columns, mapping->columns, group->column_count * sizeof *group->columns);
    if (group->keys_only && mapping->valid_from)
        group->columns[group->column_count++] = mapping->columns[mapping->count - 1];
    group->late = edits->order == ORDER_LATE;
    if (group->late)
        group->columns[group->column_count++] = *catalog_find(&mapping->catalog, bytes_of(mapping->valid_to));
    group->direct = can_go_direct(mapping, edits, count);
    group->stage = (struct table_name){0};
    return write_edits(group, all, edits, count, err);
}

bool row_writer_write(const struct mapping *mapping, struct edits *edits, struct error *err)
{
    struct connection *connection = mapping->destination->connection;
    struct group group = {
        .connection = connection, .sql.connection = connection, .mapping = mapping, .longest = edits->count};
    group.columns = memory_new(mapping->count + 1, sizeof *group.columns);
    group.values = memory_new(mapping->count + 1, sizeof *group.values);
    bool reordered = false;
    for (size_t i = 0; i < edits->count; i++) {
        edits->items[i].refusal = NULL;
        reordered = reordered || edits->items[i].order != ORDER_NEWEST;
    }
    if (reordered)
        edits_sort(edits);

    bool ok = true;
    for (size_t first = 0, end = 0; ok && first < edits->count; first = end) {
        while (end < edits->count &&
               !edits_compare_groups(&edits->items[first], &edits->items[end], edits->key_count))
            end++;
        ok = edits->items[first].order == ORDER_STALE ||
             write_group(&group, edits, edits->items + first, end - first, err);
    }
    free(group.columns);
    free(group.values);
    buffer_free(&group.sql.text);
    arena_free(&group.arena);
    return ok;
}
