#include "base/fault.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#ifdef SNAPCDC_FAULTS
void fault_point(const char *name)
{
    static atomic_long passes;
    const char *wanted = getenv("FAULT_POINT");
    size_t size = strlen(name);
    if (!wanted || strcspn(wanted, ":") != size || strncmp(wanted, name, size) != 0)
        return;
    if (++passes >= (wanted[size] ? strtol(wanted + size + 1, NULL, 10) : 1))
        raise(SIGKILL);
}

bool fault_is_planted(const char *name)
{
    const char *wanted = getenv("PLANTED_FAULT");
    return wanted && strcmp(wanted, name) == 0;
}
#endif
