/* What becomes of one key in the join: its event, its entry in the state, and any dead letter. */
#include "diff/merge_join.h"

#include "base/log.h"
#include "base/memory.h"
#include "diff/dead_letter.h"
#include "row/window.h"

enum { ENVELOPE_BYTES = 64 * 1024, WORST_GROWTH = 4 };

/* Whether an earlier attempt got past this item. */
static bool is_done(const struct merge_join *join, enum phase phase, struct position at)
{
    const struct plan_resume *resume = join->settings->request->resume;
    return resume &&
           (phase < resume->phase || (phase == resume->phase && position_compare(at, resume->at) <= 0));
}

static bool refuse_size(const char *what, size_t size, size_t limit, struct error *err)
{
    error_set(err, ERROR_INPUT, "its %s takes %zu bytes, past the broker's limit of %zu", what, size, limit);
    return error_hint(err, "nothing was published; raise the topic's max.message.bytes, --drop a large "
                           "column, or pass --bad-rows skip");
}

static bool render_event(struct merge_join *join, const struct event *event, struct error *err)
{
    const struct join_settings *settings = join->settings;
    size_t limit = settings->request->message_limit_bytes, count;
    struct message messages[2];
    if (!settings->collector->pipeline->output.topic)
        return renderer_check(join->renderer, event, err);
    if (!renderer_messages(join->renderer, event, messages, &count, err))
        return false;
    return !limit || message_size(messages) <= limit ||
           refuse_size("event", message_size(messages), limit, err);
}

/* Finds out now whether the format or the broker would refuse the event later. */
static bool try_event(struct merge_join *join, const struct event *event, struct error *err)
{
    const struct join_settings *settings = join->settings;
    size_t limit = settings->request->message_limit_bytes;
    size_t size = event->key.size + event->before.size + event->after.size + event->diff.size;
    if (!settings->writer ||
        (!writer_may_refuse(settings->writer) && size * WORST_GROWTH + ENVELOPE_BYTES < limit))
        return true;
    bool ok = render_event(join, event, err);
    if (join->dedup.fetcher.has_large_row) {
        renderer_free(join->renderer);
        join->renderer = renderer_new(settings->writer);
    }
    return ok;
}

static bool add_dead_letter(struct merge_join *join, const struct item *item, struct bytes place,
                            struct bytes cause, struct error *err)
{
    const struct join_settings *settings = join->settings;
    struct fetcher *fetcher = &join->dedup.fetcher;
    if (!settings->collector->pipeline->policy.dead_letter ||
        is_done(join, PHASE_DEAD_LETTERS, item_position(item)))
        return true;
    struct buffer shown = {0};
    bool is_masked = rules_have_masks(&settings->collector->pipeline->rules);
    if (!(is_masked ? fetch_masked(fetcher, item, &shown, err) : fetch_raw(fetcher, item, err)))
        return false;
    bool is_raw = !is_masked && !fetcher->decoder->show;
    if (!is_masked && !is_raw)
        fetcher->decoder->show(fetcher->decoder, &shown);
    struct dead_letter letter = {settings->collector->pipeline->stream,
                                 settings->request->snapshot,
                                 place,
                                 cause,
                                 is_raw ? fetcher->decoder->raw : buffer_bytes(&shown),
                                 is_masked};
    join->after.size = 0;
    dead_letter_write(&letter, settings->request->message_limit_bytes, &join->after);
    buffer_free(&shown);
    return merge_join_add_item(join,
                               &(struct plan_item){.phase = PHASE_DEAD_LETTERS,
                                                   .entry.at = item_position(item),
                                                   .dead_letter = buffer_bytes(&join->after)},
                               err);
}

/* *err says why the row cannot be published. */
static bool refuse_row(struct merge_join *join, const struct item *item, struct error *err)
{
    struct error cause = *err;
    join->scratch.size = 0;
    if (cause.kind != ERROR_INPUT || !fetch_place(&join->dedup.fetcher, item, &join->scratch, err))
        return false;
    *err = cause;
    if (!join->settings->collector->pipeline->policy.skip_bad_rows)
        return error_wrap(err, "%s", buffer_string(&join->scratch));
    if (!join->totals.counts.bad_rows++)
        log_warning("skipped a bad row: %s: %s", buffer_string(&join->scratch), cause.message);
    return add_dead_letter(join, item, buffer_bytes(&join->scratch), bytes_of(cause.message), err);
}

static bool load_before(struct merge_join *join, const struct entry *stored, struct bytes *before,
                        struct error *err)
{
    *before = stored->row;
    return !join->cursor->load_row || join->cursor->load_row(join->cursor, before, err);
}

/* No row has a hash of zeros, so a key that gets it comes back as changed. */
static const char zeros[DIGEST_MAX_BYTES];

static struct bytes hash_to_keep(const struct merge_join *join, const struct entry *stored)
{
    return join->settings->forgets_spared ? (struct bytes){zeros, stored->hash.size} : stored->hash;
}

static bool forget_hash(struct merge_join *join, const struct entry *stored, struct error *err)
{
    struct bytes hash = hash_to_keep(join, stored);
    struct plan_item item = {
        .phase = PHASE_DELETES,
        .entry = {.at = stored->at, .hash = hash, .row = stored->row, .window = stored->window},
        .action = ACTION_PUT,
        .replaces = true,
        .old_checksum = join->stored_checksum,
        .event = {.op = OP_DELETED, .key = stored->at.key, .hash = hash, .before = stored->row}};
    return is_done(join, PHASE_DELETES, stored->at) || merge_join_add_item(join, &item, err);
}

/* `absences` is how many snapshots running have lacked the key, or 0 to delete it whatever that is. */
static bool plan_delete(struct merge_join *join, const struct entry *stored, uint64_t absences,
                        struct error *err)
{
    const struct join_settings *settings = join->settings;
    bool is_mark = absences && absences < settings->delete_after, emits = settings->emit & 1U << OP_DELETED;
    if (is_done(join, PHASE_DELETES, stored->at))
        return true;
    struct plan_item item = {.phase = PHASE_DELETES,
                             .entry = {.at = stored->at, .window = stored->window},
                             .action = is_mark ? ACTION_PUT : ACTION_REMOVE,
                             .replaces = true,
                             .old_checksum = join->stored_checksum,
                             .has_event = emits && !is_mark,
                             .event = {.op = OP_DELETED, .key = stored->at.key}};
    if ((emits || is_mark) && !load_before(join, stored, &item.event.before, err))
        return false;
    item.event.hash = stored->hash;
    if (emits && !try_event(join, &item.event, err))
        return error_wrap(err, "the deleted key %.*s", BYTES_ARGS(text_clip(stored->at.key, 200)));
    if (is_mark) {
        item.event.hash = hash_to_keep(join, stored);
        item.entry = (struct entry){.at = stored->at,
                                    .hash = item.event.hash,
                                    .row = stored->row,
                                    .absent_seq = settings->seq,
                                    .absent_run = absences | (stored->absent_run & ENTRY_RESEND),
                                    .window = stored->window};
    }
    join->totals.marks += is_mark;
    join->totals.counts.ops[OP_DELETED] += !is_mark;
    return merge_join_add_item(join, &item, err);
}

static bool plan_absent(struct merge_join *join, const struct entry *stored, struct error *err)
{
    const struct join_settings *settings = join->settings;
    bool at_once = settings->deletes_at_once;
    uint64_t earlier = stored->absent_seq == settings->previous_seq ? entry_absences(stored) : 0;
    if (settings->window_start.size && !window_contains(settings->window_start, stored->window)) {
        join->totals.aged_out++;
        return true;
    }
    if (!at_once && !settings->delete_after) {
        /* Unless the user's choice is never to delete, a bad row with no key is the cause. */
        uint64_t due =
            reset_replaces_state(settings->reset) ? 1 : settings->collector->pipeline->policy.delete_after;
        join->totals.counts.deletes_withheld += due && earlier + 1 >= due;
        return true;
    }
    join->totals.absent++;
    join->totals.absent_digest += digest_quick(stored->at.key, 1);
    return plan_delete(join, stored, at_once ? 0 : earlier + 1, err);
}

/* Decodes the row again, for its event and for the state. */
static bool describe_row(struct merge_join *join, const struct item *row, const struct entry *stored,
                         struct plan_item *item, struct error *err)
{
    const struct rules *rules = &join->settings->collector->pipeline->rules;
    struct event *event = &item->event;
    if (((event->op == OP_CHANGED || (item->has_event && event->op != OP_NEW)) &&
         !load_before(join, stored, &event->before, err)) ||
        !fetch_row(&join->dedup.fetcher, row, err))
        return false;
    if (join->dedup.fetcher.has_large_row)
        buffer_free(&join->dedup.fetcher.encoded);
    struct row_encoder *encoder = join->dedup.fetcher.encoder;
    join->after.size = join->diff.size = join->hop_hash.size = 0;
    fetcher_write_row(&join->dedup.fetcher, row, &join->after);
    if (item->has_event && rules->hop.enabled)
        row_encoder_write_hop_hash(encoder, &join->hop_hash);
    if (event->op == OP_CHANGED && event->before.size &&
        !row_encoder_write_diff(encoder, event->before, &join->diff, err))
        return false;
    event->hash = join->dedup.fetcher.hash;
    event->after = buffer_bytes(&join->after);
    event->diff = buffer_bytes(&join->diff);
    event->hop_hash = buffer_bytes(&join->hop_hash);
    if (join->dedup.fetcher.has_large_row)
        fetcher_release(&join->dedup.fetcher);
    return true;
}

/* A row whose changes are all within --tolerance becomes an identical one. */
static bool count_changes(struct merge_join *join, struct plan_item *item, struct error *err)
{
    bool all_near;
    if (!join->column_changes || !item->event.diff.size)
        return true;
    if (!column_changes_add(join->column_changes, &join->diff, &all_near, err))
        return false;
    if (all_near) {
        item->event.op = OP_IDENTICAL;
        item->has_event = join->settings->emit & 1U << OP_IDENTICAL;
        item->action = ACTION_NONE;
    }
    item->event.diff = all_near ? (struct bytes){0} : buffer_bytes(&join->diff);
    if (!item->has_event)
        item->event.before = item->event.diff = (struct bytes){0};
    return true;
}

/* `stored` is NULL if the state does not have the key. */
static bool plan_row(struct merge_join *join, const struct item *row, const struct entry *stored, enum op op,
                     struct error *err)
{
    const struct join_settings *settings = join->settings;
    const struct rules *rules = &settings->collector->pipeline->rules;
    if (is_done(join, PHASE_UPSERTS, item_position(row)))
        return true;
    struct plan_item item = {
        .phase = PHASE_UPSERTS,
        .entry = {.at = item_position(row), .window = item_window(row), .fingerprint = item_fingerprint(row)},
        .action = rules->key.count ? ACTION_PUT : ACTION_NONE,
        .replaces = stored != NULL,
        .old_checksum = stored ? join->stored_checksum : 0,
        .has_event = settings->emit & 1U << op,
        .event = {.op = op, .hash = item_extra(row)}};
    bool keeps_row = rules->key.count && rules->keep == KEEP_ROWS;
    if (rules->key.count)
        item.event.key = item.entry.at.key;
    if ((item.has_event || keeps_row) && !describe_row(join, row, stored, &item, err))
        return false;
    item.entry.hash = item.event.hash;
    if (keeps_row)
        item.entry.row = item.event.after;
    if (stored && op == OP_IDENTICAL && bytes_equal(item.entry.row, stored->row) &&
        bytes_equal(item.entry.window, stored->window))
        item.action = ACTION_NONE;
    size_t size = item.entry.at.key.size + item.entry.row.size + 2 * item.entry.window.size,
           limit = settings->request->entry_limit_bytes;
    if ((limit && size > limit && !refuse_size("state record", size, limit, err)) ||
        (item.has_event && !try_event(join, &item.event, err)))
        return refuse_row(join, row, err);
    join->totals.same_fingerprint += stored && op == OP_CHANGED && stored->fingerprint.size &&
                                     bytes_equal(item_fingerprint(row), stored->fingerprint);
    if (!count_changes(join, &item, err))
        return false;
    join->totals.counts.ops[item.event.op]++;
    return (!item.has_event && item.action == ACTION_NONE) || merge_join_add_item(join, &item, err);
}

static bool plan_present(struct merge_join *join, const struct item *item, const struct entry *stored,
                         struct error *err)
{
    enum reset reset = join->settings->reset;
    if (item_kind(item) == ITEM_SKIPPED_KEY)
        return true;
    if (stored && reset == RESET_REFILL) {
        if (!plan_delete(join, stored, 0, err))
            return false;
        stored = NULL;
    }
    if (item_kind(item) == ITEM_BAD_ROW) {
        struct bytes place = bytes_of(item_extra(item).data);
        return add_dead_letter(join, item, place, bytes_from(item_extra(item), place.size + 1), err);
    }
    if (!stored || reset == RESET_RESYNC || entry_awaits_resend(stored))
        return plan_row(join, item, stored, OP_NEW, err);
    return plan_row(join, item, stored,
                    bytes_equal(item_extra(item), stored->hash) ? OP_IDENTICAL : OP_CHANGED, err);
}

/* An entry from before a --mask has the clear value in its row, and an unkeyed hash of it. */
static bool remask(struct merge_join *join, const struct entry **stored, struct entry *masked,
                   struct error *err)
{
    *masked = **stored;
    masked->hash.data = zeros;
    *stored = masked;
    return remasker_apply(join->remasker, &masked->row, err);
}

bool merge_join_key(struct merge_join *join, const struct item *item, const struct entry *stored,
                    struct error *err)
{
    struct fetcher *fetcher = &join->dedup.fetcher;
    size_t stored_bytes = stored ? stored->row.size + join->cursor->unloaded_bytes : 0;
    fetcher_begin(fetcher, MAX_OF(item ? item->span_bytes : 0, stored_bytes));
    join->writes_key = false;
    join->stored_checksum = stored ? entry_checksum(stored) : 0;
    struct entry masked;
    bool ok = (!stored || !join->remasker || remask(join, &stored, &masked, err)) &&
              (item ? plan_present(join, item, stored, err) : plan_absent(join, stored, err));
    if (ok && stored && !join->writes_key && (join->settings->forgets_spared || join->remasker))
        ok = forget_hash(join, stored, err);
    if (fetcher->has_large_row)
        merge_join_free_row(join);
    fetcher_end(fetcher);
    return ok;
}
