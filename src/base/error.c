#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"

#define KIND(name) (1U << ERROR_##name)

static const struct {
    unsigned kinds;
    const char *meaning;
} exits[] = {
    {KIND(NONE),
     "Done, with or without changes; or a service was stopped by SIGTERM. Any other command that a "
     "signal cuts short ends by it: 143 for SIGTERM, 130 for SIGINT"},
    {KIND(DIFFERENT), "Differences found, by diff --exit-code or state verify"},
    {KIND(USAGE), "Wrong usage or configuration, or settings that differ from the state's"},
    {KIND(INPUT), "The snapshot was rejected or is incomplete"},
    {KIND(HELD), "A guard holds the snapshot"},
    {KIND(LOCKED) | KIND(DAMAGED) | KIND(STATE), "The state is locked, damaged, expired or too new"},
    {KIND(SYSTEM) | KIND(RETRY) | KIND(FENCED) | KIND(STOPPED),
     "A broker, registry, database, disk or output command failed"},
};

/* Goes through a copy, since an argument may be the error's own text. */
__attribute__((format(printf, 3, 0))) static void fill(char *to, size_t size, const char *format,
                                                       va_list args, const char *suffix)
{
    struct error draft;
    int used = vsnprintf(draft.message, size, format, args);
    if (suffix && used >= 0 && (size_t)used < size)
        snprintf(draft.message + used, size - (size_t)used, ": %s", suffix);
    memcpy(to, draft.message, strlen(draft.message) + 1);
}

void error_put(struct error *err, enum error_kind kind, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    fill(err->message, sizeof err->message, format, args, NULL);
    va_end(args);
    err->kind = kind;
    err->hint[0] = '\0';
}

void error_put_errno(struct error *err, const char *format, ...)
{
    int cause = errno;
    va_list args;
    va_start(args, format);
    fill(err->message, sizeof err->message, format, args, strerror(cause));
    va_end(args);
    err->kind = ERROR_SYSTEM;
    err->hint[0] = '\0';
    if (cause == ENOSPC || cause == EDQUOT || cause == EFBIG)
        error_put_hint(err, "no change is lost; free some disk space and run again");
    else if (cause == ENOMEM)
        error_put_hint(err, "%s", MEMORY_HINT);
    else if (cause == EMFILE || cause == ENFILE)
        error_put_hint(err, "no change is lost; raise the limit on open files (ulimit -n)");
}

void error_put_hint(struct error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    fill(err->hint, sizeof err->hint, format, args, NULL);
    va_end(args);
}

void error_put_place(struct error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    fill(err->message, sizeof err->message, format, args, err->message);
    va_end(args);
}

int error_exit_status(enum error_kind kind)
{
    int status = 0;
    while (!(exits[status].kinds & 1U << kind))
        status++;
    return status;
}

const char *error_exit_meaning(int status)
{
    return (size_t)status < COUNT_OF(exits) ? exits[status].meaning : NULL;
}
