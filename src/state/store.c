/* A snapshot changes a few keys all over the order, and in a plain B-tree of keys that dirties
 * most of the pages. So entries are packed into sorted runs, and changes are appended as a
 * new, small sorted run. Once the later sorted runs are a quarter of the first, all are compacted into a new
 * file. No block is ever changed, so a commit of any size is one write of the manifest. */
#include "state/store.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fault.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/stop.h"
#include "diff/plan.h"
#include "state/lock.h"
#include "state/manifest.h"
#include "state/merge_cursor.h"

enum { PENDING_BYTES = 4 * 1024 * 1024, COMPACT_RUNS = 4, MAX_RUNS = 24, COMPACT_ALL_SHARE = 4 };

struct change {
    position_prefix prefix;
    uint32_t offset, size;
};

struct store {
    struct reference reference;
    enum store_mode mode;
    char *path, *draft_path;
    int lock_fd;
    struct datafile *datafile; /* NULL if a store that is only read is missing */
    struct manifest committed, draft;

    struct buffer pending; /* packed entries that are in no sorted run yet */
    struct change *changes;
    size_t change_count, change_capacity;
    struct sorted_run_writer writer;
    bool can_extend; /* the last sorted run takes entries past its last position */
};

static bool open_cursor(struct reference *reference, struct cursor **out, struct error *err)
{
    struct store *store = (struct store *)reference;
    (void)err;
    *out =
        merge_cursor_open(store->datafile, store->committed.runs, store->committed.count, MERGE_LIVE_ENTRIES);
    return true;
}

/* The draft's sorted runs from `first` on become one, at the end of the draft. */
static bool compact_runs(struct store *store, size_t first, struct error *err)
{
    struct manifest *draft = &store->draft;
    struct cursor *cursor = merge_cursor_open(store->datafile, draft->runs + first, draft->count - first,
                                              first ? MERGE_WITH_REMOVALS : MERGE_LIVE_ENTRIES);
    struct sorted_run merged = {.id = ++draft->last_run_id, .format = RUN_FORMAT};
    const struct entry *entry;
    bool ok = cursor->seek(cursor, RANGE_ALL, err);
    while (ok && (ok = cursor->next(cursor, &entry, err)) && entry)
        ok = sorted_run_add(&store->writer, &merged, prefix_of(entry->at.scope, entry->at.digest),
                            merge_cursor_packed(cursor), err) &&
             stop_check(err);
    cursor->close(cursor);
    sorted_run_seal(&store->writer, &merged);
    draft->count = first;
    if (merged.blocks)
        manifest_add_run(draft, merged);
    store->can_extend = false;
    return ok;
}

static bool write_manifest(struct store *store, struct error *err)
{
    store->draft.generation++;
    manifest_pack(&store->draft, &store->writer.records);
    return sorted_run_flush(&store->writer, err);
}

static void note_commit(struct store *store)
{
    manifest_copy(&store->committed, &store->draft);
    lock_note_generation(store->lock_fd, store->committed.generation);
    sorted_run_writer_free(&store->writer);
}

static bool open_datafile(struct store *store, struct error *err)
{
    static const enum datafile_mode modes[] = {[STORE_DURABLE] = DATAFILE_SYNCED,
                                               [STORE_CACHE] = DATAFILE_UNSYNCED,
                                               [STORE_READ] = DATAFILE_READ_ONLY};
    datafile_close(store->datafile);
    store->datafile = NULL;
    bool ok = datafile_open(store->path, modes[store->mode], &store->datafile, err);
    store->writer.datafile = store->datafile;
    return ok;
}

/* Writes all entries to a new file, which then takes the old one's place, if there is one. */
static bool compact_all(struct store *store, struct error *err)
{
    struct datafile *fresh = NULL;
    unlink(store->draft_path);
    bool ok = datafile_open(store->draft_path, DATAFILE_UNSYNCED, &fresh, err);
    store->writer.datafile = fresh;
    ok = ok && (!store->draft.count || compact_runs(store, 0, err)) && write_manifest(store, err) &&
         (store->mode != STORE_DURABLE || datafile_sync(fresh, err));
    datafile_close(fresh);
    fault_point("store-compact");
    if (ok && store->mode == STORE_DURABLE)
        ok = file_rename(store->draft_path, store->path, err);
    else if (ok && rename(store->draft_path, store->path) != 0)
        ok = error_errno(err, "cannot replace %s", store->path);
    if (!ok) {
        unlink(store->draft_path);
        return false;
    }
    note_commit(store);
    return open_datafile(store, err);
}

static bool load(struct store *store, struct error *err)
{
    uint64_t reached = lock_generation(store->lock_fd);
    struct stat status;
    if (stat(store->path, &status) != 0) {
        if (errno != ENOENT)
            return error_errno(err, "cannot use the state in %s", store->path);
        if (reached)
            return datafile_damaged(store->path, "the file is gone", err);
        return store->mode == STORE_READ || compact_all(store, err);
    }
    if (status.st_size == 0)
        return datafile_damaged(store->path, "the file is empty", err);
    if (!open_datafile(store, err) || !manifest_read(store->datafile, &store->committed, err))
        return false;
    if (store->committed.generation < reached)
        return datafile_damaged(store->path, "its last commit is missing", err);
    manifest_copy(&store->draft, &store->committed);
    return true;
}

static struct store *store_new(const char *dir, enum store_mode mode)
{
    struct store *store = memory_new(1, sizeof *store);
    *store = (struct store){.reference = {.open = open_cursor},
                            .mode = mode,
                            .path = memory_format("%s/data.mdb", dir),
                            .draft_path = memory_format("%s/data.new", dir),
                            .lock_fd = -1};
    return store;
}

bool store_open(const char *dir, enum store_mode mode, struct store **out, struct error *err)
{
    struct store *store = store_new(dir, mode);
    bool writes = mode != STORE_READ;
    bool ok = (!writes || file_make_directory(dir, err)) &&
              lock_take(dir, writes ? LOCK_TO_WRITE : LOCK_TO_READ, &store->lock_fd, err) &&
              load(store, err) && (!writes || manifest_sweep(&store->committed, store->datafile, err));
    if (!ok) {
        store_close(store);
        return false;
    }
    if (writes)
        unlink(store->draft_path);
    *out = store;
    return true;
}

static void drop_pending(struct store *store)
{
    buffer_free(&store->pending);
    free(store->changes);
    store->changes = NULL;
    store->change_count = store->change_capacity = 0;
}

void store_close(struct store *store)
{
    if (!store)
        return;
    drop_pending(store);
    sorted_run_writer_free(&store->writer);
    manifest_free(&store->committed);
    manifest_free(&store->draft);
    datafile_close(store->datafile);
    if (store->lock_fd >= 0)
        close(store->lock_fd);
    free(store->path);
    free(store->draft_path);
    free(store);
}

bool store_destroy(const char *dir, struct error *err)
{
    struct store *store = store_new(dir, STORE_DURABLE);
    bool ok = !file_exists(dir) || lock_take(dir, LOCK_TO_WRITE, &store->lock_fd, err);
    if (store->lock_fd >= 0) {
        lock_note_generation(store->lock_fd, 0);
        ok = file_remove(store->path, err);
    }
    store_close(store);
    return ok;
}

bool store_replace(const char *dir, const char *by_dir, char *const *old_files, size_t count,
                   struct error *err)
{
    struct store *store = store_new(dir, STORE_DURABLE), *by = store_new(by_dir, STORE_DURABLE);
    bool ok = lock_take(dir, LOCK_TO_WRITE, &store->lock_fd, err);
    for (size_t i = 0; ok && i < count; i++)
        ok = file_remove(old_files[i], err);
    if (ok)
        lock_note_generation(store->lock_fd, 0);
    ok = ok && file_sync(store->lock_fd, dir, err) && file_rename(by->path, store->path, err);
    if (ok)
        lock_note_generation(store->lock_fd, 1);
    store_close(store);
    store_close(by);
    return ok;
}

struct bytes store_note(const struct store *store)
{
    return buffer_bytes(&store->committed.note);
}

static int compare_keys(const struct change *a, const struct change *b, const char *pending)
{
    struct bytes first = {pending + a->offset, a->size}, second = {pending + b->offset, b->size}, x = {0},
                 y = {0};
    if (a->prefix != b->prefix)
        return a->prefix < b->prefix ? -1 : 1;
    bytes_take_sized(&first, &x);
    bytes_take_sized(&second, &y);
    return bytes_compare(x, y);
}

static int compare_changes(const void *a, const void *b, void *pending)
{
    const struct change *x = a, *y = b;
    int order = compare_keys(x, y, pending);
    return order ? order : (x->offset > y->offset) - (x->offset < y->offset);
}

static bool flush_pending(struct store *store, struct error *err)
{
    struct manifest *draft = &store->draft;
    struct change *changes = store->changes;
    size_t count = store->change_count, ascending = 1;
    if (!count)
        return true;
    while (ascending < count && changes[ascending - 1].prefix < changes[ascending].prefix)
        ascending++;
    if (ascending < count)
        qsort_r(changes, count, sizeof *changes, compare_changes, store->pending.data);
    if (!store->can_extend || changes[0].prefix <= draft->runs[draft->count - 1].last)
        manifest_add_run(draft, (struct sorted_run){.id = ++draft->last_run_id, .format = RUN_FORMAT});
    store->can_extend = true;
    struct sorted_run *run = &draft->runs[draft->count - 1];
    for (size_t i = 0; i < count; i++) {
        struct bytes packed = {store->pending.data + changes[i].offset, changes[i].size};
        bool replaced = i + 1 < count && compare_keys(&changes[i], &changes[i + 1], store->pending.data) == 0;
        if (!replaced && !sorted_run_add(&store->writer, run, changes[i].prefix, packed, err))
            return false;
    }
    sorted_run_seal(&store->writer, run);
    store->change_count = store->pending.size = 0;
    return true;
}

bool store_put(struct store *store, const struct entry *entry, struct error *err)
{
    size_t offset = store->pending.size;
    entry_pack(&store->pending, entry);
    store->changes =
        memory_grow(store->changes, &store->change_capacity, store->change_count + 1, sizeof *store->changes);
    store->changes[store->change_count++] =
        (struct change){prefix_of(entry->at.scope, entry->at.digest), (uint32_t)offset,
                        (uint32_t)(store->pending.size - offset)};
    return store->pending.size < PENDING_BYTES || flush_pending(store, err);
}

bool store_remove(struct store *store, struct position at, struct error *err)
{
    return store_put(store, &(struct entry){.at = at}, err);
}

bool store_apply(struct store *store, const struct plan_item *item, struct state_checksum *state_checksum,
                 struct error *err)
{
    plan_item_checksum(item, state_checksum);
    if (item->action == ACTION_PUT || item->action == ACTION_REFRESH)
        return store_put(store, &item->entry, err);
    return item->action == ACTION_NONE || store_remove(store, item->entry.at, err);
}

/* Merges the newest sorted runs, back to the oldest that is no larger than all after it together. */
static bool compact_newest(struct store *store, struct error *err)
{
    const struct manifest *draft = &store->draft;
    size_t first = draft->count - 2;
    uint64_t newer_bytes = 0;
    for (size_t i = draft->count; i-- > 0; newer_bytes += draft->runs[i].bytes)
        if (i < first && draft->runs[i].bytes <= newer_bytes)
            first = i;
    if (first == 0)
        return compact_all(store, err);
    if (!compact_runs(store, first, err) || !write_manifest(store, err))
        return false;
    note_commit(store);
    return manifest_sweep(&store->committed, store->datafile, err);
}

bool store_commit(struct store *store, struct bytes note, struct error *err)
{
    buffer_set(&store->draft.note, note);
    if (!flush_pending(store, err))
        return false;
    fault_point("store-commit");
    if (!write_manifest(store, err))
        return false;
    note_commit(store);
    drop_pending(store);
    return store->committed.count <= MAX_RUNS || compact_newest(store, err);
}

bool store_compact(struct store *store, struct error *err)
{
    return compact_all(store, err);
}

bool store_compact_if_due(struct store *store, struct error *err)
{
    const struct manifest *manifest = &store->committed;
    uint64_t later_bytes = 0, later_entries = 0;
    store->can_extend = false;
    if (manifest->count < 2)
        return true;
    for (size_t i = 1; i < manifest->count; i++) {
        later_bytes += manifest->runs[i].bytes;
        later_entries += manifest->runs[i].entries;
    }
    /* A store of a block or so is not worth a new file for each snapshot. */
    bool is_small = later_bytes + manifest->runs[0].bytes < 64 * KIB;
    if (!is_small && (later_bytes * COMPACT_ALL_SHARE > manifest->runs[0].bytes ||
                      later_entries * COMPACT_ALL_SHARE > manifest->runs[0].entries))
        return compact_all(store, err);
    return manifest->count <= COMPACT_RUNS || compact_newest(store, err);
}

void store_release_memory(struct store *store)
{
    if (store->datafile)
        datafile_release_memory(store->datafile);
}

struct reference *store_reference(struct store *store)
{
    return &store->reference;
}

bool store_each(struct store *store, entry_function *visit, void *context, struct error *err)
{
    struct cursor *cursor;
    const struct entry *entry;
    open_cursor(&store->reference, &cursor, err);
    bool ok = cursor->seek(cursor, RANGE_ALL, err);
    while (ok && (ok = cursor->next(cursor, &entry, err)) && entry)
        ok = visit(context, entry, err) && stop_check(err);
    cursor->close(cursor);
    return ok;
}

static bool count_entry(void *context, const struct entry *entry, struct error *err)
{
    (void)err;
    state_checksum_add(context, entry);
    return true;
}

bool store_checksum(struct store *store, struct state_checksum *state_checksum, struct error *err)
{
    *state_checksum = (struct state_checksum){0};
    return store_each(store, count_entry, state_checksum, err);
}
