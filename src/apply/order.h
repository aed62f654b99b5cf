/* Which of two events is the later, when they may come from different partitions, topics or files.
 * There is no I/O here.
 *
 * No one number tells: `seq` begins again when a stream is started over, a snapshot may be dated before
 * the last one, and a record's timestamp is only as good as its publisher's clock. */
#pragma once

#include "base/buffer.h"

/* What places an event among those of its key. */
struct key_version {
    uint64_t seq; /* 0 if it is not known */
    int64_t ts_ms;
    bool undated; /* ts_ms is only the record's timestamp */
    bool deleted;
    const char *topic; /* borrowed */
    int32_t partition;
    int64_t offset;
    int64_t published_ms; /* the record's timestamp */
};

enum order {
    ORDER_NEWEST,
    ORDER_LATE,  /* older than an event that is applied: it belongs in a history table's past */
    ORDER_STALE, /* it changes nothing */
};

/* Compares an event with the newest that its key has had. */
enum order order_judge(const struct key_version *event, const struct key_version *newest);

/* What a table has had of one stream from files, where there is no record timestamp to go by. */
struct applied_files {
    int64_t last_seq, last_ts_ms; /* of the snapshot that was applied last */
    bool started_over;            /* an earlier one had that seq, or a higher one */
    bool has_start;               /* one had seq 1 */
    int64_t start_ts_ms;          /* the latest time of those */
};

/* Whether a snapshot that the table has not had comes before the last one that it has. */
bool order_is_overtaken(const struct applied_files *applied, int64_t seq, int64_t ts_ms);

/* A history table remembers the times of a key's events, as numbers with a space after each, since an
 * event that added no version still ends a late one. */

/* Appends `times` and then `ts_ms`. Past a limit, the first to be added is dropped. */
void order_add_time(struct buffer *out, const char *times, int64_t ts_ms);

/* Finds the time until which a late event held. False if it never did. */
bool order_find_end(const char *times, const struct key_version *event, int64_t *until_ms);
