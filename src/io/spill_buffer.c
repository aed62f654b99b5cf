#include "io/spill_buffer.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

#define FILE_NAME "a temporary file"

enum { PAGE_BYTES = 1024, CACHE_PAGES = 4096, TAIL_BYTES = 8 * 1024 * 1024 };

struct spill_page {
    uint64_t end; /* its offset in the file plus its size; 0 for an unused page */
    char data[PAGE_BYTES];
};

static bool spill_tail(struct spill_buffer *buffer, struct error *err)
{
    if (!buffer->cache) {
        if (!file_temporary(file_scratch_directory(), &buffer->fd, err))
            return false;
        buffer->cache = memory_new(CACHE_PAGES, sizeof *buffer->cache);
    }
    if (!file_write(buffer->fd, FILE_NAME, buffer_bytes(&buffer->tail), err))
        return error_hint(err, "set TMPDIR to a folder that has more room");
    buffer->file_bytes += buffer->tail.size;
    buffer->tail.size = 0;
    return true;
}

bool spill_buffer_add(struct spill_buffer *buffer, struct bytes data, struct error *err)
{
    while (data.size) {
        if (buffer->tail.size == TAIL_BYTES && !spill_tail(buffer, err))
            return false;
        size_t size = MIN_OF(data.size, TAIL_BYTES - buffer->tail.size);
        buffer_add(&buffer->tail, data.data, size);
        data = bytes_from(data, size);
    }
    return true;
}

bool spill_buffer_read(struct spill_buffer *buffer, uint64_t offset, void *to, size_t size, struct error *err)
{
    while (size && offset < buffer->file_bytes) {
        struct spill_page *page = &buffer->cache[offset / PAGE_BYTES % CACHE_PAGES];
        size_t within = offset % PAGE_BYTES, count = MIN_OF(size, PAGE_BYTES - within);
        if (page->end != offset - within + PAGE_BYTES) {
            page->end = 0;
            if (!file_read_at(buffer->fd, FILE_NAME, offset - within, page->data, PAGE_BYTES, err))
                return false;
            page->end = offset - within + PAGE_BYTES;
        }
        to = mempcpy(to, page->data + within, count);
        offset += count;
        size -= count;
    }
    if (size)
        memcpy(to, buffer->tail.data + (offset - buffer->file_bytes), size);
    return true;
}

void spill_buffer_free(struct spill_buffer *buffer)
{
    if (buffer->cache)
        close(buffer->fd);
    free(buffer->cache);
    buffer_free(&buffer->tail);
    *buffer = (struct spill_buffer){0};
}
