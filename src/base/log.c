#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"

enum { PROGRESS_DELAY_MS = 400, PROGRESS_EVERY_MS = 100 };

/* Standard error belongs to the process, and so does its state. Guarded by flockfile(). */
static struct {
    _Atomic enum log_level level; /* these two may change at a reload */
    _Atomic enum log_style style;
    int64_t progress_due_ms;
    bool progress_shown;
} logger = {.level = LOG_LEVEL_INFO};

static const char *const level_names[] = {"error", "warning", "info", "debug"};

void log_configure(enum log_level level, enum log_style style)
{
    logger.level = level;
    logger.style = style;
}

static void add_time(struct buffer *line)
{
    int64_t now_ms = clock_wall_ms();
    time_t seconds = now_ms / 1000;
    struct tm parts;
    line->size += strftime(buffer_reserve(line, 32), 32, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &parts));
    buffer_format(line, ".%03dZ", (int)(now_ms % 1000));
}

static void add_json_member(struct buffer *line, const char *name, const char *text)
{
    struct buffer safe = {0};
    text_add_printable(&safe, bytes_of(text));
    buffer_format(line, ",\"%s\":\"", name);
    for (size_t i = 0; i < safe.size; i++) {
        if (safe.data[i] == '"' || safe.data[i] == '\\')
            buffer_add_char(line, '\\');
        buffer_add_char(line, safe.data[i]);
    }
    buffer_add_char(line, '"');
    buffer_free(&safe);
}

static void add_text_line(struct buffer *line, const char *label, const char *text)
{
    if (logger.style == LOG_TIMED) {
        add_time(line);
        buffer_add_char(line, ' ');
    }
    if (label)
        buffer_format(line, "%s: ", label);
    text_add_printable(line, bytes_of(text));
    buffer_add_char(line, '\n');
}

static void emit(enum log_level level, const char *message, const char *hint)
{
    struct buffer line = {0};
    if (logger.style == LOG_JSON) {
        buffer_add_string(&line, "{\"time\":\"");
        add_time(&line);
        buffer_format(&line, "\",\"level\":\"%s\"", level_names[level]);
        add_json_member(&line, "message", message);
        if (*hint)
            add_json_member(&line, "hint", hint);
        buffer_add_string(&line, "}\n");
    } else {
        bool bare = logger.style == LOG_PLAIN && level == LOG_LEVEL_INFO;
        add_text_line(&line, bare ? NULL : level_names[level], message);
        if (*hint)
            add_text_line(&line, "hint", hint);
    }
    flockfile(stderr);
    log_progress_end();
    fwrite(line.data, 1, line.size, stderr);
    funlockfile(stderr);
    buffer_free(&line);
}

void log_write(enum log_level level, const char *format, ...)
{
    if (level > logger.level)
        return;
    char message[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    emit(level, message, "");
}

void log_failure(enum log_level level, const struct error *err)
{
    if (level <= logger.level)
        emit(level, err->message, err->hint);
}

void log_progress(const char *format, ...)
{
    if (logger.style != LOG_PLAIN || logger.level < LOG_LEVEL_INFO)
        return;
    int64_t now_ms = clock_steady_ms();
    flockfile(stderr);
    if (!logger.progress_due_ms) {
        logger.progress_due_ms = now_ms + PROGRESS_DELAY_MS;
    } else if (now_ms >= logger.progress_due_ms) {
        logger.progress_due_ms = now_ms + PROGRESS_EVERY_MS;
        logger.progress_shown = isatty(STDERR_FILENO);
        if (logger.progress_shown) {
            va_list args;
            va_start(args, format);
            fputs("\r\033[K", stderr);
            vfprintf(stderr, format, args);
            va_end(args);
        }
    }
    funlockfile(stderr);
}

void log_progress_end(void)
{
    flockfile(stderr);
    if (logger.progress_shown)
        fputs("\r\033[K", stderr);
    logger.progress_shown = false;
    funlockfile(stderr);
}
