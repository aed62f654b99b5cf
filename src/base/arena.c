#include "base/arena.h"

#include <stdlib.h>

#include "base/buffer.h"
#include "base/memory.h"

struct arena_block {
    struct arena_block *older;
    char data[];
};

void *arena_alloc(struct arena *arena, size_t size)
{
    size = (size + 7) & ~(size_t)7;
    if (!arena->block || size > arena->capacity - arena->used) {
        arena->capacity = MAX_OF(size, arena->capacity + arena->capacity / 2 + 1024);
        struct arena_block *block =
            memory_resize(NULL, sizeof *block + arena->capacity + BUFFER_SLACK_BYTES, 1);
        block->older = arena->block;
        arena->block = block;
        arena->used = 0;
    }
    arena->used += size;
    return arena->block->data + arena->used - size;
}

struct bytes arena_copy(struct arena *arena, struct bytes bytes)
{
    char *copy = arena_alloc(arena, bytes.size + 1);
    if (bytes.size)
        memcpy(copy, bytes.data, bytes.size);
    copy[bytes.size] = '\0';
    return (struct bytes){copy, bytes.size};
}

void arena_reset(struct arena *arena)
{
    while (arena->block && arena->block->older) {
        struct arena_block *older = arena->block->older;
        arena->block->older = older->older;
        free(older);
    }
    arena->used = 0;
}

void arena_free(struct arena *arena)
{
    arena_reset(arena);
    free(arena->block);
    *arena = (struct arena){0};
}
