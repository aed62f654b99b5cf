/* The folder of --log-dir: STREAM-SEQ.EXTENSION for each snapshot that has events, and
 * STREAM-SEQ.report.json beside it. A file appears whole or not at all. */
#pragma once

#include "stream/report.h"

enum { CHANGE_LOG_VERSION = 1 };

/* The caller frees each. A draft's name starts with a dot. */
char *change_log_path(const char *dir, const struct plan_summary *summary, const char *extension);
char *change_log_draft_path(const char *dir, const char *stream);

bool change_log_report(const char *dir, const struct plan_summary *summary, const struct report *report,
                       struct error *err);

bool change_log_is_report(const char *path);

/* The highest seq of the stream's files, or 0. */
uint64_t change_log_last_seq(const char *dir, const char *stream);
