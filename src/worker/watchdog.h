/* Ends the process, with status 0, if it has not ended 8 seconds after a stop request.
 *
 * A name lookup, a token command or a disk can block with no way to interrupt it, and every
 * step of a worker survives a crash. */
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>

struct watchdog {
    pthread_t thread;
    sem_t stopped;
    bool started;
};

void watchdog_start(struct watchdog *watchdog);
void watchdog_stop(struct watchdog *watchdog);
