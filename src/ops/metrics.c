#include "ops/metrics.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "base/memory.h"
#include "event/event.h"

const struct metric_spec metric_specs[] = {
#define METRIC(id, name, kind, split, help) {name, KIND_##kind, SPLIT_##split, help},
#include "ops/metric_list.h"
};

static const struct {
    const char *label;
    const char *const *values;
    unsigned count;
} splits[] = {
    [SPLIT_NONE] = {NULL, NULL, 1},
    [SPLIT_STATUS] = {"status", status_names, STATUS_COUNT},
    [SPLIT_OP] = {"op", op_names, OP_COUNT},
};

enum { PARTS_MAX = MAX_OF((int)STATUS_COUNT, (int)OP_COUNT) };

struct series {
    TAILQ_ENTRY(series) link;
    struct metrics *owner;
    char *labels;
    _Atomic int64_t values[METRIC_COUNT][PARTS_MAX];
};

struct metrics {
    pthread_mutex_t lock; /* guards the list; values are atomic */
    TAILQ_HEAD(, series) list;
};

const char *metric_type(const struct metric_spec *spec)
{
    return spec->kind == KIND_COUNTER ? "counter" : "gauge";
}

const char *metric_label(const struct metric_spec *spec)
{
    return splits[spec->split].label;
}

struct metrics *metrics_new(void)
{
    struct metrics *metrics = memory_new(1, sizeof *metrics);
    pthread_mutex_init(&metrics->lock, NULL);
    TAILQ_INIT(&metrics->list);
    return metrics;
}

static void series_free(struct series *series)
{
    free(series->labels);
    free(series);
}

void metrics_free(struct metrics *metrics)
{
    if (!metrics)
        return;
    for (struct series *series = TAILQ_FIRST(&metrics->list), *next; series; series = next) {
        next = TAILQ_NEXT(series, link);
        series_free(series);
    }
    pthread_mutex_destroy(&metrics->lock);
    free(metrics);
}

/* A negative shard is left out. */
static char *shard_labels(const char *stream, int32_t shard)
{
    /* One line feed or byte of invalid UTF-8 would make Prometheus refuse the whole page. */
    struct buffer printable = {0};
    text_add_printable(&printable, bytes_of(stream));

    struct buffer labels = {0};
    buffer_add_string(&labels, "stream=\"");
    for (const char *c = buffer_string(&printable); *c; c++) {
        if (*c == '"' || *c == '\\')
            buffer_add_char(&labels, '\\');
        buffer_add_char(&labels, *c);
    }
    buffer_add_char(&labels, '"');
    if (shard >= 0)
        buffer_format(&labels, ",shard=\"%" PRId32 "\"", shard);
    buffer_free(&printable);
    return buffer_string(&labels);
}

static bool starts_at_zero(enum metric metric)
{
    return metric_specs[metric].kind == KIND_COUNTER || metric == METRIC_HELD || metric == METRIC_FAILED;
}

/* The metrics from `first` up to `end` are shown. */
static struct series *attach(struct metrics *metrics, const char *stream, int32_t shard, enum metric first,
                             enum metric end)
{
    if (!metrics)
        return NULL;
    struct series *series = memory_new(1, sizeof *series);
    series->owner = metrics;
    series->labels = shard_labels(stream, shard);
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        for (unsigned part = 0; part < PARTS_MAX; part++)
            series->values[metric][part] = metric >= first && metric < end && starts_at_zero(metric) ? 0 : -1;

    pthread_mutex_lock(&metrics->lock);
    TAILQ_INSERT_TAIL(&metrics->list, series, link);
    pthread_mutex_unlock(&metrics->lock);
    return series;
}

struct series *metrics_attach(struct metrics *metrics, const char *stream, int32_t shard)
{
    return attach(metrics, stream, shard, 0, METRIC_APPLY_LAG);
}

struct series *metrics_attach_apply(struct metrics *metrics, const char *stream)
{
    return attach(metrics, stream, -1, METRIC_APPLY_LAG, METRIC_COUNT);
}

void metrics_detach(struct series *series)
{
    if (!series)
        return;
    pthread_mutex_lock(&series->owner->lock);
    TAILQ_REMOVE(&series->owner->list, series, link);
    pthread_mutex_unlock(&series->owner->lock);
    series_free(series);
}

void series_set(struct series *series, enum metric gauge, int64_t value)
{
    if (series)
        series->values[gauge][0] = value;
}

void series_add(struct series *series, enum metric counter, unsigned part, int64_t amount)
{
    if (series)
        series->values[counter][part] += amount;
}

void series_add_report(struct series *series, const struct report *report)
{
    series_add(series, METRIC_SNAPSHOTS, report->status, 1);
    if (report->status != STATUS_APPLIED)
        return;
    series_set(series, METRIC_LAST_APPLIED_MS, report->finished_ms);
    series_set(series, METRIC_DURATION_MS, report->finished_ms - report->started_ms);
    series_add(series, METRIC_ROWS, 0, (int64_t)report->counts.rows);
    series_add(series, METRIC_BAD_ROWS, 0, (int64_t)report->counts.bad_rows);
}

static void render_series(const struct series *series, enum metric metric, struct buffer *out)
{
    const struct metric_spec *spec = &metric_specs[metric];
    for (unsigned part = 0; part < splits[spec->split].count; part++) {
        int64_t value = series->values[metric][part];
        if (value < 0)
            continue;
        buffer_format(out, "%s{%s", spec->name, series->labels);
        if (splits[spec->split].values)
            buffer_format(out, ",%s=\"%s\"", metric_label(spec), splits[spec->split].values[part]);
        if (spec->kind == KIND_SECONDS)
            buffer_format(out, "} %" PRId64 ".%03" PRId64 "\n", value / 1000, value % 1000);
        else
            buffer_format(out, "} %" PRId64 "\n", value);
    }
}

void metrics_render(struct metrics *metrics, struct buffer *out)
{
    pthread_mutex_lock(&metrics->lock);
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        const struct metric_spec *spec = &metric_specs[metric];
        buffer_format(out, "# HELP %s %s\n# TYPE %s %s\n", spec->name, spec->help, spec->name,
                      metric_type(spec));
        for (struct series *series = TAILQ_FIRST(&metrics->list); series; series = TAILQ_NEXT(series, link))
            render_series(series, metric, out);
    }
    pthread_mutex_unlock(&metrics->lock);
}
