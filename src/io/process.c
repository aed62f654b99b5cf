#include "io/process.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "base/stop.h"

static int spawn_shell(const char *command, const struct pipefail *pipefail, int fd, int as_fd, pid_t *pid)
{
    char *argv[] = {"sh", "-c", pipefail->script ? pipefail->script : (char *)command, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t all, none;
    sigfillset(&all);
    sigemptyset(&none);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fd, as_fd);
    if (pipefail->script)
        posix_spawn_file_actions_adddup2(&actions, pipefail->fd, pipefail->script_fd);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
    int failure = posix_spawn(pid, "/bin/sh", &actions, &attributes, argv, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

static bool spawn_with_pipe(const char *command, enum process_pipe direction, struct process *process,
                            struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_errno(err, "cannot make a pipe");
    int theirs = direction == PROCESS_READ_OUTPUT ? STDOUT_FILENO : STDIN_FILENO;
    int failure = spawn_shell(command, &process->pipefail, ends[theirs], theirs, &process->pid);
    close(ends[theirs]);
    process->fd = ends[1 - theirs];
    if (!failure)
        return true;
    close(process->fd);
    errno = failure;
    return error_errno(err, "cannot start /bin/sh");
}

bool process_start(struct shell_command command, enum process_pipe direction, struct process *process,
                   struct error *err)
{
    *process =
        (struct process){.must_read_all = direction == PROCESS_WRITE_INPUT && !command.last_status_only};
    if ((command.last_status_only || pipefail_prepare(command.text, &process->pipefail, err)) &&
        spawn_with_pipe(command.text, direction, process, err))
        return true;
    pipefail_free(&process->pipefail);
    *process = (struct process){0};
    return false;
}

/* The process is not reaped here, so its id cannot be reused yet. */
static bool has_ended(const struct process *process)
{
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)process->pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid;
}

static bool has_unread_input(const struct process *process)
{
    int bytes = 0;
    return ioctl(process->fd, FIONREAD, &bytes) == 0 && bytes > 0;
}

static bool has_read_all_or_ended(const struct process *process)
{
    return !has_unread_input(process) || has_ended(process);
}

/* A blocking wait would miss a stop request whose signal went to another thread. */
static bool await(bool (*condition)(const struct process *), const struct process *process, struct error *err)
{
    for (int64_t waited_ms = 0; !condition(process);) {
        int64_t pause_ms = MIN_OF(1 + waited_ms / 16, STOP_CHECK_MS);
        if (!stop_sleep(pause_ms, err))
            return false;
        waited_ms += pause_ms;
    }
    return true;
}

static bool reap(struct process *process, struct error *err)
{
    int status = 0;
    pid_t reaped = waitpid(process->pid, &status, 0);
    process->pid = 0;
    if (reaped < 0)
        return error_errno(err, "cannot wait for the command");
    if (WIFSIGNALED(status))
        return error_set(err, ERROR_SYSTEM, "the command was ended by signal %d", WTERMSIG(status));
    return !status || error_set(err, ERROR_SYSTEM, "the command exited with status %d", WEXITSTATUS(status));
}

bool process_finish(struct process *process, struct error *err)
{
    /* A write succeeds as long as the pipe has room, and only an open pipe can tell what is left in it. */
    bool ok = !process->must_read_all || await(has_read_all_or_ended, process, err);
    bool left_input = process->must_read_all && has_unread_input(process);
    if (ok) {
        close(process->fd);
        process->fd = -1;
    }
    ok = ok && await(has_ended, process, err) && reap(process, err) &&
         pipefail_check(&process->pipefail, err) &&
         (!left_input || error_set(err, ERROR_SYSTEM,
                                   "the command exited with status 0, but did not read all of its input"));
    process_abandon(process);
    return ok;
}

/* A process group would be simpler, but would take the terminal away from a command that asks for a password.
 * A stopped process starts no other and reaps none, so the ids of its children stay theirs. */
static void stop_tree(pid_t pid, struct buffer *pids)
{
    kill(pid, SIGSTOP);
    buffer_add(pids, &pid, sizeof pid);
    char *pattern = memory_format("/proc/%d/task/*/children", pid), *word = NULL;
    size_t capacity = 0;
    glob_t lists = {0};
    glob(pattern, 0, NULL, &lists);
    for (size_t i = 0; i < lists.gl_pathc; i++) {
        FILE *list = fopen(lists.gl_pathv[i], "re");
        for (pid_t child; list && getdelim(&word, &capacity, ' ', list) > 0;)
            if ((child = (pid_t)strtol(word, NULL, 10)) > 0)
                stop_tree(child, pids);
        if (list)
            fclose(list);
    }
    globfree(&lists);
    free(word);
    free(pattern);
}

/* All are stopped before any is killed. Otherwise one could see its pipe close and treat that as the normal
 * end of its input. */
static void kill_tree(pid_t root)
{
    struct buffer pids = {0};
    stop_tree(root, &pids);
    for (pid_t pid; pids.size;) {
        pids.size -= sizeof pid;
        memcpy(&pid, pids.data + pids.size, sizeof pid);
        kill(pid, SIGKILL);
    }
    buffer_free(&pids);
}

void process_abandon(struct process *process)
{
    pipefail_free(&process->pipefail);
    if (!process->pid)
        return;
    kill_tree(process->pid);
    if (process->fd >= 0)
        close(process->fd);
    waitpid(process->pid, NULL, 0);
    process->pid = 0;
}
