/* Edits go in groups: deletes first, and apart for each pattern of nulls in the key. A group is tried whole
 * under a savepoint. If it is refused, the search narrows to the row that the database names, or else by
 * halves. A row counts as refused only when it has been tried alone, and the search then goes on with a
 * stride as long as the way from the last such row. A statement that times out is tried again with half
 * the rows, and no later one of the batch is longer. */
#include "apply/merge.h"

#include <stdlib.h>

#include "apply/statements.h"
#include "base/memory.h"
#include "base/stop.h"
#include "row/calendar.h"
#include "json/number.h"

/* Deleting a few rows from the stage is quicker than emptying it, but every scan then passes them. */
enum { STAGE_LEFTOVER_ROWS = 64 };

struct group {
    struct database *db;
    const struct mapping *mapping;
    bool deletes, late;
    size_t longest;               /* rows in a statement */
    struct table_column *columns; /* of the stage */
    size_t column_count;
    bool direct;
    struct table_name stage; /* has no name until it is needed */
    size_t staged_rows;      /* since it was last emptied */
    struct buffer sql;       /* from the stage to the table */
    struct value *values;
    struct arena arena;
};

static int compare_groups(const struct edit *a, const struct edit *b, size_t key_count)
{
    int order =
        a->order != b->order ? (int)a->order - (int)b->order : (b->op == OP_DELETED) - (a->op == OP_DELETED);
    for (size_t i = 0; !order && i < key_count; i++)
        order = (a->cells[i].value.kind == VALUE_NULL) - (b->cells[i].value.kind == VALUE_NULL);
    return order;
}

/* Within a group the order is the key's, roughly as the database has it, which spares its index. */
static int compare_edits(const void *left, const void *right, void *key_count)
{
    const struct edit *a = left;
    const struct edit *b = right;
    int order = compare_groups(a, b, *(const size_t *)key_count);
    if (order || !*(const size_t *)key_count)
        return order;
    const struct value *x = &a->cells[0].value;
    const struct value *y = &b->cells[0].value;
    if (x->kind != y->kind || (x->kind != VALUE_TEXT && x->kind != VALUE_NUMBER))
        return (int)x->kind - (int)y->kind;
    if (x->kind == VALUE_NUMBER && x->size != y->size)
        return x->size < y->size ? -1 : 1;
    return bytes_compare(value_bytes(x), value_bytes(y));
}

struct value merge_time_value(int64_t ts_ms, enum form form, struct arena *arena)
{
    if (form == FORM_NUMBER)
        return number_from_int64(ts_ms, arena);
    int fraction = (int)((ts_ms % 1000 + 1000) % 1000);
    struct value whole = calendar_text((struct type){.kind = TYPE_LOCAL_TIMESTAMP, .scale = 3}, ts_ms, arena);
    const char *dot = memchr(whole.text, '.', whole.size);
    char *text =
        memory_format("%.*s.%03dZ", dot ? (int)(dot - whole.text) : (int)whole.size, whole.text, fraction);
    struct bytes copy = arena_copy(arena, bytes_of(text));
    free(text);
    return value_of(VALUE_TEXT, copy);
}

static void put(struct group *group, size_t column, struct value value)
{
    if (column != MAPPING_NOWHERE)
        group->values[column] = value;
}

static void put_time(struct group *group, size_t column, int64_t ts_ms)
{
    if (column != MAPPING_NOWHERE)
        group->values[column] = merge_time_value(ts_ms, group->columns[column].form, &group->arena);
}

static bool load(struct group *group, struct table_name into, const struct edit *edits, size_t count,
                 struct error *err)
{
    const struct mapping *mapping = group->mapping;
    if (!group->db->load_begin(group->db, into, group->columns, group->column_count, err))
        return false;
    for (const struct edit *edit = edits; edit < edits + count; edit++) {
        memset(group->values, 0, mapping->stream_count * sizeof *group->values);
        for (size_t i = 0; i < edit->cell_count; i++)
            put(group, mapping->of_field[edit->cells[i].field], edit->cells[i].value);
        if (!group->deletes)
            put(group, mapping->of_extra[EXTRA_HASH],
                value_of(edit->hash.size ? VALUE_TEXT : VALUE_NULL, edit->hash));
        if (edit == edits || group->late || edit->stamp->ts_ms != edit[-1].stamp->ts_ms) {
            arena_reset(&group->arena);
            if (!group->deletes) {
                put_time(group, mapping->of_extra[EXTRA_TIME], edit->stamp->ts_ms);
                put_time(group, mapping->of_extra[EXTRA_VALID_FROM], edit->stamp->ts_ms);
            }
        }
        if (group->deletes && mapping->valid_from) {
            arena_reset(&group->arena);
            put_time(group, mapping->key_count, edit->stamp->ts_ms);
        }
        if (group->late)
            put_time(group, group->column_count - 1, edit->until_ms);
        group->db->load_row(group->db, group->values);
    }
    return group->db->load_end(group->db, err);
}

/* Ends the savepoint. Work that was refused or took too long is undone, which succeeds and leaves the reason
 * in *err. */
static bool settle(struct database *db, bool done, struct error *err)
{
    if (done)
        return db->run(db, "RELEASE attempt", err);
    return (err->kind == ERROR_INPUT || (err->kind == ERROR_RETRY && db->timed_out)) &&
           db->run(db, "ROLLBACK TO attempt; RELEASE attempt", err);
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
    if (!group->db->run(group->db, "SAVEPOINT attempt", err))
        return false;
    *done = load(group, group->mapping->table, edits, count, err);
    return settle(group->db, *done, err);
}

/* A temporary table with these columns, and none of their constraints. It replaces the last one. */
static bool make_stage(struct database *db, const struct table_column *columns, size_t count,
                       struct table_name *out, struct error *err)
{
    struct buffer sql = {0};
    *out = (struct table_name){db->dialect->temporary_schema, "snapcdc_stage"};
    sql_add(&sql, "DROP TABLE IF EXISTS %T; CREATE TABLE %T (", out, out);
    for (size_t i = 0; i < count; i++)
        sql_add(&sql, i ? ", %N %s" : "%N %s", columns[i].name, columns[i].type);
    sql_add(&sql, ")");
    return sql_run(db, &sql, err);
}

static bool clear_stage(struct group *group, const struct edit *edits, struct error *err)
{
    struct database *db = group->db;
    if (!group->stage.name) {
        if (!make_stage(db, group->columns, group->column_count, &group->stage, err))
            return false;
        struct staging staging = {db->dialect, group->mapping, group->stage, edits->cells};
        group->sql.size = group->staged_rows = 0;
        if (group->late)
            (group->deletes ? statements_late_delete : statements_late_upsert)(&staging, &group->sql);
        else
            (group->deletes ? statements_delete : statements_upsert)(&staging, &group->sql);
    }
    struct buffer sql = {0};
    bool few = group->staged_rows <= STAGE_LEFTOVER_ROWS;
    sql_add(&sql, "%s %T; SAVEPOINT attempt", few ? "DELETE FROM" : db->dialect->empty_table, &group->stage);
    group->staged_rows = few ? group->staged_rows : 0;
    return sql_run(db, &sql, err);
}

static bool try_staged(struct group *group, const struct edit *edits, size_t count, bool *done,
                       struct error *err)
{
    struct database *db = group->db;
    if (!clear_stage(group, edits, err))
        return false;
    group->staged_rows += count;
    bool staged = load(group, group->stage, edits, count, err);
    *done = staged && db->run(db, buffer_string(&group->sql), err);
    if (!settle(db, *done, err))
        return false;

    /* No row has a key that its columns cannot hold, so there is nothing to delete. */
    *done = *done || (group->deletes && !staged && count == 1 && err->kind == ERROR_INPUT);
    return true;
}

static bool write_edits(struct group *group, struct edits *all, struct edit *edits, size_t count,
                        struct error *err)
{
    struct database *db = group->db;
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
        } else if (direct && db->refused_duplicate) {
            group->direct = false;
        } else if (taken == 1) {
            edits[at].refusal = arena_copy(&all->arena, bytes_of(err->message)).data;
            stride = MAX_OF(at - good_from, 1);
            good_from = suspect_end = ++at;
        } else if (db->refused_row && db->refused_row <= taken) {
            suspect_end = at + db->refused_row;
            stride = MAX_OF(db->refused_row - 1, 1);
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
    group->column_count = group->deletes ? mapping->key_count : mapping->count;
    memcpy(group->columns, mapping->columns, group->column_count * sizeof *group->columns);
    if (group->deletes && mapping->valid_from)
        group->columns[group->column_count++] = mapping->columns[mapping->count - 1];
    group->late = edits->order == ORDER_LATE;
    if (group->late)
        group->columns[group->column_count++] = *catalog_find(&mapping->catalog, bytes_of(mapping->valid_to));
    group->direct = can_go_direct(mapping, edits, count);
    group->stage = (struct table_name){0};
    return write_edits(group, all, edits, count, err);
}

void merge_sort(struct edits *edits)
{
    if (edits->key_count)
        qsort_r(edits->items, edits->count, sizeof *edits->items, compare_edits, &edits->key_count);
}

bool merge_edits(struct database *db, const struct mapping *mapping, struct edits *edits, struct error *err)
{
    struct group group = {.db = db, .mapping = mapping, .longest = edits->count};
    group.columns = memory_new(mapping->count + 1, sizeof *group.columns);
    group.values = memory_new(mapping->count + 1, sizeof *group.values);
    bool reordered = false;
    for (size_t i = 0; i < edits->count; i++) {
        edits->items[i].refusal = NULL;
        reordered = reordered || edits->items[i].order != ORDER_NEWEST;
    }
    if (reordered)
        merge_sort(edits);

    bool ok = true;
    for (size_t first = 0, end = 0; ok && first < edits->count; first = end) {
        while (end < edits->count &&
               !compare_groups(&edits->items[first], &edits->items[end], edits->key_count))
            end++;
        ok = edits->items[first].order == ORDER_STALE ||
             write_group(&group, edits, edits->items + first, end - first, err);
    }
    free(group.columns);
    free(group.values);
    buffer_free(&group.sql);
    arena_free(&group.arena);
    return ok;
}
