#include "worker/failure_board.h"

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

struct failure_board {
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

struct failure_board *failure_board_new(struct cluster *cluster, const char *app, bool create_topics)
{
    struct failure_board *board = memory_new(1, sizeof *board);
    *board = (struct failure_board){cluster, app, create_topics, .lock = PTHREAD_MUTEX_INITIALIZER};
    return board;
}

static void drop(struct failure_board *board, size_t index)
{
    free(board->shards[index].notice.stream);
    free(board->shards[index].notice.failure);
    board->shards[index] = board->shards[--board->count];
}

void failure_board_free(struct failure_board *board)
{
    if (!board)
        return;
    while (board->count)
        drop(board, board->count - 1);
    failure_notices_free(&board->published);
    free(board->shards);
    free(board);
}

/* A negative shard stands for any. The result is `count` if there is none. */
static size_t find(const struct failure_board *board, const char *stream, int32_t shard)
{
    size_t i = 0;
    while (i < board->count && ((shard >= 0 && board->shards[i].notice.shard != shard) ||
                                strcmp(board->shards[i].notice.stream, stream) != 0))
        i++;
    return i;
}

void failure_board_note(struct failure_board *board, const char *stream, int32_t shard,
                        const struct error *failure)
{
    if (!board)
        return;
    enum error_kind kind = failure ? failure->kind : ERROR_NONE;
    pthread_mutex_lock(&board->lock);
    size_t index = find(board, stream, shard);
    if (index == board->count) {
        board->shards = memory_resize(board->shards, ++board->count, sizeof *board->shards);
        board->shards[index] = (struct shard_health){{memory_string(stream), shard, NULL}, kind, true};
    }
    /* The text alone is no news, since it may differ at every try. */
    struct shard_health *health = &board->shards[index];
    health->is_news |= kind != health->kind;
    board->has_news |= health->is_news;
    health->kind = kind;
    free(health->notice.failure);
    health->notice.failure = failure ? stream_failure_text(failure) : NULL;
    pthread_mutex_unlock(&board->lock);
}

void failure_board_release(struct failure_board *board, const char *stream, int32_t shard)
{
    if (!board)
        return;
    pthread_mutex_lock(&board->lock);
    for (size_t index; (index = find(board, stream, shard)) < board->count;)
        drop(board, index);
    pthread_mutex_unlock(&board->lock);
}

void failure_board_forget(struct failure_board *board, const char *stream)
{
    failure_board_release(board, stream, -1);
}

/* Two workers that fail in different ways do not keep overwriting each other. */
static void list_changes(struct failure_board *board, struct failure_notices *out)
{
    pthread_mutex_lock(&board->lock);
    for (size_t i = 0; i < board->count; i++) {
        struct shard_health *health = &board->shards[i];
        const struct failure_notice *own = &health->notice;
        const char *published = failure_notices_find(&board->published, own->stream, own->shard);
        if (own->failure && published ? health->is_news && strcmp(own->failure, published) != 0
                                      : own->failure || published)
            failure_notices_set(out, own->stream, own->shard, own->failure);
        health->is_news = false;
    }
    board->has_news = false;
    pthread_mutex_unlock(&board->lock);
}

static bool check_deadline(const struct stop_condition *condition, struct error *err)
{
    return clock_steady_ms() < *(const int64_t *)condition->context ||
           error_set(err, ERROR_RETRY, "the brokers did not answer in time");
}

/* It runs on the thread that attends the group, so an outage may hold it only briefly. */
static void write_changes(struct failure_board *board)
{
    int64_t deadline_ms = clock_steady_ms() + LONGEST_SYNC_MS;
    struct stop_condition deadline = {check_deadline, &deadline_ms, stop_condition()};
    struct failure_notices changes = {0};
    struct error err = {0};

    stop_set_condition(&deadline);
    bool ok = failure_notices_read(board->cluster, board->app, &board->published, &err);
    if (ok)
        list_changes(board, &changes);
    ok = ok && failure_notices_write(board->cluster, board->app, board->create_topics, &changes, &err);
    stop_set_condition(deadline.outer);
    if (!ok && changes.count && !board->has_warned && err.kind != ERROR_STOPPED) {
        log_warning("`snapcdc status` cannot be told which streams have failed: %s", err.message);
        board->has_warned = true;
    }
    board->synced_ms = clock_steady_ms() + (ok ? 0 : REVIEW_MS);
    failure_notices_free(&changes);
}

static bool has_news(struct failure_board *board)
{
    pthread_mutex_lock(&board->lock);
    bool any = board->has_news;
    pthread_mutex_unlock(&board->lock);
    return any;
}

void failure_board_sync(struct failure_board *board)
{
    if (board && clock_steady_ms() - board->synced_ms >= (has_news(board) ? NEWS_MS : REVIEW_MS))
        write_changes(board);
}

void failure_board_flush(struct failure_board *board)
{
    if (board && !stop_requested() && has_news(board))
        write_changes(board);
}
