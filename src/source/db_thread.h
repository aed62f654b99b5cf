/* A read-only connection on a thread of its own.
 *
 * Client libraries block, some of them in ways that nothing can interrupt. Here the caller waits for the
 * thread instead, and so can always give up at a stop request or a deadline. Calls come from any thread,
 * but one at a time. */
#pragma once

#include "database/db.h"

struct db_thread;

/* Runs on that thread, with the database connected. It may outlast its caller, so it touches nothing but
 * the context. */
typedef bool db_step(void *context, struct db *db, struct error *err);

/* Checks the URL, and does not connect. `timeout_ms` bounds the time from the first step's start to the
 * last one's end; 0 means no bound. It takes over the context, even on failure, and releases it on any
 * thread. */
bool db_thread_open(const char *url, int64_t timeout_ms, void *context, void (*release)(void *context),
                    struct db_thread **out, struct error *err);

/* Starts a step. The context is the thread's until db_thread_wait() succeeds. */
void db_thread_start(struct db_thread *self, db_step *step);

/* Fails as the step does, or with ERROR_STOPPED or, past the deadline, ERROR_SYSTEM. After a failure
 * the thread can only be closed. */
bool db_thread_wait(struct db_thread *self, struct error *err);

/* Interrupts any step and disconnects. If that takes long, it goes on in the background. Accepts NULL. */
void db_thread_close(struct db_thread *self);
