/* Whether a snapshot looks too wrong to publish without a person's word. */
#pragma once

#include "diff/plan.h"

/* ERROR_HELD, with the reason and the remedy. */
bool guard_check(const struct policy *policy, const struct plan_summary *summary, struct error *err);
