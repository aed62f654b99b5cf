#include "state/resend.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/stop.h"

/* The store cannot be changed while it is read, so the entries are copied first. */
struct matches {
    struct key_set *keys;
    bool copies;
    struct entry *entries;
    size_t count, capacity;
    struct arena arena;
};

static struct bytes copy(struct arena *arena, struct bytes bytes)
{
    return bytes.size ? arena_copy(arena, bytes) : (struct bytes){0};
}

static bool keep_match(void *context, const struct entry *entry, struct error *err)
{
    struct matches *matches = context;
    if (entry->at.scope == SCOPE_RECORDS || !key_set_has_json(matches->keys, entry->at.key))
        return stop_check(err);
    matches->count++;
    if (!matches->copies)
        return true;
    matches->entries = memory_grow(matches->entries, &matches->capacity, matches->count, sizeof *entry);
    matches->entries[matches->count - 1] =
        (struct entry){.at = {entry->at.scope, entry->at.digest, copy(&matches->arena, entry->at.key)},
                       .hash = copy(&matches->arena, entry->hash),
                       .row = copy(&matches->arena, entry->row),
                       .absent_seq = entry->absent_seq,
                       .absent_run = entry->absent_run | ENTRY_RESEND,
                       .window = copy(&matches->arena, entry->window)};
    return true;
}

bool resend_mark(struct store *store, struct key_set *keys, entry_function *marked, void *context,
                 size_t *count, struct error *err)
{
    struct matches matches = {keys, .copies = true};
    bool ok = store_each(store, keep_match, &matches, err);
    for (size_t i = 0; ok && i < matches.count; i++)
        ok = store_put(store, &matches.entries[i], err) &&
             (!marked || marked(context, &matches.entries[i], err));
    *count = matches.count;
    free(matches.entries);
    arena_free(&matches.arena);
    return ok;
}

bool resend_count(struct store *store, struct key_set *keys, size_t *count, struct error *err)
{
    struct matches matches = {.keys = keys};
    bool ok = store_each(store, keep_match, &matches, err);
    *count = matches.count;
    return ok;
}
