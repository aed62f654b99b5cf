#include "worker/failure_reporter.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/stop.h"
#include "kafka/failure_notices.h"
#include "stream/status.h"

enum { REVIEW_MS = 15000, NEWS_MS = 500, LONGEST_SYNC_MS = 5000 };

struct shard_health {
    struct failure_notice notice;
    enum error_kind kind;
    bool is_news; /* it may not be written yet */
};

struct failure_reporter {
    struct cluster *cluster;
    const char *app;
    bool create_topics;
    struct failure_notices published;
    int64_t synced_ms;
    bool has_warned;

    pthread_mutex_t lock; /* over the rest */
    struct shard_health *shards;
    size_t count;
    bool has_news;
};

struct failure_reporter *failure_reporter_new(struct cluster *cluster, const char *app, bool create_topics)
{
    struct failure_reporter *reporter = memory_new(1, sizeof *reporter);
    *reporter = (struct failure_reporter){cluster, app, create_topics, .lock = PTHREAD_MUTEX_INITIALIZER};
    return reporter;
}

static void drop(struct failure_reporter *reporter, size_t index)
{
    failure_notice_free(&reporter->shards[index].notice);
    reporter->shards[index] = reporter->shards[--reporter->count];
}

void failure_reporter_free(struct failure_reporter *reporter)
{
    if (!reporter)
        return;
    while (reporter->count)
        drop(reporter, reporter->count - 1);
    failure_notices_free(&reporter->published);
    free(reporter->shards);
    free(reporter);
}

/* A negative shard stands for any. The result is `count` if there is none. */
static size_t find(const struct failure_reporter *reporter, const char *stream, int32_t shard)
{
    size_t i = 0;
    while (i < reporter->count && ((shard >= 0 && reporter->shards[i].notice.shard != shard) ||
                                   strcmp(reporter->shards[i].notice.stream, stream) != 0))
        i++;
    return i;
}

void failure_reporter_note(struct failure_reporter *reporter, const char *stream, int32_t shard,
                           const struct error *failure)
{
    if (!reporter)
        return;
    enum error_kind kind = failure ? failure->kind : ERROR_NONE;
    pthread_mutex_lock(&reporter->lock);
    size_t index = find(reporter, stream, shard);
    if (index == reporter->count) {
        reporter->shards = memory_resize(reporter->shards, ++reporter->count, sizeof *reporter->shards);
        reporter->shards[index] = (struct shard_health){{memory_string(stream), shard, NULL}, kind, true};
    }
    /* The text alone is no news, since it may differ at every try. */
    struct shard_health *health = &reporter->shards[index];
    health->is_news |= kind != health->kind;
    reporter->has_news |= health->is_news;
    health->kind = kind;
    free(health->notice.failure);
    health->notice.failure = failure ? stream_failure_text(failure) : NULL;
    pthread_mutex_unlock(&reporter->lock);
}

void failure_reporter_release(struct failure_reporter *reporter, const char *stream, int32_t shard)
{
    if (!reporter)
        return;
    pthread_mutex_lock(&reporter->lock);
    for (size_t index; (index = find(reporter, stream, shard)) < reporter->count;)
        drop(reporter, index);
    pthread_mutex_unlock(&reporter->lock);
}

void failure_reporter_forget(struct failure_reporter *reporter, const char *stream)
{
    failure_reporter_release(reporter, stream, -1);
}

/* Two workers that fail in different ways do not keep overwriting each other. */
static void list_changes(struct failure_reporter *reporter, struct failure_notices *out)
{
    pthread_mutex_lock(&reporter->lock);
    for (size_t i = 0; i < reporter->count; i++) {
        struct shard_health *health = &reporter->shards[i];
        const struct failure_notice *own = &health->notice;
        const char *published = failure_notices_find(&reporter->published, own->stream, own->shard);
        if (own->failure && published ? health->is_news && strcmp(own->failure, published) != 0
                                      : own->failure || published)
            failure_notices_set(out, own->stream, own->shard, own->failure);
        health->is_news = false;
    }
    reporter->has_news = false;
    pthread_mutex_unlock(&reporter->lock);
}

static bool check_deadline(const struct stop_condition *condition, struct error *err)
{
    return clock_steady_ms() < *(const int64_t *)condition->context ||
           error_set(err, ERROR_RETRY, "the brokers did not answer in time");
}

/* It runs on the thread that attends the group, so an outage may hold it only briefly. */
static void write_changes(struct failure_reporter *reporter)
{
    int64_t deadline_ms = clock_steady_ms() + LONGEST_SYNC_MS;
    struct stop_condition deadline = {check_deadline, &deadline_ms, stop_condition()};
    struct failure_notices changes = {0};
    struct error err = {0};

    stop_set_condition(&deadline);
    bool ok = failure_notices_read(reporter->cluster, reporter->app, &reporter->published, &err);
    if (ok)
        list_changes(reporter, &changes);
    ok = ok &&
         failure_notices_write(reporter->cluster, reporter->app, reporter->create_topics, &changes, &err);
    stop_set_condition(deadline.outer);
    if (!ok && changes.count && !reporter->has_warned && err.kind != ERROR_STOPPED) {
        log_warning("`snapcdc status` cannot be told which streams have failed: %s", err.message);
        reporter->has_warned = true;
    }
    reporter->synced_ms = clock_steady_ms() + (ok ? 0 : REVIEW_MS);
    failure_notices_free(&changes);
}

static bool has_news(struct failure_reporter *reporter)
{
    pthread_mutex_lock(&reporter->lock);
    bool any = reporter->has_news;
    pthread_mutex_unlock(&reporter->lock);
    return any;
}

void failure_reporter_sync(struct failure_reporter *reporter)
{
    if (reporter && clock_steady_ms() - reporter->synced_ms >= (has_news(reporter) ? NEWS_MS : REVIEW_MS))
        write_changes(reporter);
}

void failure_reporter_flush(struct failure_reporter *reporter)
{
    if (reporter && !stop_requested() && has_news(reporter))
        write_changes(reporter);
}
