/* Deleting a stream's folder: the state of `capture`, or a cache of `run`. */
#pragma once

#include "base/error.h"

/* ERROR_LOCKED if a process has the folder. */
bool capture_remove_check(const char *dir, struct error *err);

/* Works on a damaged state too. Files that snapcdc did not make stay, and so then does the folder. */
bool capture_remove(const char *dir, struct error *err);
