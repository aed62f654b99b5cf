/* An error on its way up: the origin gives cause and remedy, callers add the
 * place, and the top prints it once. The setters return false, for `return`. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Classed by what to do next. */
enum error_kind {
    ERROR_NONE,
    ERROR_DIFFERENT, /* a comparison that was asked for found differences */
    ERROR_USAGE,     /* options or settings must change */
    ERROR_INPUT,     /* the row or snapshot is at fault */
    ERROR_HELD,      /* a guard holds the snapshot */
    ERROR_LOCKED,    /* another process has the state */
    ERROR_DAMAGED,   /* the local state cannot be trusted; a cache can be rebuilt */
    ERROR_STATE,     /* the state is expired, too new or beyond repair */
    ERROR_SYSTEM,    /* a disk, command, broker, registry or database refused */
    ERROR_RETRY,     /* one of those cannot be reached; a service waits and tries again */
    ERROR_FENCED,    /* another worker took the shard */
    ERROR_STOPPED,   /* a signal cut the work short */
};

struct error {
    enum error_kind kind;
    char message[1024];
    char hint[512];
};

#define ERROR_PRINTF(at) __attribute__((format(printf, at, (at) + 1), cold))

ERROR_PRINTF(3) void error_put(struct error *err, enum error_kind kind, const char *format, ...);
ERROR_PRINTF(2) void error_put_errno(struct error *err, const char *format, ...);
ERROR_PRINTF(2) void error_put_hint(struct error *err, const char *format, ...);
ERROR_PRINTF(2) void error_put_place(struct error *err, const char *format, ...);

/* Inline, so that compilers and analysers see the result. */
static inline bool error_false(void)
{
    return false;
}

/* Starts an error, with no hint. */
#define error_set(...) (error_put(__VA_ARGS__), error_false())
/* Starts an ERROR_SYSTEM that ends in errno's text. */
#define error_errno(...) (error_put_errno(__VA_ARGS__), error_false())
/* Sets the remedy. */
#define error_hint(...) (error_put_hint(__VA_ARGS__), error_false())
/* Puts "PLACE: " in front. */
#define error_wrap(...) (error_put_place(__VA_ARGS__), error_false())

int error_exit_status(enum error_kind kind);

/* What an exit status means, or NULL past the last. */
const char *error_exit_meaning(int status);
