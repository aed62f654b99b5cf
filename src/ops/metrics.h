/* What a worker tells Prometheus. Any thread may call anything here, and every function but
 * metrics_render() accepts NULL and does nothing, so a worker without --http needs no checks. */
#pragma once

#include "stream/report.h"

enum metric {
#define METRIC(id, ...) METRIC_##id,
#include "ops/metric_list.h"
#undef METRIC
    METRIC_COUNT
};

enum metric_kind {
    KIND_COUNTER, /* starts at 0 */
    KIND_GAUGE,   /* left out until it is set, and while it is negative */
    KIND_SECONDS, /* a gauge that is set in milliseconds */
};

enum metric_split { SPLIT_NONE, SPLIT_STATUS, SPLIT_OP };

struct metric_spec {
    const char *name;
    enum metric_kind kind;
    enum metric_split split;
    const char *help;
};

extern const struct metric_spec metric_specs[METRIC_COUNT];

/* "counter" or "gauge". */
const char *metric_type(const struct metric_spec *spec);

/* The name of the label after stream and shard, or NULL. */
const char *metric_label(const struct metric_spec *spec);

struct metrics;

/* The values of one shard, shown while this worker owns it. */
struct series;

struct metrics *metrics_new(void);

/* Also ends any series that is still attached. */
void metrics_free(struct metrics *metrics);

/* At most one for each stream and shard. Held and failed start at 0. The name is copied. */
struct series *metrics_attach(struct metrics *metrics, const char *stream, int32_t shard);

/* The same for a stream of `apply`, which has only the metrics of that command. */
struct series *metrics_attach_apply(struct metrics *metrics, const char *stream);

/* Call when the shard goes to another worker. One that failed stays attached, to say so. */
void metrics_detach(struct series *series);

/* Also for a counter that is counted elsewhere. */
void series_set(struct series *series, enum metric gauge, int64_t value);

/* `part` is the enum status or enum op of a split metric, and otherwise 0. */
void series_add(struct series *series, enum metric counter, unsigned part, int64_t amount);

/* Counts a report that has just been committed: its status and, if it was applied, its rows, time and
 * duration. Events are counted as they go out. */
void series_add_report(struct series *series, const struct report *report);

/* Appends Prometheus's text format. */
void metrics_render(struct metrics *metrics, struct buffer *out);
