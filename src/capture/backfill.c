#include "capture/backfill.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/stop.h"
#include "capture/name_date.h"
#include "source/files.h"

enum { DAY_MS = 24 * 60 * 60 * 1000 };

/* Tries the file's own name, and then one more of its folders at a time. */
static struct name_date read_date(struct dated_file *file, enum day_order order)
{
    struct name_date date = {0};
    const char *at = file->path + strlen(file->path);
    while (date.kind == NAME_DATE_NONE && at > file->path) {
        for (at--; at > file->path && at[-1] != '/';)
            at--;
        date = name_date_read(at, order);
    }
    file->name = at;
    file->ms = date.ms;
    return date;
}

static enum day_order order_of_format(const char *format)
{
    const char *day = format ? strstr(format, "%d") : NULL, *month = format ? strstr(format, "%m") : NULL;
    if (!day || !month || strchr(format, '%') < MIN_OF(day, month))
        return ORDER_UNKNOWN;
    return day < month ? ORDER_DAY_FIRST : ORDER_MONTH_FIRST;
}

/* A name such as 25-03-2026 shows how the others are meant, unless another contradicts it. */
static enum day_order order_of_names(const struct backfill *backfill)
{
    enum day_order order = ORDER_UNKNOWN;
    for (size_t i = 0; i < backfill->count; i++) {
        enum day_order shown = read_date(&backfill->files[i], ORDER_UNKNOWN).order;
        if (shown && order && shown != order)
            return ORDER_UNKNOWN;
        order = shown ? shown : order;
    }
    return order;
}

static bool date_file(struct dated_file *file, enum day_order order, struct error *err)
{
    switch (read_date(file, order).kind) {
    case NAME_DATE_FOUND:
        return true;
    case NAME_DATE_AMBIGUOUS:
        error_put(err, ERROR_USAGE,
                  "%s: the date in its name is ambiguous: the day or the month may be first", file->path);
        return error_hint(err, "say which with --date-format %%d-%%m-%%Y or --date-format %%m-%%d-%%Y");
    case NAME_DATE_SEVERAL:
        error_put(err, ERROR_USAGE, "%s: its name is ambiguous, since it has more than one date", file->path);
        return error_hint(err, "rename it, or capture it alone with --as-of");
    default:
        error_put(err, ERROR_USAGE, "%s: --backfill finds no date in its name", file->path);
        return error_hint(err,
                          "name it with a date whose year has four digits, such as 2026-03-01, or capture it "
                          "alone with --as-of");
    }
}

static int compare_files(const void *left, const void *right)
{
    const struct dated_file *a = left, *b = right;
    return a->ms != b->ms ? (a->ms > b->ms) - (a->ms < b->ms) : strcmp(a->path, b->path);
}

bool backfill_plan(const struct strings *paths, const char *date_format, struct backfill *out,
                   struct error *err)
{
    *out = (struct backfill){memory_new(paths->count, sizeof *out->files), paths->count};
    for (size_t i = 0; i < paths->count; i++)
        out->files[i].path = paths->items[i];
    enum day_order order = order_of_names(out);
    order = order ? order : order_of_format(date_format);
    for (size_t i = 0; i < out->count; i++)
        if (!date_file(&out->files[i], order, err))
            return false;
    qsort(out->files, out->count, sizeof *out->files, compare_files);
    for (const struct dated_file *file = out->files + 1; file < out->files + out->count; file++) {
        if (file->ms != file[-1].ms)
            continue;
        error_put(err, ERROR_USAGE, "%s and %s have the same date, so their order is ambiguous",
                  file[-1].path, file->path);
        return error_hint(err,
                          "leave one out, or add a time such as T0600 to their names; capture the parts of "
                          "one snapshot together, with --as-of");
    }
    return true;
}

/* The state knows only its last snapshot, and how many there have been. A reset forgets that one's time. */
static size_t count_passed_over(const struct backfill *backfill, const struct stream_meta *meta)
{
    if (!meta->snapshot)
        return 0;
    int64_t last_ms = meta->time.source == TIME_UNKNOWN ? meta->applied_ms : meta->time.ms;
    bool has_last = false;
    for (size_t i = 0; i < backfill->count; i++) {
        if (strcmp(backfill->files[i].name, meta->snapshot) != 0)
            continue;
        has_last = true;
        last_ms = meta->time.source == TIME_UNKNOWN ? backfill->files[i].ms : last_ms;
    }
    size_t count = 0;
    while (count < backfill->count && backfill->files[count].ms <= last_ms)
        count++;
    if (count && (count > meta->seq || !has_last))
        log_warning(
            "passing over %zu of the files, since they are no later than the applied snapshot %s; one "
            "that is missing from the history needs a backfill into a new --state and table",
            count, meta->snapshot);
    else if (count)
        log_info("passing over %zu of the files, since they are no later than the applied snapshot %s", count,
                 meta->snapshot);
    return count;
}

static bool capture_file(const struct dated_file *file, enum backfill_mode mode, struct capture *capture,
                         const struct pipeline *pipeline, struct error *err)
{
    struct buffer id = {0};
    text_add_printable(&id, bytes_of(file->name));
    struct strings paths = {(char *[]){(char *)file->path}, 1};
    struct capture_input input = {
        .pipeline = pipeline,
        .snapshot = buffer_string(&id),
        .time = {.source = TIME_AS_OF, .ms = file->ms, .is_date = file->ms % DAY_MS == 0},
        .may_be_older = pipeline->rules.scope.count > 0};
    capture->started_ms = clock_wall_ms();
    bool ok = stop_check(err) && files_open(&paths, &pipeline->input, &input.source, err) &&
              (mode == BACKFILL_DRY_RUN ? capture_dry_run : capture_snapshot)(capture, &input, err);
    if (input.source)
        input.source->close(input.source);
    buffer_free(&id);
    return ok;
}

bool backfill_run(const struct backfill *backfill, enum backfill_mode mode, struct capture *capture,
                  const struct pipeline *pipeline, struct error *err)
{
    /* Each scope has its own last snapshot, and only a file's rows tell its scopes. */
    size_t first = pipeline->rules.scope.count ? 0 : count_passed_over(backfill, &capture->state.meta);
    const uint64_t seq = capture->state.meta.seq;
    if (first == backfill->count)
        return mode == BACKFILL_DRY_RUN || capture_nothing(capture, err);
    if (mode == BACKFILL_DRY_RUN) {
        log_info("%zu of the files would be captured; these are the events of the first, %s",
                 backfill->count - first, backfill->files[first].path);
        return capture_file(&backfill->files[first], mode, capture, pipeline, err);
    }
    for (size_t i = first; i < backfill->count; i++) {
        capture->more_follow = i + 1 < backfill->count;
        if (capture_file(&backfill->files[i], mode, capture, pipeline, err))
            continue;
        log_info("the backfill stops at %s, and goes on from there when it is run again",
                 backfill->files[i].path);
        return false;
    }
    return capture->state.meta.seq > seq || capture_nothing(capture, err);
}
