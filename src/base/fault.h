/* Crashes on demand, in test builds only.
 *
 * With FAULT_POINT=NAME or NAME:N in the environment, the process kills itself
 * the first or the Nth time it passes fault_point("NAME"). */
#pragma once

#include <stdbool.h>

#ifdef SNAPCDC_FAULTS
void fault_point(const char *name);

/* Whether PLANTED_FAULT=NAME asks for a mistake, to show that a test finds it. */
bool fault_is_planted(const char *name);
#else
#define fault_is_planted(name) false
#define fault_point(name) ((void)0)
#endif
