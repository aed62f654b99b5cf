#include "stream/hold.h"

#include <stdlib.h>

#include "base/memory.h"

enum { HELD_SCOPES_NAMED = 100 };

void hold_clear(struct hold *hold)
{
    report_free(&hold->report);
    for (size_t i = 0; i < hold->replaced_count; i++)
        free(hold->replaced[i].id);
    free(hold->replaced);
    json_decref(hold->scopes.location);
    *hold = (struct hold){0};
}

void hold_add_replaced(struct hold *hold, const char *id, uint64_t absent_digest)
{
    if (hold->replaced_count == HOLD_REPLACED_KEPT) {
        free(hold->replaced[0].id);
        memmove(hold->replaced, hold->replaced + 1, --hold->replaced_count * sizeof *hold->replaced);
    }
    hold->replaced = memory_resize(hold->replaced, hold->replaced_count + 1, sizeof *hold->replaced);
    hold->replaced[hold->replaced_count++] = (struct replaced_hold){memory_string(id), absent_digest};
}

void hold_replace(struct hold *hold, const struct report *report, struct snapshot_time time)
{
    if (hold_is_set(hold))
        hold_add_replaced(hold, hold->report.snapshot, hold->report.absent_digest);
    report_free(&hold->report);
    report_copy_brief(&hold->report, report);
    report_keep_scopes(&hold->report, report->scopes, HELD_SCOPES_NAMED);
    hold->time = time;
}

json_t *hold_replaced_to_json(const struct hold *hold)
{
    json_t *json = json_array();
    for (size_t i = 0; i < hold->replaced_count; i++)
        json_array_append_new(json,
                              json_pack("{so so}", "id", json_doc_string(hold->replaced[i].id),
                                        "absent_digest", json_doc_hex64(hold->replaced[i].absent_digest)));
    return json;
}

bool hold_check_approval(const struct hold *hold, const char *id, struct error *err)
{
    if (!hold_is_set(hold))
        return error_set(err, ERROR_INPUT, "no snapshot is held, so there is nothing to approve");
    if (hold->report.withheld) {
        error_put(err, ERROR_INPUT, "snapshot %s cannot be approved: %s", hold->report.snapshot,
                  hold->report.reason);
        return error_hint(err, "mend the source, or change --mask or --rename to match and reset the stream");
    }
    if (!id || strcmp(id, hold->report.snapshot) == 0)
        return true;
    for (size_t i = 0; i < hold->replaced_count; i++)
        if (strcmp(id, hold->replaced[i].id) == 0 &&
            hold->replaced[i].absent_digest == hold->report.absent_digest)
            return true;
    error_put(err, ERROR_INPUT, "snapshot %s is not held; the one now held is %s", id, hold->report.snapshot);
    return error_hint(err, "look at it with `snapcdc held --events`, and approve that one if it is right");
}

bool approval_confirm(const struct approval *approval, const struct hold *hold, struct error *err)
{
    return approval->id || approval->ask(approval->context, &hold->report, err);
}
