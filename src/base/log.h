/* Messages for people, on standard error, from any thread.
 * Control characters in a message are escaped, so it may quote users' text. */
#pragma once

#include "base/error.h"

enum log_level { LOG_LEVEL_ERROR, LOG_LEVEL_WARNING, LOG_LEVEL_INFO, LOG_LEVEL_DEBUG };

enum log_style {
    LOG_PLAIN, /* "error: ...", for commands that end */
    LOG_TIMED, /* the same after a timestamp, for services */
    LOG_JSON,  /* {"time","level","message","hint"}, one a line */
};

/* Call before starting threads. The default is LOG_LEVEL_INFO and LOG_PLAIN. */
void log_configure(enum log_level level, enum log_style style);

__attribute__((format(printf, 2, 3))) void log_write(enum log_level level, const char *format, ...);

/* The message and its hint. */
void log_failure(enum log_level level, const struct error *err);

/* Redraws a one-line progress note, at most ten times a second, if standard error is a
 * terminal and the style is LOG_PLAIN. The next message erases it, as does log_progress_end(). */
__attribute__((format(printf, 1, 2))) void log_progress(const char *format, ...);
void log_progress_end(void);

#define log_error(...) log_write(LOG_LEVEL_ERROR, __VA_ARGS__)
#define log_warning(...) log_write(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_info(...) log_write(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_debug(...) log_write(LOG_LEVEL_DEBUG, __VA_ARGS__)
