/* Warnings for options that cannot have an effect with the others given. */
#pragma once

#include "cli/options/options.h"

/* Only for flags: a config file and the environment rightly hold options for other commands. An option
 * that has an effect on any one of the streams gets no warning. */
void unused_options_warn(const struct invocation *invocation);
