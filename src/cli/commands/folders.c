#include "cli/commands/folders.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "capture/state_folder.h"

/* A cache of `run` is STREAM@ and more. */
static bool is_wanted(const char *name, const char *stream, enum folder_kinds kinds)
{
    struct bytes own = {name, strcspn(name, "@")};
    return name[0] != '.' && (kinds == FOLDERS_OF_CAPTURE_OR_RUN || !name[own.size]) &&
           (!stream || bytes_equal(own, bytes_of(stream)));
}

static void note_failure(const char *path, struct error *failure)
{
    if (errno != ENOENT && errno != ENOTDIR)
        error_put_errno(failure, "cannot look at %s", path);
}

static bool is_there(const char *path, struct error *failure)
{
    if (access(path, F_OK) == 0)
        return true;
    note_failure(path, failure);
    return false;
}

/* A folder that cannot be looked into, such as lost+found, is passed over and noted in *failure. */
static void list(const struct invocation *invocation, enum folder_kinds kinds, struct strings *out,
                 struct error *failure)
{
    for (size_t s = 0; s < invocation->stream_count; s++) {
        const struct options *options = invocation->streams[s];
        const char *root = options_text(options, OPTION_STATE);
        struct dirent **entries = NULL;
        int count = root ? scandir(root, &entries, NULL, alphasort) : 0;
        if (count < 0)
            note_failure(root, failure);
        for (int i = 0; i < count; i++) {
            char *lock = memory_format("%s/%s/lock", root, entries[i]->d_name),
                 *data = memory_format("%s/%s/data.mdb", root, entries[i]->d_name);
            if (is_wanted(entries[i]->d_name, options_stream(options), kinds) &&
                (is_there(lock, failure) || is_there(data, failure)))
                strings_add(out, (struct bytes){lock, strlen(lock) - strlen("/lock")});
            free(lock);
            free(data);
            free(entries[i]);
        }
        free(entries);
    }
}

void folders_list(const struct invocation *invocation, enum folder_kinds kinds, struct strings *out)
{
    list(invocation, kinds, out, &(struct error){0});
}

bool folders_some(const struct invocation *invocation, enum folder_kinds kinds, struct strings *out,
                  struct error *err)
{
    const struct options *options = invocation->streams[0];
    const char *root = options_text(options, OPTION_STATE), *stream = options_stream(options);
    if (!root && invocation->command != COMMAND_STATE)
        return error_set(err, ERROR_USAGE,
                         "%s needs --state DIR for a stream of `capture`, or --brokers for one of `run`",
                         command_specs[invocation->command].name);
    if (!options_require(options, OPTION_STATE, err))
        return false;
    err->kind = ERROR_NONE;
    list(invocation, kinds, out, err);
    if (out->count || err->kind != ERROR_NONE)
        return out->count > 0;
    error_set(err, ERROR_USAGE, "there is no state%s%s in %s", stream ? " of stream " : "",
              stream ? stream : "", root);
    return error_hint(
        err, "give the --state and --stream that `capture` was given; a stream of `run` needs --brokers");
}

bool folders_one(const struct invocation *invocation, char **dir, struct error *err)
{
    struct strings found = {0};
    const struct options *options;
    bool ok = invocation_one_stream(invocation, &options, err) &&
              folders_some(invocation, FOLDERS_OF_CAPTURE, &found, err);
    if (ok && found.count > 1) {
        ok = error_set(err, ERROR_USAGE, "%s holds %zu streams", options_text(options, OPTION_STATE),
                       found.count);
        error_put_hint(err, "pick one, as with --stream %s", capture_state_stream(found.items[0]));
    }
    *dir = ok ? memory_string(found.items[0]) : NULL;
    strings_free(&found);
    return ok;
}
