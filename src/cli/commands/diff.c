#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "capture/capture.h"
#include "cli/commands/commands.h"
#include "cli/options/diff_sides.h"
#include "cli/options/outputs.h"
#include "diff/guard.h"
#include "diff/older.h"

static bool make_plan(const struct diff_side sides[SIDE_COUNT], struct plan_request *request,
                      struct stream_meta *meta, struct plan **plan,
                      struct state_checksum bad_rows[SIDE_COUNT], struct error *err)
{
    struct collector *older = NULL, *newer = NULL;
    request->meta = meta;
    bool ok = collector_open(&sides[SIDE_OLD].pipeline, meta, NULL, &older, err) &&
              collector_read(older, sides[SIDE_OLD].source, err) &&
              collector_reference(older, &request->reference, meta, err) &&
              collector_open(&sides[SIDE_NEW].pipeline, meta, NULL, &newer, err) &&
              collector_follow(newer, older, err) && collector_read(newer, sides[SIDE_NEW].source, err) &&
              plan_build(newer, request, plan, err);
    if (ok) {
        bad_rows[SIDE_OLD] = collector_bad_rows(older);
        bad_rows[SIDE_NEW] = collector_bad_rows(newer);
    }
    collector_close(older);
    collector_close(newer);
    return ok;
}

static bool report(const struct options *options, struct report facts, struct error *err)
{
    struct buffer line = {0};
    struct error cause = *err;
    facts.cause = facts.status == STATUS_APPLIED ? NULL : &cause;
    facts.finished_ms = clock_wall_ms();
    json_t *json = report_to_json(&facts);
    report_describe_counts(json, &line);
    if (!facts.cause)
        log_info("%s", buffer_string(&line));
    bool ok = capture_write_report(options_text(options, OPTION_REPORT), json, err);
    buffer_free(&line);
    json_decref(json);
    return ok && !facts.cause;
}

/* For --exit-code. Skipped rows may hide a difference, unless both files have the very same ones. */
static bool check_same(const struct plan_summary *summary, const struct state_checksum bad_rows[SIDE_COUNT],
                       struct error *err)
{
    const struct plan_counts *counts = &summary->counts;
    if (counts->ops[OP_NEW] + counts->ops[OP_CHANGED] + counts->ops[OP_DELETED] + summary->marks)
        return error_set(err, ERROR_DIFFERENT, "%s", "");
    if (!counts->deletes_withheld && counts->bad_rows == bad_rows[0].count &&
        bad_rows[0].checksum == bad_rows[1].checksum)
        return true;
    error_set(err, ERROR_INPUT,
              "the files cannot be called the same: bad rows were skipped, %" PRIu64
              " in the old and %" PRIu64 " in the new",
              bad_rows[0].count, counts->bad_rows);
    return error_hint(err, "no other row is new or changed; mend the bad ones, and compare again");
}

static bool check_operands(const struct strings *operands, struct error *err)
{
    if (operands->count != 2) {
        error_set(err, ERROR_USAGE,
                  "diff takes two files or databases, the old and the new, and was given %zu",
                  operands->count);
        return error_hint(err, "for example: %s", command_specs[COMMAND_DIFF].example);
    }
    return strcmp(operands->items[0], "-") != 0 || strcmp(operands->items[1], "-") != 0 ||
           error_set(err, ERROR_USAGE, "only one of the two files can be standard input");
}

bool command_diff(const struct invocation *invocation, struct error *err)
{
    const struct options *options;
    enum destination destination;
    if (!invocation_one_stream(invocation, &options, err) || !check_operands(&invocation->operands, err) ||
        !outputs_destination(invocation, &destination, err))
        return false;

    struct diff_side sides[SIDE_COUNT] = {0};
    const struct pipeline *pipeline = &sides[SIDE_NEW].pipeline;
    struct delivery delivery = {0};
    struct stream_meta meta = {0};
    struct plan *plan = NULL;
    char *snapshot = settings_snapshot_id(options);
    struct snapshot_time time = settings_snapshot_time(options, TIME_ARRIVAL);
    struct plan_request request = {.snapshot = snapshot, .ts_ms = time.ms};
    struct state_checksum bad_rows[SIDE_COUNT];
    struct report facts = {.snapshot = snapshot, .meta = &meta, .started_ms = clock_wall_ms()};
    bool ok = diff_sides_open(invocation, options, destination, sides, err) &&
              outputs_open(options, &pipeline->output, &delivery, err);
    for (size_t i = 0; i < SIDE_COUNT; i++)
        sides[i].pipeline.workspace.memory_bytes = settings_memory_alone(options) / 2;
    delivery.may_stay_unsynced = true;
    if (ok)
        older_warn_of_future(pipeline->stream, snapshot, time, facts.started_ms);
    ok = ok && make_plan(sides, &request, &meta, &plan, bad_rows, err) &&
         guard_check(&pipeline->policy, plan_summary(plan), err) &&
         deliver_plan(&delivery, plan, NULL, NULL, err);
    if (ok || err->kind == ERROR_HELD || err->kind == ERROR_INPUT) {
        facts.stream = pipeline->stream ? pipeline->stream : DEFAULT_STREAM;
        facts.summary = plan ? plan_summary(plan) : NULL;
        facts.status = ok ? STATUS_APPLIED : err->kind == ERROR_HELD ? STATUS_HELD : STATUS_REJECTED;
        meta.seq = ok;
        ok = report(options, facts, err);
    }
    if (!ok && err->kind == ERROR_HELD)
        error_put_hint(err, "nothing was printed; raise or leave out that option to see the differences");
    if (ok && options_flag(options, OPTION_EXIT_CODE))
        ok = check_same(plan_summary(plan), bad_rows, err);

    plan_free(plan);
    stream_meta_free(&meta);
    delivery_free(&delivery);
    diff_sides_free(sides);
    free(snapshot);
    return ok;
}
