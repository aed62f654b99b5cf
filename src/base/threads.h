/* Running one job on several cores. */
#pragma once

#include <stddef.h>

/* The cores that this process may use, by its affinity and its cgroup's quota. */
size_t threads_available(void);

/* Calls work(context, 0) on this thread and work(context, 1...) on up to count - 1 others, and
 * waits for all. Fewer may run, so the work must be shared out as it is asked for. */
void threads_run(size_t count, void (*work)(void *context, size_t thread), void *context);
