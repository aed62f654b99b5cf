#include "apply/mapping.h"

#include <inttypes.h>
#include <stdlib.h>

#include "apply/history_check.h"
#include "base/log.h"
#include "base/memory.h"

struct fitting {
    struct database *db;
    const char *const *extras;
    const struct edits *edits;
    struct bindings *bindings;
    struct mapping *mapping;
    size_t *binding_of;   /* by field */
    struct strings taken; /* the names of the table's columns, with those to come */
    struct strings added; /* definitions of those to come */
};

static bool is_number(enum type_kind type)
{
    return type >= TYPE_INT32 && type <= TYPE_NUMBER;
}

static bool is_float(enum type_kind type)
{
    return type == TYPE_FLOAT || type == TYPE_DOUBLE;
}

static enum type_kind type_of_kinds(unsigned kinds)
{
    unsigned booleans = 1U << VALUE_TRUE | 1U << VALUE_FALSE;
    kinds &= ~(1U << VALUE_NULL);
    if (kinds & (1U << VALUE_ARRAY | 1U << VALUE_OBJECT))
        return TYPE_JSON;
    if (kinds == 1U << VALUE_NUMBER)
        return TYPE_NUMBER;
    if (!kinds)
        return TYPE_UNKNOWN;
    return kinds & ~booleans ? TYPE_TEXT : TYPE_BOOLEAN;
}

enum type_kind mapping_widen(enum type_kind now, const struct field *field)
{
    /* Avro events carry numbers that no decimal can hold as JSON text, but they are still numbers. */
    bool declared = field->declared != TYPE_UNKNOWN && !(field->declared == TYPE_JSON && is_number(now));
    enum type_kind next = declared ? field->declared : type_of_kinds(field->kinds);
    if (now == TYPE_UNKNOWN)
        return next;
    if (next == TYPE_UNKNOWN || next == now || now == TYPE_JSON)
        return now;

    /* With no schema, a date or a NaN is text, and a float is a number. */
    if (!declared && ((next == TYPE_TEXT && now >= TYPE_DATE) ||
                      (is_float(now) && (next == TYPE_TEXT || next == TYPE_NUMBER))))
        return now;
    if (now <= TYPE_INT64 && next <= TYPE_INT64 && is_number(now) && is_number(next))
        return TYPE_INT64;
    if (is_float(now) && is_float(next))
        return TYPE_DOUBLE;
    return is_number(now) && is_number(next) ? TYPE_NUMBER : TYPE_TEXT;
}

static void add_key_names(struct buffer *out, struct bytes name)
{
    buffer_add_string(out, out->size ? "," : "the key ");
    buffer_add_bytes(out, name);
}

static bool has_same_key(const struct fitting *fit)
{
    bool same = fit->bindings->key_count == fit->edits->key_count;
    for (size_t i = 0; same && i < fit->edits->key_count; i++)
        same = bytes_equal(fit->bindings->items[i].field, fit->edits->fields[i].name);
    return same;
}

/* The refill that changes a stream's key begins with deletes under the old one. A table that is filled from
 * it may meet them before or after its first rows, and has none of those keys. */
static bool deletes_nothing(const struct fitting *fit)
{
    const struct bindings *bindings = fit->bindings;
    const struct edits *edits = fit->edits;
    if (!edits_only_delete(edits))
        return false;
    if (!bindings->count) {
        for (size_t i = 0; i < edits->key_count; i++)
            if (!catalog_match(&fit->mapping->catalog, fit->db->dialect, edits->fields[i].name))
                return true;
        return false;
    }
    bool earlier = bindings->first_seq && !has_same_key(fit);
    for (const struct edit *edit = edits->items; earlier && edit < edits->items + edits->count; edit++)
        earlier =
            (int64_t)edit->stamp->seq <= bindings->first_seq || edit->stamp->ts_ms <= bindings->first_ts_ms;
    return earlier;
}

/* Events under two keys have no order between them, so the old key's deletes could undo the new rows. */
static bool check_purpose(const struct fitting *fit, struct error *err)
{
    const struct bindings *bindings = fit->bindings;
    if (bindings->history != (fit->extras[EXTRA_VALID_FROM] != NULL)) {
        error_put(err, ERROR_USAGE, "it has been kept %s --history", bindings->history ? "with" : "without");
        return error_hint(err, "%s --history, or name another --table",
                          bindings->history ? "pass" : "leave out");
    }
    struct buffer old = {0};
    struct buffer now = {0};
    for (size_t i = 0; i < bindings->key_count; i++)
        add_key_names(&old, bindings->items[i].field);
    for (size_t i = 0; i < fit->edits->key_count; i++)
        add_key_names(&now, fit->edits->fields[i].name);
    bool same = has_same_key(fit);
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

static void plan_column(struct fitting *fit, const char *name, enum type_kind type)
{
    struct buffer sql = {0};
    sql_add(&sql, "%N %s", name, fit->db->dialect->types[type]);
    strings_add(&fit->added, buffer_bytes(&sql));
    strings_add(&fit->taken, bytes_of(name));
    buffer_free(&sql);
}

/* Whether the column is bound already, or is the exact name of another field. */
static bool is_spoken_for(const struct fitting *fit, const char *column, const struct field *field)
{
    for (size_t i = 0; i < fit->bindings->count; i++)
        if (strcmp(fit->bindings->items[i].column, column) == 0)
            return true;
    for (size_t i = 0; i < fit->edits->field_count; i++)
        if (&fit->edits->fields[i] != field && bytes_equal(fit->edits->fields[i].name, bytes_of(column)))
            return true;
    return false;
}

static void bind_new(struct fitting *fit, const struct field *field)
{
    const struct dialect *dialect = fit->db->dialect;
    const struct table_column *found = catalog_match(&fit->mapping->catalog, dialect, field->name);
    if (found && !is_spoken_for(fit, found->name, field)) {
        bindings_add(fit->bindings, field->name, found->name);
        return;
    }
    char *name = catalog_free_name(dialect, field->name, &fit->taken);
    if (!bytes_equal(bytes_of(name), field->name))
        log_warning("table %s: the column %.*s is stored as %s", fit->mapping->table.name,
                    BYTES_ARGS(field->name), name);
    struct binding *binding = bindings_add(fit->bindings, field->name, name);
    binding->owned = true;
    binding->type = mapping_widen(TYPE_UNKNOWN, field);
    plan_column(fit, name, binding->type);
    free(name);
}

/* If the table cannot be altered, as when a view uses the column, the rows that do not fit are refused. */
static bool widen(struct fitting *fit, struct binding *binding, const struct field *field, struct error *err)
{
    struct database *db = fit->db;
    const char *const *types = db->dialect->types;
    const struct table_column *column = catalog_find(&fit->mapping->catalog, bytes_of(binding->column));
    enum type_kind type = mapping_widen(binding->type, field);
    if (!column) {
        binding->owned = true;
        binding->type = type;
        plan_column(fit, binding->column, type);
        return true;
    }
    binding->owned =
        binding->owned && (!db->dialect->strict_types || !strcmp(column->type, types[binding->type]));
    if (!binding->owned)
        return true;
    if (db->dialect->strict_types && strcmp(types[type], column->type) != 0) {
        struct buffer sql = {0};
        sql_add(&sql, "SAVEPOINT widen; ALTER TABLE %T ALTER %N TYPE %s USING %N::text::%s; RELEASE widen",
                &fit->mapping->table, column->name, types[type], column->name, types[type]);
        if (!sql_run(db, &sql, err)) {
            if (err->kind == ERROR_RETRY && !db->timed_out)
                return false;
            log_warning("table %s: the column %s needs the type %s, and could not be altered",
                        fit->mapping->table.name, column->name, types[type]);
            return db->run(db, "ROLLBACK TO widen; RELEASE widen", err);
        }
        log_info("table %s: the column %s is now %s", fit->mapping->table.name, column->name, types[type]);
    }
    binding->type = type;
    return true;
}

static bool bind_fields(struct fitting *fit, struct error *err)
{
    struct bindings *bindings = fit->bindings;
    for (size_t i = 0; i < fit->edits->field_count; i++) {
        const struct field *field = &fit->edits->fields[i];
        size_t at = 0;
        while (at < bindings->count && !bytes_equal(bindings->items[at].field, field->name))
            at++;
        fit->binding_of[i] = at;
        if (at == bindings->count)
            bind_new(fit, field);
        else if (!widen(fit, &bindings->items[at], field, err))
            return false;
    }
    return true;
}

static bool plan_extras(struct fitting *fit, struct error *err)
{
    static const char *const remedies[EXTRA_COUNT] = {
        "give --hash-column another name", "give --time-column another name",
        "--history needs this name; give the stream's column another with --rename",
        "--history needs this name; give the stream's column another with --rename"};
    for (enum extra extra = 0; extra < EXTRA_COUNT; extra++) {
        struct bytes name = bytes_of(fit->extras[extra]);
        if (!name.data)
            continue;
        bool clash = false;
        for (size_t i = 0; i < fit->bindings->count; i++)
            clash = clash || text_equal_caseless(bytes_of(fit->bindings->items[i].column), name);
        for (size_t other = extra + 1; other < EXTRA_COUNT; other++)
            clash = clash || text_equal_caseless(bytes_of(fit->extras[other]), name);
        if (clash) {
            error_put(err, ERROR_USAGE, "two columns would have the name %s", name.data);
            return error_hint(err, "%s", remedies[extra]);
        }
        if (!catalog_match(&fit->mapping->catalog, fit->db->dialect, name))
            plan_column(fit, name.data, extra == EXTRA_HASH ? TYPE_TEXT : TYPE_TIMESTAMP);
    }
    return true;
}

static void add_create(const struct fitting *fit, struct buffer *sql)
{
    const struct table_name *table = &fit->mapping->table;
    const struct bindings *bindings = fit->bindings;
    struct buffer key = {0};
    for (size_t i = 0; i < bindings->key_count; i++)
        sql_add(&key, i ? ", %N" : "%N", bindings->items[i].column);
    sql_add(sql, "CREATE TABLE %T (", table);
    for (size_t i = 0; i < fit->added.count; i++)
        sql_add(sql, i ? ", %s" : "%s", fit->added.items[i]);

    /* A part of a longer key may be null, which a primary key forbids. */
    if (key.size && !bindings->history)
        sql_add(sql, bindings->key_count == 1 ? ", PRIMARY KEY (%s)" : ", UNIQUE (%s)", buffer_string(&key));
    sql_add(sql, ")");
    if (key.size && bindings->history) {
        uint64_t unique = 0;
        digest_random(&unique, sizeof unique);
        buffer_format(sql, "; CREATE INDEX snapcdc_%016" PRIx64 " ON ", unique);
        if (fit->db->dialect->has_schemas)
            sql_add(sql, "%N.", table->schema);
        sql_add(sql, "%N (%s, %N)", table->name, buffer_string(&key), fit->extras[EXTRA_VALID_FROM]);
    }
    buffer_free(&key);
}

static bool add_columns(struct fitting *fit, struct error *err)
{
    struct mapping *mapping = fit->mapping;
    struct buffer sql = {0};
    if (!mapping->catalog.count)
        add_create(fit, &sql);
    for (size_t i = 0; mapping->catalog.count && i < fit->added.count; i++)
        sql_add(&sql, "ALTER TABLE %T ADD COLUMN %s;", &mapping->table, fit->added.items[i]);
    if (sql.size && !sql_run(fit->db, &sql, err))
        return false;
    return catalog_read(fit->db, mapping->table, &mapping->catalog, err);
}

/* PostgreSQL refuses to update or delete in a published table that has no replica identity, which only a
 * primary key gives by itself. A table that apply did not make is left to its owner. */
static bool allow_replication(const struct fitting *fit, struct error *err)
{
    struct database *db = fit->db;
    const struct bindings *bindings = fit->bindings;
    const struct table_name *table = &fit->mapping->table;
    if (!db->dialect->lacks_identity || !bindings->key_count || !bindings->items[0].owned)
        return true;
    struct answer lacks = {0};
    bool ok = db->query(db, db->dialect->lacks_identity, SQL_VALUES(table->schema, table->name), &lacks, err);
    if (ok && answer_rows(&lacks)) {
        struct buffer sql = {0};
        sql_add(&sql, "ALTER TABLE %T REPLICA IDENTITY FULL", table);
        ok = sql_run(db, &sql, err);
    }
    answer_free(&lacks);
    return ok;
}

static size_t place(struct mapping *mapping, const struct table_column *column, bool is_key)
{
    if (!column || (column->access == ACCESS_GENERATED && !is_key))
        return MAPPING_NOWHERE;
    mapping->columns[mapping->count] = *column;
    return mapping->count++;
}

static void place_columns(const struct fitting *fit)
{
    const struct bindings *bindings = fit->bindings;
    struct mapping *mapping = fit->mapping;
    size_t *places = memory_new(bindings->count, sizeof *places);
    mapping->columns = memory_new(bindings->count + EXTRA_COUNT, sizeof *mapping->columns);
    for (size_t i = 0; i < bindings->count; i++) {
        const struct binding *binding = &bindings->items[i];
        places[i] = place(mapping, catalog_find(&mapping->catalog, bytes_of(binding->column)),
                          i < bindings->key_count);
        if (places[i] != MAPPING_NOWHERE && binding->owned && binding->type == TYPE_JSON)
            mapping->columns[places[i]].form = FORM_JSON;
    }
    mapping->key_count = bindings->key_count;
    mapping->stream_count = mapping->count;
    mapping->of_field = memory_new(fit->edits->field_count, sizeof *mapping->of_field);
    for (size_t i = 0; i < fit->edits->field_count; i++)
        mapping->of_field[i] = places[fit->binding_of[i]];
    free(places);

    for (enum extra extra = 0; extra < EXTRA_COUNT; extra++) {
        const struct table_column *column =
            fit->extras[extra]
                ? catalog_match(&mapping->catalog, fit->db->dialect, bytes_of(fit->extras[extra]))
                : NULL;
        mapping->of_extra[extra] = place(mapping, extra == EXTRA_VALID_TO ? NULL : column, false);
        if (column && extra >= EXTRA_VALID_FROM)
            *(extra == EXTRA_VALID_FROM ? &mapping->valid_from : &mapping->valid_to) = column->name;
    }
}

bool mapping_fit(struct database *db, struct table_name table, const char *const extras[EXTRA_COUNT],
                 const struct edits *edits, struct bindings *bindings, struct mapping *out, struct error *err)
{
    struct fitting fit = {.db = db, .extras = extras, .edits = edits, .bindings = bindings, .mapping = out};
    *out = (struct mapping){.table = table};
    if (!catalog_read(db, table, &out->catalog, err))
        return false;
    out->no_rows = deletes_nothing(&fit);
    if (out->no_rows)
        return true;
    if (!bindings->count) {
        bindings->history = extras[EXTRA_VALID_FROM] != NULL;
        bindings->key_count = edits->key_count;
        for (size_t i = 0; i < edits->count; i++) {
            bindings->first_seq = MAX_OF(bindings->first_seq, (int64_t)edits->items[i].stamp->seq);
            bindings->first_ts_ms = MAX_OF(bindings->first_ts_ms, edits->items[i].stamp->ts_ms);
        }
    } else if (!out->catalog.count) {
        error_put(err, ERROR_SYSTEM, "it has been dropped or renamed");
        return error_hint(err, "start apply again to make it afresh from the first event");
    } else if (!check_purpose(&fit, err)) {
        return false;
    }
    if (bindings->history && !bindings->ends_checked &&
        !history_check(db, table, &out->catalog, extras[EXTRA_VALID_FROM], extras[EXTRA_VALID_TO], err))
        return false;
    bindings->ends_checked = bindings->history;

    for (size_t i = 0; i < out->catalog.count; i++)
        strings_add(&fit.taken, bytes_of(out->catalog.columns[i].name));
    fit.binding_of = memory_new(edits->field_count, sizeof *fit.binding_of);
    bool ok = bind_fields(&fit, err) && plan_extras(&fit, err) && add_columns(&fit, err) &&
              allow_replication(&fit, err);
    if (ok)
        place_columns(&fit);
    free(fit.binding_of);
    strings_free(&fit.taken);
    strings_free(&fit.added);
    return ok && catalog_is_unique(db, table, out->columns, out->key_count, &out->unique, err);
}

void mapping_free(struct mapping *mapping)
{
    free(mapping->columns);
    free(mapping->of_field);
    catalog_free(&mapping->catalog);
}
