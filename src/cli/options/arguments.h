/* The command line and the environment, each as a option set of options. Failure is ERROR_USAGE. */
#pragma once

#include "cli/options/option_set.h"

bool arguments_read(enum command command, int count, char *const *args, struct option_set *flags,
                    struct strings *operands, struct error *err);

/* Only warns of an unknown SNAPCDC_ variable, since Kubernetes sets some for a service of that name. */
bool arguments_read_environment(enum command command, struct option_set *set, struct error *err);
