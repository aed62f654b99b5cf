/* The commands' entry points. A failure's kind decides the exit status, and main prints it. */
#pragma once

#include "cli/options/options.h"

typedef bool command_function(const struct invocation *invocation, struct error *err);

command_function command_run, command_send, command_capture, command_diff, command_apply, command_tail,
    command_state, command_check, command_demo;

/* On the state of `capture`, in a directory. */
command_function local_status, local_held, local_approve, local_reset, local_remove;

/* On the state of `run`, in Kafka. */
command_function cluster_status, cluster_held, cluster_approve, cluster_reset, cluster_remove;

/* Whether a control command is meant for a local state. */
bool local_is_meant(const struct invocation *invocation);

/* Whether `apply` is meant for a topic, and not for files or standard input. */
bool apply_reads_topic(const struct invocation *invocation);

/* Runs a whole command line; args[0] is the command's name. */
bool command_execute(int count, char *const *args, struct error *err);
