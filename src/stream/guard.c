#include "stream/guard.h"

#include <inttypes.h>

#include "diff/limits.h"

/* Says "the KINDcolumn a is STATE", in the plural if need be. */
static void hold_for_columns(const char *kind, const struct strings *columns, const char *state,
                             struct error *err)
{
    struct buffer names = {0};
    for (size_t i = 0; i < columns->count && names.size < sizeof err->message; i++)
        buffer_format(&names, "%s%s", i ? ", " : "", columns->items[i]);
    error_put(err, ERROR_HELD, "the %scolumn%s %s %s %s", kind, columns->count == 1 ? "" : "s",
              buffer_string(&names), columns->count == 1 ? "is" : "are", state);
    buffer_free(&names);
}

static bool hold_lost_columns(const struct strings *lost, struct error *err)
{
    hold_for_columns("", lost, "missing, which --lost-columns holds", err);
    return error_hint(
        err,
        "nothing was published, and the next good snapshot takes its place; if the source really changed, "
        "run `snapcdc approve`, or pass --lost-columns allow");
}

static bool hold_new_columns(const struct strings *added, struct error *err)
{
    hold_for_columns("", added, "new, which --new-columns holds", err);
    return error_hint(
        err, "nothing was published; if nothing in it is secret, run `snapcdc approve`, and otherwise "
             "add a --mask or --drop and reset the stream");
}

static bool hold_missing_masks(const struct plan_summary *summary, struct error *err)
{
    hold_for_columns("masked ", &summary->masks_missing,
                     summary->withheld ? "missing, and may be there under another name" : "missing", err);
    return error_hint(
        err,
        "nothing was published, and the next good snapshot takes its place; if the source really changed, %s",
        summary->withheld ? "change --mask or --rename to match, and reset the stream"
                          : "run `snapcdc approve`, then remove the --mask and reset the stream");
}

static bool hold_clear_keys(struct error *err)
{
    error_put(err, ERROR_HELD,
              "its deleted events would name the old keys, which --mask now hides, in the clear");
    return error_hint(err,
                      "nothing was published; run `snapcdc approve` if consumers need them to remove their "
                      "rows, or else `snapcdc reset --baseline` and then --resync to a new output");
}

/* A header's column that starts or stops mixing numbers and text, as when a person retypes a cell. */
static const char *find_retyped_key(const struct plan_summary *summary)
{
    for (size_t i = 0; i < summary->key.count; i++) {
        struct bytes name = bytes_of(summary->key.items[i]);
        const struct column *was = columns_find(&summary->previous_columns, name),
                            *now = columns_find(&summary->columns, name);
        if (was && now && was->declared && now->declared && was->type.kind && !was->type.avro &&
            !now->type.avro && (was->type.kind == TYPE_JSON) != (now->type.kind == TYPE_JSON))
            return name.data;
    }
    return NULL;
}

static bool hold_retyped_key(const char *name, struct error *err)
{
    error_put(err, ERROR_HELD,
              "cells of the key column %s changed between number and text, and 7 and \"7\" are two keys",
              name);
    return error_hint(err,
                      "nothing was published; give the cells their old kind, or pass --type %s=text after "
                      "`snapcdc reset --refill`; if rows really came and went, run `snapcdc approve`",
                      name);
}

bool guard_check_approval(const struct plan_summary *summary, struct error *err)
{
    if (!summary->withheld)
        return true;
    hold_missing_masks(summary, err);
    err->kind = ERROR_USAGE;
    return error_wrap(err, "%s cannot be approved", summary->snapshot);
}

bool guard_check(const struct policy *policy, const struct plan_summary *summary, struct error *err)
{
    if (summary->masks_missing.count)
        return hold_missing_masks(summary, err);
    /* Before the other guards, so that whoever approves has been told of a column that may be secret. */
    if (policy->hold_new_columns && summary->columns_added.count)
        return hold_new_columns(&summary->columns_added, err);
    if (summary->lacks_since && summary->absent) {
        error_set(err, ERROR_HELD,
                  "it has no --since, so its %" PRIu64 " absent keys may only have left the --window",
                  summary->absent);
        return error_hint(err, "nothing was published; give it a --since, or if it is the whole table, "
                               "--since all, or run `snapcdc approve`");
    }
    if (summary->masks_old_key && summary->event_ops & 1U << OP_DELETED)
        return hold_clear_keys(err);
    /* Whoever sets --max-deletes has chosen which deletes to hold. */
    bool may_be_retyped = policy->max_deletes.kind == LIMIT_IS_DEFAULT && summary->reset == RESET_NONE &&
                          summary->absent && summary->counts.ops[OP_NEW];
    if (may_be_retyped && find_retyped_key(summary))
        return hold_retyped_key(find_retyped_key(summary), err);
    if (limits_exceed_deletes(policy, summary)) {
        error_set(err, ERROR_HELD,
                  "%s%" PRIu64 " of %" PRIu64 " keys are absent, more than --max-deletes allows",
                  !summary->counts.rows                                  ? "it is empty, so "
                  : summary->counts.rows == summary->counts.filtered_out ? "--where leaves it empty, so "
                                                                         : "",
                  summary->absent, summary->stored);
        return error_hint(
            err,
            "nothing was published, and the next good snapshot takes its place; if the rows are really gone, "
            "run `snapcdc approve`, or raise --max-deletes");
    }
    if (policy->hold_lost_columns && summary->columns_lost.count)
        return hold_lost_columns(&summary->columns_lost, err);
    if (limits_exceed_changes(policy, summary)) {
        error_set(err, ERROR_HELD,
                  "it has %" PRIu64 " changes against %" PRIu64 " keys, more than --max-changes allows",
                  limits_count_changes(summary), summary->stored);
        return error_hint(
            err,
            "nothing was published, and the next good snapshot takes its place; if the changes are real, "
            "run `snapcdc approve`, or raise --max-changes");
    }
    return true;
}
