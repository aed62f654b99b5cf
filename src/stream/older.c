#include "stream/older.h"

#include "base/log.h"
#include "row/calendar.h"

/* By which two machines' clocks may differ without a warning. */
enum { CLOCK_TOLERANCE_MS = 60000 };

static const char *spell(int64_t ms, struct arena *arena)
{
    struct value text = calendar_text((struct type){.kind = TYPE_TIMESTAMP, .scale = 3}, ms, arena);
    return arena_copy(arena, value_bytes(&text)).data;
}

static bool is_future(struct snapshot_time time, int64_t now_ms)
{
    return time.ms > now_ms + CLOCK_TOLERANCE_MS;
}

void older_warn_of_future(const char *stream, const char *snapshot, struct snapshot_time time, int64_t now_ms)
{
    struct arena arena = {0};
    if (time.source == TIME_AS_OF && is_future(time, now_ms))
        log_warning("%s: the --as-of of snapshot %s, %s, is in the future", stream, snapshot,
                    spell(time.ms, &arena));
    arena_free(&arena);
}

/* A reading cannot have begun in the future, so that sender's clock is wrong and must not shut others out. */
static bool is_skipped_for(struct snapshot_time time, struct snapshot_time other, int64_t now_ms)
{
    return snapshot_time_yields(time, other) &&
           !(time.source == TIME_READ && is_future(other, now_ms) && !is_future(time, now_ms));
}

bool older_skips(struct snapshot_time time, const struct predecessors *before, int64_t now_ms)
{
    return is_skipped_for(time, before->applied.time, now_ms) ||
           is_skipped_for(time, before->held.time, now_ms);
}

bool older_check(const char *stream, const char *snapshot, struct snapshot_time time,
                 const struct predecessors *before, int64_t now_ms, const char **newer_id, struct error *err)
{
    const struct predecessor *applied = &before->applied, *held = &before->held;
    const struct predecessor *newer = is_skipped_for(time, applied->time, now_ms) ? applied
                                      : is_skipped_for(time, held->time, now_ms)  ? held
                                                                                  : NULL;
    struct arena arena = {0};
    if (newer) {
        *newer_id = newer->id;
        error_put(err, ERROR_INPUT,
                  "it is older than the %s snapshot %s (%s %s, against %s), so --older skips it",
                  newer == held ? "held" : "applied", newer->id,
                  time.source == TIME_AS_OF ? "--as-of" : "send began to read it at", spell(time.ms, &arena),
                  spell(newer->time.ms, &arena));
        error_put_hint(err, "nothing was published; to go back to it, capture or send it with --older apply");
    } else {
        older_warn_of_future(stream, snapshot, time, now_ms);
        if (applied->time.source != TIME_UNKNOWN && time.ms < applied->time.ms)
            log_warning(
                "%s: snapshot %s goes back in time: it is of %s, and the applied snapshot %s is of %s",
                stream, snapshot, spell(time.ms, &arena), applied->id, spell(applied->time.ms, &arena));
    }
    arena_free(&arena);
    return !newer;
}
