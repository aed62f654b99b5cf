#include "compare/comparison.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "source/pushdown_source.h"
#include "stream/guard.h"
#include "stream/older.h"
#include "stream/report.h"

struct outcome {
    struct stream_meta meta; /* describes the old side */
    struct plan *plan;
    struct state_checksum bad_rows[SIDE_COUNT];
};

static bool read_older(const struct comparison *comparison, const struct stream_meta *meta,
                       struct collector **older, struct error *err)
{
    if (!collector_open(comparison->sides[SIDE_OLD].pipeline, meta, NULL, older, err))
        return false;
    if (comparison->spelt_alike)
        collector_skim(*older);
    return collector_read(*older, comparison->sides[SIDE_OLD].source, err);
}

static bool make_plan(const struct comparison *comparison, struct outcome *out, struct error *err)
{
    const struct comparison_side *sides = comparison->sides;
    struct collector *older = NULL, *newer = NULL;
    struct plan_request request = {
        .snapshot = comparison->snapshot, .ts_ms = comparison->time.ms, .meta = &out->meta};
    bool ok = (!comparison->pushes_down ||
               pushdown_compare_sources(sides[SIDE_OLD].source, sides[SIDE_NEW].source,
                                        sides[SIDE_NEW].pipeline->workspace.memory_bytes,
                                        &request.shared_rows, err)) &&
              read_older(comparison, &out->meta, &older, err) &&
              collector_reference(older, &request.reference, &out->meta, err) &&
              collector_open(sides[SIDE_NEW].pipeline, &out->meta, request.reference, &newer, err) &&
              collector_follow(newer, older, err) && collector_read(newer, sides[SIDE_NEW].source, err) &&
              collector_hash_older_if_needed(newer, err) && plan_build(newer, &request, &out->plan, err);
    if (ok) {
        out->bad_rows[SIDE_OLD] = collector_bad_rows(older);
        out->bad_rows[SIDE_NEW] = collector_bad_rows(newer);
    }
    collector_close(older);
    collector_close(newer);
    return ok;
}

/* Unless the status is STATUS_APPLIED, *err has the cause, and this fails with it. */
static bool report(const struct comparison *comparison, struct outcome *outcome, enum status status,
                   struct error *err)
{
    struct buffer line = {0};
    struct error cause = *err;
    outcome->meta.seq = status == STATUS_APPLIED;
    struct report_facts facts = {.stream = comparison->sides[SIDE_NEW].pipeline->stream,
                                 .snapshot = comparison->snapshot,
                                 .status = status,
                                 .cause = status == STATUS_APPLIED ? NULL : &cause,
                                 .meta = &outcome->meta,
                                 .summary = outcome->plan ? plan_summary(outcome->plan) : NULL,
                                 .started_ms = comparison->started_ms,
                                 .finished_ms = clock_wall_ms()};
    struct report made;
    report_init(&made, &facts);
    report_describe_counts(&made, &line);
    if (!facts.cause)
        log_info("%s", buffer_string(&line));
    bool ok = report_append_to_file(comparison->report_file, &made, err);
    buffer_free(&line);
    report_free(&made);
    return ok && !facts.cause;
}

/* Skipped rows may hide a difference, unless both sides have the very same ones. */
static bool check_same(const struct outcome *outcome, struct error *err)
{
    const struct plan_summary *summary = plan_summary(outcome->plan);
    const struct plan_counts *counts = &summary->counts;
    const struct state_checksum *bad_rows = outcome->bad_rows;
    if (counts->ops[OP_NEW] + counts->ops[OP_CHANGED] + counts->ops[OP_DELETED] + summary->marks)
        return error_set(err, ERROR_DIFFERENT, "%s", "");
    if (!counts->deletes_withheld && counts->bad_rows == bad_rows[SIDE_OLD].count &&
        bad_rows[SIDE_OLD].checksum == bad_rows[SIDE_NEW].checksum)
        return true;
    error_set(err, ERROR_INPUT,
              "the files cannot be called the same: bad rows were skipped, %" PRIu64
              " in the old and %" PRIu64 " in the new",
              bad_rows[SIDE_OLD].count, counts->bad_rows);
    return error_hint(err, "no other row is new or changed; mend the bad ones, and compare again");
}

bool comparison_run(const struct comparison *comparison, struct error *err)
{
    const struct pipeline *pipeline = comparison->sides[SIDE_NEW].pipeline;
    struct outcome outcome = {0};
    older_warn_of_future(pipeline->stream, comparison->snapshot, comparison->time, comparison->started_ms);
    bool ok = make_plan(comparison, &outcome, err) &&
              guard_check(&pipeline->policy, plan_summary(outcome.plan), err) &&
              deliver_plan(comparison->delivery, outcome.plan, NULL, NULL, err);
    if (ok)
        ok = report(comparison, &outcome, STATUS_APPLIED, err);
    else if (err->kind == ERROR_HELD || err->kind == ERROR_INPUT)
        report(comparison, &outcome, err->kind == ERROR_HELD ? STATUS_HELD : STATUS_REJECTED, err);
    if (!ok && err->kind == ERROR_HELD)
        error_put_hint(err, "nothing was printed; raise or leave out that option to see the differences");
    ok = ok && (!comparison->fails_if_different || check_same(&outcome, err));
    plan_free(outcome.plan);
    stream_meta_free(&outcome.meta);
    return ok;
}
