/* One LMDB file, made safe to use when it is damaged.
 *
 * LMDB trusts its file: a cut one raises SIGBUS and a changed page can crash it. Every call
 * here turns that into ERROR_DAMAGED, and values are copied out for the caller to verify.
 * No transaction outlives a call. The caller keeps other processes away, and reads, from
 * any thread, only while nothing writes. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

enum datafile_mode { DATAFILE_SYNCED, DATAFILE_UNSYNCED, DATAFILE_READ_ONLY };

struct datafile;

bool datafile_open(const char *path, enum datafile_mode mode, struct datafile **out, struct error *err);
void datafile_close(struct datafile *datafile); /* accepts NULL */

/* Frees LMDB's few MiB of bookkeeping until the next call, which opens the file again. */
void datafile_release_memory(struct datafile *datafile);

/* Copies the first record at or after `from`. If there is none, `key` is left empty. */
bool datafile_find(struct datafile *datafile, struct bytes from, struct buffer *key, struct buffer *value,
                   struct error *err);

/* Stores keys and values in one transaction. `records` is as buffer_add_sized() writes them. */
bool datafile_put(struct datafile *datafile, struct bytes records, struct error *err);

/* Removes the keys from `from` up to but not including `to`. */
bool datafile_remove(struct datafile *datafile, struct bytes from, struct bytes to, struct error *err);

bool datafile_sync(struct datafile *datafile, struct error *err);

/* Starts an ERROR_DAMAGED that names the file, with the remedy. */
bool datafile_damaged(const char *path, const char *cause, struct error *err);
const char *datafile_path(const struct datafile *datafile);
