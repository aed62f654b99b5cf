/* A user's shell command, with a pipe to or from it. Nothing is ever spliced into the command. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

enum process_pipe { PROCESS_READ_OUTPUT, PROCESS_WRITE_INPUT };

struct process {
    pid_t pid;
    int fd;
};

bool process_start(const char *command, enum process_pipe direction, struct process *process,
                   struct error *err);

/* Closes the pipe and waits. Any end but status 0 is an ERROR_SYSTEM that names the
 * status and not the command, which may hold a secret. */
bool process_finish(struct process *process, struct error *err);

/* Kills the command before it can see the end of its input. Accepts a finished or zeroed process. */
void process_abandon(struct process *process);
