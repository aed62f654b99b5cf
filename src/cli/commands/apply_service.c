#include "cli/commands/apply_service.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/stop.h"
#include "cli/commands/apply_thread.h"
#include "cli/options/connection.h"
#include "cli/options/reload.h"
#include "ops/server.h"

enum { TICK_MS = 10, QUIET_TICK_MS = 100 };

struct apply_service {
    struct apply_work work;
    const struct invocation *first;
    struct invocation **reread; /* those of reloads that started a thread */
    size_t reread_count;
    struct apply_thread **threads;
    size_t thread_count;
    struct server *server;
};

static const char *name_of(const struct options *options)
{
    return options_stream(options) ? options_stream(options) : "";
}

static void add_thread(struct apply_service *service, const struct invocation *invocation,
                       const struct options *options)
{
    struct apply_thread *thread = memory_new(1, sizeof *thread);
    thread->job = (struct apply_job){
        .options = options,
        .memory_bytes = (size_t)options_number(invocation->shared, OPTION_MEMORY) / invocation->stream_count};
    thread->run = service->work.run;
    service->threads =
        memory_resize(service->threads, service->thread_count + 1, sizeof(struct apply_thread *));
    service->threads[service->thread_count++] = thread;
}

/* The thread of that stream that is leaving, or the one that is not; or NULL. */
static struct apply_thread *find_thread(const struct apply_service *service, const char *name,
                                        bool is_leaving)
{
    for (size_t i = 0; i < service->thread_count; i++) {
        struct apply_thread *thread = service->threads[i];
        if (thread->is_leaving == is_leaving && strcmp(name_of(thread->job.options), name) == 0)
            return thread;
    }
    return NULL;
}

static bool has_stream(const struct invocation *invocation, const char *name)
{
    for (size_t i = 0; i < invocation->stream_count; i++)
        if (strcmp(name_of(invocation->streams[i]), name) == 0)
            return true;
    return false;
}

static bool check_reload(const struct apply_service *service, const struct invocation *next,
                         struct error *err)
{
    static const enum option fixed[] = {OPTION_HTTP, OPTION_MEMORY, OPTION_ONCE, OPTION_FAILED};
    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        if (!options_agree(service->first->shared, next->shared, fixed[i]))
            return reload_needs_restart(fixed[i], err);
    for (size_t i = 0; i < next->stream_count; i++) {
        struct cluster *cluster = NULL;
        bool ok =
            service->work.check(next->streams[i], err) && connection_cluster(next->streams[i], &cluster, err);
        cluster_close(cluster);
        if (!ok)
            return options_stream(next->streams[i]) &&
                   error_wrap(err, "stream %s", options_stream(next->streams[i]));
    }
    return true;
}

/* A stream that has failed is started again too, since its cause may lie outside the settings. */
static void take_streams(struct apply_service *service, const struct invocation *next,
                         struct reload_counts *counts)
{
    for (size_t i = 0; i < service->thread_count; i++) {
        struct apply_thread *thread = service->threads[i];
        if (!thread->is_leaving && !has_stream(next, name_of(thread->job.options))) {
            thread->is_leaving = true;
            counts->removed++;
        }
    }
    for (size_t i = 0; i < next->stream_count; i++) {
        struct apply_thread *old = find_thread(service, name_of(next->streams[i]), false);
        if (old && !old->has_ended && options_equal(old->job.options, next->streams[i])) {
            counts->kept++;
            continue;
        }
        if (old)
            old->is_leaving = true;
        ++*(old ? &counts->changed : &counts->added);
        add_thread(service, next, next->streams[i]);
    }
}

static void reload(struct apply_service *service)
{
    struct invocation *next = memory_new(1, sizeof *next);
    struct reload_counts counts = {0};
    struct error err = {0};

    if (invocation_reread(service->first, next, &err) && check_reload(service, next, &err)) {
        take_streams(service, next, &counts);
        reload_log_done(next, &counts);
    } else {
        reload_log_refusal(&err);
    }
    if (counts.added || counts.changed) {
        service->reread =
            memory_resize(service->reread, service->reread_count + 1, sizeof(struct invocation *));
        service->reread[service->reread_count++] = next;
    } else {
        invocation_free(next);
        free(next);
    }
}

/* A stream's new thread waits for its old one, so that two never write one table. */
static void start_and_reap(struct apply_service *service)
{
    size_t kept = 0;
    for (size_t i = 0; i < service->thread_count; i++) {
        struct apply_thread *thread = service->threads[i];
        if (thread->is_leaving && (thread->has_ended || !thread->has_started))
            apply_thread_free(thread);
        else
            service->threads[kept++] = thread;
    }
    service->thread_count = kept;
    for (size_t i = 0; i < service->thread_count; i++) {
        struct apply_thread *thread = service->threads[i];
        if (!thread->has_started && !find_thread(service, name_of(thread->job.options), true))
            apply_thread_start(thread, server_metrics(service->server));
    }
}

static void log_new_failure(struct apply_thread *thread)
{
    if (thread->ok || thread->is_logged || thread->is_leaving || thread->err.kind == ERROR_STOPPED)
        return;
    error_put_place(&thread->err, "stream %s", name_of(thread->job.options));
    log_failure(LOG_LEVEL_ERROR, &thread->err);
    thread->is_logged = true;
}

/* Says whether any stream is still at work. It is ready once each has found its position, or has failed. */
static bool attend(struct apply_service *service)
{
    bool is_working = false, is_ready = true, is_stuck = false;
    for (size_t i = 0; i < service->thread_count; i++) {
        struct apply_thread *thread = service->threads[i];
        bool has_ended = thread->has_ended;
        if (has_ended && service->thread_count > 1)
            log_new_failure(thread);
        apply_thread_measure(thread);
        is_working |= !has_ended;
        is_ready &= has_ended || thread->stats.partitions > 0;
        is_stuck |= apply_thread_is_stuck(thread);
    }
    server_set_ready(service->server, is_working && is_ready);
    if (!is_stuck)
        server_beat(service->server);
    return is_working;
}

static bool conclude(const struct apply_service *service, struct error *err)
{
    bool ok = true, all_finished = true;
    for (size_t i = 0; i < service->thread_count; i++) {
        struct apply_thread *thread = service->threads[i];
        apply_thread_join(thread);
        if (thread->is_leaving)
            continue;
        if (service->thread_count == 1 && thread->has_started && !thread->is_logged) {
            *err = thread->err;
            return thread->ok;
        }
        all_finished &= thread->ok;
        if (thread->has_started && !thread->ok && thread->err.kind != ERROR_STOPPED) {
            log_new_failure(thread);
            ok = error_set(err, thread->err.kind, "not every stream was applied");
        }
    }
    return ok && (all_finished || stop_check(err));
}

static void close_service(struct apply_service *service)
{
    for (size_t i = 0; i < service->thread_count; i++)
        apply_thread_free(service->threads[i]);
    for (size_t i = 0; i < service->reread_count; i++) {
        invocation_free(service->reread[i]);
        free(service->reread[i]);
    }
    server_stop(service->server);
    free(service->threads);
    free(service->reread);
}

bool apply_service_run(const struct invocation *invocation, struct apply_work work, struct error *err)
{
    struct apply_service service = {.work = work, .first = invocation};
    const char *address = options_text(invocation->shared, OPTION_HTTP);
    bool follows = false;

    for (size_t i = 0; i < invocation->stream_count; i++) {
        follows |= !options_flag(invocation->streams[i], OPTION_ONCE);
        add_thread(&service, invocation, invocation->streams[i]);
    }
    if (follows) {
        stop_declare_service();
        stop_accept_reloads();
    }
    bool ok = !address || server_start(address, SERVER_STUCK_AFTER_MS, &service.server, err);
    while (ok) {
        if (stop_take_reload())
            reload(&service);
        start_and_reap(&service);
        if (!attend(&service) || !stop_sleep(follows ? QUIET_TICK_MS : TICK_MS, err))
            break;
    }
    server_set_ready(service.server, false);
    ok = ok && conclude(&service, err);
    close_service(&service);
    return ok;
}
