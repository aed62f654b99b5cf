#include "diff/column_changes.h"

#include <stdlib.h>

#include "base/memory.h"
#include "row/tolerance.h"
#include "json/write.h"

struct column_changes {
    struct tolerance *tolerances;
    size_t tolerance_count;
    struct arena settings, row;
    struct json_parser *parser;
    struct buffer kept;
    json_t *counts;
};

struct column_changes *column_changes_new(const struct strings *tolerances)
{
    struct column_changes *changes = memory_new(1, sizeof *changes);
    struct error checked_before;
    changes->tolerances = memory_new(tolerances->count + 1, sizeof *changes->tolerances);
    for (size_t i = 0; i < tolerances->count; i++)
        changes->tolerance_count +=
            tolerance_parse(tolerances->items[i], &changes->settings,
                            &changes->tolerances[changes->tolerance_count], &checked_before);
    changes->parser = json_parser_new();
    json_parser_allow_wrapping(changes->parser, EVENT_WRAPPING);
    changes->counts = json_object();
    return changes;
}

void column_changes_free(struct column_changes *changes)
{
    if (!changes)
        return;
    free(changes->tolerances);
    arena_free(&changes->settings);
    arena_free(&changes->row);
    json_parser_free(changes->parser);
    buffer_free(&changes->kept);
    json_decref(changes->counts);
    free(changes);
}

static void count(json_t *counts, struct bytes column, json_int_t rows)
{
    json_t *so_far = json_object_getn(counts, column.data, column.size);
    if (so_far)
        json_integer_set(so_far, json_integer_value(so_far) + rows);
    else
        json_object_setn_new_nocheck(counts, column.data, column.size, json_integer(rows));
}

static bool is_near(struct column_changes *changes, const struct member *change)
{
    for (size_t i = 0; i < changes->tolerance_count; i++)
        if (text_equal_caseless(changes->tolerances[i].column, change->name) &&
            tolerance_allows(&changes->tolerances[i], value_member(&change->value, BYTES("from")),
                             value_member(&change->value, BYTES("to")), &changes->row))
            return true;
    return false;
}

/* A parser's buffers are several times the largest text that it has read. */
enum { LARGE_DIFF_BYTES = 1024 * 1024 };

static void release_memory(struct column_changes *changes)
{
    json_parser_free(changes->parser);
    changes->parser = json_parser_new();
    json_parser_allow_wrapping(changes->parser, EVENT_WRAPPING);
    arena_free(&changes->row);
    buffer_free(&changes->kept);
}

bool column_changes_add(struct column_changes *changes, struct buffer *diff, bool *all_near,
                        struct error *err)
{
    struct value parsed;
    size_t size = diff->size;
    arena_reset(&changes->row);
    if (!json_parse(changes->parser, buffer_bytes(diff), &changes->row, &parsed, err))
        return false;
    struct member *far = arena_alloc(&changes->row, parsed.size * sizeof *far);
    struct value kept = {.kind = VALUE_OBJECT, .members = far};
    for (uint32_t i = 0; i < parsed.size; i++) {
        if (is_near(changes, &parsed.members[i]))
            continue;
        far[kept.size++] = parsed.members[i];
        count(changes->counts, parsed.members[i].name, 1);
    }
    *all_near = parsed.size && !kept.size;
    if (kept.size < parsed.size) {
        changes->kept.size = 0;
        json_write(&changes->kept, &kept);
        buffer_set(diff, buffer_bytes(&changes->kept));
    }
    if (size > LARGE_DIFF_BYTES)
        release_memory(changes);
    return true;
}

static struct bytes name_at(void *place)
{
    return (struct bytes){json_object_iter_key(place), json_object_iter_key_len(place)};
}

void column_changes_add_to(const struct column_changes *changes, json_t *totals)
{
    for (void *at = json_object_iter(changes->counts); at; at = json_object_iter_next(changes->counts, at))
        count(totals, name_at(at), json_integer_value(json_object_iter_value(at)));
}

struct column_count {
    struct bytes name;
    json_int_t rows;
};

static int compare_counts(const void *left, const void *right)
{
    const struct column_count *a = left, *b = right;
    return a->rows != b->rows ? (a->rows < b->rows) - (a->rows > b->rows) : bytes_compare(a->name, b->name);
}

json_t *column_changes_sorted(json_t *totals)
{
    size_t size = 0;
    struct column_count *list = memory_new(json_object_size(totals) + 1, sizeof *list);
    for (void *at = json_object_iter(totals); at; at = json_object_iter_next(totals, at))
        list[size++] = (struct column_count){name_at(at), json_integer_value(json_object_iter_value(at))};
    qsort(list, size, sizeof *list, compare_counts);
    json_t *sorted = json_object();
    for (size_t i = 0; i < size; i++)
        count(sorted, list[i].name, list[i].rows);
    free(list);
    return sorted;
}

static bool has_column(const struct columns *columns, struct bytes name)
{
    for (size_t i = 0; i < columns->count; i++)
        if (text_equal_caseless(columns->items[i].name, name))
            return true;
    return false;
}

static bool check_column(struct bytes name, const struct strings *key, const struct columns *columns,
                         const struct columns *previous, struct error *err)
{
    for (size_t i = 0; i < key->count; i++)
        if (text_equal_caseless(bytes_of(key->items[i]), name)) {
            error_put(err, ERROR_USAGE, "--tolerance: '%.*s' is a key column, and keys must match exactly",
                      BYTES_ARGS(name));
            return error_hint(err, "round it with --normalize COL=round:N");
        }
    if (!columns->count || has_column(columns, name) || has_column(previous, name))
        return true;
    error_put(err, ERROR_USAGE, "--tolerance: there is no column named '%.*s'", BYTES_ARGS(name));
    return error_hint(err, "give a whole column, by the name that it has after any --rename");
}

bool column_changes_check(const struct strings *tolerances, const struct strings *key,
                          const struct columns *columns, const struct columns *previous, struct error *err)
{
    struct arena arena = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < tolerances->count; i++) {
        struct tolerance tolerance;
        ok = tolerance_parse(tolerances->items[i], &arena, &tolerance, err) &&
             check_column(tolerance.column, key, columns, previous, err);
    }
    arena_free(&arena);
    return ok;
}
