#include "diff/bin_set.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "base/hints.h"
#include "base/memory.h"

/* Not a power of two, or the bins would compete for the same cache sets. */
enum { PAGE_BYTES = 16 * 1024 + 64, FIRST_PAGES_BYTES = BIN_COUNT * PAGE_BYTES, WRITE_BYTES = 256 * 1024 };

void bin_set_init(struct bin_set *bin_set, const char *dir, size_t memory_bytes)
{
    *bin_set = (struct bin_set){.memory_bytes = MAX_OF(memory_bytes, FIRST_PAGES_BYTES),
                                .disk = spool_new(dir, NULL)};
}

static void release_memory(struct bin_set *bin_set)
{
    if (bin_set->memory)
        munmap(bin_set->memory, bin_set->memory_bytes);
    bin_set->memory = NULL;
}

void bin_set_free(struct bin_set *bin_set)
{
    release_memory(bin_set);
    spool_free(&bin_set->disk);
    free(bin_set->runs);
}

static bool write_run(struct bin_set *bin_set, struct error *err)
{
    struct buffer out = {0};
    bool ok = true;
    bin_set->runs =
        memory_grow(bin_set->runs, &bin_set->run_capacity, bin_set->run_count + 1, sizeof *bin_set->runs);
    uint64_t *starts = bin_set->runs[bin_set->run_count++];
    for (size_t i = 0; ok && i < BIN_COUNT; i++) {
        struct bin *bin = &bin_set->bins[i];
        starts[i] = bin_set->disk.size + out.size;
        for (const struct page *page = bin->newest; ok && page; page = page->older) {
            buffer_add_bytes(&out, page_items(bin, page));
            if (out.size >= WRITE_BYTES) {
                ok = spool_append(&bin_set->disk, buffer_bytes(&out), err);
                out.size = 0;
            }
        }
        *bin = (struct bin){.count = bin->count};
    }
    ok = ok && spool_append(&bin_set->disk, buffer_bytes(&out), err);
    starts[BIN_COUNT] = bin_set->disk.size;
    bin_set->used_bytes = 0;
    buffer_free(&out);
    return ok;
}

OUT_OF_LINE bool bin_set_add_page(struct bin_set *bin_set, struct bin *bin, struct error *err)
{
    if (!bin_set->memory)
        bin_set->memory = memory_map(bin_set->memory_bytes, err);
    if (!bin_set->memory ||
        (bin_set->used_bytes + PAGE_BYTES > bin_set->memory_bytes && !write_run(bin_set, err)))
        return false;
    /* Huge pages save most page faults, but would cost a small snapshot megabytes. */
    if (bin_set->used_bytes == FIRST_PAGES_BYTES)
        madvise(bin_set->memory, bin_set->memory_bytes, MADV_HUGEPAGE);
    struct page *page = (struct page *)(bin_set->memory + bin_set->used_bytes);
    bin_set->used_bytes += PAGE_BYTES;
    if (bin->newest)
        bin->newest->size = page_items(bin, bin->newest).size;
    page->older = bin->newest;
    *bin = (struct bin){
        .free = page->items, .end = (char *)page + PAGE_BYTES, .newest = page, .count = bin->count};
    return true;
}

bool bin_set_park(struct bin_set *bin_set, struct error *err)
{
    bool ok = !bin_set->used_bytes || (spool_to_disk(&bin_set->disk, err) && write_run(bin_set, err));
    release_memory(bin_set);
    return ok;
}
