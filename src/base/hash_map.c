/* Open addressing with linear probing, at most half full. */
#include "base/hash_map.h"

#include <stdlib.h>

#include "base/digest.h"
#include "base/memory.h"

enum { FIRST_CAPACITY = 16 };

struct hash_map_slot {
    struct bytes key; /* NULL data in a free slot */
    uint64_t digest;
    size_t value;
};

/* The key's slot, or the free one where it belongs. */
static struct hash_map_slot *find_slot(const struct hash_map *map, struct bytes key, uint64_t digest)
{
    for (size_t at = digest;; at++) {
        struct hash_map_slot *slot = &map->slots[at & (map->capacity - 1)];
        if (!slot->key.data || (slot->digest == digest && bytes_equal(slot->key, key)))
            return slot;
    }
}

static void grow(struct hash_map *map)
{
    struct hash_map_slot *old = map->slots;
    size_t old_capacity = map->capacity;
    if (!old)
        digest_random(&map->seed, sizeof map->seed);
    map->capacity = MAX_OF(2 * old_capacity, FIRST_CAPACITY);
    map->slots = memory_new(map->capacity, sizeof *map->slots);
    for (size_t i = 0; old && i < old_capacity; i++)
        if (old[i].key.data)
            *find_slot(map, old[i].key, old[i].digest) = old[i];
    free(old);
}

const size_t *hash_map_find(const struct hash_map *map, struct bytes key)
{
    const struct hash_map_slot *slot = map->count ? find_slot(map, key, digest_quick(key, map->seed)) : NULL;
    return slot && slot->key.data ? &slot->value : NULL;
}

size_t *hash_map_add(struct hash_map *map, struct bytes key, size_t value)
{
    if (2 * map->count >= map->capacity)
        grow(map);
    uint64_t digest = digest_quick(key, map->seed);
    struct hash_map_slot *slot = find_slot(map, key, digest);
    if (!slot->key.data) {
        *slot = (struct hash_map_slot){arena_copy(&map->keys, key), digest, value};
        map->count++;
    }
    return &slot->value;
}

void hash_map_free(struct hash_map *map)
{
    free(map->slots);
    arena_free(&map->keys);
    *map = (struct hash_map){0};
}
