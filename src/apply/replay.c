#include "apply/replay.h"

#include <inttypes.h>

#include "json/write.h"

struct lookup {
    const struct books *books;
    struct passage *passage;
    bool overtaken;
};

static bool passage_step(void *context, struct error *err)
{
    struct lookup *lookup = context;
    return books_read_passage(lookup->books, lookup->passage, err);
}

static bool order_step(void *context, struct error *err)
{
    struct lookup *lookup = context;
    return books_is_overtaken(lookup->books, lookup->passage, &lookup->overtaken, err);
}

bool replay_look(struct replay *replay, const struct change *change)
{
    struct buffer *text = &replay->text;
    text->size = 0;
    buffer_add_sized(text, change->stream);
    buffer_add_sized(text, change->snapshot);
    buffer_add_be64(text, change->seq);
    buffer_add_be64(text, (uint64_t)change->ts_ms);
    replay->snapshot_digest = digest_quick(buffer_bytes(text), 0);

    text->size = 0;
    json_write(text, &change->key);
    if (change->hash.size)
        buffer_add_bytes(text, change->hash);
    else
        json_write(text, &change->after);
    replay->event_digest = digest_quick(buffer_bytes(text), change->op == OP_DELETED);

    /* A second delivery may follow a cut one. Rows with no key may repeat, so for them that cannot be told.
     */
    return !replay->seen || replay->snapshot_digest != replay->passage.snapshot_digest ||
           (change->key.kind != VALUE_NULL && replay->event_digest == replay->passage.first_digest);
}

static const char *printable(struct buffer *out, struct bytes text)
{
    out->size = 0;
    text_add_printable(out, text);
    return buffer_string(out);
}

/* Where the applied part of a passage ends, another may start: a file was split, and applied in parts. */
static bool find_passage(struct replay *replay, const struct target *target, const struct change *change,
                         bool starts, struct error *err)
{
    struct passage found = {.snapshot_digest = replay->snapshot_digest, .first_digest = replay->event_digest};
    struct lookup lookup = {.books = &target->books, .passage = &found};
    if (!site_persist(target->site, passage_step, &lookup, err))
        return false;
    if (!starts && (!found.events || found.first_digest == replay->passage.first_digest))
        return true;
    found.stamp = (struct stamp){printable(&replay->stream, change->stream),
                                 printable(&replay->snapshot, change->snapshot), change->seq, change->ts_ms};
    replay->passage = found;
    replay->seen = replay->seen_digest = 0;
    replay->in_order = false;
    return true;
}

static void see(struct replay *replay)
{
    char event[sizeof replay->event_digest];
    bytes_put_be64(event, replay->event_digest);
    replay->seen_digest = digest_quick((struct bytes){event, sizeof event}, replay->seen_digest);
    replay->seen++;
}

static bool check_order(struct replay *replay, const struct target *target, struct error *err)
{
    const struct stamp *stamp = &replay->passage.stamp;
    struct lookup lookup = {.books = &target->books, .passage = &replay->passage};
    if (!site_persist(target->site, order_step, &lookup, err))
        return false;
    replay->in_order = !lookup.overtaken;
    if (replay->in_order)
        return true;
    error_put(err, ERROR_INPUT,
              "snapshot %s (seq %" PRIu64 ") has events that table %s has not had, but a later "
              "snapshot is applied already",
              stamp->snapshot, stamp->seq, target->name);
    return error_hint(err,
                      "give files in the order of their snapshots, and read a topic with --topic; to mend "
                      "the table, drop it and apply every file again");
}

bool replay_judge(struct replay *replay, const struct target *target, const struct change *change,
                  bool starts, bool *applied, struct error *err)
{
    const struct passage *passage = &replay->passage;
    if ((starts || (!replay->in_order && replay->seen == passage->events)) &&
        !find_passage(replay, target, change, starts, err))
        return false;
    *applied = replay->seen < passage->events;
    if (!*applied)
        return replay->in_order || check_order(replay, target, err);
    see(replay);
    if (replay->seen < passage->events || replay->seen_digest == passage->digest)
        return true;
    error_put(err, ERROR_INPUT,
              "the first %" PRIu64 " events of snapshot %s are not those that table %s has had",
              passage->events, passage->stamp.snapshot, target->name);
    return error_hint(err, "to apply them all, delete the snapshot's row from snapcdc_passages");
}

void replay_count(struct replay *replay)
{
    see(replay);
    replay->passage.events = replay->seen;
    replay->passage.digest = replay->seen_digest;
}

void replay_free(struct replay *replay)
{
    buffer_free(&replay->stream);
    buffer_free(&replay->snapshot);
    buffer_free(&replay->text);
}
