/* Modules: shared objects that keep a large library out of the program until it is needed. */
#pragma once

#include "base/error.h"

/* Gives the table of calls that snapcdc-NAME.so exports as NAME_module. It stays loaded, and any thread may
 * ask. A module that is missing or cannot be loaded is ERROR_SYSTEM, and the caller adds the hint. */
bool module_load(const char *name, const void **calls, struct error *err);
