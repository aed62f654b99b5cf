#include "apply/order.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"

enum {
    CLOCK_SKEW_MS = 60000, /* the most by which publishers' clocks are taken to differ */
    TIMES_LIMIT_BYTES = 1400,
};

static int compare(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}

static bool is_older(const struct key_version *event, const struct key_version *newest)
{
    int by_seq = event->seq && newest->seq ? compare((int64_t)event->seq, (int64_t)newest->seq) : 0;
    int by_time = compare(event->ts_ms, newest->ts_ms);
    int by_clock = compare(event->published_ms, newest->published_ms);

    /* A refill deletes a key and sends it again in one snapshot, whose deletes come first. */
    if (event->seq && event->seq == newest->seq && (event->undated || !by_time))
        return event->deleted && !newest->deleted;
    if (by_seq && event->undated)
        return by_seq < 0;
    bool clocks_decide = event->published_ms > 0 && newest->published_ms > 0 &&
                         llabs(event->published_ms - newest->published_ms) > CLOCK_SKEW_MS;
    if (by_seq && by_seq == by_time && !clocks_decide)
        return by_seq < 0;
    return (by_clock ? by_clock : by_seq ? by_seq : by_time) < 0;
}

enum order order_judge(const struct key_version *event, const struct key_version *newest)
{
    /* An undated tombstone with a seq is from another producer, whose place in the log proves nothing. */
    bool log_decides = event->partition == newest->partition && strcmp(event->topic, newest->topic) == 0 &&
                       !(event->undated && event->seq);
    if (!log_decides)
        return is_older(event, newest) ? ORDER_LATE : ORDER_NEWEST;

    /* A lower offset is either read again, or in a topic that was made again. */
    bool read_again = event->offset < newest->offset && event->published_ms <= newest->published_ms;
    return read_again ? ORDER_STALE : ORDER_NEWEST;
}

bool order_is_overtaken(const struct applied_files *applied, int64_t seq, int64_t ts_ms)
{
    bool starts_over = seq == 1 && applied->has_start && ts_ms >= applied->start_ts_ms;
    if (starts_over || ts_ms > applied->last_ts_ms)
        return false;
    if (ts_ms == applied->last_ts_ms || seq <= applied->last_seq)
        return seq < applied->last_seq || ts_ms < applied->last_ts_ms;

    /* A higher seq with an earlier time is from --older apply, or from before the stream was started over. */
    return applied->started_over && seq != applied->last_seq + 1;
}

void order_add_time(struct buffer *out, const char *times, int64_t ts_ms)
{
    const char *second = strchr(times, ' ');
    buffer_add_string(out, second && strlen(times) > TIMES_LIMIT_BYTES ? second + 1 : times);
    buffer_format(out, "%" PRId64 " ", ts_ms);
}

bool order_find_end(const char *times, const struct key_version *event, int64_t *until_ms)
{
    *until_ms = INT64_MAX;
    for (char *end = NULL;; times = end) {
        int64_t ts_ms = strtoll(times, &end, 10);
        if (end == times)
            return *until_ms < INT64_MAX;
        if (event->deleted && (event->undated || ts_ms == event->ts_ms))
            return false;
        if (ts_ms > event->ts_ms)
            *until_ms = MIN_OF(*until_ms, ts_ms);
    }
}
