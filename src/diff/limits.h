/* A plan's totals against --max-deletes and --max-changes. */
#pragma once

#include "diff/plan.h"

bool limits_exceed_deletes(const struct policy *policy, const struct plan_summary *summary);
bool limits_exceed_changes(const struct policy *policy, const struct plan_summary *summary);

/* What --max-changes counts. */
uint64_t limits_count_changes(const struct plan_summary *summary);
