#include "base/stop.h"

#include <poll.h>
#include <signal.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/memory.h"

static atomic_int stop_signal;
static atomic_bool is_service, reload_requested;
static _Thread_local const struct stop_condition *thread_condition;

static void note_signal(int number)
{
    atomic_store(&stop_signal, number);
}

void stop_install(void)
{
    struct sigaction action = {.sa_handler = note_signal, .sa_flags = (int)SA_RESETHAND};
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGINT, &action, NULL);
    /* Under nohup it is ignored, and stays so. */
    if (signal(SIGHUP, SIG_IGN) != SIG_IGN)
        sigaction(SIGHUP, &action, NULL);
    /* If the parent left it ignored, the exit status of a command would be thrown away. */
    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

int stop_requested(void)
{
    return atomic_load_explicit(&stop_signal, memory_order_relaxed);
}

bool stop_check(struct error *err)
{
    if (stop_requested())
        return error_set(err, ERROR_STOPPED, "stopped by a signal");
    for (const struct stop_condition *condition = thread_condition; condition; condition = condition->outer)
        if (!condition->check(condition, err))
            return false;
    return true;
}

const struct stop_condition *stop_condition(void)
{
    return thread_condition;
}

void stop_set_condition(const struct stop_condition *condition)
{
    thread_condition = condition;
}

void stop_declare_service(void)
{
    atomic_store(&is_service, true);
}

static void note_reload(int number)
{
    (void)number;
    atomic_store(&reload_requested, true);
}

void stop_accept_reloads(void)
{
    sigaction(SIGHUP, &(struct sigaction){.sa_handler = note_reload, .sa_flags = SA_RESTART}, NULL);
}

bool stop_take_reload(void)
{
    return atomic_exchange(&reload_requested, false);
}

bool stop_is_normal_end(void)
{
    return atomic_load(&is_service) && stop_requested() == SIGTERM;
}

int stop_end_process(void)
{
    if (stop_is_normal_end())
        return 0;
    int number = stop_requested();
    (void)raise(number);
    return 128 + number;
}

bool stop_sleep(int64_t duration_ms, struct error *err)
{
    int64_t end_ms = clock_steady_ms() + duration_ms;
    for (int64_t left_ms = duration_ms; left_ms > 0 && !stop_requested();
         left_ms = end_ms - clock_steady_ms())
        poll(NULL, 0, (int)MIN_OF(left_ms, STOP_CHECK_MS));
    return stop_check(err);
}
