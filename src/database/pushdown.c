#include "database/pushdown_dialect.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/fault.h"
#include "base/memory.h"

struct db_pushdown *db_pushdown_new(const struct pushdown_terms *terms, const struct db_scan *scan)
{
    struct db_pushdown *pushdown = memory_new(1, sizeof *pushdown);
    *pushdown = (struct db_pushdown){
        .terms = *terms, .scan = scan, .statements = memory_new(1, sizeof *pushdown->statements)};
    pushdown->terms.version_column = memory_string(terms->version_column);
    pushdown->terms.settings = memory_string(terms->settings);
    pushdown->terms.key = (struct strings){0};
    for (size_t i = 0; i < terms->key.count; i++)
        strings_add(&pushdown->terms.key, bytes_of(terms->key.items[i]));
    pushdown->statements->listing = -1;
    return pushdown;
}

static void forget_description(struct db_pushdown *pushdown)
{
    struct pushdown_statements *parts = pushdown->statements;
    buffer_free(&parts->from);
    buffer_free(&parts->identity);
    buffer_free(&parts->key_hash);
    buffer_free(&parts->fingerprint);
    db_layout_free(&parts->layout);
    free(parts->key);
    free(parts->hashed);
    if (parts->listing >= 0)
        close(parts->listing);
    *parts = (struct pushdown_statements){.listing = -1};
    buffer_free(&pushdown->method);
    free(pushdown->rule.columns);
    pushdown->rule = (struct fingerprint_rule){0};
}

void db_pushdown_free(struct db_pushdown *pushdown)
{
    if (!pushdown)
        return;
    forget_description(pushdown);
    buckets_free(&pushdown->buckets);
    free((char *)pushdown->terms.version_column);
    free((char *)pushdown->terms.settings);
    strings_free(&pushdown->terms.key);
    free(pushdown->statements);
    free(pushdown);
}

void pushdown_add_column(const struct db_pushdown *pushdown, const struct db *db, size_t place,
                         struct buffer *sql)
{
    buffer_add_string(sql, "q.");
    db_add_name(db, sql, pushdown->statements->layout.columns.items[place].name.data);
}

bool pushdown_identify(struct db_pushdown *pushdown, struct db *db, const char *sql, struct error *err)
{
    struct db_result result = {0};
    bool ok = db_query(db, sql, &result, err);
    for (size_t i = 0; i < result.cells.count && !fault_is_planted("pushdown-no-identity"); i++)
        buffer_add_sized(&pushdown->statements->identity, bytes_of(result.cells.items[i]));
    db_result_free(&result);
    return ok;
}

/* Starts a statement of the pushdown's own, and frees the buffer. */
static bool start(const struct db_pushdown *pushdown, struct db *db, struct buffer *sql, bool has_few_rows,
                  struct db_layout *out, struct error *err)
{
    const struct db_scan scan = {.query = buffer_string(sql),
                                 .allow_hidden_rows = pushdown->scan->allow_hidden_rows,
                                 .has_few_rows = has_few_rows};
    bool ok = db_scan_begin(db, &scan, out, err);
    buffer_free(sql);
    return ok;
}

bool pushdown_describe_columns(struct db_pushdown *pushdown, struct db *db, const char *no_rows,
                               struct error *err)
{
    struct pushdown_statements *parts = pushdown->statements;
    struct buffer sql = {0}, rows = {0};
    bool ended;
    buffer_format(&sql, "SELECT q.* FROM %s %s", buffer_string(&parts->from), no_rows);
    bool ok = start(pushdown, db, &sql, true, &parts->layout, err) &&
              db_scan_fetch(db, 1, &rows, &(uint64_t){0}, &ended, err);
    json_doc_write(&parts->identity, columns_to_json(&parts->layout.columns));
    buffer_free(&rows);
    return ok;
}

static int compare_names(const void *a, const void *b, void *columns)
{
    const struct column *items = columns;
    return bytes_compare(items[*(const size_t *)a].name, items[*(const size_t *)b].name);
}

/* Sets the obstacle if the key is not made of columns. */
static bool choose_columns(struct db_pushdown *pushdown, struct error *err)
{
    const struct pushdown_terms *terms = &pushdown->terms;
    struct pushdown_statements *parts = pushdown->statements;
    const struct columns *columns = &parts->layout.columns;
    parts->key = memory_new(terms->key.count, sizeof *parts->key);
    parts->hashed = memory_new(columns->count + terms->key.count + 1, sizeof *parts->hashed);
    for (size_t i = 0; i < terms->key.count; i++) {
        const struct column *column = columns_find(columns, bytes_of(terms->key.items[i]));
        if (column)
            parts->key[parts->key_count++] = (size_t)(column - columns->items);
        else
            pushdown->obstacle = "a part of --key is not a column of the source";
    }
    if (terms->mode == PUSHDOWN_HASH) {
        for (size_t i = 0; i < columns->count; i++)
            parts->hashed[parts->hashed_count++] = i;
        qsort_r(parts->hashed, parts->hashed_count, sizeof *parts->hashed, compare_names, columns->items);
    }
    if (terms->mode != PUSHDOWN_COLUMN)
        return true;
    const struct column *version = columns_find(columns, bytes_of(terms->version_column));
    if (!version)
        return error_set(err, ERROR_USAGE, "--pushdown names %s, but no column has that name",
                         terms->version_column);
    memcpy(parts->hashed, parts->key, parts->key_count * sizeof *parts->key);
    parts->hashed[parts->key_count] = (size_t)(version - columns->items);
    parts->hashed_count = parts->key_count + 1;
    return true;
}

static void choose_method(struct db_pushdown *pushdown, const struct db *db)
{
    const struct pushdown_dialect *dialect = db->driver->pushdown;
    struct pushdown_statements *parts = pushdown->statements;
    pushdown->rule = (struct fingerprint_rule){.width = parts->layout.columns.count, .seed = parts->seed};
    if (!dialect->write_hashes) {
        pushdown->rule.columns =
            (void *)memory_copy(parts->hashed, parts->hashed_count * sizeof *parts->hashed);
        pushdown->rule.column_count = parts->hashed_count;
        return;
    }
    dialect->write_hashes(pushdown, db);
    buffer_format(&pushdown->method, "%s %s", buffer_string(&parts->key_hash),
                  buffer_string(&parts->fingerprint));
    for (size_t i = 0; i < parts->hashed_count; i++) {
        const struct type *type = &parts->layout.columns.items[parts->hashed[i]].type;
        buffer_format(&pushdown->method, " %s%s", type_names[type->kind], type->avro ? type->avro : "");
    }
}

static void identify_terms(const struct db_pushdown *pushdown)
{
    const struct pushdown_terms *terms = &pushdown->terms;
    struct pushdown_statements *parts = pushdown->statements;
    buffer_add_varint(&parts->identity, terms->mode);
    buffer_add_varint(&parts->identity, pushdown->scan->allow_hidden_rows);
    buffer_add_sized(&parts->identity, bytes_of(terms->version_column));
    buffer_add_sized(&parts->identity, bytes_of(terms->settings));
    buffer_add_sized(&parts->identity, buffer_bytes(&parts->from));
}

bool db_pushdown_describe(struct db_pushdown *pushdown, struct db *db, struct error *err)
{
    struct pushdown_statements *parts = pushdown->statements;
    forget_description(pushdown);
    db_scan_add_relation(db, pushdown->scan, &parts->from);
    buffer_add_string(&parts->from, " q");
    identify_terms(pushdown);
    if (!db->driver->pushdown->describe(pushdown, db, err) || !choose_columns(pushdown, err))
        return false;
    pushdown->basis = digest_quick(buffer_bytes(&parts->identity), 0);
    parts->seed = pushdown->terms.shared_seed ? pushdown->terms.shared_seed : pushdown->basis;
    if (!pushdown->obstacle)
        choose_method(pushdown, db);
    return true;
}

/* The new snapshot is older than the locks, so what was rewritten in between would look empty. That shows
 * in the basis, and a plain transaction then takes over. */
bool db_pushdown_hold_snapshot(struct db_pushdown *pushdown, struct db *db, struct error *err)
{
    uint64_t basis = pushdown->basis;
    if (!db->driver->pushdown->restart)
        return true;
    bool ok = db->driver->pushdown->restart(pushdown, db, err) && db_pushdown_describe(pushdown, db, err);
    if (!ok && strcmp(db_sqlstate(db), DB_SQLSTATE_REWRITTEN) != 0)
        return false;
    pushdown->is_inconsistent = !ok || pushdown->basis != basis;
    return !pushdown->is_inconsistent ||
           (db_scan_roll_back(db, err) && db_pushdown_describe(pushdown, db, err));
}

bool db_pushdown_count(struct db_pushdown *pushdown, struct db *db, struct error *err)
{
    struct buffer sql = {0};
    struct db_result result = {0};
    buffer_format(&sql, "SELECT COUNT(*) FROM %s", buffer_string(&pushdown->statements->from));
    bool ok = db_query_buffer(db, &sql, &result, err);
    pushdown->rows = result.cells.count ? strtoull(result.cells.items[0], NULL, 10) : 0;
    db_result_free(&result);
    return ok;
}

bool db_pushdown_sum(struct db_pushdown *pushdown, struct db *db, struct error *err)
{
    return db->driver->pushdown->sum(pushdown, db, err);
}

bool db_pushdown_list(struct db_pushdown *pushdown, struct db *db, struct error *err)
{
    bool ok = db->driver->pushdown->list(pushdown, db, err);
    pushdown->is_inconsistent |= !buckets_listing_adds_up(&pushdown->buckets);
    return ok;
}

/* Rows with one fingerprint go in one statement, since each would bring them all. */
static struct listed_rows take_wanted(struct db_pushdown *pushdown, size_t most)
{
    const struct listed_rows *wanted = &pushdown->buckets.wanted;
    size_t first = pushdown->statements->next_wanted, end = MIN_OF(first + most, wanted->count);
    while (end < wanted->count && wanted->items[end].fingerprint == wanted->items[end - 1].fingerprint)
        end++;
    pushdown->statements->next_wanted = end;
    return (struct listed_rows){.items = wanted->count ? wanted->items + first : NULL, .count = end - first};
}

bool db_pushdown_begin(struct db_pushdown *pushdown, struct db *db, struct db_layout *out, struct error *err)
{
    const struct pushdown_dialect *dialect = db->driver->pushdown;
    struct pushdown_statements *parts = pushdown->statements;
    struct buffer sql = {0};
    if (pushdown->terms.shared_seed || pushdown->obstacle)
        pushdown->rule.width = 0;
    bool adds_columns = pushdown->rule.width && dialect->write_hashes;
    if (!adds_columns && !pushdown->fetches_wanted)
        return db_scan_begin(db, pushdown->scan, out, err);
    buffer_add_string(&sql, "SELECT q.*");
    if (adds_columns)
        buffer_format(&sql, ", %s AS snapcdc_key_hash, %s AS snapcdc_fingerprint",
                      buffer_string(&parts->key_hash), buffer_string(&parts->fingerprint));
    buffer_format(&sql, " FROM %s", buffer_string(&parts->from));
    if (pushdown->fetches_wanted) {
        struct listed_rows rows = take_wanted(pushdown, dialect->rows_per_fetch);
        buffer_add_string(&sql, rows.count ? " WHERE " : " WHERE 1 = 0");
        if (rows.count && !dialect->add_condition(pushdown, db, rows, &sql, err)) {
            buffer_free(&sql);
            return false;
        }
    }
    return start(pushdown, db, &sql, pushdown->fetches_wanted, out, err);
}

/* Whether the rows that came are those that were listed. A server's condition names their fingerprints. */
static bool fetch_adds_up(const struct db_pushdown *pushdown)
{
    const struct listed_rows *wanted = &pushdown->buckets.wanted;
    struct bucket expected = {0}, fetched = pushdown->statements->fetched;
    for (size_t i = 0; i < wanted->count; i++)
        buckets_add(&pushdown->buckets, &expected, (struct bucket){1, wanted->items[i].fingerprint});
    return fetched.rows == expected.rows && (!pushdown->rule.column_count || fetched.sum == expected.sum);
}

bool db_pushdown_fetch(struct db_pushdown *pushdown, struct db *db, size_t wanted_bytes, struct buffer *rows,
                       uint64_t *count, bool *ended, struct error *err)
{
    struct pushdown_statements *parts = pushdown->statements;
    size_t start_bytes = rows->size;
    bool ok = db_scan_fetch(db, wanted_bytes, rows, count, ended, err);
    if (!ok || !pushdown->fetches_wanted)
        return ok;
    if (pushdown->rule.column_count)
        client_pushdown_tally(pushdown, bytes_from(buffer_bytes(rows), start_bytes));
    parts->fetched.rows = *count;
    if (*ended && parts->next_wanted < pushdown->buckets.wanted.count) {
        struct db_layout same = {0};
        *ended = false;
        ok = db_pushdown_begin(pushdown, db, &same, err);
        db_layout_free(&same);
    }
    pushdown->is_inconsistent |= *ended && !fetch_adds_up(pushdown);
    return ok;
}
