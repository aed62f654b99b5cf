#include "capture/state_copy.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "diff/scope_record.h"
#include "state/backup.h"

enum { WRITE_BYTES = 256 * 1024 };

struct exporter {
    int fd;
    const char *name;
    uint64_t seq;
    struct buffer text;
    struct scope_seq {
        uint64_t scope, seq;
    } * scopes; /* in order */
    size_t count, capacity;
};

static int compare_scopes(const void *a, const void *b)
{
    uint64_t x = ((const struct scope_seq *)a)->scope, y = ((const struct scope_seq *)b)->scope;
    return (x > y) - (x < y);
}

static bool read_scopes(struct exporter *exporter, struct reference *reference, struct error *err)
{
    struct cursor *cursor;
    const struct entry *entry;
    struct scope_record record;

    if (!reference->open(reference, &cursor, err))
        return false;
    bool ok = cursor->seek(cursor, range_in_scope(SCOPE_RECORDS, 0, UINT64_MAX), err);
    while (ok && (ok = cursor->next(cursor, &entry, err)) && entry &&
           (ok = scope_record_from_entry(entry, &record, err))) {
        exporter->scopes =
            memory_grow(exporter->scopes, &exporter->capacity, exporter->count + 1, sizeof *exporter->scopes);
        exporter->scopes[exporter->count++] = (struct scope_seq){scope_id(entry->at.key), record.seq};
        scope_record_free(&record);
    }
    cursor->close(cursor);
    if (exporter->count)
        qsort(exporter->scopes, exporter->count, sizeof *exporter->scopes, compare_scopes);
    return ok;
}

/* A mark counts only if it is from the last snapshot of its scope. */
static uint64_t absences_of(const struct exporter *exporter, const struct entry *entry)
{
    const struct scope_seq *found = NULL, wanted = {.scope = entry->at.scope};
    if (entry->absent_run && exporter->count)
        found = bsearch(&wanted, exporter->scopes, exporter->count, sizeof wanted, compare_scopes);
    return entry->absent_seq == (found ? found->seq : exporter->seq) ? entry_absences(entry) : 0;
}

static bool export_entry(void *context, const struct entry *entry, struct error *err)
{
    struct exporter *exporter = context;
    struct buffer *text = &exporter->text;
    if (entry->at.scope == SCOPE_RECORDS)
        return true;
    buffer_format(text, "{\"key\":%.*s,\"hash\":\"", BYTES_ARGS(entry->at.key));
    text_add_hex(text, entry->hash);
    buffer_add_string(text, "\",\"row\":");
    buffer_add_bytes(text, entry->row.size ? entry->row : BYTES("null"));
    buffer_format(text, ",\"absences\":%" PRIu64 "}\n", absences_of(exporter, entry));
    if (text->size < WRITE_BYTES)
        return true;
    struct bytes full = buffer_bytes(text);
    text->size = 0;
    return file_write(exporter->fd, exporter->name, full, err);
}

bool state_copy_export(struct capture_state *state, int fd, const char *name, struct error *err)
{
    struct exporter exporter = {.fd = fd, .name = name, .seq = state->meta.seq};
    bool ok = capture_state_verify(state, err) &&
              read_scopes(&exporter, store_reference(state->store), err) &&
              store_each(state->store, export_entry, &exporter, err) &&
              file_write(fd, name, buffer_bytes(&exporter.text), err);
    buffer_free(&exporter.text);
    free(exporter.scopes);
    return ok;
}

bool state_copy_back_up(struct capture_state *state, int fd, struct bytes secret, struct error *err)
{
    struct frames *frames = NULL;
    if (!capture_state_verify(state, err))
        return false;
    if (file_exists(state->paths[CAPTURE_PLAN]))
        log_warning("a delivery is unfinished and is not in this backup; do not restore it with --no-resync");
    bool ok = frames_create(fd, secret, &frames, err) &&
              backup_write(frames, capture_state_stream(state->dir), &state->meta, state->store, err);
    frames_close(frames);
    return ok;
}

bool state_copy_compact(const char *dir, struct error *err)
{
    struct capture_state state;
    struct store *store = NULL;
    /* Damaged entries must not get fresh block checksums. */
    bool ok = capture_state_open(dir, STORE_READ, &state, err) && capture_state_verify(&state, err);
    if (ok && (file_exists(state.paths[CAPTURE_PLAN]) || file_exists(state.paths[CAPTURE_HELD]) ||
               state.meta.scopes.holds))
        log_warning("%s has held or undelivered changes, whose rows stay until the next snapshot is applied",
                    capture_state_stream(dir));
    uint64_t keys = state.meta.state.count;
    capture_state_close(&state);
    ok = ok && store_open(dir, STORE_DURABLE, &store, err) && store_compact(store, err);
    if (ok)
        log_info("compacted %s: %" PRIu64 " key%s", capture_state_stream(dir), keys, keys == 1 ? "" : "s");
    store_close(store);
    return ok;
}

static bool check_vacant(const char *dir, const struct state_restore *restore, struct error *err)
{
    struct capture_state state;
    bool is_open = capture_state_open(dir, STORE_READ, &state, err), is_vacant = is_open && !state.meta.seq;
    capture_state_close(&state);
    if (is_vacant || (!is_open && err->kind != ERROR_DAMAGED && err->kind != ERROR_STATE))
        return is_vacant;
    if (restore->replaces || (!is_open && err->kind == ERROR_DAMAGED))
        return true;
    error_set(err, ERROR_USAGE, "there is already a state in %s", dir);
    return error_hint(err, "add --yes to replace it");
}

/* Builds the state beside the old one, and then moves it into place. */
static bool restore_into(const char *dir, struct frames *frames, const struct stream_meta *meta,
                         struct error *err)
{
    char *beside = memory_format("%s/restoring", dir);
    struct capture_state state = {0};
    bool ok = store_destroy(beside, err) && capture_state_open(beside, STORE_DURABLE, &state, err);
    bool is_ours = ok;
    stream_meta_copy(&state.meta, meta);
    ok = ok && backup_read_entries(frames, state.store, err) && capture_state_commit(&state, err) &&
         capture_state_verify(&state, err);
    capture_state_close(&state);
    ok = ok && capture_state_replace(dir, beside, err);
    if (is_ours)
        file_remove_tree(beside);
    free(beside);
    return ok;
}

bool state_copy_restore(const struct state_restore *restore, int fd, struct bytes secret, struct error *err)
{
    struct frames *frames = NULL;
    struct stream_meta meta = {0};
    char *saved_name = NULL;
    bool ok = frames_open(fd, secret, &frames, err) && backup_read_head(frames, &saved_name, &meta, err);
    const char *stream = restore->stream ? restore->stream : saved_name;
    char *dir = ok ? memory_format("%s/%s", restore->root, stream) : NULL;

    scopes_meta_drop_holds(&meta.scopes); /* a backup has no held plans */
    if (meta.reset != RESET_REFILL && restore->resyncs)
        meta.reset = RESET_RESYNC;
    ok = ok && restore->check_name(stream, err) && check_vacant(dir, restore, err) &&
         restore_into(dir, frames, &meta, err);
    if (ok)
        log_info("restored %" PRIu64 " key%s of %s at seq %" PRIu64 "%s", meta.state.count,
                 meta.state.count == 1 ? "" : "s", stream, meta.seq,
                 meta.reset == RESET_RESYNC ? "; the next snapshot sends every row again" : "");
    frames_close(frames);
    stream_meta_free(&meta);
    free(saved_name);
    free(dir);
    return ok;
}
