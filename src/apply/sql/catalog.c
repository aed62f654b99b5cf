#include "apply/sql/catalog.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/digest.h"
#include "base/memory.h"

bool catalog_read(struct connection *connection, struct table_name table, struct catalog *catalog,
                  struct error *err)
{
    catalog_free(catalog);
    const struct db_result *rows = &catalog->rows;
    if (!connection_describe(connection, connection->dialect->columns, table, &catalog->rows, err))
        return false;
    catalog->count = db_result_rows(rows);
    catalog->columns = memory_new(catalog->count, sizeof *catalog->columns);
    for (size_t i = 0; i < catalog->count; i++)
        catalog->columns[i] = (struct table_column){.name = db_result_text(rows, i, 0),
                                                    .type = db_result_text(rows, i, 1),
                                                    .form = (enum form)db_result_text(rows, i, 2)[0],
                                                    .access = (enum access)db_result_text(rows, i, 3)[0]};
    return true;
}

void catalog_free(struct catalog *catalog)
{
    free(catalog->columns);
    db_result_free(&catalog->rows);
    *catalog = (struct catalog){0};
}

const struct table_column *catalog_find(const struct catalog *catalog, struct bytes name)
{
    for (size_t i = 0; i < catalog->count; i++)
        if (bytes_equal(bytes_of(catalog->columns[i].name), name))
            return &catalog->columns[i];
    return NULL;
}

const struct table_column *catalog_match(const struct catalog *catalog, const struct dialect *dialect,
                                         struct bytes name)
{
    const struct table_column *found = catalog_find(catalog, name);
    name = text_clip(name, dialect->name_limit_bytes);
    found = found ? found : catalog_find(catalog, name);
    for (size_t i = 0; !found && i < catalog->count; i++)
        if (text_equal_caseless(bytes_of(catalog->columns[i].name), name))
            found = &catalog->columns[i];
    return found;
}

/* The part before the first character that a name cannot have. */
static struct bytes allowed_start(const struct dialect *dialect, struct bytes name)
{
    enum { FOUR_BYTE_LEAD = 0xF0 };
    size_t size = 0;
    while (size < name.size && name.data[size] &&
           !(dialect->narrow_names && (unsigned char)name.data[size] >= FOUR_BYTE_LEAD))
        size++;
    return (struct bytes){name.data, size};
}

bool catalog_allows_name(const struct dialect *dialect, struct bytes name)
{
    return name.size && name.size <= dialect->name_limit_bytes &&
           allowed_start(dialect, name).size == name.size &&
           !(dialect->narrow_names && isspace((unsigned char)name.data[name.size - 1]));
}

static bool is_same_name(const struct dialect *dialect, const char *other, struct bytes name)
{
    return dialect->caseless_names ? text_equal_caseless(bytes_of(other), name)
                                   : bytes_equal(bytes_of(other), name);
}

static bool is_usable(const struct dialect *dialect, struct bytes name, const struct strings *taken)
{
    for (const char *const *reserved = dialect->reserved_columns; *reserved; reserved++)
        if (is_same_name(dialect, *reserved, name))
            return false;
    for (size_t i = 0; i < taken->count; i++)
        if (is_same_name(dialect, taken->items[i], name))
            return false;
    return catalog_allows_name(dialect, name);
}

char *catalog_free_name(const struct dialect *dialect, struct bytes name, const struct strings *taken)
{
    enum { SUFFIX_BYTES = 9 };
    struct buffer made = {0};
    struct bytes stem = text_clip(allowed_start(dialect, name), dialect->name_limit_bytes - SUFFIX_BYTES);
    buffer_add_bytes(&made, name);
    for (uint64_t seed = 0; !is_usable(dialect, buffer_bytes(&made), taken); seed++) {
        made.size = 0;
        buffer_format(&made, "%.*s_%08x", BYTES_ARGS(stem), (uint32_t)digest_quick(name, seed));
    }
    return buffer_string(&made);
}

bool catalog_is_unique(struct connection *connection, struct table_name table, const struct table_column *key,
                       size_t key_count, bool *unique, struct error *err)
{
    struct db_result parts = {0};
    *unique = false;
    bool ok = connection_describe(connection, connection->dialect->unique, table, &parts, err);
    bool within_key = true;
    for (size_t i = 0; i < db_result_rows(&parts); i++) {
        size_t k = 0;
        while (k < key_count && strcmp(key[k].name, db_result_text(&parts, i, 1)) != 0)
            k++;
        within_key = within_key && k < key_count;
        if (i + 1 == db_result_rows(&parts) ||
            strcmp(db_result_text(&parts, i, 0), db_result_text(&parts, i + 1, 0)) != 0) {
            *unique = *unique || within_key;
            within_key = true;
        }
    }
    db_result_free(&parts);
    return ok;
}

bool catalog_check_engine(struct connection *connection, struct table_name table, struct error *err)
{
    struct db_result engine = {0};
    bool ok = connection_describe(connection, connection->dialect->lacks_transactions, table, &engine, err);
    if (ok && db_result_rows(&engine)) {
        error_put(err, ERROR_USAGE, "its engine %s has no transactions, so a kill could lose or double rows",
                  db_result_text(&engine, 0, 0));
        ok = error_hint(err, "change it with ALTER TABLE ... ENGINE = InnoDB");
    }
    db_result_free(&engine);
    return ok;
}
