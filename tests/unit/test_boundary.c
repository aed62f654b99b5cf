/* Which snapshots a sequence of records makes, for the cases that the simulation's producers never write. */
#include "boundary/boundary.h"

#include <stdlib.h>

#include "base/memory.h"
#include "support.h"

enum { PARTITIONS = 2, NOW_MS = 100000 };

/* A script's words are:
 *
 *   a/1@5        a row of snapshot a, in partition 1, with timestamp 5
 *   a/1@5=3      a marker that declares 3 rows; =3,2 also declares 2 for its partition
 *   .            a pass, and every decision that it allows
 *   +500         time passes
 *   !            a restart
 */
struct story {
    const char *behaviour;
    enum boundary_kind kind;
    const char *script;
    const char *decisions;
};

static const struct story stories[] = {
    {"a count waits for ends asked after its marker", BOUNDARY_COUNT, "a/0@1 a/0@1=2 . a/1@1 .",
     "a complete"},
    {"a row too many may come after the marker", BOUNDARY_COUNT, "a/0@1 a/0@1=1 . a/1@1 .", "a incomplete"},
    {"markers must agree", BOUNDARY_COUNT, "a/0@1 a/0@1=1 a/1@1=2 . .", "a incomplete"},
    {"a count must be a number", BOUNDARY_COUNT, "a/0@1=many . .", "a incomplete"},
    {"partition counts must hold too", BOUNDARY_COUNT, "a/0@1 a/0@1 a/0@1=2,1 a/1@1=2,1 . .", "a incomplete"},
    {"a late marker is no repeat", BOUNDARY_COUNT, "a/0@1 a/0@1=1,1 . . a/1@1=1,0 . .", "a complete, a echo"},
    {"an empty table can be repeated", BOUNDARY_COUNT, "a/0@1=0 . . a/1@2=0 . .", "a complete, a skipped"},
    {"a repeat is known after a restart", BOUNDARY_COUNT, "a/0@1=0 . . ! a/0@2=0 . .",
     "a complete, a skipped"},
    {"ties follow the log through a chain of partitions", BOUNDARY_COUNT, "a/1@1=0 b/1@1 b/0@1=1 c/0@1=0 . .",
     "a complete, b complete, c complete"},
    {"an older snapshot cannot undo a newer one", BOUNDARY_COUNT, "b/0@9=0 . . ! a/0@5=0 . .",
     "b complete, a incomplete"},
    {"a timestamp from the future shuts nothing out", BOUNDARY_COUNT, "a/0@999999=0 . . b/0@100001=0 . .",
     "a complete, b complete"},
    {"records need no timestamps", BOUNDARY_COUNT, "a/0@-1=0 . . b/0@-1=0 . .", "a complete, b complete"},
    {"each record restarts the timeout", BOUNDARY_COUNT, "a/0@1 . . +900 a/0@1 . . +900 . a/0@1=2 . .",
     "a complete"},
    {"silence ends a snapshot", BOUNDARY_COUNT, "a/0@1 . . +1000 .", "a incomplete"},
    {"another partition can bridge a gap", BOUNDARY_GAP, "-/0@1000 -/0@2500 . -/1@1700 . . +1000 .",
     "gap-1000 complete"},
    {"a timestamp that goes back makes no gap", BOUNDARY_GAP, "-/0@5000 -/0@10 -/0@5100 . . +1000 .",
     "gap-5000 complete"},
    {"old timestamps alone do not end the last scan", BOUNDARY_GAP, "-/0@1 . . +999 .", ""},
};

struct run {
    struct boundary_options options;
    struct boundary *boundary;
    int64_t ends[PARTITIONS], steady_ms;
    char *words[32]; /* the records that the next pass is to read */
    size_t word_count;
    struct buffer decisions;
};

static void note(struct run *run, char *word)
{
    char *rest = word + 2;
    struct observation observation = {.origin.partition = (int32_t)strtol(rest, &rest, 10)};

    observation.origin.timestamp_ms = strtol(rest + 1, &rest, 10);
    observation.origin.offset = boundary_position(run->boundary, observation.origin.partition);
    if (*word != '-') {
        observation.id = (struct bytes){word, 1};
        observation.name = snapshot_name(observation.id, BYTES(""));
    }
    if (*rest == '=') {
        rest++;
        observation.marker = true;
        observation.rows = bytes_of(strsep(&rest, ","));
        observation.partition_rows = bytes_of(rest);
    }
    assert_non_null(boundary_note(run->boundary, &observation));
    boundary_advance(run->boundary, observation.origin.partition, observation.origin.offset + 1);
}

static void decide(struct run *run, const struct boundary_result *result)
{
    static const char *const verdicts[] = {"complete", "incomplete", "rejected", "skipped", "echo"};
    buffer_format(&run->decisions, "%s%s %s", run->decisions.size ? ", " : "", result->snapshot->id,
                  verdicts[result->status]);
    boundary_mark_decided(run->boundary, result->snapshot);
}

static void play_pass(struct run *run)
{
    struct boundary_result result, older;

    boundary_begin_pass(run->boundary, run->ends, run->steady_ms, NOW_MS);
    for (size_t i = 0; i < run->word_count; i++) {
        assert_false(boundary_next(run->boundary, &result));
        note(run, run->words[i]);
    }
    run->word_count = 0;
    while (boundary_next(run->boundary, &result)) {
        while (result.status == SNAPSHOT_COMPLETE &&
               boundary_overtake(run->boundary, result.snapshot, &older))
            decide(run, &older);
        decide(run, &result);
    }
}

static void restart(struct run *run)
{
    json_t *saved = run->boundary ? boundary_save(run->boundary) : NULL;
    boundary_free(run->boundary);
    run->boundary = boundary_new(&run->options, (struct partition_range){0, PARTITIONS}, saved,
                                 (int64_t[PARTITIONS]){0}, free);
    json_decref(saved);
}

static void stories_end_as_they_should(void **state)
{
    (void)state;
    for (const struct story *story = stories; story < stories + COUNT_OF(stories); story++) {
        struct run run = {.options = {.kind = story->kind, .gap_ms = 1000, .timeout_ms = 1000}};
        char *script = memory_string(story->script), *rest = script;

        restart(&run);
        for (char *word; (word = strsep(&rest, " "));) {
            if (*word == '.') {
                play_pass(&run);
            } else if (*word == '!') {
                restart(&run);
            } else if (*word == '+') {
                run.steady_ms += strtol(word, NULL, 10);
            } else {
                run.ends[word[2] - '0']++;
                run.words[run.word_count++] = word;
            }
        }
        if (strcmp(buffer_string(&run.decisions), story->decisions) != 0)
            fail_msg("%s: got \"%s\"", story->behaviour, run.decisions.data);
        boundary_free(run.boundary);
        buffer_free(&run.decisions);
        free(script);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(stories_end_as_they_should)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
