/* A user's command in /bin/sh, with a pipe to or from it. No data is ever spliced into the command. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "io/pipefail.h"

struct shell_command {
    const char *text;
    bool last_status_only; /* --pipefail off */
    int64_t timeout_ms;    /* for reading its output as a byte stream; 0 for none */
};

enum process_pipe { PROCESS_READ_OUTPUT, PROCESS_WRITE_INPUT };

struct process {
    pid_t pid;
    int fd;
    bool must_read_all;
    struct pipefail pipefail;
};

bool process_start(struct shell_command command, enum process_pipe direction, struct process *process,
                   struct error *err);

/* Closes the pipe and waits. Any end but status 0 is an ERROR_SYSTEM that names the status and not the
 * command, which may hold a secret. Unless `last_status_only`, so are a failed stage of a pipeline, and
 * input that was left in the pipe. */
bool process_finish(struct process *process, struct error *err);

/* Kills the command, with the processes under it, before they can see the end of their input. Accepts a
 * finished or zeroed process. */
void process_abandon(struct process *process);
