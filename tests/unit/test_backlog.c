/* A long backlog is decided in order, and each checkpoint on the way is small and restarts in the right
 * place. */
#include "boundary/boundary.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "support.h"

enum { PARTITIONS = 3, SNAPSHOTS = 6000, GAP_MS = 10, SAVE_EVERY = 250, MOST_AHEAD = 1000 };

struct backlog {
    const char *behaviour;
    enum boundary_kind kind;
    bool latest, tied, one_id, after_unfinished;
    size_t complete, skipped, incomplete;
};

static const struct backlog backlogs[] = {
    {"counted", BOUNDARY_COUNT, .complete = SNAPSHOTS},
    {"with one timestamp", BOUNDARY_COUNT, .tied = true, .complete = SNAPSHOTS},
    {"with one id", BOUNDARY_COUNT, .one_id = true, .complete = 1, .skipped = SNAPSHOTS - 1},
    {"only the latest", BOUNDARY_COUNT, .latest = true, .complete = 1, .skipped = SNAPSHOTS - 1},
    {"skipped behind an unfinished one", BOUNDARY_COUNT, .latest = true, .after_unfinished = true,
     .complete = 1, .skipped = SNAPSHOTS - 2, .incomplete = 1},
    {"parted by gaps", BOUNDARY_GAP, .complete = 1, .skipped = SNAPSHOTS - 1},
};

/* Snapshot N has a row at offset 2N of each partition, and then a marker or another row. */
static void note_partition(struct boundary *boundary, const struct backlog *backlog, int32_t partition)
{
    for (int64_t offset = 0; offset < 2 * (int64_t)SNAPSHOTS; offset++) {
        int number = (int)(offset / 2);
        char id[16];
        struct observation observation = {.origin = {.partition = partition, .offset = offset}};
        observation.origin.timestamp_ms = backlog->tied ? 1 : 1 + (int64_t)number * 3 * GAP_MS + partition;
        if (backlog->kind == BOUNDARY_COUNT) {
            (void)snprintf(id, sizeof id, "%d", backlog->one_id ? 0 : number);
            observation.id = bytes_of(id);
            observation.name = snapshot_name(observation.id, BYTES(""));
            observation.marker = offset % 2 && (number || !backlog->after_unfinished);
            observation.rows = observation.marker ? BYTES("3") : (struct bytes){0};
        }
        assert_non_null(boundary_note(boundary, &observation));
        boundary_advance(boundary, partition, offset + 1);
    }
}

static void check_checkpoint(struct boundary *boundary)
{
    size_t count;
    struct snapshot *const *pending = boundary_pending(boundary, &count);
    json_t *saved = boundary_save(boundary);
    assert_in_range(json_array_size(json_object_get(saved, "decided_ahead")), 0, MOST_AHEAD);
    for (size_t i = 0; i < PARTITIONS; i++)
        assert_int_equal(json_integer_value(json_array_get(json_object_get(saved, "restart"), i)),
                         count ? pending[0]->spans[i].first : 2 * (int64_t)SNAPSHOTS);
    json_decref(saved);
}

static void backlogs_are_decided_in_order(void **state)
{
    (void)state;
    for (const struct backlog *backlog = backlogs; backlog < backlogs + COUNT_OF(backlogs); backlog++) {
        struct boundary_options options = {
            .kind = backlog->kind, .gap_ms = GAP_MS, .timeout_ms = 1000, .latest = backlog->latest};
        struct boundary *boundary = boundary_new(&options, (struct partition_range){0, PARTITIONS}, NULL,
                                                 (int64_t[PARTITIONS]){0}, free);
        int64_t end = 2 * (int64_t)SNAPSHOTS, ends[PARTITIONS] = {end, end, end}, last_offset = -1;
        size_t verdicts[SNAPSHOT_LATE_MARKERS + 1] = {0}, decided = 0;

        print_message("%s\n", backlog->behaviour);
        boundary_begin_pass(boundary, ends, 0, 0);
        for (int32_t partition = PARTITIONS; partition-- > 0;)
            note_partition(boundary, backlog, partition);
        boundary_begin_pass(boundary, ends, 0, 0);
        boundary_begin_pass(boundary, ends, GAP_MS, 0);
        for (struct boundary_result result; boundary_next(boundary, &result);) {
            verdicts[result.status]++;
            if (result.status != SNAPSHOT_INCOMPLETE) {
                assert_true(result.snapshot->spans[0].first > last_offset);
                last_offset = result.snapshot->spans[0].first;
            }
            boundary_mark_decided(boundary, result.snapshot);
            if (++decided % SAVE_EVERY == 0)
                check_checkpoint(boundary);
        }
        assert_int_equal(verdicts[SNAPSHOT_COMPLETE], backlog->complete);
        assert_int_equal(verdicts[SNAPSHOT_SKIPPED], backlog->skipped);
        assert_int_equal(verdicts[SNAPSHOT_INCOMPLETE], backlog->incomplete);
        boundary_free(boundary);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(backlogs_are_decided_in_order)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
