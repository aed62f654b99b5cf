/* Files, standard input or a command's output, as one snapshot in any format. */
#pragma once

#include "codec/input.h"
#include "codec/source.h"
#include "io/process.h"

/* A path may be "-". One that cannot be opened is ERROR_USAGE. The arguments outlive the source. */
bool files_open(const struct strings *paths, const struct input_options *options, struct source **out,
                struct error *err);

/* If the command fails, the source fails with ERROR_INPUT. */
bool files_open_command(struct shell_command command, const struct input_options *options,
                        struct source **out, struct error *err);
