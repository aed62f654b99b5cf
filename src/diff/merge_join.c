#include "diff/merge_join.h"

#include <inttypes.h>

#include "base/hints.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/stop.h"
#include "diff/dead_letter.h"
#include "row/window.h"

enum { CHUNK_BYTES = 256 * 1024, ENVELOPE_BYTES = 64 * 1024, WORST_GROWTH = 4 };

void join_settings_take_reset(struct join_settings *settings, enum reset reset)
{
    const struct collector *collector = settings->collector;
    settings->reset = reset;
    settings->emit = reset == RESET_BASELINE ? 0 : collector->pipeline->policy.emit;
    settings->deletes_at_once =
        reset_replaces_state(reset) && (!collector->stats.lost_keys || settings->changes_key);
}

bool merge_join_refuse_state(struct state_checksum found, struct state_checksum expected, struct error *err)
{
    error_set(err, ERROR_DAMAGED,
              "the state is damaged: its %" PRIu64 " keys do not add up to the checksum of the %" PRIu64
              " that it should have",
              found.count, expected.count);
    return error_hint(err,
                      "nothing was published; put a backup in its place with `snapcdc state restore --yes`");
}

bool merge_join_open(struct merge_join *join, const struct join_settings *settings, struct error *err)
{
    struct reference *reference = settings->request->reference;
    *join = (struct merge_join){.settings = settings,
                                .renderer = settings->writer ? renderer_new(settings->writer) : NULL};
    join->remasker = remasker_new(&settings->collector->compiled, settings->request->meta->settings);
    const struct pipeline *pipeline = settings->collector->pipeline;
    if (pipeline->rules.keep == KEEP_ROWS)
        join->column_changes = column_changes_new(&pipeline->policy.tolerances);
    dedup_init(&join->dedup, settings->collector);
    return reference->open(reference, &join->cursor, err);
}

static void free_row_buffers(struct merge_join *join)
{
    buffer_free(&join->after);
    buffer_free(&join->diff);
    buffer_free(&join->scratch);
}

void merge_join_close(struct merge_join *join)
{
    if (join->cursor)
        join->cursor->close(join->cursor);
    dedup_free(&join->dedup);
    column_changes_free(join->column_changes);
    remasker_free(join->remasker);
    renderer_free(join->renderer);
    for (size_t i = 0; i < PHASE_COUNT; i++)
        buffer_free(&join->chunks[i]);
    free_row_buffers(join);
    buffer_free(&join->hop_hash);
}

/* Whether an earlier attempt got past this item. */
static bool is_done(const struct merge_join *join, enum phase phase, struct position at)
{
    const struct plan_resume *resume = join->settings->request->resume;
    return resume &&
           (phase < resume->phase || (phase == resume->phase && position_compare(at, resume->at) <= 0));
}

bool merge_join_add_item(struct merge_join *join, const struct plan_item *item, struct error *err)
{
    struct buffer *chunk = &join->chunks[item->phase];
    join->writes_key |= item->action != ACTION_NONE;
    join->totals.events += item->has_event;
    join->totals.event_ops |= (unsigned)item->has_event << item->event.op;
    if (item->entry.at.scope != SCOPE_NONE) {
        plan_item_checksum(item, &join->scope.change);
        if (item->phase == PHASE_DELETES && item->entry.absent_run)
            state_checksum_add(&join->scope.marked, &item->entry);
    }
    if (join->settings->withheld && item->phase != PHASE_SCOPE_RESULTS)
        return true;
    plan_pack(chunk, item);
    if (join->dedup.fetcher.has_large_row) {
        bool ok =
            stop_check(err) && plan_add_chunk(join->settings->plan, item->phase, join->range, chunk, err);
        buffer_free(chunk);
        return ok;
    }
    return chunk->size < CHUNK_BYTES ||
           (stop_check(err) && plan_add_chunk(join->settings->plan, item->phase, join->range, chunk, err));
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

static bool needs_refresh(const struct merge_join *join, const struct item *row, const struct entry *stored)
{
    return row->fingerprint_bytes &&
           (row->digest <= join->settings->last_refreshed_digest || !stored->fingerprint.size) &&
           !short_equal(item_fingerprint(row), stored->fingerprint);
}

/* An identical row makes no event, but its entry takes a new window value or fingerprint. */
static bool plan_identical(struct merge_join *join, const struct item *row, const struct entry *stored,
                           struct error *err)
{
    bool same_window = bytes_equal(item_window(row), stored->window);
    join->totals.counts.ops[OP_IDENTICAL]++;
    if (join->cursor->load_row || (same_window && !needs_refresh(join, row, stored)))
        return true;
    struct plan_item item = {.phase = PHASE_UPSERTS,
                             .entry = *stored,
                             .action = same_window ? ACTION_REFRESH : ACTION_PUT,
                             .replaces = true,
                             .old_checksum = same_window ? 0 : entry_checksum(stored),
                             .event = {.op = OP_IDENTICAL, .hash = stored->hash, .after = stored->row}};
    item.entry.window = item_window(row);
    item.entry.fingerprint = item_fingerprint(row);
    return merge_join_add_item(join, &item, err);
}

/* `item`, which may be NULL, has the stored entry's key. */
static bool count_unchanged(struct merge_join *join, const struct item *item, const struct entry *stored,
                            struct error *err)
{
    join->totals.counts.ops[OP_IDENTICAL]++;
    join->totals.unchanged++;
    join->totals.unchanged_digest += stored->hash.size ? row_digest(stored->at.digest, stored->hash) : 0;
    return !item || item_kind(item) != ITEM_ROW ||
           error_set(err, ERROR_INPUT, "a row that was left out has the key of another");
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
        free_row_buffers(join);
    fetcher_end(fetcher);
    return ok;
}

INLINE_CALLEES static inline bool next_stored(struct merge_join *join, const struct entry **stored,
                                              struct error *err)
{
    if (!join->cursor->next(join->cursor, stored, err))
        return false;
    if (*stored) {
        join->totals.stored.count++;
        join->totals.stored.checksum += join->cursor->load_row ? 0 : entry_checksum(*stored);
    }
    return true;
}

bool merge_join_delete_all(struct merge_join *join, struct position_range range, struct error *err)
{
    const struct join_settings *shared = join->settings;
    struct join_settings sweeping = *shared;
    const struct entry *stored = NULL;

    sweeping.deletes_at_once = true;
    sweeping.window_start.size = 0;
    join->settings = &sweeping;
    bool ok = join->cursor->seek(join->cursor, range, err);
    while (ok && (ok = next_stored(join, &stored, err)) && stored)
        ok = merge_join_key(join, NULL, stored, err);
    join->settings = shared;
    return ok;
}

/* Counts stored entries that come before the item, which may be NULL, while their rows were left out. */
static void pass_unchanged(struct merge_join *join, const struct item *item)
{
    const struct fingerprint_table *table = &join->settings->collector->unchanged.table;
    if (!table->size || !join->cursor->pass_seen)
        return;
    struct passed_entries passed = join->cursor->pass_seen(join->cursor, table, item ? item->digest : UINT64_MAX);
    join->totals.stored.count += passed.sum.count;
    join->totals.stored.checksum += passed.sum.checksum;
    join->totals.counts.ops[OP_IDENTICAL] += passed.sum.count;
    join->totals.unchanged += passed.sum.count;
    join->totals.unchanged_digest += passed.rows_digest;
}

static const struct item *if_in_scope(const struct item *item, uint64_t scope)
{
    return item && RARELY(scope) && item_position(item).scope != scope ? NULL : item;
}

static void count_in_scope(struct merge_join *join, const struct item *item)
{
    if (item_kind(item) != ITEM_ROW)
        return;
    join->totals.counts.rows++;
    join->scope.rows_digest += row_digest(item_position(item).digest, item_extra(item));
}

/* `item` has the stored entry's key, or is NULL. */
static bool join_stored(struct merge_join *join, const struct item *item, const struct entry *stored,
                        struct error *err)
{
    const struct join_settings *settings = join->settings;
    if (unchanged_has(&settings->collector->unchanged, stored))
        return count_unchanged(join, item, stored, err);
    if (RARELY(!stored->hash.size)) {
        if (item && bytes_equal(item_fingerprint(item), stored->fingerprint))
            return plan_identical(join, item, stored, err);
        if (!join->cursor->load_hash(join->cursor, err))
            return false;
    }
    bool passes = item && short_equal(item_extra(item), stored->hash) && settings->reset == RESET_NONE &&
                  !(settings->emit & 1U << OP_IDENTICAL) && !settings->request->resume && !join->remasker &&
                  !entry_awaits_resend(stored);
    return passes ? plan_identical(join, item, stored, err) : merge_join_key(join, item, stored, err);
}

bool merge_join_range(struct merge_join *join, struct position_range range, const struct item **next,
                      struct error *err)
{
    const uint64_t scope = (uint64_t)(range.low >> 64);
    const struct entry *stored = NULL;
    const struct item *item;

    bool ok = join->cursor->seek(join->cursor, range, err) && next_stored(join, &stored, err);
    while (ok && ((item = if_in_scope(*next, scope)) || stored)) {
        int order = !item ? 1 : !stored ? -1 : position_compare(item_position(item), stored->at);
        if (RARELY(scope) && order <= 0)
            count_in_scope(join, item);
        ok = (order < 0 ? merge_join_key(join, item, NULL, err)
                        : join_stored(join, order == 0 ? item : NULL, stored, err)) &&
             (order > 0 || dedup_next(&join->dedup, next, err));
        if (ok && order >= 0) {
            pass_unchanged(join, *next);
            ok = next_stored(join, &stored, err);
        }
    }
    return ok;
}

bool merge_join_end_range(struct merge_join *join, struct error *err)
{
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
        if (!plan_add_chunk(join->settings->plan, phase, join->range, &join->chunks[phase], err))
            return false;
    return true;
}

bool merge_join_bins(struct merge_join *join, size_t range, size_t first_bin, size_t last_bin,
                     struct error *err)
{
    const struct item *item = NULL;
    join->range = range;
    sorter_seek(join->dedup.sorter, first_bin, last_bin);
    return dedup_next(&join->dedup, &item, err) &&
           merge_join_range(join, range_of_bins(SCOPE_NONE, first_bin, last_bin), &item, err) &&
           merge_join_end_range(join, err);
}
