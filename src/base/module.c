#include "base/module.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

bool module_load(const char *name, const void **calls, struct error *err)
{
    char folder[PATH_MAX] = "";
    if (readlink("/proc/self/exe", folder, sizeof folder - 1) <= 0)
        return error_errno(err, "cannot find the program's folder, which holds its %s module", name);
    *strrchr(folder, '/') = '\0';

    /* A build keeps modules beside the program, and an installation under lib. */
    char *path = memory_format("%s/snapcdc-%s.so", folder, name);
    if (!file_exists(path)) {
        free(path);
        path = memory_format("%s/../lib/snapcdc/snapcdc-%s.so", folder, name);
    }
    char *symbol = memory_format("%s_module", name);
    void *library = dlopen(path, RTLD_LAZY);
    *calls = library ? dlsym(library, symbol) : NULL;
    free(symbol);
    free(path);
    return *calls || error_set(err, ERROR_SYSTEM, "cannot load the %s module: %s", name, dlerror());
}

bool module_load_library(const char *file, const char *package, const char *const *names, void *functions,
                         struct error *err)
{
    void *library = dlopen(file, RTLD_NOW | RTLD_NODELETE);
    for (size_t i = 0; library && names[i]; i++) {
        void *function = dlsym(library, names[i]);
        memcpy((void **)functions + i, &function, sizeof function);
        if (!function)
            library = NULL;
    }
    if (library)
        return true;
    error_put(err, ERROR_SYSTEM, "cannot load %s", dlerror());
    return error_hint(err, "install it; Debian's package is %s", package);
}
