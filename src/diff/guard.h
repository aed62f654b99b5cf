/* Whether a snapshot looks too wrong to publish without a person's word. */
#pragma once

#include "diff/plan.h"

/* Whether it has more changes than --max-changes allows. */
bool guard_sees_flood(const struct policy *policy, const struct plan_summary *summary);

/* ERROR_HELD, with the reason and the remedy. */
bool guard_check(const struct policy *policy, const struct plan_summary *summary, struct error *err);
