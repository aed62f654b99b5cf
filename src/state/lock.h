/* The file that keeps a second process out of a state folder.
 *
 * It also holds the number of the last commit, which the datafile must have reached.
 * A damaged LMDB file can silently open at its previous commit, or as empty. */
#pragma once

#include <stdint.h>

#include "base/error.h"

enum lock_mode { LOCK_TO_WRITE, LOCK_TO_READ };

/* Close *fd to unlock. To read, a missing file is not made, and *fd is -1. */
bool lock_take(const char *dir, enum lock_mode mode, int *fd, struct error *err);

/* 0 if it is not known. */
uint64_t lock_generation(int fd);

/* Best effort, and not synced: an older number is still true. */
void lock_note_generation(int fd, uint64_t generation);
