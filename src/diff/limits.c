#include "diff/limits.h"

static bool exceeds(struct limit limit, uint64_t count, const struct plan_summary *summary)
{
    switch (limit.kind) {
    case LIMIT_IS_OFF:
        return false;
    case LIMIT_IS_COUNT:
        return (double)count > limit.amount;
    case LIMIT_IS_PERCENT:
        return summary->stored && (double)count * 100 > limit.amount * (double)summary->stored;
    case LIMIT_IS_DEFAULT:
        break;
    }
    /* The floors keep a small table's ordinary day from being held. */
    return (count > 100 && count * 10 > summary->stored) || (count > 10 && count * 2 > summary->stored) ||
           (count && summary->counts.rows == summary->counts.filtered_out);
}

bool limits_exceed_deletes(const struct policy *policy, const struct plan_summary *summary)
{
    return (policy->delete_after || reset_replaces_state(summary->reset)) &&
           exceeds(policy->max_deletes, summary->absent, summary);
}

uint64_t limits_count_changes(const struct plan_summary *summary)
{
    return summary->counts.ops[OP_NEW] + summary->counts.ops[OP_CHANGED] + summary->absent;
}

bool limits_exceed_changes(const struct policy *policy, const struct plan_summary *summary)
{
    bool is_ordinary = summary->reset == RESET_NONE && (summary->seq > 1 || summary->stored);
    return is_ordinary && exceeds(policy->max_changes, limits_count_changes(summary), summary);
}
