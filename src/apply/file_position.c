#include "apply/file_position.h"

#include <inttypes.h>

#include "json/write.h"

bool file_position_next(struct file_position *position, const struct change *change)
{
    struct buffer *text = &position->text;
    text->size = 0;
    buffer_add_sized(text, change->stream);
    buffer_add_sized(text, change->snapshot);
    buffer_add_be64(text, change->seq);
    buffer_add_be64(text, (uint64_t)change->ts_ms);
    position->snapshot_digest = digest_quick(buffer_bytes(text), 0);

    text->size = 0;
    json_write(text, &change->key);
    if (change->hash.size)
        buffer_add_bytes(text, change->hash);
    else
        json_write(text, &change->after);
    position->event_digest = digest_quick(buffer_bytes(text), change->op == OP_DELETED);

    /* The first event comes again when a delivery that was cut short is followed by a whole one. Rows with
     * no key may be equal, so for them a repeated event proves nothing. */
    return !position->seen || position->snapshot_digest != position->segment.snapshot_digest ||
           (change->key.kind != VALUE_NULL && position->event_digest == position->segment.first_digest);
}

static const char *printable(struct buffer *out, struct bytes text)
{
    out->size = 0;
    text_add_printable(out, text);
    return buffer_string(out);
}

/* Where the applied part of a segment ends, another may start: a file was split, and applied in parts. */
static bool find_segment(struct file_position *position, struct target *target, const struct change *change,
                         bool starts, struct error *err)
{
    struct segment found = {.snapshot_digest = position->snapshot_digest,
                            .first_digest = position->event_digest};
    if (!target->calls->read_segment(target, &found, err))
        return false;
    if (!starts && (!found.events || found.first_digest == position->segment.first_digest))
        return true;
    found.stamp =
        (struct snapshot_info){printable(&position->stream, change->stream),
                               printable(&position->snapshot, change->snapshot), change->seq, change->ts_ms};
    position->segment = found;
    position->seen = position->seen_digest = 0;
    position->in_order = false;
    return true;
}

static void count_seen(struct file_position *position)
{
    char event[sizeof position->event_digest];
    bytes_put_be64(event, position->event_digest);
    position->seen_digest = digest_quick((struct bytes){event, sizeof event}, position->seen_digest);
    position->seen++;
}

static const char *noun_of(const struct target *target)
{
    return target->is_endpoint ? "the endpoint of stream " : "table ";
}

static bool check_order(struct file_position *position, struct target *target, struct error *err)
{
    const struct snapshot_info *stamp = &position->segment.stamp;
    bool overtaken = false;
    if (!target->calls->is_overtaken(target, &position->segment, &overtaken, err))
        return false;
    position->in_order = !overtaken;
    if (position->in_order)
        return true;
    error_put(err, ERROR_INPUT,
              "snapshot %s (seq %" PRIu64 ") has events that %s%s has not had, but a later "
              "snapshot is applied already",
              stamp->snapshot, stamp->seq, noun_of(target), target->name);
    if (target->is_endpoint)
        return error_hint(err,
                          "give files in the order of their snapshots, and read a topic with --topic; to "
                          "send every file again, give a new --state");
    return error_hint(err,
                      "give files in the order of their snapshots, and read a topic with --topic; to mend "
                      "the table, drop it and apply every file again");
}

bool file_position_check(struct file_position *position, struct target *target, const struct change *change,
                         bool starts, bool *applied, struct error *err)
{
    const struct segment *segment = &position->segment;
    if ((starts || (!position->in_order && position->seen == segment->events)) &&
        !find_segment(position, target, change, starts, err))
        return false;
    *applied = position->seen < segment->events;
    if (!*applied)
        return position->in_order || check_order(position, target, err);
    count_seen(position);
    if (position->seen < segment->events || position->seen_digest == segment->digest)
        return true;
    error_put(err, ERROR_INPUT, "the first %" PRIu64 " events of snapshot %s are not those that %s%s has had",
              segment->events, segment->stamp.snapshot, noun_of(target), target->name);
    return error_hint(err, "to apply them all, delete the snapshot's row from snapcdc_passages%s",
                      target->is_endpoint ? ", in the records.db under --state" : "");
}

void file_position_advance(struct file_position *position)
{
    count_seen(position);
    position->segment.events = position->seen;
    position->segment.digest = position->seen_digest;
}

void file_position_free(struct file_position *position)
{
    buffer_free(&position->stream);
    buffer_free(&position->snapshot);
    buffer_free(&position->text);
}
