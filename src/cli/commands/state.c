#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "capture/state_copy.h"
#include "cli/commands/commands.h"
#include "cli/commands/folders.h"
#include "cli/options/settings.h"

enum { MAX_SECRET_BYTES = 64 * 1024 };

/* Standard output, or a file that takes its name only when it is whole. */
struct output {
    const char *path;
    char *draft;
    int fd;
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
    ok = ok && file_sync(output->fd, output->path, err) &&
         (!output->draft || file_rename(output->draft, output->path, err));
    if (output->fd > STDOUT_FILENO)
        close(output->fd);
    if (output->draft && !ok)
        unlink(output->draft);
    free(output->draft);
    return ok;
}

static bool export_state(const struct invocation *invocation, struct error *err)
{
    struct strings dirs = {0};
    struct output output = {0};
    bool ok = folders_some(invocation, FOLDERS_OF_CAPTURE_OR_RUN, &dirs, err);
    if (ok && dirs.count > 1 && (invocation->stream_count > 1 || !options_stream(invocation->streams[0])))
        ok =
            error_set(err, ERROR_USAGE, "there are %zu states here; pick a stream with --stream", dirs.count);
    ok = ok && output_open(invocation->streams[0], &output, err);
    for (size_t i = 0; ok && i < dirs.count; i++) {
        struct capture_state state;
        ok = capture_state_open(dirs.items[i], STORE_READ, &state, err) &&
             state_copy_export(&state, output.fd, output.path, err);
        capture_state_close(&state);
    }
    strings_free(&dirs);
    return output_close(&output, ok, err);
}

static bool for_each_folder(const struct invocation *invocation,
                            bool (*act)(const char *dir, struct error *err), struct error *err)
{
    struct strings dirs = {0};
    bool ok = folders_some(invocation, FOLDERS_OF_CAPTURE_OR_RUN, &dirs, err);
    for (size_t i = 0; ok && i < dirs.count; i++)
        ok = act(dirs.items[i], err);
    strings_free(&dirs);
    return ok;
}

static bool verify_state(const struct invocation *invocation, struct error *err)
{
    return for_each_folder(invocation, capture_state_verify_folder, err);
}

static bool compact_state(const struct invocation *invocation, struct error *err)
{
    return for_each_folder(invocation, state_copy_compact, err);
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
    char *dir = NULL;
    bool ok = folders_one(invocation, &dir, err) && read_secret(options, &secret, err) &&
              capture_state_open(dir, STORE_READ, &state, err) && output_open(options, &output, err);
    if (ok && isatty(output.fd))
        ok = error_set(err, ERROR_USAGE, "a backup is not for a terminal; pipe it, or give --output FILE");
    ok = ok && state_copy_back_up(&state, output.fd, buffer_bytes(&secret), err);
    capture_state_close(&state);
    buffer_free(&secret);
    free(dir);
    return output_close(&output, ok, err);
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
    struct state_restore restore = {.root = options_text(options, OPTION_STATE),
                                    .stream = options_stream(options),
                                    .replaces = options_flag(options, OPTION_YES),
                                    .resyncs = !options_flag(options, OPTION_NO_RESYNC),
                                    .check_name = options_check_stream};
    bool ok =
        read_secret(options, &secret, err) && state_copy_restore(&restore, fd, buffer_bytes(&secret), err);
    if (fd != STDIN_FILENO)
        close(fd);
    buffer_free(&secret);
    return ok;
}

bool command_state(const struct invocation *invocation, struct error *err)
{
    static const char *const names[] = {"export", "verify", "compact", "backup", "restore", NULL};
    static const struct {
        command_function *run;
        size_t most_operands;
    } actions[] = {
        {export_state, 1}, {verify_state, 1}, {compact_state, 1}, {back_up_state, 1}, {restore_state, 2}};
    const struct strings *operands = &invocation->operands;
    int action = operands->count ? text_find(names, bytes_of(operands->items[0])) : -1;
    if (action >= 0 && operands->count <= actions[action].most_operands)
        return actions[action].run(invocation, err);
    error_set(
        err, ERROR_USAGE,
        "state takes one of export, verify, compact, backup and restore, and only restore takes a file");
    return error_hint(err, "for example: %s", command_specs[COMMAND_STATE].example);
}
