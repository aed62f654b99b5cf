#include "capture/state_copy.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "state/backup.h"

enum { WRITE_BYTES = 256 * 1024 };

struct exporter {
    int fd;
    const char *name;
    uint64_t seq;
    struct buffer text;
};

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
    buffer_format(text, ",\"absences\":%" PRIu64 "}\n",
                  entry->absent_seq == exporter->seq ? entry->absent_run : 0);
    if (text->size < WRITE_BYTES)
        return true;
    struct bytes full = buffer_bytes(text);
    text->size = 0;
    return file_write(exporter->fd, exporter->name, full, err);
}

bool state_copy_export(struct capture_state *state, int fd, const char *name, struct error *err)
{
    struct exporter exporter = {.fd = fd, .name = name, .seq = state->meta.seq};
    bool ok = capture_state_verify(state, err) && store_each(state->store, export_entry, &exporter, err) &&
              file_write(fd, name, buffer_bytes(&exporter.text), err);
    buffer_free(&exporter.text);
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
    if (ok && (file_exists(state.paths[CAPTURE_PLAN]) || file_exists(state.paths[CAPTURE_HELD])))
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
