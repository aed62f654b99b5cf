/* The backend of a stream on a log: exactly once, in a publisher's transactions.
 *
 * It does not care where a snapshot's rows come from. A report that changes nothing waits for the next
 * commit, so commit after deciding if the epoch is `dirty`. */
#pragma once

#include "shard/publisher.h"
#include "stream/stream.h"

/* It borrows the publisher, which must be open when the stream is used. */
struct stream log_backend_stream(struct publisher *publisher);

/* As stream_approve(), and notes the outcome under the command's ticket. */
bool log_backend_approve(struct publisher *publisher, struct stream_snapshot *snapshot, uint64_t ticket,
                         struct error *err);

/* Hands the plan of the held snapshot, as if it were approved, to the preview hook. */
bool log_backend_show_held(struct publisher *publisher, struct stream_snapshot *snapshot, struct error *err);

/* Finishes the snapshot that the checkpoint has in progress. `snapshot` needs only its rows and its times.
 * If they are gone it is reported as incomplete, and the next snapshot sends what is still due. */
bool log_backend_resume(struct publisher *publisher, struct stream_snapshot *snapshot, struct error *err);
