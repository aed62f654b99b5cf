#include "source/db_thread.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/stop.h"

enum { CLOSE_WAIT_MS = 1000 };

struct db_thread {
    struct db *db;
    void *context;
    void (*release)(void *context);
    int64_t timeout_ms, started_ms;
    pthread_t thread;

    pthread_mutex_t lock; /* over the rest */
    pthread_cond_t changed;
    db_step *step; /* the one to run, or running; or NULL */
    bool is_closing, has_failed;
    struct error failure;
};

static struct timespec after(clockid_t clock, int64_t duration_ms)
{
    struct timespec time;
    clock_gettime(clock, &time);
    int64_t nanoseconds = time.tv_nsec + duration_ms * 1000000;
    return (struct timespec){time.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
}

/* The new thread takes no signal, which would break a library's system call. */
static bool spawn(pthread_t *thread, void *(*run)(void *), struct db_thread *self)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    errno = pthread_create(thread, NULL, run, self);
    bool ok = errno == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return ok;
}

static void *run_steps(void *argument)
{
    struct db_thread *self = argument;
    struct error err = {0};
    pthread_mutex_lock(&self->lock);
    for (bool is_connected = false;; is_connected = true) {
        while (!self->step && !self->is_closing)
            pthread_cond_wait(&self->changed, &self->lock);
        if (self->is_closing)
            break;
        db_step *step = self->step;
        pthread_mutex_unlock(&self->lock);
        bool ok = (is_connected || db_connect(self->db, &err)) && step(self->context, self->db, &err);
        pthread_mutex_lock(&self->lock);
        self->step = NULL;
        self->has_failed = !ok;
        if (!ok)
            self->failure = err;
        pthread_cond_broadcast(&self->changed);
    }
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

static void destroy(struct db_thread *self)
{
    db_close(self->db);
    self->release(self->context);
    free(self);
}

bool db_thread_open(const char *url, int64_t timeout_ms, void *context, void (*release)(void *context),
                    struct db_thread **out, struct error *err)
{
    struct db_thread *self = memory_new(1, sizeof *self);
    *self = (struct db_thread){.context = context,
                               .release = release,
                               .timeout_ms = timeout_ms,
                               .lock = PTHREAD_MUTEX_INITIALIZER,
                               .changed = PTHREAD_COND_INITIALIZER};
    if (!db_open(url, DB_READ_ONLY, &self->db, err) ||
        !(spawn(&self->thread, run_steps, self) || error_errno(err, "cannot start a thread"))) {
        destroy(self);
        return false;
    }
    *out = self;
    return true;
}

void db_thread_start(struct db_thread *self, db_step *step)
{
    if (!self->started_ms)
        self->started_ms = clock_steady_ms();
    pthread_mutex_lock(&self->lock);
    self->step = step;
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
}

static bool check_deadline(const struct db_thread *self, struct error *err)
{
    if (!self->timeout_ms || clock_steady_ms() - self->started_ms <= self->timeout_ms)
        return true;
    error_put(err, ERROR_SYSTEM, "reading the database took more than %g s", (double)self->timeout_ms / 1000);
    return error_hint(err,
                      "nothing was published; look for a lock that it waits for, or raise --source-timeout");
}

bool db_thread_wait(struct db_thread *self, struct error *err)
{
    bool ok;
    pthread_mutex_lock(&self->lock);
    while ((ok = stop_check(err) && check_deadline(self, err)) && self->step) {
        struct timespec until = after(CLOCK_MONOTONIC, STOP_CHECK_MS);
        pthread_cond_clockwait(&self->changed, &self->lock, CLOCK_MONOTONIC, &until);
    }
    if (ok && self->has_failed) {
        *err = self->failure;
        ok = false;
    }
    pthread_mutex_unlock(&self->lock);
    return ok;
}

static void *shut_down(void *argument)
{
    struct db_thread *self = argument;
    pthread_mutex_lock(&self->lock);
    bool is_busy = self->step;
    self->is_closing = true;
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
    if (is_busy)
        db_interrupt(self->db);
    pthread_join(self->thread, NULL);
    destroy(self);
    return NULL;
}

void db_thread_close(struct db_thread *self)
{
    pthread_t closer;
    struct timespec until = after(CLOCK_REALTIME, CLOSE_WAIT_MS);
    if (self && !spawn(&closer, shut_down, self))
        shut_down(self);
    else if (self && pthread_timedjoin_np(closer, NULL, &until) != 0)
        pthread_detach(closer);
}
