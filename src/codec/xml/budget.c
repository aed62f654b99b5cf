#include "codec/xml/budget.h"

#include <stdlib.h>

#include "base/memory.h"

struct block {
    size_t *left_bytes;
    size_t size; /* with this header */
};

static _Thread_local size_t *current_budget;

void xml_budget_use(size_t *left_bytes)
{
    current_budget = left_bytes;
}

static void *resize(void *data, size_t size)
{
    struct block *block = data ? (struct block *)data - 1 : NULL;
    size_t *left_bytes = block ? block->left_bytes : current_budget;
    size_t available = *left_bytes + (block ? block->size : 0);
    if (size > available || available - size < sizeof *block)
        return NULL;
    block = memory_resize(block, size + sizeof *block, 1);
    *block = (struct block){left_bytes, size + sizeof *block};
    *left_bytes = available - block->size;
    return block + 1;
}

static void *allocate(size_t size)
{
    return resize(NULL, size);
}

static void release(void *data)
{
    if (!data)
        return;
    struct block *block = (struct block *)data - 1;
    *block->left_bytes += block->size;
    free(block);
}

const XML_Memory_Handling_Suite xml_budget_allocator = {allocate, resize, release};
