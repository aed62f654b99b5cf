/* A map from byte strings to numbers, such as from a name to its place in an array.
 *
 * A zeroed struct is empty. It copies its keys. Any thread may read one that no longer changes. */
#pragma once

#include "base/arena.h"

struct hash_map {
    struct hash_map_slot *slots;
    size_t count, capacity;
    uint64_t seed; /* random, since keys come from the input */
    struct arena keys;
};

/* About what a key costs beside its own bytes. */
enum { HASH_MAP_ENTRY_BYTES = 96 };

/* NULL if it lacks the key. The result lasts until the next key is added. */
const size_t *hash_map_find(const struct hash_map *map, struct bytes key);

/* Adds the key with this value, unless it is there already. Returns its value either way, which may be
 * changed until the next key is added. */
size_t *hash_map_add(struct hash_map *map, struct bytes key, size_t value);

/* Leaves it empty. */
void hash_map_free(struct hash_map *map);
