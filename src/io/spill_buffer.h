/* Bytes that are appended and then read back in any order, within 12 MiB of memory. Past that, they are in a
 * temporary file behind a cache of pages. A memory map would count the whole file as resident. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* A zeroed struct is empty. For one thread at a time. */
struct spill_buffer {
    struct buffer tail;       /* the bytes after those in the file */
    uint64_t file_bytes;      /* a whole number of pages */
    struct spill_page *cache; /* NULL until there is a file */
    int fd;
};

static inline uint64_t spill_buffer_size(const struct spill_buffer *buffer)
{
    return buffer->file_bytes + buffer->tail.size;
}

bool spill_buffer_add(struct spill_buffer *buffer, struct bytes data, struct error *err);

/* The range lies within what was added. */
bool spill_buffer_read(struct spill_buffer *buffer, uint64_t offset, void *to, size_t size,
                       struct error *err);

/* Leaves it empty. */
void spill_buffer_free(struct spill_buffer *buffer);
