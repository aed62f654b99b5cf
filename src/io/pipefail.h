/* Learns the exit status of every stage of a shell command's pipelines, and leaves its flow as it is.
 *
 * A shell's own pipefail changes what runs: `a | head && b` would skip `b`. So each stage is put in a
 * subshell that passes its status on unchanged, and also writes it to a file that the shell inherits. */
#pragma once

#include "base/error.h"
#include "io/shell_scan.h"

struct pipefail {
    char *script;  /* to run in place of the command; NULL if it has no stage to watch */
    int fd;        /* the file of statuses */
    int script_fd; /* the number under which the script must inherit that file */
    struct shell_scan scan;
};

/* The caller frees *out, even on failure. */
bool pipefail_prepare(const char *command, struct pipefail *out, struct error *err);

/* After the script has ended: ERROR_SYSTEM if a stage failed. Death by SIGPIPE is no failure, nor is a grep
 * that found nothing, nor the status of a last stage that the command acts on, as in `a | b || c`. */
bool pipefail_check(const struct pipefail *pipefail, struct error *err);

void pipefail_free(struct pipefail *pipefail); /* accepts a zeroed struct */
