/* The hot loop: decodes one batch, and adds its rows to the thread's bins. */
#include "diff/collect_internal.h"

#include <stdio.h>

#include "base/memory.h"
#include "row/watermark.h"

void watermark_raise(struct buffer *highest, struct value value)
{
    struct value so_far = value_of(value.kind, buffer_bytes(highest));
    if (value.size && (!highest->size || watermark_compare(&value, &so_far) > 0))
        buffer_set(highest, value_bytes(&value));
}

static const char *place_of(struct collect_thread *thread, struct decoder *decoder)
{
    thread->scratch.size = 0;
    decoder->place(decoder, &thread->scratch);
    return buffer_string(&thread->scratch);
}

static void note_failure(struct collect_thread *thread, struct first_failure *failures,
                         struct decoder *decoder, uint64_t address, const struct error *cause)
{
    if (failures->count++)
        return;
    failures->address = address;
    failures->err = *cause;
    error_put_place(&failures->err, "%s", place_of(thread, decoder));
}

static bool skip_bad_row(struct collect_thread *thread, struct decoder *decoder, struct row *row,
                         struct encoded_row encoded, uint64_t address, struct error *err)
{
    const struct pipeline *pipeline = thread->collector->pipeline;
    struct collect_stats *stats = &thread->stats;
    const struct bytes key = encoded.key;
    struct error unused;
    note_failure(thread, &stats->bad, decoder, address, err);
    stats->digest += digest_quick(rules_have_masks(&pipeline->rules) ? key : decoder->raw, 0);
    stats->lost_keys += !key.size && pipeline->rules.key.count;
    if (pipeline->policy.dead_letter) {
        char order[ORIGIN_KEY_BYTES];
        place_of(thread, decoder);
        thread->scratch.size =
            text_clip(buffer_bytes(&thread->scratch), ITEM_MAX_EXTRA_BYTES - sizeof err->message).size;
        buffer_add_char(&thread->scratch, '\0');
        buffer_add_string(&thread->scratch, err->message);
        if (!bin_set_add(&thread->bin_set, ITEM_BAD_ROW,
                         origin_position(&decoder->origin, ITEM_BAD_ROW, order),
                         buffer_bytes(&thread->scratch),
                         (struct row_ref){.address = address, .span.size = decoder->span.size}, err))
            return false;
    }
    /* Every key that the row may have had keeps its state. */
    while (key.size) {
        if (encoded.key.size && collect_check_scope(thread->collector, &encoded, &unused) &&
            !bin_set_add(&thread->bin_set, ITEM_SKIPPED_KEY,
                         position_in(collect_scope_id(thread, encoded.scope), encoded.key), (struct bytes){0},
                         (struct row_ref){.address = address}, err))
            return false;
        if (!row->trusted || !decoder->reread || !decoder->reread(decoder, row))
            break;
        row_encoder_bad_row(thread->encoder, row, address, &thread->hash_batch.text, &encoded);
    }
    return true;
}

/* Sets *is_fresh to whether the row is above the stored watermark. */
static bool compare_watermark(struct collect_thread *thread, const struct value *value, bool *is_fresh,
                              struct error *err)
{
    struct value stored = watermark_from_json(thread->collector->watermark);
    struct collect_stats *stats = &thread->stats;
    if (stored.kind != VALUE_NULL && stored.kind != value->kind)
        return error_set(err, ERROR_INPUT, "the watermark is a %s, unlike those of earlier snapshots",
                         value->kind == VALUE_NUMBER ? "number" : "time");
    watermark_raise(value->kind == VALUE_NUMBER ? &stats->highest_number : &stats->highest_time, *value);
    *is_fresh = stored.kind == VALUE_NULL || watermark_compare(value, &stored) > 0;
    return true;
}

/* `json` is the row as it was read, or empty. */
static bool tap_row(struct collect_thread *thread, struct bytes key, struct bytes json, struct error *err)
{
    const struct collect_tap *tap = &thread->collector->tap;
    const size_t room = tap->row_limit_bytes ? tap->row_limit_bytes : SIZE_MAX;
    if (!json.size || !tap->keeps_spelling || key.size + json.size > room ||
        !row_encoder_keeps_row(thread->encoder)) {
        thread->scratch.size = 0;
        row_encoder_write_row(thread->encoder, &thread->scratch);
        json = buffer_bytes(&thread->scratch);
    }
    if (key.size + json.size > room) {
        error_set(err, ERROR_INPUT, "the row takes %zu bytes as a record, past the topic's limit of %zu",
                  key.size + json.size, room);
        return error_hint(err, "raise the topic's max.message.bytes, and -X message.max.bytes");
    }
    buffer_add_sized(&thread->tapped, key);
    buffer_add_sized(&thread->tapped, json);
    return true;
}

static bool bin_row(struct collect_thread *thread, struct decoder *decoder, const struct encoded_row *encoded,
                    struct bytes fingerprint, uint64_t address, bool is_fresh, struct error *err)
{
    const struct collector *collector = thread->collector;
    if (encoded->key.size && collector->tap.check_key &&
        !collector->tap.check_key(collector->tap.context, encoded->key, &decoder->origin, err))
        return error_wrap(err, "%s", place_of(thread, decoder));
    thread->stats.below_watermark += !is_fresh;
    bool is_wanted = is_fresh && (encoded->key.size || !collector->tap.take_rows);
    uint64_t scope = SCOPE_NONE;
    if (RARELY(encoded->scope.size) && !collect_scope(thread, encoded->scope, &scope, err))
        return false;
    if (RARELY(encoded->window.size))
        thread->stats.window_kinds |= window_kind_of(encoded->window);
    return hash_batch_add(&thread->hash_batch, encoded, decoder, fingerprint, address, scope, is_wanted, err);
}

/* If no later row has the key's column either, the error is a misspelt --key rather than a bad row. */
void collect_infer_remaining_rows(struct collect_thread *thread, struct decoder *decoder, uint64_t address)
{
    struct row row = {0};
    struct encoded_row encoded;
    struct error unused;
    for (enum decoded outcome; (outcome = decoder->next(decoder, &row, &unused)) < DECODED_END;) {
        thread->scratch.size = 0;
        if (outcome == DECODED_ROW)
            row_encoder_encode(thread->encoder, &row, address, &thread->scratch, &encoded, &unused);
    }
}

static bool reject_row(struct collect_thread *thread, struct decoder *decoder,
                       const struct encoded_row *encoded, uint64_t address, struct error *err)
{
    error_put_place(err, "%s", place_of(thread, decoder));
    char remedy[sizeof err->hint];
    (void)snprintf(remedy, sizeof remedy, "%s", *err->hint ? err->hint : "fix the row");
    /* `send` cannot skip a row. */
    if (thread->collector->tap.take_rows)
        error_put_hint(err, "the snapshot has no marker, so it will not be applied; %s, and send it again",
                       remedy);
    else
        error_put_hint(err, "nothing was published; %s, or pass --bad-rows skip", remedy);
    thread->lacked_key = encoded->lacks_key;
    if (encoded->lacks_key)
        collect_infer_remaining_rows(thread, decoder, address);
    return false;
}

/* Whether skipping this row next time would lose nothing. A short row is counted in a warning. */
static bool takes_fingerprint(const struct raw_row *raw, const struct decoder *decoder, const struct row *row)
{
    bool is_declared = row->shape->columns.count && row->shape->columns.items[0].declared;
    return raw->content.data && raw->span.data == decoder->span.data &&
           raw->span.size == decoder->span.size && !row->was_short &&
           (raw->shape ? row->shape == raw->shape : !is_declared);
}

/* For the decoder's last row, which is good. *next counts the raw rows that are behind the decoder. */
static struct bytes find_fingerprint(struct fingerprinted_rows raw, size_t *next,
                                     const struct decoder *decoder, const struct row *row,
                                     char room[FINGERPRINT_BYTES])
{
    while (*next < raw.count && raw.rows[*next].span.data < decoder->span.data)
        ++*next;
    if (*next == raw.count || !takes_fingerprint(&raw.rows[*next], decoder, row))
        return decoder->fingerprint;
    fingerprint_write(raw.fingerprints[(*next)++], room);
    return (struct bytes){room, FINGERPRINT_BYTES};
}

bool collect_rows(struct collect_thread *thread, struct decoder *decoder, struct fingerprinted_rows raw,
                  uint64_t address, uint64_t *at, struct error *err)
{
    const struct collector *collector = thread->collector;
    const struct pipeline *pipeline = collector->pipeline;
    const struct batch *batch = &thread->batch;
    struct row row = {0};
    struct encoded_row encoded;
    char fingerprint[FINGERPRINT_BYTES];
    size_t next_raw = 0;
    for (enum decoded outcome; (outcome = decoder->next(decoder, &row, err)) != DECODED_END;) {
        if (outcome != DECODED_ROW && rules_have_masks(&pipeline->rules))
            mask_quoted_text(err);
        if (outcome == DECODED_FAILED)
            return error_wrap(err, "%s", place_of(thread, decoder));
        *at = address + (uint64_t)(decoder->span.data - batch->data.data);
        thread->stats.rows++;
        thread->follows_bad_row = outcome == DECODED_BAD;
        struct buffer *text = hash_batch_next(&thread->hash_batch);
        if (outcome == DECODED_BAD)
            row_encoder_bad_row(thread->encoder, &row, *at, text, &encoded);
        bool is_fresh = true;
        bool is_good =
            outcome == DECODED_ROW && row_encoder_encode(thread->encoder, &row, *at, text, &encoded, err);
        if (thread->inference.count > LIMIT_COLUMNS) {
            error_set(err, ERROR_INPUT, "the snapshot has more than %d columns, which is the limit",
                      LIMIT_COLUMNS);
            return error_wrap(err, "%s", place_of(thread, decoder));
        }
        if (encoded.is_filtered_out) {
            thread->stats.filtered_out++;
            if (!collect_scope(thread, encoded.scope, &(uint64_t){0}, err))
                return false;
            continue;
        }
        is_good =
            is_good && (!encoded.scope.size || collect_check_scope(collector, &encoded, err)) &&
            (!pipeline->rules.watermark || compare_watermark(thread, &encoded.watermark, &is_fresh, err)) &&
            (!collector->tap.take_rows ||
             tap_row(thread, encoded.key, row.is_raw_json ? decoder->raw : (struct bytes){0}, err));
        if (!is_good && (!pipeline->policy.skip_bad_rows || encoded.rejects_snapshot))
            return reject_row(thread, decoder, &encoded, *at, err);
        if (is_good && row.was_short)
            note_failure(thread, &thread->stats.padded, decoder, *at, &(struct error){0});
        if (!(is_good
                  ? bin_row(thread, decoder, &encoded,
                            find_fingerprint(raw, &next_raw, decoder, &row, fingerprint), *at, is_fresh, err)
                  : skip_bad_row(thread, decoder, &row, encoded, *at, err)))
            return false;
    }
    return true;
}

bool collect_batch(struct collect_thread *thread, uint64_t address, uint64_t *at, struct error *err)
{
    const struct collector *collector = thread->collector;
    const struct batch *batch = &thread->batch;
    if (!thread->encoder)
        thread->encoder = row_encoder_new(&collector->compiled, &thread->inference);
    if (batch->codec->shape)
        row_encoder_meet(thread->encoder, batch->codec->shape, address);
    if (!batch->data.size)
        return true;
    struct decoder *decoder = decoders_get(&thread->decoders, batch->codec);
    if (collector->unchanged.key && decoder->split)
        return collect_changed_rows(thread, decoder, address, at, err) &&
               hash_batch_flush(&thread->hash_batch, err);
    decoder->start(decoder, buffer_bytes(&batch->data), batch->first);
    return collect_rows(thread, decoder, (struct fingerprinted_rows){0}, address, at, err) &&
           hash_batch_flush(&thread->hash_batch, err);
}

void collect_thread_release(struct collect_thread *thread)
{
    row_encoder_free(thread->encoder);
    thread->encoder = NULL;
    thread->tweaks = (struct tweak_cache){0};
    decoders_free(&thread->decoders);
    buffer_free(&thread->batch.data);
    buffer_free(&thread->hash_batch.text);
    buffer_free(&thread->tapped);
    buffer_free(&thread->scratch);
    buffer_free(&thread->scopes.last_name);
}
