#include "base/memory.h"

#include <malloc.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#ifdef SNAPCDC_TCMALLOC
#include <gperftools/malloc_extension_c.h>
#endif

#include "base/error.h"

#define LARGE_BLOCK_BYTES (4 * MIB)

void memory_exhausted(void)
{
    fputs("error: out of memory\nhint: " MEMORY_HINT "\n", stderr);
    _exit(error_exit_status(ERROR_SYSTEM));
}

void *memory_checked(void *block)
{
    if (!block)
        memory_exhausted();
    return block;
}

void *memory_new(size_t count, size_t size)
{
    return memory_checked(calloc(MAX_OF(count, 1), MAX_OF(size, 1)));
}

/* tcmalloc's realloc() copies a block, and so holds it twice. This gives its pages back as it goes. */
static void *move_large_block(char *block, size_t old_bytes, size_t new_bytes)
{
    char *moved = memory_checked(malloc(new_bytes));
    for (size_t at = 0; at < old_bytes;) {
        size_t piece = MIN_OF(MIB - (uintptr_t)(block + at) % MIB, old_bytes - at);
        memcpy(moved + at, block + at, piece);
        if (piece == MIB)
            madvise(block + at, piece, MADV_DONTNEED);
        at += piece;
    }
    free(block);
    return moved;
}

void *memory_resize(void *block, size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(MAX_OF(count, 1), MAX_OF(size, 1), &bytes))
        memory_exhausted();
    size_t old_bytes = bytes > LARGE_BLOCK_BYTES ? malloc_usable_size(block) : 0;
    if (old_bytes > LARGE_BLOCK_BYTES && old_bytes < bytes)
        return move_large_block(block, old_bytes, bytes);
    return memory_checked(realloc(block, bytes));
}

void *memory_grow(void *array, size_t *capacity, size_t needed, size_t size)
{
    if (array && needed <= *capacity)
        return array;
    *capacity = MAX_OF(needed, *capacity * 2 + 4);
    return memory_resize(array, *capacity, size);
}

void *memory_map(size_t size, struct error *err)
{
    void *memory =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory != MAP_FAILED)
        return memory;
    error_errno(err, "cannot reserve %zu MiB of memory", size / MIB);
    error_put_hint(err, "lower --memory");
    return NULL;
}

void memory_return_promptly(void)
{
#ifdef SNAPCDC_TCMALLOC
    MallocExtension_SetNumericProperty("tcmalloc.aggressive_memory_decommit", 1);
#endif
}

void memory_return_unused(void)
{
#ifdef SNAPCDC_TCMALLOC
    MallocExtension_MarkThreadIdle();
    MallocExtension_ReleaseFreeMemory();
#endif
}

char *memory_copy(const void *data, size_t size)
{
    char *copy = memory_checked(malloc(size + 1));
    if (size)
        memcpy(copy, data, size);
    copy[size] = '\0';
    return copy;
}

char *memory_string(const char *text)
{
    return text ? memory_copy(text, strlen(text)) : NULL;
}

char *memory_format(const char *format, ...)
{
    char *text = NULL;
    va_list args;
    va_start(args, format);
    int size = vasprintf(&text, format, args);
    va_end(args);
    return memory_checked(size < 0 ? NULL : text);
}
