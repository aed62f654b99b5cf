/* A masked column that the input lacks may be there under another name, where no mask covers it. This keeps
 * such rows from going anywhere. */
#include "diff/collect_internal.h"

#include "base/memory.h"
#include "diff/plan.h"
#include "row/remask.h"

bool collector_refuse_missing_mask(const struct rule *rule, struct error *err)
{
    error_set(err, ERROR_USAGE, "--mask names %s, but a header or schema has no column of that name",
              rule->name.whole.data);
    return error_hint(err, "if the column has another name there, pass --rename OLD=%s",
                      rule->name.whole.data);
}

bool collector_lacks_mask(const struct collector *collector, const struct rule *rule)
{
    size_t index = (size_t)(rule - collector->compiled.rules);
    /* Only rows can show a member of an object, so where there are none it is not missed. */
    bool has_rows = collector->stats.rows > collector->stats.filtered_out;
    return collector->has_columns &&
           (collector->inference.rule_missed[index] || (has_rows && !collector->inference.rule_seen[index]));
}

void collector_summarize_masks(const struct collector *collector, const struct stream_meta *meta,
                               struct plan_summary *summary)
{
    const struct schema_inference *inference = &collector->inference;
    bool may_be_renamed = false;
    FOR_EACH_RULE (rule, &collector->compiled, RULE_MASK) {
        if (!collector_lacks_mask(collector, rule))
            continue;
        strings_add(&summary->masks_missing, rule->name.whole);
        may_be_renamed |= rule->name.depth > 1; /* the state does not know the members of objects */
    }
    for (size_t i = 0; summary->masks_missing.count && !may_be_renamed && i < inference->count; i++)
        may_be_renamed = !columns_find(&meta->columns, inference->columns[i]->column.name);
    summary->adds_mask = remask_is_needed(&collector->compiled, meta->settings);
    summary->masks_old_key = remask_reaches_key(&collector->compiled, meta->settings);
    summary->withheld = may_be_renamed;
}

/* Each batch in the backlog is its size, whether it is caseless, and its rows. */
enum { BACKLOG_HEAD_BYTES = sizeof(uint64_t) + 1 };

static bool add_to_backlog(struct spool *backlog, struct bytes rows, bool caseless, struct error *err)
{
    char head[BACKLOG_HEAD_BYTES];
    bytes_put_be64(head, rows.size);
    head[sizeof(uint64_t)] = (char)caseless;
    return spool_append(backlog, (struct bytes){head, sizeof head}, err) && spool_append(backlog, rows, err);
}

static bool pass_backlog(struct collector *collector, struct error *err)
{
    struct buffer batch = {0};
    bool ok = true;
    for (uint64_t at = 0; ok && at < collector->tap_backlog.size; at += batch.size) {
        batch.size = 0;
        ok = spool_read(&collector->tap_backlog, at, BACKLOG_HEAD_BYTES, &batch, err) &&
             spool_read(&collector->tap_backlog, at + BACKLOG_HEAD_BYTES, bytes_get_be64(batch.data), &batch,
                        err) &&
             collector->tap.take_rows(collector->tap.context,
                                      bytes_from(buffer_bytes(&batch), BACKLOG_HEAD_BYTES),
                                      batch.data[sizeof(uint64_t)], err);
    }
    buffer_free(&batch);
    spool_free(&collector->tap_backlog);
    return ok;
}

bool collector_pass_to_tap(struct collector *collector, const struct collect_thread *thread,
                           struct error *err)
{
    const struct shape *shape = thread->batch.codec->shape;
    const struct bytes rows = buffer_bytes(&thread->tapped);
    const bool caseless = shape && shape->caseless;
    bool has_all_masks = true;
    inference_track_rules(&collector->inference, collector->compiled.start[RULE_COUNT]);
    FOR_EACH_RULE (rule, &collector->compiled, RULE_MASK) {
        size_t index = (size_t)(rule - collector->compiled.rules);
        if (thread->inference.rule_missed && thread->inference.rule_missed[index])
            return collector_refuse_missing_mask(rule, err);
        collector->inference.rule_seen[index] |=
            thread->inference.rule_seen && thread->inference.rule_seen[index];
        has_all_masks &= collector->inference.rule_seen[index];
    }
    if (!has_all_masks)
        return !rows.size || add_to_backlog(&collector->tap_backlog, rows, caseless, err);
    return (!collector->tap_backlog.size || pass_backlog(collector, err)) &&
           (!rows.size || collector->tap.take_rows(collector->tap.context, rows, caseless, err));
}
