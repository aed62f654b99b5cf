/* `capture --backfill`: each file is a snapshot of its own, dated by its name. */
#pragma once

#include "capture/capture.h"

struct dated_file {
    const char *path;
    const char *name; /* the end of the path, from the part where the date starts */
    int64_t ms;
};

/* The files, oldest first. They borrow from the paths. */
struct backfill {
    struct dated_file *files;
    size_t count;
};

/* ERROR_USAGE unless every file has one date, and its own. `date_format` may be NULL; it only says whether
 * the day comes before the month. The caller frees `out->files`, even on failure. */
bool backfill_plan(const struct strings *paths, const char *date_format, struct backfill *out,
                   struct error *err);

/* After capture_finish_leftover(). Captures those that are later than the state's last snapshot, and stops at
 * the first that is not applied. A dry run prints only the first. */
enum backfill_mode { BACKFILL_APPLY, BACKFILL_DRY_RUN };
bool backfill_run(const struct backfill *backfill, enum backfill_mode mode, struct capture *capture,
                  const struct pipeline *pipeline, struct error *err);
