#include "apply/sql/alter.h"

#include <inttypes.h>
#include <stdlib.h>

#include "apply/sql/sql.h"
#include "base/log.h"

static struct sql new_sql(const struct mapping *mapping)
{
    return (struct sql){.connection = mapping->destination->connection};
}

/* A key that a column spells otherwise than events do would never be found again. */
static bool respell(const struct mapping *mapping, const struct table_column *column, struct column_type old,
                    struct error *err)
{
    struct sql sql = new_sql(mapping);
    const struct dialect *dialect = sql.connection->dialect;
    sql_add(&sql, "UPDATE %T SET %N = ", &mapping->table, column->name);
    if (!dialect->add_respelled || !dialect->add_respelled(&sql, column, old))
        sql.text.size = 0;
    return sql_finish(&sql, NULL, err);
}

static const struct table_column *column_of(const struct mapping *mapping, const struct binding *binding)
{
    return catalog_find(&mapping->catalog, bytes_of(binding->column));
}

/* One statement adds all the new columns. */
static void recover_added(const struct mapping *mapping)
{
    struct table_layout *layout = mapping->layout;
    const struct table_layout *plan = layout->plan;
    for (size_t i = layout->count; i < plan->count; i++)
        if (!column_of(mapping, &plan->items[i]))
            return;
    layout->history = plan->history;
    layout->first_seq = plan->first_seq;
    layout->first_ts_ms = plan->first_ts_ms;
    layout->key_count = plan->key_count;
    for (size_t i = layout->count; i < plan->count; i++) {
        struct binding *binding = table_layout_add(layout, plan->items[i].field, plan->items[i].column);
        binding->owned = plan->items[i].owned;
        binding->type = plan->items[i].type;
    }
}

bool alter_recover(struct mapping *mapping, struct error *err)
{
    struct table_layout *layout = mapping->layout;
    const struct table_layout *plan = layout->plan;
    bool ok = true;
    for (size_t i = 0; ok && plan && i < layout->count && i < plan->count; i++) {
        struct binding *binding = &layout->items[i];
        const struct table_column *column = column_of(mapping, binding);
        char *old = mapping_sql_type(mapping, layout, i, binding->type);
        char *planned = mapping_sql_type(mapping, plan, i, plan->items[i].type);
        if (column && plan->items[i].owned && strcmp(old, planned) != 0 &&
            strcmp(column->type, planned) == 0) {
            ok = respell(mapping, column, binding->type, err);
            binding->type = plan->items[i].type;
        }
        free(old);
        free(planned);
    }
    if (plan)
        recover_added(mapping);
    return ok;
}

bool alter_is_needed(const struct mapping *mapping)
{
    for (size_t i = 0; i < mapping->layout->count; i++)
        if (mapping->layout->items[i].widens)
            return true;
    return mapping->added.count || !mapping->catalog.count;
}

static bool widen(const struct mapping *mapping, size_t index, struct error *err)
{
    struct binding *binding = &mapping->layout->items[index];
    struct sql sql = new_sql(mapping);
    struct connection *connection = sql.connection;
    bool in_transaction = connection->dialect->transactional_ddl;
    char *type = mapping_sql_type(mapping, mapping->layout, index, binding->type);
    sql_add(&sql, in_transaction ? "SAVEPOINT widen; ALTER TABLE %T " : "ALTER TABLE %T ", &mapping->table);
    connection->dialect->add_retype(&sql, column_of(mapping, binding), type);
    bool ok = binding->widens = sql_finish(&sql, NULL, err);
    if (ok) {
        log_info("table %s: the column %s is now %s", mapping->table.name, binding->column, type);
    } else if (err->kind != ERROR_RETRY || connection->timed_out) {
        log_warning("table %s: the column %s needs the type %s, and could not be altered",
                    mapping->table.name, binding->column, type);
        binding->type = binding->old_type;
        ok = !in_transaction || sql_run(connection, NULL, err, "ROLLBACK TO SAVEPOINT widen");
    }
    free(type);
    return ok && (!in_transaction || sql_run(connection, NULL, err, "RELEASE SAVEPOINT widen"));
}

static void add_key_columns(const struct mapping *mapping, struct sql *sql)
{
    const struct table_layout *layout = mapping->layout;
    for (size_t i = 0; i < layout->key_count; i++)
        sql_add(sql, i ? ", %N" : " (%N", layout->items[i].column);
    if (layout->history)
        sql_add(sql, ", %N", mapping->destination->extras[EXTRA_VALID_FROM]);
    sql_add(sql, ")");
}

static void add_create(const struct mapping *mapping, struct sql *sql)
{
    const struct dialect *dialect = sql->connection->dialect;
    const struct table_layout *layout = mapping->layout;
    bool index_follows = layout->key_count && layout->history && !dialect->inline_indexes;
    sql_add(sql, "CREATE TABLE %T (", &mapping->table);
    for (size_t i = 0; i < mapping->added.count; i++)
        sql_add(sql, i ? ", %s" : "%s", mapping->added.items[i]);

    /* A part of a longer key may be null, which a primary key forbids. */
    if (layout->key_count && !index_follows) {
        sql_add(sql, layout->history ? ", INDEX" : layout->key_count == 1 ? ", PRIMARY KEY" : ", UNIQUE");
        add_key_columns(mapping, sql);
    }
    sql_end_table(sql);
    if (index_follows) {
        uint64_t unique = 0;
        struct table_name table = {dialect->has_schemas ? mapping->table.schema : "", mapping->table.name};
        digest_random(&unique, sizeof unique);
        buffer_format(&sql->text, "CREATE INDEX snapcdc_%016" PRIx64, unique);
        sql_add(sql, " ON %T", &table);
        add_key_columns(mapping, sql);
    }
}

bool alter_table(struct mapping *mapping, struct error *err)
{
    for (size_t i = 0; i < mapping->layout->count; i++)
        if (mapping->layout->items[i].widens && !widen(mapping, i, err))
            return false;
    struct sql sql = new_sql(mapping);
    if (!mapping->catalog.count)
        add_create(mapping, &sql);

    /* SQLite adds one column in a statement, and alter_recover() needs all in one. */
    for (size_t i = 0; mapping->catalog.count && i < mapping->added.count; i++) {
        bool continues = i && !sql.connection->dialect->transactional_ddl;
        sql_add(&sql, continues ? "," : "; ALTER TABLE %T", &mapping->table);
        sql_add(&sql, " ADD COLUMN %s", mapping->added.items[i]);
    }
    return sql_finish(&sql, NULL, err);
}

/* PostgreSQL refuses to update or delete in a published table that has no replica identity, which only a
 * primary key gives by itself. A table that apply did not make is left to its owner. */
static bool allow_replication(const struct mapping *mapping, struct error *err)
{
    struct connection *connection = mapping->destination->connection;
    struct db_result lacks = {0};
    if (!mapping->layout->key_count || !mapping->layout->items[0].owned)
        return true;
    bool ok =
        connection_describe(connection, connection->dialect->lacks_identity, mapping->table, &lacks, err) &&
        (!db_result_rows(&lacks) ||
         sql_run(connection, NULL, err, "ALTER TABLE %T REPLICA IDENTITY FULL", &mapping->table));
    db_result_free(&lacks);
    return ok;
}

bool alter_finish(struct mapping *mapping, struct error *err)
{
    bool ok = !alter_is_needed(mapping) ||
              catalog_read(mapping->destination->connection, mapping->table, &mapping->catalog, err);
    for (size_t i = 0; ok && i < mapping->layout->count; i++) {
        const struct binding *binding = &mapping->layout->items[i];
        const struct table_column *column = binding->widens ? column_of(mapping, binding) : NULL;
        ok = !column || respell(mapping, column, binding->old_type, err);
    }
    return ok && allow_replication(mapping, err);
}
