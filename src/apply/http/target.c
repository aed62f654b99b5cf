#include "apply/http/target.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "apply/http/poster.h"
#include "apply/sql/key_versions.h"
#include "apply/sql/meta_failed.h"
#include "apply/sql/meta_positions.h"
#include "base/fault.h"
#include "base/file.h"
#include "base/memory.h"
#include "state/lock.h"

enum { FOLDER_FORMAT = 1 }; /* the SQLite file's user_version */

#define RECORDS_NAME "endpoint" /* in the column table_name */

struct http_target {
    struct target base;
    const char *topic;
    char *url; /* of the SQLite file */
    int lock_fd;
    struct meta_tables meta;
    struct request_ids ids;
    struct poster *poster;
};

static const struct meta_tables *meta_of(struct target *base)
{
    return &((struct http_target *)base)->meta;
}

static bool run(const struct http_target *target, const char *statements, struct error *err)
{
    return sql_run(target->meta.connection, NULL, err, statements);
}

/* An endpoint cannot roll back. So before new events leave, it is recorded that they are their keys' newest,
 * and the refused ones that they replace are dropped. No older event can then follow them after a kill. */
static bool supersede(const struct http_target *target, struct edits *edits, struct input_position position,
                      struct error *err)
{
    return run(target, "BEGIN IMMEDIATE", err) &&
           (!position.offsets || key_versions_order(&target->meta, target->topic, false, edits, err)) &&
           meta_write_failed(&target->meta, edits, err) && run(target, "COMMIT", err);
}

static bool commit(struct target *base, struct edits *edits, struct input_position position,
                   struct error *err)
{
    const struct http_target *target = (struct http_target *)base;
    const struct meta_tables *meta = &target->meta;
    bool is_retry = !position.offsets && !position.segment;
    if ((!is_retry && !supersede(target, edits, position, err)) || !poster_post(target->poster, edits, err))
        return false;
    fault_point("apply-before-commit");
    bool ok = run(target, "BEGIN IMMEDIATE", err) && meta_write_failed(meta, edits, err) &&
              (!position.segment || meta_write_segment(meta, position.segment, err)) &&
              (!position.offsets || meta_write_offsets(meta, target->topic, position.offsets, err)) &&
              run(target, "COMMIT", err);
    fault_point("apply-after-commit");
    return ok;
}

static bool read_segment(struct target *base, struct segment *segment, struct error *err)
{
    return meta_read_segment(meta_of(base), segment, err);
}

static bool is_overtaken(struct target *base, const struct segment *segment, bool *overtaken,
                         struct error *err)
{
    return meta_is_overtaken(meta_of(base), segment, overtaken, err);
}

static bool count_failed(struct target *base, int64_t *count, struct error *err)
{
    return meta_count_failed(meta_of(base), count, err);
}

static bool read_failed(struct target *base, const char *after_id, struct failed_page *out, struct error *err)
{
    bool exist = false;
    return meta_check(meta_of(base), &exist, err) &&
           (!exist || meta_read_failed(meta_of(base), after_id, out, err));
}

static void close_target(struct target *base)
{
    struct http_target *target = (struct http_target *)base;
    poster_free(target->poster);
    request_ids_close(&target->ids);
    if (target->meta.connection)
        connection_close(target->meta.connection);
    if (target->lock_fd >= 0)
        close(target->lock_fd);
    free(target->url);
    free(base->offsets.items);
    free(base->name);
    free(target);
}

/* *format is 0 for a new file. */
static bool open_records(struct http_target *target, int64_t *format, struct error *err)
{
    if (!connection_new(target->url, DB_CREATE, &target->meta.connection, err) ||
        !connection_connect(target->meta.connection, err))
        return false;
    struct sql sql = {.connection = target->meta.connection};
    sql_add(&sql, "PRAGMA user_version");
    if (!meta_number(&sql, format, err))
        return false;
    if (*format <= FOLDER_FORMAT)
        return true;
    error_put(err, ERROR_STATE,
              "the endpoint's state has format %" PRId64 ", and this release reads up to %d", *format,
              FOLDER_FORMAT);
    return error_hint(err, "upgrade snapcdc");
}

/* With a write-ahead log, --failed can read while a service writes. */
static bool create_records(const struct http_target *target, struct error *err)
{
    return run(target, "PRAGMA journal_mode = WAL; BEGIN IMMEDIATE", err) &&
           meta_create(&target->meta, err) && meta_reset(&target->meta, RECORDS_NAME, "", err) &&
           sql_run(target->meta.connection, NULL, err, "PRAGMA user_version = %d; COMMIT",
                   (int64_t)FOLDER_FORMAT);
}

static bool open_to_write(struct http_target *target, const char *folder, struct error *err)
{
    char *ids_path = memory_format("%s/request-ids", folder);
    int64_t format = 0;
    bool exist = false;
    bool ok = file_make_directory(folder, err) && lock_take(folder, LOCK_TO_WRITE, &target->lock_fd, err) &&
              open_records(target, &format, err) && (format || create_records(target, err)) &&
              meta_check(&target->meta, &exist, err) && request_ids_open(ids_path, &target->ids, err) &&
              (!target->topic || meta_read_offsets(&target->meta, target->topic, &target->base.offsets, err));
    free(ids_path);
    return ok;
}

bool http_target_open(const struct endpoint *endpoint, enum apply_access access, const char *folder,
                      const char *name, struct target **out, struct error *err)
{
    static const struct target_calls calls = {commit,       read_segment, is_overtaken, NULL,
                                              count_failed, read_failed,  NULL,         close_target};
    struct http_target *target = memory_new(1, sizeof *target);
    *target =
        (struct http_target){.base = {.calls = &calls, .name = memory_string(name), .is_endpoint = true},
                             .topic = endpoint->options->topic,
                             .url = memory_format("sqlite:%s/records.db", folder),
                             .lock_fd = -1,
                             .meta.table = {"main", RECORDS_NAME},
                             .ids.fd = -1};
    if (access == APPLY_READ ? !open_records(target, &(int64_t){0}, err)
                             : !open_to_write(target, folder, err)) {
        close_target(&target->base);
        return false;
    }
    if (access == APPLY_WRITE)
        target->poster = poster_new(endpoint, &target->ids);
    *out = &target->base;
    return true;
}
