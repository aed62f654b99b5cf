#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "capture/state_folder.h"
#include "cli/commands/commands.h"
#include "cli/commands/folders.h"
#include "cli/options/settings.h"
#include "state/backup.h"

enum { WRITE_BYTES = 256 * 1024, MAX_SECRET_BYTES = 64 * 1024 };

/* Standard output, or a file that takes its name only when it is whole. */
struct output {
    const char *path;
    char *draft;
    int fd;
    struct buffer text;
};

static bool output_open(const struct options *options, struct output *out, struct error *err)
{
    const char *path = options_text(options, OPTION_OUTPUT);
    *out = (struct output){.path = "standard output", .fd = STDOUT_FILENO};
    if (!path || strcmp(path, "-") == 0)
        return true;
    out->path = path;
    out->draft = file_is_special(path) ? NULL : memory_format("%s.part", path);
    out->fd = open(out->draft ? out->draft : path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    return out->fd >= 0 || error_errno(err, "cannot create %s", path);
}

static bool output_close(struct output *output, bool ok, struct error *err)
{
    ok = ok && file_write(output->fd, output->path, buffer_bytes(&output->text), err) &&
         file_sync(output->fd, output->path, err) &&
         (!output->draft || file_rename(output->draft, output->path, err));
    if (output->fd > STDOUT_FILENO)
        close(output->fd);
    if (output->draft && !ok)
        unlink(output->draft);
    free(output->draft);
    buffer_free(&output->text);
    return ok;
}

struct export
{
    struct output output;
    uint64_t seq;
};

static bool export_entry(void *context, const struct entry *entry, struct error *err)
{
    struct export *export = context;
    struct buffer *text = &export->output.text;
    if (entry->at.scope == SCOPE_RECORDS)
        return true;
    buffer_format(text, "{\"key\":%.*s,\"hash\":\"", BYTES_ARGS(entry->at.key));
    text_add_hex(text, entry->hash);
    buffer_add_string(text, "\",\"row\":");
    buffer_add_bytes(text, entry->row.size ? entry->row : BYTES("null"));
    buffer_format(text, ",\"absences\":%" PRIu64 "}\n",
                  entry->absent_seq == export->seq ? entry->absent_run : 0);
    if (text->size < WRITE_BYTES)
        return true;
    struct bytes full = buffer_bytes(text);
    text->size = 0;
    return file_write(export->output.fd, export->output.path, full, err);
}

static bool export_state(const struct invocation *invocation, struct error *err)
{
    struct strings dirs = {0};
    struct export export = {0};
    bool ok = folders_some(invocation, FOLDERS_OF_CAPTURE_OR_RUN, &dirs, err);
    if (ok && dirs.count > 1 && (invocation->stream_count > 1 || !options_stream(invocation->streams[0])))
        ok =
            error_set(err, ERROR_USAGE, "there are %zu states here; pick a stream with --stream", dirs.count);
    ok = ok && output_open(invocation->streams[0], &export.output, err);
    for (size_t i = 0; ok && i < dirs.count; i++) {
        struct capture_state state;
        ok = capture_state_open(dirs.items[i], STORE_READ, &state, err) && capture_state_verify(&state, err);
        export.seq = state.meta.seq;
        ok = ok && store_each(state.store, export_entry, &export, err);
        capture_state_close(&state);
    }
    strings_free(&dirs);
    return output_close(&export.output, ok, err);
}

static bool verify_folder(const char *dir, struct error *err)
{
    struct capture_state state;
    struct plan *plan = NULL;
    bool is_open = capture_state_open(dir, STORE_READ, &state, err);
    bool ok = is_open && capture_state_verify(&state, err) &&
              (!file_exists(state.paths[CAPTURE_PLAN]) || plan_load(state.paths[CAPTURE_PLAN], &plan, err));
    if (ok)
        log_info("%s is whole: %" PRIu64 " key%s, seq %" PRIu64 ", checksum %016" PRIx64,
                 capture_state_stream(dir), state.meta.state.count, state.meta.state.count == 1 ? "" : "s",
                 state.meta.seq, state.meta.state.checksum);
    else if (is_open && err->kind == ERROR_DAMAGED)
        err->kind = ERROR_DIFFERENT;
    plan_free(plan);
    capture_state_close(&state);
    return ok;
}

static bool verify_state(const struct invocation *invocation, struct error *err)
{
    struct strings dirs = {0};
    bool ok = folders_some(invocation, FOLDERS_OF_CAPTURE_OR_RUN, &dirs, err);
    for (size_t i = 0; ok && i < dirs.count; i++)
        ok = verify_folder(dirs.items[i], err);
    strings_free(&dirs);
    return ok;
}

static bool read_secret(const struct options *options, struct buffer *secret, struct error *err)
{
    const char *path = options_text(options, OPTION_ENCRYPTION_KEY_FILE);
    if (!path)
        return true;
    if (!file_load(path, MAX_SECRET_BYTES, secret, err))
        return false;
    while (secret->size && (secret->data[secret->size - 1] == '\n' || secret->data[secret->size - 1] == '\r'))
        secret->size--;
    if (secret->size)
        return true;
    error_set(err, ERROR_USAGE, "the key file %s is empty", path);
    return error_hint(err, "make one with `openssl rand -hex 32`");
}

static bool back_up_state(const struct invocation *invocation, struct error *err)
{
    const struct options *options = invocation->streams[0];
    struct capture_state state = {0};
    struct buffer secret = {0};
    struct output output = {0};
    struct frames *frames = NULL;
    char *dir = NULL;
    bool ok = folders_one(invocation, &dir, err) && read_secret(options, &secret, err) &&
              capture_state_open(dir, STORE_READ, &state, err) && capture_state_verify(&state, err) &&
              output_open(options, &output, err);
    if (ok && isatty(output.fd))
        ok = error_set(err, ERROR_USAGE, "a backup is not for a terminal; pipe it, or give --output FILE");
    if (ok && file_exists(state.paths[CAPTURE_PLAN]))
        log_warning("a delivery is unfinished and is not in this backup; do not restore it with --no-resync");
    ok = ok && frames_create(output.fd, buffer_bytes(&secret), &frames, err) &&
         backup_write(frames, capture_state_stream(dir), &state.meta, state.store, err);
    frames_close(frames);
    capture_state_close(&state);
    buffer_free(&secret);
    free(dir);
    return output_close(&output, ok, err);
}

static bool check_vacant(const char *dir, const struct options *options, struct error *err)
{
    struct capture_state state;
    bool is_open = capture_state_open(dir, STORE_READ, &state, err), is_vacant = is_open && !state.meta.seq;
    capture_state_close(&state);
    if (is_vacant || (!is_open && err->kind != ERROR_DAMAGED && err->kind != ERROR_STATE))
        return is_vacant;
    if (options_flag(options, OPTION_YES) || (!is_open && err->kind == ERROR_DAMAGED))
        return true;
    error_set(err, ERROR_USAGE, "there is already a state in %s", dir);
    return error_hint(err, "add --yes to replace it");
}

/* Builds the state beside the old one, which stays until the whole backup has proved good. */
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

static bool restore_state(const struct invocation *invocation, struct error *err)
{
    const struct options *options;
    const char *path = invocation->operands.count > 1 ? invocation->operands.items[1] : "-";
    if (!invocation_one_stream(invocation, &options, err) || !options_require(options, OPTION_STATE, err))
        return false;
    int fd = strcmp(path, "-") == 0 ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return file_cannot_open(path, err) || error_wrap(err, "the backup");
    if (isatty(fd))
        return error_set(err, ERROR_USAGE,
                         "cannot read a backup from a terminal; name its file, or pipe it in");
    struct buffer secret = {0};
    struct frames *frames = NULL;
    struct stream_meta meta = {0};
    char *saved_name = NULL;
    bool ok = read_secret(options, &secret, err) && frames_open(fd, buffer_bytes(&secret), &frames, err) &&
              backup_read_head(frames, &saved_name, &meta, err);
    const char *stream = options_stream(options) ? options_stream(options)
                         : saved_name            ? saved_name
                                                 : DEFAULT_STREAM;
    char *dir = memory_format("%s/%s", options_text(options, OPTION_STATE), stream);
    if (meta.reset != RESET_REFILL && !options_flag(options, OPTION_NO_RESYNC))
        meta.reset = RESET_RESYNC;
    ok = ok && options_check_stream(stream, err) && check_vacant(dir, options, err) &&
         restore_into(dir, frames, &meta, err);
    if (ok)
        log_info("restored %" PRIu64 " key%s of %s at seq %" PRIu64 "%s", meta.state.count,
                 meta.state.count == 1 ? "" : "s", stream, meta.seq,
                 meta.reset == RESET_RESYNC ? "; the next snapshot sends every row again" : "");
    if (fd != STDIN_FILENO)
        close(fd);
    frames_close(frames);
    stream_meta_free(&meta);
    buffer_free(&secret);
    free(saved_name);
    free(dir);
    return ok;
}

bool command_state(const struct invocation *invocation, struct error *err)
{
    static const char *const names[] = {"export", "verify", "backup", "restore", NULL};
    static command_function *const actions[] = {export_state, verify_state, back_up_state, restore_state};
    const struct strings *operands = &invocation->operands;
    int action = operands->count ? text_find(names, bytes_of(operands->items[0])) : -1;
    if (action >= 0 && operands->count <= (actions[action] == restore_state ? 2U : 1U))
        return actions[action](invocation, err);
    error_set(err, ERROR_USAGE,
              "state takes one of export, verify, backup and restore, and only restore takes a file");
    return error_hint(err, "for example: %s", command_specs[COMMAND_STATE].example);
}
