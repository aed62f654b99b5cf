#include "diff/merge.h"

#include "base/hints.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/stop.h"
#include "diff/dead_letter.h"

enum { CHUNK_BYTES = 256 * 1024, ENVELOPE_BYTES = 64 * 1024, WORST_GROWTH = 4 };

bool merge_open(struct merge *merge, const struct merge_terms *terms, struct error *err)
{
    struct reference *reference = terms->request->reference;
    *merge = (struct merge){.terms = terms, .renderer = terms->writer ? renderer_new(terms->writer) : NULL};
    unique_init(&merge->unique, terms->collector);
    return reference->open(reference, &merge->cursor, err);
}

static void free_row_buffers(struct merge *merge)
{
    buffer_free(&merge->after);
    buffer_free(&merge->diff);
    buffer_free(&merge->scratch);
}

void merge_close(struct merge *merge)
{
    if (merge->cursor)
        merge->cursor->close(merge->cursor);
    unique_free(&merge->unique);
    renderer_free(merge->renderer);
    for (size_t i = 0; i < PHASE_COUNT; i++)
        buffer_free(&merge->chunks[i]);
    free_row_buffers(merge);
    buffer_free(&merge->hop_hash);
}

/* Whether an earlier attempt got past this item. */
static bool is_done(const struct merge *merge, enum phase phase, struct position at)
{
    const struct plan_resume *resume = merge->terms->request->resume;
    return resume &&
           (phase < resume->phase || (phase == resume->phase && position_compare(at, resume->at) <= 0));
}

static bool add_item(struct merge *merge, const struct plan_item *item, struct error *err)
{
    struct buffer *chunk = &merge->chunks[item->phase];
    merge->writes_key |= item->action != ACTION_NONE;
    merge->totals.events += item->has_event;
    merge->totals.event_ops |= (unsigned)item->has_event << item->event.op;
    plan_pack(chunk, item);
    if (merge->unique.fetcher.has_large_row) {
        bool ok =
            stop_check(err) && plan_add_chunk(merge->terms->plan, item->phase, merge->range, chunk, err);
        buffer_free(chunk);
        return ok;
    }
    return chunk->size < CHUNK_BYTES ||
           (stop_check(err) && plan_add_chunk(merge->terms->plan, item->phase, merge->range, chunk, err));
}

static bool refuse_size(const char *what, size_t size, size_t limit, struct error *err)
{
    error_set(err, ERROR_INPUT, "its %s takes %zu bytes, past the broker's limit of %zu", what, size, limit);
    return error_hint(err, "nothing was published; raise the topic's max.message.bytes, --drop a large "
                           "column, or pass --bad-rows skip");
}

static bool render_event(struct merge *merge, const struct event *event, struct error *err)
{
    const struct merge_terms *terms = merge->terms;
    size_t limit = terms->request->message_limit_bytes, count;
    struct message messages[2];
    merge->scratch.size = 0;
    if (!terms->collector->pipeline->output.topic)
        return renderer_append(merge->renderer, event, &merge->scratch, err);
    if (!renderer_messages(merge->renderer, event, messages, &count, err))
        return false;
    return !limit || message_size(messages) <= limit ||
           refuse_size("event", message_size(messages), limit, err);
}

/* Finds out now whether the format or the broker would refuse the event later. */
static bool try_event(struct merge *merge, const struct event *event, struct error *err)
{
    const struct merge_terms *terms = merge->terms;
    size_t limit = terms->request->message_limit_bytes;
    size_t size = event->key.size + event->before.size + event->after.size + event->diff.size;
    if (!terms->writer || (!writer_may_refuse(terms->writer) && size * WORST_GROWTH + ENVELOPE_BYTES < limit))
        return true;
    bool ok = render_event(merge, event, err);
    if (merge->unique.fetcher.has_large_row) {
        buffer_free(&merge->scratch);
        renderer_free(merge->renderer);
        merge->renderer = renderer_new(terms->writer);
    }
    return ok;
}

static bool add_dead_letter(struct merge *merge, const struct item *item, struct bytes place,
                            struct bytes cause, struct error *err)
{
    const struct merge_terms *terms = merge->terms;
    struct fetcher *fetcher = &merge->unique.fetcher;
    if (!terms->collector->pipeline->policy.dead_letter ||
        is_done(merge, PHASE_DEAD_LETTERS, item_position(item)))
        return true;
    if (!fetch_raw(fetcher, item, err))
        return false;
    struct dead_letter letter = {terms->collector->pipeline->stream, terms->request->snapshot, place, cause,
                                 fetcher->decoder->raw};
    merge->after.size = 0;
    dead_letter_write(&letter, terms->request->message_limit_bytes, &merge->after);
    return add_item(merge,
                    &(struct plan_item){.phase = PHASE_DEAD_LETTERS,
                                        .entry.at = item_position(item),
                                        .dead_letter = buffer_bytes(&merge->after)},
                    err);
}

/* *err says why the row cannot be published. */
static bool refuse_row(struct merge *merge, const struct item *item, struct error *err)
{
    struct error cause = *err;
    merge->scratch.size = 0;
    if (cause.kind != ERROR_INPUT || !fetch_place(&merge->unique.fetcher, item, &merge->scratch, err))
        return false;
    *err = cause;
    if (!merge->terms->collector->pipeline->policy.skip_bad_rows)
        return error_wrap(err, "%s", buffer_string(&merge->scratch));
    if (!merge->totals.counts.bad_rows++)
        log_warning("skipped a bad row: %s: %s", buffer_string(&merge->scratch), cause.message);
    return add_dead_letter(merge, item, buffer_bytes(&merge->scratch), bytes_of(cause.message), err);
}

static bool load_before(struct merge *merge, const struct entry *stored, struct bytes *before,
                        struct error *err)
{
    *before = stored->row;
    return !merge->cursor->load_row || merge->cursor->load_row(merge->cursor, before, err);
}

/* No row has a hash of zeros, so a key that gets it comes back as changed. */
static struct bytes hash_to_keep(const struct merge *merge, const struct entry *stored)
{
    static const char zeros[DIGEST_MAX_BYTES];
    return merge->terms->request->forgets_spared ? (struct bytes){zeros, stored->hash.size} : stored->hash;
}

static bool forget_hash(struct merge *merge, const struct entry *stored, struct error *err)
{
    struct bytes hash = hash_to_keep(merge, stored);
    struct plan_item item = {
        .phase = PHASE_DELETES,
        .entry = {.at = stored->at, .hash = hash, .row = stored->row},
        .action = ACTION_PUT,
        .replaces = true,
        .old_checksum = entry_checksum(stored),
        .event = {.op = OP_DELETED, .key = stored->at.key, .hash = hash, .before = stored->row}};
    return is_done(merge, PHASE_DELETES, stored->at) || add_item(merge, &item, err);
}

/* `absences` is how many snapshots running have lacked the key, or 0 to delete it whatever that is. */
static bool plan_delete(struct merge *merge, const struct entry *stored, uint64_t absences, struct error *err)
{
    const struct merge_terms *terms = merge->terms;
    bool is_mark = absences && absences < terms->delete_after, emits = terms->emit & 1U << OP_DELETED;
    if (is_done(merge, PHASE_DELETES, stored->at))
        return true;
    struct plan_item item = {.phase = PHASE_DELETES,
                             .entry.at = stored->at,
                             .action = is_mark ? ACTION_PUT : ACTION_REMOVE,
                             .replaces = true,
                             .old_checksum = entry_checksum(stored),
                             .has_event = emits && !is_mark,
                             .event = {.op = OP_DELETED, .key = stored->at.key}};
    if ((emits || is_mark) && !load_before(merge, stored, &item.event.before, err))
        return false;
    item.event.hash = stored->hash;
    if (emits && !try_event(merge, &item.event, err))
        return error_wrap(err, "the deleted key %.*s", BYTES_ARGS(text_clip(stored->at.key, 200)));
    if (is_mark) {
        item.event.hash = hash_to_keep(merge, stored);
        item.entry = (struct entry){stored->at, item.event.hash, stored->row, terms->seq, absences};
    }
    merge->totals.marks += is_mark;
    merge->totals.counts.ops[OP_DELETED] += !is_mark;
    return add_item(merge, &item, err);
}

static bool plan_absent(struct merge *merge, const struct entry *stored, struct error *err)
{
    const struct merge_terms *terms = merge->terms;
    bool at_once = terms->deletes_at_once;
    uint64_t earlier = stored->absent_seq + 1 == terms->seq ? stored->absent_run : 0;
    if (!at_once && !terms->delete_after) {
        /* Unless the user's choice is never to delete, a bad row with no key is the cause. */
        uint64_t due =
            reset_replaces_state(terms->reset) ? 1 : terms->collector->pipeline->policy.delete_after;
        merge->totals.counts.deletes_withheld += due && earlier + 1 >= due;
        return true;
    }
    merge->totals.absent++;
    merge->totals.absent_digest += digest_quick(stored->at.key, 1);
    return plan_delete(merge, stored, at_once ? 0 : earlier + 1, err);
}

/* Decodes the row again, for its event and for the state. */
static bool describe_row(struct merge *merge, const struct item *row, const struct entry *stored,
                         struct plan_item *item, struct error *err)
{
    const struct rules *rules = &merge->terms->collector->pipeline->rules;
    struct event *event = &item->event;
    if ((item->has_event && event->op != OP_NEW && !load_before(merge, stored, &event->before, err)) ||
        !fetch_row(&merge->unique.fetcher, row, err))
        return false;
    if (merge->unique.fetcher.has_large_row)
        buffer_free(&merge->unique.fetcher.print);
    struct row_encoder *encoder = merge->unique.fetcher.encoder;
    merge->after.size = merge->diff.size = merge->hop_hash.size = 0;
    row_encoder_write_row(encoder, &merge->after);
    if (item->has_event && rules->hop.enabled)
        row_encoder_write_hop_hash(encoder, &merge->hop_hash);
    if (event->op == OP_CHANGED && event->before.size &&
        !row_encoder_write_diff(encoder, event->before, &merge->diff, err))
        return false;
    event->hash = merge->unique.fetcher.hash;
    event->after = buffer_bytes(&merge->after);
    event->diff = buffer_bytes(&merge->diff);
    event->hop_hash = buffer_bytes(&merge->hop_hash);
    if (merge->unique.fetcher.has_large_row)
        fetcher_rest(&merge->unique.fetcher);
    return true;
}

/* `stored` is NULL if the state does not have the key. */
static bool plan_row(struct merge *merge, const struct item *row, const struct entry *stored, enum op op,
                     struct error *err)
{
    const struct merge_terms *terms = merge->terms;
    const struct rules *rules = &terms->collector->pipeline->rules;
    if (is_done(merge, PHASE_UPSERTS, item_position(row)))
        return true;
    struct plan_item item = {.phase = PHASE_UPSERTS,
                             .entry.at = item_position(row),
                             .action = rules->key.count ? ACTION_PUT : ACTION_NONE,
                             .replaces = stored != NULL,
                             .old_checksum = stored ? entry_checksum(stored) : 0,
                             .has_event = terms->emit & 1U << op,
                             .event = {.op = op, .hash = item_extra(row)}};
    bool keeps_row = rules->key.count && rules->keep == KEEP_ROWS;
    if (rules->key.count)
        item.event.key = item.entry.at.key;
    if ((item.has_event || keeps_row) && !describe_row(merge, row, stored, &item, err))
        return false;
    if (keeps_row)
        item.entry.row = item.event.after;
    if (stored && op == OP_IDENTICAL && bytes_equal(item.entry.row, stored->row))
        item.action = ACTION_NONE;
    size_t size = item.entry.at.key.size + item.entry.row.size, limit = terms->request->entry_limit_bytes;
    if ((limit && size > limit && !refuse_size("state record", size, limit, err)) ||
        (item.has_event && !try_event(merge, &item.event, err)))
        return refuse_row(merge, row, err);
    merge->totals.counts.ops[op]++;
    return (!item.has_event && item.action == ACTION_NONE) || add_item(merge, &item, err);
}

static bool plan_present(struct merge *merge, const struct item *item, const struct entry *stored,
                         struct error *err)
{
    enum reset reset = merge->terms->reset;
    if (item_kind(item) == ITEM_SKIPPED_KEY)
        return true;
    if (stored && reset == RESET_REFILL) {
        if (!plan_delete(merge, stored, 0, err))
            return false;
        stored = NULL;
    }
    if (item_kind(item) == ITEM_BAD_ROW) {
        struct bytes place = bytes_of(item_extra(item).data);
        return add_dead_letter(merge, item, place, bytes_from(item_extra(item), place.size + 1), err);
    }
    if (!stored || reset == RESET_RESYNC)
        return plan_row(merge, item, stored, OP_NEW, err);
    return plan_row(merge, item, stored,
                    bytes_equal(item_extra(item), stored->hash) ? OP_IDENTICAL : OP_CHANGED, err);
}

/* One of the two may be NULL. */
static bool plan_key(struct merge *merge, const struct item *item, const struct entry *stored,
                     struct error *err)
{
    struct fetcher *fetcher = &merge->unique.fetcher;
    size_t stored_bytes = stored ? stored->row.size + merge->cursor->unloaded_bytes : 0;
    fetcher_begin(fetcher, MAX_OF(item ? item->span_bytes : 0, stored_bytes));
    merge->writes_key = false;
    bool ok = item ? plan_present(merge, item, stored, err) : plan_absent(merge, stored, err);
    if (ok && stored && !merge->writes_key && merge->terms->request->forgets_spared)
        ok = forget_hash(merge, stored, err);
    if (fetcher->has_large_row)
        free_row_buffers(merge);
    fetcher_end(fetcher);
    return ok;
}

INLINE_CALLEES static inline bool next_stored(struct merge *merge, const struct entry **stored,
                                              struct error *err)
{
    if (!merge->cursor->next(merge->cursor, stored, err))
        return false;
    if (*stored) {
        merge->totals.stored.count++;
        merge->totals.stored.checksum += merge->cursor->load_row ? 0 : entry_checksum(*stored);
    }
    return true;
}

bool merge_bins(struct merge *merge, size_t range, size_t first_bin, size_t last_bin, struct error *err)
{
    const struct merge_terms *terms = merge->terms;
    const bool passes_identical =
        terms->reset == RESET_NONE && !(terms->emit & 1U << OP_IDENTICAL) && !terms->request->resume;
    const struct item *item = NULL;
    const struct entry *stored = NULL;
    merge->range = range;
    sorted_seek(merge->unique.sorted, first_bin, last_bin);
    bool ok = merge->cursor->seek(merge->cursor, (uint64_t)first_bin << BIN_SHIFT,
                                  ((uint64_t)(last_bin + 1) << BIN_SHIFT) - 1, err) &&
              next_stored(merge, &stored, err) && unique_next(&merge->unique, &item, err);
    while (ok && (item || stored)) {
        int order = !item ? 1 : !stored ? -1 : position_compare(item_position(item), stored->at);
        if (order > 0)
            ok = plan_key(merge, NULL, stored, err);
        else if (order == 0 && passes_identical && short_equal(item_extra(item), stored->hash))
            merge->totals.counts.ops[OP_IDENTICAL]++;
        else
            ok = plan_key(merge, item, order == 0 ? stored : NULL, err);
        ok = ok && (order < 0 || next_stored(merge, &stored, err)) &&
             (order > 0 || unique_next(&merge->unique, &item, err));
    }
    for (enum phase phase = 0; ok && phase < PHASE_COUNT; phase++)
        ok = plan_add_chunk(terms->plan, phase, range, &merge->chunks[phase], err);
    return ok;
}
