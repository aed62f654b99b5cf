/* Modules: shared objects that keep a large library out of the program until it is needed. */
#pragma once

#include "base/error.h"

/* Gives the table of calls that snapcdc-NAME.so exports as NAME_module. It stays loaded, and any thread may
 * ask. A module that is missing or cannot be loaded is ERROR_SYSTEM, and the caller adds the hint. */
bool module_load(const char *name, const void **calls, struct error *err);

/* Loads one of the system's libraries and finds its functions. `names` ends in NULL, and `functions` is a
 * struct with a pointer for each. `package` is what to install if it is missing. */
bool module_load_library(const char *file, const char *package, const char *const *names, void *functions,
                         struct error *err);

#define MODULE_FUNCTION_POINTER(name) __typeof__(name) *(name);
#define MODULE_FUNCTION_NAME(name) #name,
