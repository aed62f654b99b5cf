#include "apply/catalog.h"

#include <stdlib.h>

#include "base/digest.h"
#include "base/memory.h"

bool catalog_read(struct database *db, struct table_name table, struct catalog *catalog, struct error *err)
{
    catalog_free(catalog);
    const struct answer *answer = &catalog->answer;
    if (!db->query(db, db->dialect->columns, SQL_VALUES(table.schema, table.name), &catalog->answer, err))
        return false;
    catalog->count = answer_rows(answer);
    catalog->columns = memory_new(catalog->count, sizeof *catalog->columns);
    for (size_t i = 0; i < catalog->count; i++)
        catalog->columns[i] = (struct table_column){answer_text(answer, i, 0), answer_text(answer, i, 1),
                                                    (enum form)answer_text(answer, i, 2)[0],
                                                    (enum access)answer_text(answer, i, 3)[0]};
    return true;
}

void catalog_free(struct catalog *catalog)
{
    free(catalog->columns);
    answer_free(&catalog->answer);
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
    name = text_clip(name, dialect->name_limit_bytes);
    const struct table_column *found = catalog_find(catalog, name);
    for (size_t i = 0; !found && i < catalog->count; i++)
        if (text_equal_caseless(bytes_of(catalog->columns[i].name), name))
            found = &catalog->columns[i];
    return found;
}

static bool is_usable(const struct dialect *dialect, struct bytes name, const struct strings *taken)
{
    if (!name.size || name.size > dialect->name_limit_bytes || memchr(name.data, 0, name.size) ||
        text_find(dialect->reserved_columns, name) >= 0)
        return false;
    for (size_t i = 0; i < taken->count; i++) {
        struct bytes other = bytes_of(taken->items[i]);
        if (dialect->caseless_names ? text_equal_caseless(other, name) : bytes_equal(other, name))
            return false;
    }
    return true;
}

char *catalog_free_name(const struct dialect *dialect, struct bytes name, const struct strings *taken)
{
    enum { SUFFIX_BYTES = 9 };
    struct buffer made = {0};
    struct bytes stem = text_clip(name, dialect->name_limit_bytes - SUFFIX_BYTES);
    buffer_add_bytes(&made, name);
    for (uint64_t seed = 0; !is_usable(dialect, buffer_bytes(&made), taken); seed++) {
        made.size = 0;
        buffer_format(&made, "%.*s_%08x", BYTES_ARGS(stem), (uint32_t)digest_quick(name, seed));
    }
    return buffer_string(&made);
}

bool catalog_is_unique(struct database *db, struct table_name table, const struct table_column *key,
                       size_t key_count, bool *unique, struct error *err)
{
    struct answer parts = {0};
    *unique = false;
    bool ok = !db->dialect->unique ||
              db->query(db, db->dialect->unique, SQL_VALUES(table.schema, table.name), &parts, err);
    bool within_key = true;
    for (size_t i = 0; i < answer_rows(&parts); i++) {
        size_t k = 0;
        while (k < key_count && strcmp(key[k].name, answer_text(&parts, i, 1)) != 0)
            k++;
        within_key = within_key && k < key_count;
        if (i + 1 == answer_rows(&parts) || answer_number(&parts, i, 0) != answer_number(&parts, i + 1, 0)) {
            *unique = *unique || within_key;
            within_key = true;
        }
    }
    answer_free(&parts);
    return ok;
}
