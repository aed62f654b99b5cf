/* Crashes on demand, in test builds only.
 *
 * With FAULT_POINT=NAME or NAME:N in the environment, the process kills itself
 * the first or the Nth time it passes fault_point("NAME"). */
#pragma once

#ifdef SNAPCDC_FAULTS
void fault_point(const char *name);
#else
#define fault_point(name) ((void)0)
#endif
