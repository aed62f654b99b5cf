/* An allocator for expat that fails past a limit. expat keeps every distinct name and declaration that it
 * meets, so a document could otherwise take any amount of memory. */
#pragma once

#include <expat.h>

/* Allocations on this thread are taken from *left_bytes, until the next call. expat gives its allocator no
 * context, so call this before each call that may allocate. The counter must outlive the blocks. */
void xml_budget_use(size_t *left_bytes);

extern const XML_Memory_Handling_Suite xml_budget_allocator;
