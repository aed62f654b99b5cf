/* From the plan of all of a snapshot's scopes to a plan of some of them, to publish or to hold.
 *
 * plan_build() stores no records of scopes, so a scoped stream publishes only what comes out of here. */
#pragma once

#include "diff/scope_record.h"
#include "diff/scope_result.h"

enum { LIMIT_SCOPES = 1000000 }; /* in one snapshot, since their records go in one transaction */

/* Borrowed until the next scope. */
struct planned_scope {
    size_t index; /* in the plan */
    uint64_t id;
    struct bytes name;
    struct scope_result result;
    struct scope_record record; /* as the state has it now */
};

typedef bool scope_function(void *context, const struct planned_scope *scope, struct error *err);

/* Visits the plan's scopes in order. Of the request it uses the reference and `is_interrupted`. */
bool plan_each_scope(struct plan *plan, const struct plan_request *request, scope_function *visit,
                     void *context, struct error *err);

struct selection {
    bool (*wants)(const void *context, const struct planned_scope *scope);
    const void *context;
    bool takes_rest; /* also the dead letters, and the counts of rows that are in no scope */
    bool approves;   /* the plan will be approved, which ends its scopes' hold */
    int64_t began_ms;

    /* Unless it is 0, the new plan's records put its scopes under this hold, and its other items wait for
     * another plan_select(). */
    uint64_t hold_id;
    bool hold_has_rows; /* see scope_result_digest() */
};

/* Of the request it also uses `meta` and `draft_path`. The caller owns *out. */
bool plan_select(struct plan *plan, const struct plan_request *request, const struct selection *selection,
                 struct plan **out, struct error *err);

/* The names of the first few scopes, for a report. A zeroed struct is empty. */
struct scope_names {
    struct strings kept;
    size_t kept_bytes;
    uint64_t count; /* of all that were added */
};

void scope_names_add(struct scope_names *names, struct bytes name);

/* A sorted array of objects, which the caller owns. It frees the list, but for its count. */
json_t *scope_names_take(struct scope_names *names);
