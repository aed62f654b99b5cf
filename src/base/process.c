#include "base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/stop.h"

static int spawn_shell(const char *command, int fd, int as_fd, pid_t *pid)
{
    char *argv[] = {"sh", "-c", (char *)command, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t all, none;
    sigfillset(&all);
    sigemptyset(&none);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fd, as_fd);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
    int failure = posix_spawn(pid, "/bin/sh", &actions, &attributes, argv, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

bool process_start(const char *command, enum process_pipe direction, struct process *process,
                   struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_errno(err, "cannot make a pipe");
    int theirs = direction == PROCESS_READ_OUTPUT ? STDOUT_FILENO : STDIN_FILENO;
    int failure = spawn_shell(command, ends[theirs], theirs, &process->pid);
    close(ends[theirs]);
    process->fd = ends[1 - theirs];
    if (!failure)
        return true;
    close(process->fd);
    *process = (struct process){0};
    errno = failure;
    return error_errno(err, "cannot start /bin/sh");
}

bool process_finish(struct process *process, struct error *err)
{
    int status = 0;
    close(process->fd);
    process->fd = -1;
    while (waitpid(process->pid, &status, 0) < 0) {
        if (errno != EINTR)
            return error_errno(err, "cannot wait for the command");
        if (!stop_check(err)) {
            process_abandon(process);
            return false;
        }
    }
    process->pid = 0;
    if (WIFSIGNALED(status))
        return error_set(err, ERROR_SYSTEM, "the command was ended by signal %d", WTERMSIG(status));
    return !status || error_set(err, ERROR_SYSTEM, "the command exited with status %d", WEXITSTATUS(status));
}

void process_abandon(struct process *process)
{
    if (!process->pid)
        return;
    kill(process->pid, SIGKILL);
    if (process->fd >= 0)
        close(process->fd);
    waitpid(process->pid, NULL, 0);
    process->pid = 0;
}
