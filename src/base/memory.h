/* Heap allocation that does not return on failure.
 *
 * Every size that comes from input is checked against a limit first, and every
 * step survives a crash, so running out of memory is handled as one: a message
 * and exit status 6. Release everything here with free(). */
#pragma once

#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN_OF(a, b) ((a) < (b) ? (a) : (b))
#define MAX_OF(a, b) ((a) > (b) ? (a) : (b))
#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

/* Returns what a library has allocated, unless that is NULL. */
__attribute__((returns_nonnull)) void *memory_checked(void *block);

#define MEMORY_HINT                                                                                          \
    "nothing is lost; raise the limit on memory or address space (ulimit -v), or lower --memory"

/* For when a library could not allocate. */
__attribute__((noreturn)) void memory_exhausted(void);

/* Zeroed. */
__attribute__((returns_nonnull)) void *memory_new(size_t count, size_t size);

/* New elements are not zeroed. */
__attribute__((returns_nonnull)) void *memory_resize(void *block, size_t count, size_t size);

/* Returns the array, moved if need be, with room for at least `needed` elements. */
__attribute__((returns_nonnull)) void *memory_grow(void *array, size_t *capacity, size_t needed, size_t size);

struct error;

/* Zeroed pages that take no memory until they are touched, for munmap() to release. Its size follows
 * --memory, so it alone fails, with NULL. */
void *memory_map(size_t size, struct error *err);

/* From now on, pages that are freed go back to the system at once. Otherwise malloc keeps them, which is
 * faster. */
void memory_return_promptly(void);

/* Gives back what malloc has kept, before a time with little work. */
void memory_return_unused(void);

/* A terminated copy of `size` bytes. */
__attribute__((returns_nonnull)) char *memory_copy(const void *data, size_t size);

/* A copy of a string, or NULL for NULL. */
char *memory_string(const char *text);

__attribute__((format(printf, 1, 2), returns_nonnull)) char *memory_format(const char *format, ...);
