#include "diff/external_sort.h"

#include <stdlib.h>

#include "base/memory.h"

enum { WRITE_BYTES = 256 * 1024 };

struct run {
    uint64_t offset, end; /* of what is not yet in the window */
    struct buffer window;
    size_t at;
};

struct external_sort {
    struct spool disk;
    struct buffer out;
    uint64_t run_start;
    struct run *heap;
    size_t count, capacity;
    size_t window_bytes;
};

struct external_sort *external_sort_new(const char *dir)
{
    struct external_sort *runs = memory_new(1, sizeof *runs);
    runs->disk = spool_new(dir, NULL);
    return runs;
}

void external_sort_free(struct external_sort *runs)
{
    if (!runs)
        return;
    for (size_t i = 0; i < runs->count; i++)
        buffer_free(&runs->heap[i].window);
    free(runs->heap);
    buffer_free(&runs->out);
    spool_free(&runs->disk);
    free(runs);
}

static bool flush(struct external_sort *runs, struct error *err)
{
    bool ok = spool_append(&runs->disk, buffer_bytes(&runs->out), err);
    runs->out.size = 0;
    return ok;
}

bool external_sort_add(struct external_sort *runs, const struct item *item, struct error *err)
{
    buffer_add(&runs->out, item, item_size(item));
    return runs->out.size < WRITE_BYTES || flush(runs, err);
}

bool external_sort_end_run(struct external_sort *runs, struct error *err)
{
    if (!flush(runs, err))
        return false;
    runs->heap = memory_grow(runs->heap, &runs->capacity, runs->count + 1, sizeof *runs->heap);
    if (runs->disk.size > runs->run_start)
        runs->heap[runs->count++] = (struct run){.offset = runs->run_start, .end = runs->disk.size};
    runs->run_start = runs->disk.size;
    return true;
}

static const struct item *first_item(const struct run *run)
{
    return (const struct item *)(run->window.data + run->at);
}

/* Makes sure that the window holds a whole item, if the run has one. */
static bool refill(struct external_sort *runs, struct run *run, struct error *err)
{
    size_t left = run->window.size - run->at;
    if (left >= ITEM_MAX_BYTES || run->offset == run->end)
        return true;
    run->offset -= left;
    run->window.size = run->at = 0;
    size_t size = MIN_OF(run->end - run->offset, runs->window_bytes);
    run->offset += size;
    return spool_read(&runs->disk, run->offset - size, size, &run->window, err);
}

static void sift_down(struct external_sort *runs, size_t at)
{
    for (size_t child; (child = 2 * at + 1) < runs->count; at = child) {
        struct run *heap = runs->heap;
        child += child + 1 < runs->count &&
                 item_compare(first_item(&heap[child + 1]), first_item(&heap[child])) < 0;
        if (item_compare(first_item(&heap[at]), first_item(&heap[child])) <= 0)
            return;
        struct run parent = heap[at];
        heap[at] = heap[child];
        heap[child] = parent;
    }
}

bool external_sort_start(struct external_sort *runs, size_t memory_bytes, struct error *err)
{
    runs->window_bytes = MAX_OF(memory_bytes / (runs->count + 1), (size_t)2 * ITEM_MAX_BYTES);
    for (size_t i = 0; i < runs->count; i++)
        if (!refill(runs, &runs->heap[i], err))
            return false;
    for (size_t i = runs->count / 2; i-- > 0;)
        sift_down(runs, i);
    return true;
}

const struct item *external_sort_peek(const struct external_sort *runs)
{
    return runs->count ? first_item(runs->heap) : NULL;
}

bool external_sort_advance(struct external_sort *runs, struct error *err)
{
    struct run *top = runs->heap;
    top->at += item_size(first_item(top));
    if (!refill(runs, top, err))
        return false;
    if (top->at == top->window.size) {
        buffer_free(&top->window);
        *top = runs->heap[--runs->count];
    }
    sift_down(runs, 0);
    return true;
}
