/* Whole reads and writes, and durable renames. `name` is only for messages. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Fails with ERROR_STOPPED if a stop request interrupts it, as does file_read(). */
bool file_write(int fd, const char *name, struct bytes data, struct error *err);
bool file_write_at(int fd, const char *name, uint64_t offset, struct bytes data, struct error *err);

/* Reads until `size` bytes have come or the input ends, and sets *got. */
bool file_read(int fd, const char *name, void *to, size_t size, size_t *got, struct error *err);

/* Reads exactly `size` bytes. */
bool file_read_at(int fd, const char *name, uint64_t offset, void *to, size_t size, struct error *err);

/* Fails with errno's cause, for a path that the user gave: ERROR_USAGE, unless the system is at fault. */
bool file_cannot_open(const char *path, struct error *err);

/* Appends a small file that an option names. A wrong path or a larger file is ERROR_USAGE. */
bool file_load(const char *path, size_t limit_bytes, struct buffer *out, struct error *err);

/* Appends to a file, creating it if need be, and syncs it. */
bool file_append(const char *path, struct bytes data, struct error *err);

/* Succeeds on pipes and terminals, which have nothing to sync. */
bool file_sync(int fd, const char *name, struct error *err);

/* After writing from `start` to `end`: sets each MiB that this completes on its way to the disk, so that
 * file_sync() has less to wait for. */
void file_hurry(int fd, uint64_t start, uint64_t end);

/* Each syncs the directory. A file to remove may be missing. */
bool file_rename(const char *from, const char *to, struct error *err);
bool file_remove(const char *path, struct error *err);

/* Gives `path` this content, whole or not at all, by way of the file `draft`. */
bool file_replace(const char *path, const char *draft, struct bytes data, struct error *err);

/* Also true if that cannot be told, so that using the path reports why. */
bool file_exists(const char *path);

/* It exists and is no plain file, as /dev/stdout or a named pipe. */
bool file_is_special(const char *path);

/* With its parents. */
bool file_make_directory(const char *path, struct error *err);

/* Best effort, for scratch folders. Does not follow links. */
void file_remove_tree(const char *path);

/* A file in `dir` that has no name, and so vanishes when closed. */
bool file_temporary(const char *dir, int *fd, struct error *err);

/* $TMPDIR, or /tmp. */
const char *file_scratch_directory(void);

/* Raises the limit on open files as far as it goes. Each stream of a service keeps some, and the usual is
 * 1024. */
void file_raise_limit(void);
