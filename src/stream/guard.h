/* Whether a snapshot looks too wrong to publish without approval. */
#pragma once

#include "diff/plan.h"

/* ERROR_HELD, with the reason and the remedy. */
bool guard_check(const struct policy *policy, const struct plan_summary *summary, struct error *err);

/* ERROR_USAGE for a held plan that no approval may release, since its rows were withheld. */
bool guard_check_approval(const struct plan_summary *summary, struct error *err);
