/* The record that ends a zip archive. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* Gives the size of the file and the number of members that the record states. ERROR_INPUT unless the record
 * describes the whole file. libarchive does not check that: of two archives joined end to end it reads only
 * the second, and of a cut archive that stores another it reads the inner one. */
bool zip_end_read(int fd, const char *name, uint64_t *file_bytes, uint64_t *members, struct error *err);
