/* The command line and the environment, each as a layer of options. Failure is ERROR_USAGE. */
#pragma once

#include "cli/layer.h"

bool arguments_read(enum command command, int count, char *const *args, struct layer *flags,
                    struct strings *operands, struct error *err);

/* Only warns of an unknown SNAPCDC_ variable, since Kubernetes sets some for a service of that name. */
bool arguments_read_environment(enum command command, struct layer *layer, struct error *err);
