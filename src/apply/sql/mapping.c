#include "apply/sql/mapping.h"

#include <stdlib.h>

#include "apply/sql/history_table.h"
#include "base/log.h"
#include "base/memory.h"

static const struct dialect *dialect_of(const struct mapping *mapping)
{
    return mapping->destination->connection->dialect;
}

char *mapping_sql_type(const struct mapping *mapping, const struct table_layout *layout, size_t index,
                       struct column_type type)
{
    struct buffer text = {0};
    dialect_of(mapping)->add_type(mapping->destination->connection, type,
                                  index < layout->key_count ? layout->key_count : 0, &text);
    return buffer_string(&text);
}

static void add_key_names(struct buffer *out, struct bytes name)
{
    buffer_add_string(out, out->size ? "," : "the key ");
    buffer_add_bytes(out, name);
}

static bool has_same_key(const struct mapping *mapping)
{
    bool same = mapping->layout->key_count == mapping->edits->key_count;
    for (size_t i = 0; same && i < mapping->edits->key_count; i++)
        same = bytes_equal(mapping->layout->items[i].field, mapping->edits->fields[i].name);
    return same;
}

/* The refill that changes a stream's key begins with deletes under the old one. A table that is filled from
 * it may meet them before or after its first rows, and has none of those keys. */
static bool deletes_nothing(const struct mapping *mapping)
{
    const struct table_layout *layout = mapping->layout;
    const struct edits *edits = mapping->edits;
    if (!edits_only_delete(edits))
        return false;
    if (!layout->count) {
        for (size_t i = 0; i < edits->key_count; i++)
            if (!catalog_match(&mapping->catalog, dialect_of(mapping), edits->fields[i].name))
                return true;
        return false;
    }
    bool earlier = layout->first_seq && !has_same_key(mapping);
    for (const struct edit *edit = edits->items; earlier && edit < edits->items + edits->count; edit++)
        earlier = (int64_t)edit->stamp->seq <= layout->first_seq || edit->stamp->ts_ms <= layout->first_ts_ms;
    return earlier;
}

/* Events under two keys have no order between them, so the old key's deletes could undo the new rows. */
static bool check_same_use(const struct mapping *mapping, struct error *err)
{
    const struct table_layout *layout = mapping->layout;
    if (layout->history != (mapping->destination->extras[EXTRA_VALID_FROM] != NULL)) {
        error_put(err, ERROR_USAGE, "it has been kept %s --history", layout->history ? "with" : "without");
        return error_hint(err, "%s --history, or name another --table",
                          layout->history ? "pass" : "leave out");
    }
    struct buffer old = {0};
    struct buffer now = {0};
    for (size_t i = 0; i < layout->key_count; i++)
        add_key_names(&old, layout->items[i].field);
    for (size_t i = 0; i < mapping->edits->key_count; i++)
        add_key_names(&now, mapping->edits->fields[i].name);
    bool same = has_same_key(mapping);
    if (!same) {
        error_put(err, ERROR_USAGE, "it has been kept by %s, but an event has %s",
                  old.size ? buffer_string(&old) : "no key", now.size ? buffer_string(&now) : "no key");
        error_put_hint(err,
                       "publish a stream whose key has changed to a new topic or file, and apply that to "
                       "a new table");
    }
    buffer_free(&old);
    buffer_free(&now);
    return same;
}

/* `index` is the column's in the layout, or MAPPING_NOWHERE. `rest` is SQL that follows the type. */
static void plan_column(struct mapping *mapping, const char *name, size_t index, struct column_type type,
                        const char *rest)
{
    struct sql sql = {.connection = mapping->destination->connection};
    char *sql_type = mapping_sql_type(mapping, mapping->layout, index, type);
    sql_add(&sql, "%N %s%s", name, sql_type, rest);
    strings_add(&mapping->added, buffer_bytes(&sql.text));
    buffer_free(&sql.text);
    free(sql_type);
}

/* Whether the column is bound already, or is the exact name of another field. */
static bool is_reserved(const struct mapping *mapping, const char *column, const struct field *field)
{
    for (size_t i = 0; i < mapping->layout->count; i++)
        if (strcmp(mapping->layout->items[i].column, column) == 0)
            return true;
    for (size_t i = 0; i < mapping->edits->field_count; i++)
        if (&mapping->edits->fields[i] != field &&
            bytes_equal(mapping->edits->fields[i].name, bytes_of(column)))
            return true;
    return false;
}

/* Avro gives undeclared numbers a generous decimal type, whose size a column is better without. */
static struct column_type widened(const struct mapping *mapping, struct column_type now,
                                  const struct field *field)
{
    struct column_type type = field_widen(now, field);
    if (type.kind == TYPE_DECIMAL && now.kind != TYPE_DECIMAL && !dialect_of(mapping)->sized_decimals &&
        !mapping->destination->base.options->source_types)
        type.kind = TYPE_NUMBER;
    return type;
}

/* `taken` has the names of the table's columns, with those to come. */
static void bind_new(struct mapping *mapping, const struct field *field, struct strings *taken)
{
    struct table_layout *layout = mapping->layout;
    const struct table_column *found = catalog_match(&mapping->catalog, dialect_of(mapping), field->name);
    if (found && !is_reserved(mapping, found->name, field)) {
        table_layout_add(layout, field->name, found->name);
        return;
    }
    char *name = catalog_free_name(dialect_of(mapping), field->name, taken);
    if (!bytes_equal(bytes_of(name), field->name))
        log_warning("table %s: the column %.*s is stored as %s", mapping->table.name, BYTES_ARGS(field->name),
                    name);
    struct binding *binding = table_layout_add(layout, field->name, name);
    binding->owned = true;
    binding->type = widened(mapping, binding->type, field);
    plan_column(mapping, name, layout->count - 1, binding->type, "");
    strings_add(taken, bytes_of(name));
    free(name);
}

/* A column that has been dropped is made again. One whose type a user has changed is theirs from then on. */
static void bind_again(struct mapping *mapping, size_t index, const struct field *field,
                       struct strings *taken)
{
    struct binding *binding = &mapping->layout->items[index];
    const struct table_column *column = catalog_find(&mapping->catalog, bytes_of(binding->column));
    binding->old_type = binding->type;
    binding->type = widened(mapping, binding->type, field);
    if (!column) {
        binding->owned = true;
        plan_column(mapping, binding->column, index, binding->type, "");
        strings_add(taken, bytes_of(binding->column));
    } else if (binding->owned && dialect_of(mapping)->strict_types) {
        char *old = mapping_sql_type(mapping, mapping->layout, index, binding->old_type);
        char *needed = mapping_sql_type(mapping, mapping->layout, index, binding->type);
        binding->owned = strcmp(column->type, old) == 0;
        binding->widens = binding->owned && strcmp(old, needed) != 0;
        free(old);
        free(needed);
    }
}

static void bind_fields(struct mapping *mapping)
{
    const struct table_layout *layout = mapping->layout;
    struct strings taken = {0};
    for (size_t i = 0; i < mapping->catalog.count; i++)
        strings_add(&taken, bytes_of(mapping->catalog.columns[i].name));
    mapping->binding_of = memory_new(mapping->edits->field_count, sizeof *mapping->binding_of);
    for (size_t i = 0; i < mapping->edits->field_count; i++) {
        const struct field *field = &mapping->edits->fields[i];
        size_t at = 0;
        while (at < layout->count && !bytes_equal(layout->items[at].field, field->name))
            at++;
        mapping->binding_of[i] = at;
        if (at == layout->count)
            bind_new(mapping, field, &taken);
        else
            bind_again(mapping, at, field, &taken);
    }
    strings_free(&taken);
}

static void plan_extra(struct mapping *mapping, enum extra extra)
{
    enum type_kind kind = extra == EXTRA_HASH      ? TYPE_TEXT
                          : extra == EXTRA_DELETED ? TYPE_BOOLEAN
                                                   : TYPE_TIMESTAMP;
    plan_column(mapping, mapping->destination->extras[extra], MAPPING_NOWHERE,
                (struct column_type){.kind = kind, .is_distant = true},
                extra == EXTRA_DELETED ? " DEFAULT FALSE" : "");
}

/* Without the option, a marked row would pass for a live one, and stay marked when its key returned. */
static bool keep_deleted_column(const struct mapping *mapping, struct error *err)
{
    const char *old = mapping->layout->deleted_column, *now = mapping->destination->extras[EXTRA_DELETED];
    if (old && !text_equal_caseless(bytes_of(old), bytes_of(now)) &&
        catalog_match(&mapping->catalog, dialect_of(mapping), bytes_of(old))) {
        error_put(err, ERROR_USAGE, "it has been kept with --deleted-column %s", old);
        return error_hint(err, "pass that, or first delete the marked rows and drop the column");
    }
    mapping->layout->deleted_column = now;
    return true;
}

static bool plan_extras(struct mapping *mapping, struct error *err)
{
    static const char *const options[EXTRA_COUNT] = {"--hash-column", "--time-column", "--deleted-column",
                                                     "--valid-from-column", "--valid-to-column"};
    for (enum extra extra = 0; extra < EXTRA_COUNT; extra++) {
        struct bytes name = bytes_of(mapping->destination->extras[extra]);
        if (!name.data)
            continue;
        bool clash = false;
        for (size_t i = 0; i < mapping->layout->count; i++)
            clash = clash || text_equal_caseless(bytes_of(mapping->layout->items[i].column), name);
        for (size_t other = extra + 1; other < EXTRA_COUNT; other++)
            clash = clash || text_equal_caseless(bytes_of(mapping->destination->extras[other]), name);
        if (clash) {
            error_put(err, ERROR_USAGE, "two columns would have the name %s", name.data);
            return error_hint(err, "give %s another name, or the stream's column another with --rename",
                              options[extra]);
        }
        if (!catalog_match(&mapping->catalog, dialect_of(mapping), name))
            plan_extra(mapping, extra);
    }
    return true;
}

static void start_layout(struct mapping *mapping)
{
    const struct edits *edits = mapping->edits;
    struct table_layout *layout = mapping->layout;
    layout->history = mapping->destination->base.options->history;
    layout->key_count = edits->key_count;
    for (size_t i = 0; i < edits->count; i++) {
        layout->first_seq = MAX_OF(layout->first_seq, (int64_t)edits->items[i].stamp->seq);
        layout->first_ts_ms = MAX_OF(layout->first_ts_ms, edits->items[i].stamp->ts_ms);
    }
}

bool mapping_bind(struct mapping *mapping, struct error *err)
{
    /* Deletes alone do not bind a table to their key, which may be one that the stream has given up. */
    struct table_layout *layout = mapping->layout;
    mapping->binds = layout->count || !edits_only_delete(mapping->edits);
    mapping->no_rows = deletes_nothing(mapping);
    if (mapping->no_rows)
        return true;
    if (!layout->count) {
        start_layout(mapping);
    } else if (!mapping->catalog.count) {
        error_put(err, ERROR_SYSTEM, "it has been dropped or renamed");
        return error_hint(err, "start apply again to make it afresh from the first event");
    } else if (!check_same_use(mapping, err)) {
        return false;
    }
    bind_fields(mapping);
    return (!layout->history || history_table_check(mapping, err)) && keep_deleted_column(mapping, err) &&
           plan_extras(mapping, err);
}

bool mapping_is_named(const struct binding *binding, const char *name)
{
    return bytes_equal(binding->field, bytes_of(name)) || strcmp(binding->column, name) == 0;
}

static size_t place(struct mapping *mapping, const struct table_column *column, bool is_key)
{
    if (!column || (column->access == ACCESS_GENERATED && !is_key))
        return MAPPING_NOWHERE;
    mapping->columns[mapping->count] = *column;
    mapping->columns[mapping->count].is_key = is_key;
    return mapping->count++;
}

static bool is_placed_or_extra(const struct mapping *mapping, const char *name)
{
    bool found = history_table_is_tool_column(name);
    for (size_t i = 0; i < mapping->count; i++)
        found = found || strcmp(mapping->columns[i].name, name) == 0;
    for (enum extra extra = 0; extra < EXTRA_COUNT; extra++)
        found = found || text_equal_caseless(bytes_of(mapping->destination->extras[extra]), bytes_of(name));
    return found;
}

/* Deletes that come before any row do not tell which columns are the stream's. Their versions keep the values
 * of all that can be copied. */
static bool place_copyable(struct mapping *mapping, struct error *err)
{
    for (size_t i = 0; i < mapping->catalog.count; i++) {
        const struct table_column *column = &mapping->catalog.columns[i];
        bool unique = false;
        if (column->access != ACCESS_FREE || is_placed_or_extra(mapping, column->name))
            continue;
        if (!catalog_is_unique(mapping->destination->connection, mapping->table, column, 1, &unique, err))
            return false;
        if (!unique)
            place(mapping, column, false);
    }
    return true;
}

static void place_fields(struct mapping *mapping)
{
    const struct table_layout *layout = mapping->layout;
    const struct strings *untracked = &mapping->destination->untracked;
    size_t *places = memory_new(layout->count, sizeof *places);
    for (size_t i = 0; i < layout->count; i++) {
        const struct binding *binding = &layout->items[i];
        places[i] =
            place(mapping, catalog_find(&mapping->catalog, bytes_of(binding->column)), i < layout->key_count);
        if (places[i] != MAPPING_NOWHERE && binding->owned && binding->type.kind == TYPE_JSON &&
            mapping->columns[places[i]].form != FORM_ARRAY)
            mapping->columns[places[i]].form = FORM_JSON;
        for (size_t n = 0; places[i] != MAPPING_NOWHERE && n < untracked->count; n++)
            mapping->is_untracked[places[i]] |= mapping_is_named(binding, untracked->items[n]);
    }
    mapping->key_count = layout->key_count;
    mapping->of_field = memory_new(mapping->edits->field_count, sizeof *mapping->of_field);
    for (size_t i = 0; i < mapping->edits->field_count; i++)
        mapping->of_field[i] = places[mapping->binding_of[i]];
    free(places);
}

bool mapping_place(struct mapping *mapping, struct error *err)
{
    size_t limit = mapping->layout->count + mapping->catalog.count + EXTRA_COUNT;
    mapping->columns = memory_new(limit, sizeof *mapping->columns);
    mapping->is_untracked = memory_new(limit, sizeof *mapping->is_untracked);
    place_fields(mapping);
    if (!mapping->binds && mapping->layout->history && mapping->layout->deleted_column &&
        !place_copyable(mapping, err))
        return false;
    mapping->stream_count = mapping->count;

    for (enum extra extra = 0; extra < EXTRA_COUNT; extra++) {
        const struct table_column *column = mapping->destination->extras[extra]
                                                ? catalog_match(&mapping->catalog, dialect_of(mapping),
                                                                bytes_of(mapping->destination->extras[extra]))
                                                : NULL;
        mapping->of_extra[extra] = place(mapping, extra == EXTRA_VALID_TO ? NULL : column, false);
    }
    if (mapping->of_extra[EXTRA_DELETED] != MAPPING_NOWHERE)
        mapping->deleted = &mapping->columns[mapping->of_extra[EXTRA_DELETED]];
    else if (mapping->layout->deleted_column)
        return error_set(err, ERROR_USAGE,
                         "--deleted-column names a generated column, which cannot be written");
    return history_table_place(mapping, err) &&
           catalog_is_unique(mapping->destination->connection, mapping->table, mapping->columns,
                             mapping->key_count, &mapping->unique, err);
}

void mapping_free(struct mapping *mapping)
{
    free(mapping->binding_of);
    strings_free(&mapping->added);
    free(mapping->columns);
    free(mapping->of_field);
    free(mapping->is_untracked);
    free(mapping->open_end);
    free(mapping->open_from);
    catalog_free(&mapping->catalog);
}
