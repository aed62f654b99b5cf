#include "state/merge_cursor.h"

#include <stdlib.h>

#include "base/hints.h"
#include "base/memory.h"
#include "diff/fingerprint_table.h"

/* One sorted run nearly always holds the next entry too. So the lowest prefix waiting in the
 * others is kept, and below it an entry costs one comparison however many sorted runs there are. */
struct merge_cursor {
    struct cursor cursor;
    enum merge_view view;
    position_prefix high;
    struct sorted_run_reader *current; /* whose entry was given out last, or NULL */
    position_prefix others_lowest;
    size_t count;
    struct sorted_run_reader readers[];
};

static bool seek(struct cursor *cursor, struct position_range range, struct error *err)
{
    struct merge_cursor *merged = (struct merge_cursor *)cursor;
    merged->high = range.high;
    merged->current = NULL;
    for (size_t i = 0; i < merged->count; i++)
        if (!sorted_run_seek(&merged->readers[i], range.low, err))
            return false;
    return true;
}

/* Picks the reader with the lowest entry, and moves the others past what it hides. */
OUT_OF_LINE static bool choose(struct merge_cursor *merged, struct error *err)
{
    struct sorted_run_reader *lowest = NULL, *end = merged->readers + merged->count;
    for (struct sorted_run_reader *reader = merged->readers; reader < end; reader++)
        if (!reader->ended && (!lowest || position_compare(reader->entry.at, lowest->entry.at) <= 0))
            lowest = reader;
    merged->current = lowest;
    merged->others_lowest = RANGE_ALL.high;
    for (struct sorted_run_reader *reader = merged->readers; lowest && reader < end; reader++) {
        if (reader == lowest || reader->ended)
            continue;
        if (position_compare(reader->entry.at, lowest->entry.at) == 0 && !sorted_run_next(reader, err))
            return false;
        if (!reader->ended)
            merged->others_lowest = MIN_OF(merged->others_lowest, reader->prefix);
    }
    return true;
}

INLINE_CALLEES static bool next(struct cursor *cursor, const struct entry **entry, struct error *err)
{
    struct merge_cursor *merged = (struct merge_cursor *)cursor;
    do {
        struct sorted_run_reader *last = merged->current;
        if (last && !sorted_run_next(last, err))
            return false;
        if ((!last || last->ended || last->prefix >= merged->others_lowest) && !choose(merged, err))
            return false;
        *entry = merged->current && merged->current->prefix <= merged->high ? &merged->current->entry : NULL;
    } while (*entry && !(*entry)->hash.size && merged->view == MERGE_LIVE_ENTRIES);
    return true;
}

/* The digest below which the current reader's plain entries come next, whatever the other readers hold. It is
 * 0 if there are none. */
static uint64_t plain_limit(const struct merge_cursor *merged, uint64_t limit)
{
    position_prefix end = MIN_OF(MIN_OF(merged->others_lowest, merged->high), limit);
    return merged->current && merged->current->prefix < end ? (uint64_t)end : 0;
}

INLINE_CALLEES static size_t take_fingerprints(struct cursor *cursor, struct fingerprint *out, size_t most)
{
    struct sorted_run_reader *reader = ((struct merge_cursor *)cursor)->current;
    const uint64_t end = plain_limit((struct merge_cursor *)cursor, UINT64_MAX);
    if (!end)
        return 0;
    struct bytes rest = reader->rest;
    uint64_t last = (uint64_t)reader->prefix;
    size_t count = 0;
    for (struct plain_entry entry; count < most && plain_entry_peek(rest, &entry);) {
        uint64_t digest = position_of(entry.key).digest;
        if (digest >= end)
            break;
        count += fingerprint_read(plain_entry_fingerprint(&entry), &out[count]);
        rest = bytes_from(rest, plain_entry_size(&entry));
        last = digest;
    }
    reader->rest = rest;
    reader->prefix = last;
    return count;
}

INLINE_CALLEES static struct passed_entries pass_seen(struct cursor *cursor,
                                                      const struct fingerprint_table *table, uint64_t limit)
{
    struct sorted_run_reader *reader = ((struct merge_cursor *)cursor)->current;
    const uint64_t end = plain_limit((struct merge_cursor *)cursor, limit);
    struct passed_entries passed = {0};
    if (!end)
        return passed;
    struct bytes rest = reader->rest;
    uint64_t last = (uint64_t)reader->prefix;
    for (struct plain_entry entry; plain_entry_peek(rest, &entry);) {
        uint64_t digest = position_of(entry.key).digest;
        if (digest >= end || !fingerprint_table_was_seen(table, digest, plain_entry_fingerprint(&entry)))
            break;
        state_checksum_add(&passed.sum, &(struct entry){.at.digest = digest, .hash = entry.hash});
        passed.rows_digest += row_digest(digest, entry.hash);
        rest = bytes_from(rest, plain_entry_size(&entry));
        last = digest;
    }
    reader->rest = rest;
    reader->prefix = last;
    return passed;
}

static void close_merge_cursor(struct cursor *cursor)
{
    struct merge_cursor *merged = (struct merge_cursor *)cursor;
    for (size_t i = 0; i < merged->count; i++)
        sorted_run_reader_free(&merged->readers[i]);
    free(merged);
}

struct cursor *merge_cursor_open(struct datafile *datafile, const struct sorted_run *runs, size_t count,
                                 enum merge_view view)
{
    struct merge_cursor *merged = memory_new(1, sizeof *merged + count * sizeof *merged->readers);
    merged->cursor = (struct cursor){.seek = seek,
                                     .next = next,
                                     .take_fingerprints = take_fingerprints,
                                     .pass_seen = pass_seen,
                                     .close = close_merge_cursor};
    merged->view = view;
    merged->count = count;
    for (size_t i = 0; i < count; i++)
        merged->readers[i] = (struct sorted_run_reader){.datafile = datafile, .run = runs[i], .ended = true};
    return &merged->cursor;
}

struct bytes merge_cursor_packed(const struct cursor *cursor)
{
    return ((const struct merge_cursor *)cursor)->current->packed;
}
