#include "io/pipefail.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"

enum { NO_MATCH_STATUS = 1, SIGPIPE_STATUS = 128 + SIGPIPE };

/* The function returns its second argument, and `&& :` hides that from `set -e`, so a stage sees the `$?`
 * that it would have. The stage has a subshell of its own, since it may `exec` or set traps. Nothing adds a
 * line, which keeps the numbers in the shell's messages, and the calls can stand between backquotes. */
#define PROLOGUE "snapcdc_stage() { trap \"command echo $1 \\$? >&%d\" EXIT; return \"$2\"; }; "
#define BEFORE_STAGE " ( snapcdc_stage %zu $? && :; ( "
#define AFTER_STAGE " ) ) "

static bool counts(const struct shell_stage *stage)
{
    return stage->number && !stage->is_handled;
}

static bool is_watched(const struct shell_stage *stage)
{
    return counts(stage) || stage->ends_stage != SHELL_NO_STAGE;
}

static bool uses_fd(const char *command, int fd)
{
    const char digit = (char)('0' + fd);
    for (const char *c = strchr(command, digit); c; c = strchr(c + 1, digit))
        if (c[1] == '<' || c[1] == '>' || (c > command && c[-1] == '&'))
            return true;
    int flags = fcntl(fd, F_GETFD);
    return flags >= 0 && !(flags & FD_CLOEXEC);
}

/* /bin/sh can redirect only descriptors 0 to 9, and scripts mostly use the lowest and highest of those. */
static bool choose_fd(const char *command, int *out, struct error *err)
{
    static const int choices[] = {7, 6, 8, 5, 9, 4, 3};
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        *out = choices[i];
        if (!uses_fd(command, *out))
            return true;
    }
    return error_set(
        err, ERROR_USAGE,
        "the command uses or inherits all file descriptors from 3 to 9, and watching its pipelines "
        "takes one; leave one free, or pass --pipefail off");
}

struct insertion {
    size_t offset;
    size_t stage;
    bool opens;
};

/* Where wrappers open at the same offset, the inner stage, which has the lower index, goes last. The text
 * that closes a wrapper is always the same, so its order does not matter. */
static int compare_insertions(const void *left, const void *right)
{
    const struct insertion *a = left, *b = right;
    if (a->offset != b->offset)
        return a->offset < b->offset ? -1 : 1;
    return (a->stage < b->stage) - (a->stage > b->stage);
}

static char *write_script(const char *command, const struct shell_scan *scan, int script_fd)
{
    struct insertion *insertions = memory_new(2 * scan->count, sizeof *insertions);
    size_t count = 0, copied = 0;
    for (size_t i = 0; i < scan->count; i++) {
        if (!is_watched(&scan->stages[i]))
            continue;
        insertions[count++] = (struct insertion){scan->stages[i].start, i, true};
        insertions[count++] = (struct insertion){scan->stages[i].end, i, false};
    }
    qsort(insertions, count, sizeof *insertions, compare_insertions);
    struct buffer script = {0};
    buffer_format(&script, PROLOGUE, script_fd);
    for (const struct insertion *at = insertions; at < insertions + count; copied = at++->offset) {
        buffer_add(&script, command + copied, at->offset - copied);
        if (at->opens)
            buffer_format(&script, BEFORE_STAGE, at->stage);
        else
            buffer_add_string(&script, AFTER_STAGE);
    }
    buffer_add_string(&script, command + copied);
    free(insertions);
    return buffer_string(&script);
}

bool pipefail_prepare(const char *command, struct pipefail *out, struct error *err)
{
    *out = (struct pipefail){0};
    if (!strchr(command, '|'))
        return true;
    if (!shell_scan(command, &out->scan)) {
        log_warning("the command is not POSIX shell syntax, so a failure inside a pipeline cannot be seen; "
                    "--pipefail off accepts that");
        return true;
    }
    size_t watched = 0;
    for (size_t i = 0; i < out->scan.count; i++)
        watched += is_watched(&out->scan.stages[i]);
    if (!watched)
        return true;
    if (!choose_fd(command, &out->script_fd, err))
        return false;
    out->script = write_script(command, &out->scan, out->script_fd);
    out->fd = memfd_create("pipefail", MFD_CLOEXEC);
    return (out->fd >= 0 && fcntl(out->fd, F_SETFL, O_APPEND) == 0) ||
           error_errno(err, "cannot make a file for the statuses of the command's pipelines");
}

/* `lines` has the index and status of each stage, in the order in which they ended. */
static bool check_statuses(const struct shell_scan *scan, const char *lines, struct error *err)
{
    bool *ended_with_no_match = memory_new(scan->count, sizeof(bool)), ok = true;
    for (char *rest; ok; lines = rest) {
        size_t index = strtoul(lines, &rest, 10);
        if (rest == lines || index >= scan->count)
            break;
        long status = strtol(rest, &rest, 10);
        const struct shell_stage *stage = &scan->stages[index];
        bool is_no_match = status == NO_MATCH_STATUS && (stage->is_grep || ended_with_no_match[index]);
        ended_with_no_match[index] = false;
        if (stage->ends_stage != SHELL_NO_STAGE)
            ended_with_no_match[stage->ends_stage] = is_no_match;
        if (counts(stage) && status && status != SIGPIPE_STATUS && !is_no_match)
            ok = error_set(err, ERROR_SYSTEM,
                           "stage %zu of a pipeline, at character %zu of the command, exited with status %ld "
                           "(--pipefail off looks at the last status alone)",
                           stage->number, stage->start + 1, status);
    }
    free(ended_with_no_match);
    return ok;
}

bool pipefail_check(const struct pipefail *pipefail, struct error *err)
{
    static const char name[] = "the statuses of the command's pipelines";
    struct stat status;
    if (!pipefail->script)
        return true;
    if (fstat(pipefail->fd, &status) != 0)
        return error_errno(err, "cannot read %s", name);
    char *lines = memory_new((size_t)status.st_size + 1, 1);
    bool ok = file_read_at(pipefail->fd, name, 0, lines, (size_t)status.st_size, err) &&
              check_statuses(&pipefail->scan, lines, err);
    free(lines);
    return ok;
}

void pipefail_free(struct pipefail *pipefail)
{
    if (pipefail->script && pipefail->fd >= 0)
        close(pipefail->fd);
    free(pipefail->script);
    free(pipefail->scan.stages);
    *pipefail = (struct pipefail){0};
}
