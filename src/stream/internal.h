/* Shared by stream.c and scopes.c only. */
#pragma once

#include "stream/stream.h"

#define CHANGED_SINCE_HELD "it no longer lacks the keys and columns that it was held for"

/* Fills in what the backend decides, for a plan that is built or selected. */
bool stream_prepare(struct stream *stream, const struct stream_snapshot *snapshot, struct plan_request *out,
                    struct error *err);

/* Collects the snapshot, and sets `snapshot->plan`. */
bool stream_build_plan(struct stream *stream, struct stream_snapshot *snapshot, struct plan_request *request,
                       struct error *err);

/* `facts` has what is particular to the decision. */
void stream_make_report(struct stream *stream, const struct stream_snapshot *snapshot,
                        struct report_facts facts, struct report *out);
bool stream_report_only(struct stream *stream, struct stream_snapshot *snapshot, struct report_facts facts,
                        struct error *err);

/* Reports a new snapshot as rejected, or as incomplete if it is gone. *err is the cause. */
bool stream_reject(struct stream *stream, struct stream_snapshot *snapshot, struct decision *out,
                   struct error *err);

/* scopes.c. As stream_decide(), for a snapshot whose scopes are each applied, held or skipped. */
bool scopes_decide(struct stream *stream, struct stream_snapshot *snapshot, struct decision *out,
                   struct error *err);

/* Each replaces the snapshot's plan by one that can be published: of all its scopes; of those that the
 * interrupted plan had; or of those under `stream->hold`. The last is ERROR_INPUT if they have changed. */
bool scopes_select_all(struct stream_snapshot *snapshot, const struct plan_request *request,
                       struct error *err);
bool scopes_select_interrupted(struct stream_snapshot *snapshot, const struct plan_request *request,
                               struct error *err);
bool scopes_select_held(struct stream *stream, struct stream_snapshot *snapshot,
                        const struct plan_request *request, struct error *err);
