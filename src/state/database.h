/* One LMDB file, made safe to use when it is damaged.
 *
 * LMDB trusts its file: a cut one raises SIGBUS and a changed page can crash it. Every call
 * here turns that into ERROR_DAMAGED, and values are copied out for the caller to verify.
 * No transaction outlives a call. The caller keeps other processes away, and reads, from
 * any thread, only while nothing writes. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

enum database_mode { DATABASE_SYNCED, DATABASE_UNSYNCED, DATABASE_READ_ONLY };

struct database;

bool database_open(const char *path, enum database_mode mode, struct database **out, struct error *err);
void database_close(struct database *database); /* accepts NULL */

/* Copies the first record at or after `from`. If there is none, `key` is left empty. */
bool database_find(struct database *database, struct bytes from, struct buffer *key, struct buffer *value,
                   struct error *err);

/* Stores keys and values in one transaction. `records` is as buffer_add_sized() writes them. */
bool database_put(struct database *database, struct bytes records, struct error *err);

/* Removes the keys from `from` up to but not including `to`. */
bool database_remove(struct database *database, struct bytes from, struct bytes to, struct error *err);

bool database_sync(struct database *database, struct error *err);

/* Starts an ERROR_DAMAGED that names the file, with the remedy. */
bool database_damaged(const char *path, const char *cause, struct error *err);
const char *database_path(const struct database *database);
