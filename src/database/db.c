#include "database/driver.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"

static const struct {
    const char *prefix;
    const struct db_driver *driver;
} schemes[] = {
    {"postgresql://", &postgres_driver}, {"postgres://", &postgres_driver}, {"mysql://", &mysql_driver},
    {"mariadb://", &mysql_driver},       {"sqlite:", &sqlite_driver},       {"odbc:", &odbc_driver},
};

static const struct db_driver *find_driver(const char *url)
{
    for (size_t i = 0; i < COUNT_OF(schemes); i++)
        if (strncasecmp(url, schemes[i].prefix, strlen(schemes[i].prefix)) == 0)
            return schemes[i].driver;
    return NULL;
}

bool db_is_url(const char *text)
{
    const char *slash = strchr(text, '/');
    return find_driver(text) || (slash && slash > text && strncmp(slash - 1, "://", 3) == 0);
}

bool db_url_has_stray_at(const char *url)
{
    const char *rest = strstr(url, "//") + 2;
    rest += strcspn(rest, "@/");
    if (*rest)
        rest++;
    /* An option's value may have one, as in ?user=ann@example. */
    bool is_in_value = false, has_options = false;
    for (; *rest && (*rest != '@' || is_in_value); rest++) {
        has_options |= *rest == '?';
        is_in_value = has_options && *rest != '&' && (is_in_value || *rest == '=');
    }
    return *rest;
}

bool db_open(const char *url, enum db_access access, struct db **out, struct error *err)
{
    const struct db_driver *driver = find_driver(url);
    if (!driver) {
        error_put(err, ERROR_USAGE, "the URL names no known kind of database");
        return error_hint(err, "write postgresql://USER@HOST/DATABASE, mysql://USER@HOST/DATABASE, "
                               "sqlite:FILE or odbc:CONNECTION-STRING");
    }
    struct db *db = memory_new(1, driver->size);
    *db = (struct db){.driver = driver, .access = access, .quote = '"', .lock = PTHREAD_MUTEX_INITIALIZER};
    if (!driver->parse_url(db, url, err)) {
        db_close(db);
        return false;
    }
    *out = db;
    return true;
}

static void hide_secrets(const struct db *db, struct error *err)
{
    for (size_t i = 0; i < db->secrets.count; i++) {
        struct buffer hidden = {0};
        if (!*db->secrets.items[i])
            continue;
        text_add_expanded(&hidden, err->message, db->secrets.items[i], "***");
        snprintf(err->message, sizeof err->message, "%s", buffer_string(&hidden));
        buffer_free(&hidden);
    }
}

bool db_connect(struct db *db, struct error *err)
{
    if (!db->driver->connect(db, err)) {
        hide_secrets(db, err);
        return false;
    }
    pthread_mutex_lock(&db->lock);
    db->is_connected = true;
    pthread_mutex_unlock(&db->lock);
    return db_check_interrupt(db, err);
}

void db_interrupt(struct db *db)
{
    pthread_mutex_lock(&db->lock);
    db->is_interrupted = true;
    if (db->is_connected && db->driver->interrupt)
        db->driver->interrupt(db);
    pthread_mutex_unlock(&db->lock);
}

bool db_check_interrupt(struct db *db, struct error *err)
{
    return !db->is_interrupted || db_fail(db, ERROR_SYSTEM, NULL, "interrupted", err);
}

void db_close(struct db *db)
{
    if (!db)
        return;
    db->driver->close(db);
    strings_free(&db->secrets);
    free(db);
}

bool db_fail(struct db *db, enum error_kind kind, const char *sqlstate, const char *message,
             struct error *err)
{
    int size = (int)strcspn(message, "\n");
    snprintf(db->sqlstate, sizeof db->sqlstate, "%s", sqlstate ? sqlstate : "");
    if (!sqlstate)
        return error_set(err, kind, "%s: %.*s", db->driver->name, size, message);
    return error_set(err, kind, "%s: %.*s (SQLSTATE %s)", db->driver->name, size, message, sqlstate);
}

const char *db_sqlstate(const struct db *db)
{
    return db->sqlstate;
}

bool db_query(struct db *db, const char *sql, struct db_result *out, struct error *err)
{
    struct db_result unwanted = {0};
    bool ok = db_check_interrupt(db, err) && db->driver->query(db, sql, out ? out : &unwanted, err);
    db_result_free(&unwanted);
    return ok;
}

bool db_query_buffer(struct db *db, struct buffer *sql, struct db_result *out, struct error *err)
{
    bool ok = db_query(db, buffer_string(sql), out, err);
    buffer_free(sql);
    return ok;
}

bool db_query_column(struct db *db, struct buffer *sql, struct strings *out, struct error *err)
{
    struct db_result result = {.cells = *out};
    bool ok = db_query_buffer(db, sql, &result, err);
    *out = result.cells;
    return ok;
}

void db_result_free(struct db_result *result)
{
    strings_free(&result->cells);
    *result = (struct db_result){0};
}

void db_add_name(const struct db *db, struct buffer *sql, const char *name)
{
    buffer_add_char(sql, db->quote);
    text_add_expanded(sql, name, (char[]){db->quote, '\0'}, (char[]){db->quote, db->quote, '\0'});
    buffer_add_char(sql, db->quote);
}

void db_add_table(const struct db *db, struct buffer *sql, const char *schema, const char *name)
{
    if (*schema) {
        db_add_name(db, sql, schema);
        buffer_add_char(sql, '.');
    }
    db_add_name(db, sql, name);
}
