/* The last published entry of every key, and one note beside them, in LMDB.
 *
 * For `run` this is a cache of the state topic: commit here only after Kafka has
 * committed. A store is used by one thread at a time, but for its cursors.
 * Damage to the file, of any kind, is ERROR_DAMAGED and never a signal. After a
 * failed write the store can only be closed. */
#pragma once

#include "diff/entry.h"

enum store_mode {
    STORE_DURABLE, /* a commit survives a power cut */
    STORE_CACHE,   /* no syncing: a power cut may lose commits, or show as damage */
    STORE_READ,    /* creates and changes nothing; a missing store reads as empty */
};

struct store;

/* The member of a store's note that only `run` writes, and so tells its cache from the state of `capture`. */
#define NOTE_STATE_OFFSET "state_offset"

/* Creates the directory and an empty store if need be, and locks it: ERROR_LOCKED if
 * another process has it. A newer format is ERROR_STATE. The caller owns *out. */
bool store_open(const char *dir, enum store_mode mode, struct store **out, struct error *err);

/* Drops what is not committed. Accepts NULL. */
void store_close(struct store *store);

/* Removes the store in `dir`, damaged or not, unless it is locked. */
bool store_destroy(const char *dir, struct error *err);

/* Moves the closed store in `by_dir` over the one in `dir`, in one step, unless that is locked.
 * First removes the files that went with the old one. */
bool store_replace(const char *dir, const char *by_dir, char *const *old_files, size_t count,
                   struct error *err);

/* The last commit's note, borrowed until the next commit. No bytes in a new store. */
struct bytes store_note(const struct store *store);

/* In any order and any number, within a few MiB of memory; the last change to a key wins.
 * Ascending positions are fastest. Nothing shows until the commit. */
bool store_put(struct store *store, const struct entry *entry, struct error *err);
bool store_remove(struct store *store, struct position at, struct error *err);

struct plan_item;

/* Makes the change that a plan's item calls for, if any, and updates the checksum. */
bool store_apply(struct store *store, const struct plan_item *item, struct state_checksum *state_checksum,
                 struct error *err);

/* Atomically, however many changes there are. */
bool store_commit(struct store *store, struct bytes note, struct error *err);

/* Compacts the sorted runs of past commits, if there are enough. Call it between snapshots. */
bool store_compact_if_due(struct store *store, struct error *err);

/* Writes the committed entries to a new file, so that no replaced or removed one is left in a free page. */
bool store_compact(struct store *store, struct error *err);

/* Frees nearly all of its memory until it is next used. It stays locked. Close its cursors first. */
void store_release_memory(struct store *store);

/* The committed entries. Close its cursors before the next change. */
struct reference *store_reference(struct store *store);

/* Each reads every committed entry, in order, and so the records of scopes too. */
typedef bool entry_function(void *context, const struct entry *entry, struct error *err);
bool store_each(struct store *store, entry_function *visit, void *context, struct error *err);
bool store_checksum(struct store *store, struct state_checksum *state_checksum, struct error *err);
