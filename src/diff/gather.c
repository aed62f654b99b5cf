/* The hot loop: from one batch to items on a bin set. */
#include "diff/collected.h"

#include "base/memory.h"
#include "row/watermark.h"

void watermark_raise(struct buffer *highest, struct value value)
{
    struct value so_far = value_of(value.kind, buffer_bytes(highest));
    if (value.size && (!highest->size || watermark_compare(&value, &so_far) > 0))
        buffer_set(highest, value_bytes(&value));
}

static const char *place_of(struct gatherer *gatherer, struct decoder *decoder)
{
    gatherer->scratch.size = 0;
    decoder->place(decoder, &gatherer->scratch);
    return buffer_string(&gatherer->scratch);
}

static void note_failure(struct gatherer *gatherer, struct earliest *trouble, struct decoder *decoder,
                         uint64_t address, const struct error *cause)
{
    if (trouble->count++)
        return;
    trouble->address = address;
    trouble->err = *cause;
    error_put_place(&trouble->err, "%s", place_of(gatherer, decoder));
}

static bool skip_bad_row(struct gatherer *gatherer, struct decoder *decoder, struct row *row,
                         struct bytes key, uint64_t address, struct error *err)
{
    const struct pipeline *pipeline = gatherer->collector->pipeline;
    struct collect_stats *stats = &gatherer->stats;
    note_failure(gatherer, &stats->bad, decoder, address, err);
    stats->digest += digest_quick(decoder->raw, 0);
    stats->lost_keys += !key.size && pipeline->rules.key.count;
    if (pipeline->policy.dead_letter) {
        char order[ORIGIN_KEY_BYTES];
        place_of(gatherer, decoder);
        gatherer->scratch.size =
            text_clip(buffer_bytes(&gatherer->scratch), ITEM_MAX_EXTRA_BYTES - sizeof err->message).size;
        buffer_add_char(&gatherer->scratch, '\0');
        buffer_add_string(&gatherer->scratch, err->message);
        if (!bin_set_add(
                &gatherer->bin_set, ITEM_BAD_ROW, origin_position(&decoder->origin, ITEM_BAD_ROW, order),
                buffer_bytes(&gatherer->scratch), (struct row_ref){address, {NULL, decoder->span.size}}, err))
            return false;
    }
    /* Every key that the row may have had keeps its state. */
    for (struct encoded_row print = {.key = key}; key.size;) {
        if (print.key.size && !bin_set_add(&gatherer->bin_set, ITEM_SKIPPED_KEY, position_of(print.key),
                                           (struct bytes){0}, (struct row_ref){.address = address}, err))
            return false;
        if (!row->trusted || !decoder->reread || !decoder->reread(decoder, row))
            break;
        row_encoder_bad_row(gatherer->encoder, row, address, &gatherer->hash_batch.text, &print);
    }
    return true;
}

/* Sets *is_fresh to whether the row is above the stored watermark. */
static bool weigh_watermark(struct gatherer *gatherer, const struct value *value, bool *is_fresh,
                            struct error *err)
{
    struct value stored = watermark_from_json(gatherer->collector->watermark);
    struct collect_stats *stats = &gatherer->stats;
    if (stored.kind != VALUE_NULL && stored.kind != value->kind)
        return error_set(err, ERROR_INPUT, "the watermark is a %s, unlike those of earlier snapshots",
                         value->kind == VALUE_NUMBER ? "number" : "time");
    watermark_raise(value->kind == VALUE_NUMBER ? &stats->highest_number : &stats->highest_time, *value);
    *is_fresh = stored.kind == VALUE_NULL || watermark_compare(value, &stored) > 0;
    return true;
}

static bool tap_row(struct gatherer *gatherer, struct bytes key, struct error *err)
{
    size_t limit_bytes = gatherer->collector->tap.row_limit_bytes;
    gatherer->scratch.size = 0;
    row_encoder_write_row(gatherer->encoder, &gatherer->scratch);
    if (limit_bytes && key.size + gatherer->scratch.size > limit_bytes) {
        error_set(err, ERROR_INPUT, "the row takes %zu bytes as a record, past the topic's limit of %zu",
                  key.size + gatherer->scratch.size, limit_bytes);
        return error_hint(err, "raise the topic's max.message.bytes, and -X message.max.bytes");
    }
    buffer_add_sized(&gatherer->tapped, key);
    buffer_add_sized(&gatherer->tapped, buffer_bytes(&gatherer->scratch));
    return true;
}

static bool bin_row(struct gatherer *gatherer, struct decoder *decoder, const struct encoded_row *print,
                    uint64_t address, bool is_fresh, struct error *err)
{
    const struct collector *collector = gatherer->collector;
    if (print->key.size && collector->tap.check_key &&
        !collector->tap.check_key(collector->tap.context, print->key, &decoder->origin, err))
        return error_wrap(err, "%s", place_of(gatherer, decoder));
    gatherer->stats.below_watermark += !is_fresh;
    bool is_wanted = is_fresh && (print->key.size || !collector->tap.take_rows);
    return hash_batch_add(&gatherer->hash_batch, print, decoder, address, is_wanted, err);
}

/* Later rows tell a misspelt key from one row that lacks it. */
static void meet_remaining_rows(struct gatherer *gatherer, struct decoder *decoder, uint64_t address)
{
    struct row row = {0};
    struct encoded_row print;
    struct error unused;
    for (enum decoded outcome; (outcome = decoder->next(decoder, &row, &unused)) < DECODED_END;) {
        gatherer->scratch.size = 0;
        if (outcome == DECODED_ROW)
            row_encoder_encode(gatherer->encoder, &row, address, &gatherer->scratch, &print, &unused);
    }
}

static bool reject_row(struct gatherer *gatherer, struct decoder *decoder, const struct encoded_row *print,
                       uint64_t address, struct error *err)
{
    error_put_place(err, "%s", place_of(gatherer, decoder));
    /* `send` cannot skip a row. */
    if (gatherer->collector->tap.take_rows && (!*err->hint || strstr(err->hint, "--bad-rows")))
        error_put_hint(
            err, "the snapshot has no marker, so it will not be applied; fix the row and send it again");
    else if (!*err->hint)
        error_put_hint(err, "nothing was published; fix the row, or pass --bad-rows skip");
    gatherer->lacked_key = print->lacks_key;
    if (print->lacks_key)
        meet_remaining_rows(gatherer, decoder, address);
    return false;
}

bool gather_batch(struct gatherer *gatherer, uint64_t address, uint64_t *at, struct error *err)
{
    const struct collector *collector = gatherer->collector;
    const struct pipeline *pipeline = collector->pipeline;
    const struct batch *batch = &gatherer->batch;
    if (!gatherer->encoder)
        gatherer->encoder = row_encoder_new(&collector->compiled, &gatherer->inference);
    if (batch->codec->shape)
        row_encoder_meet(gatherer->encoder, batch->codec->shape, address);
    if (!batch->data.size)
        return true;
    struct decoder *decoder = decoders_get(&gatherer->decoders, batch->codec);
    struct row row = {0};
    struct encoded_row print;
    decoder->start(decoder, buffer_bytes(&batch->data), batch->first);
    for (enum decoded outcome; (outcome = decoder->next(decoder, &row, err)) != DECODED_END;) {
        if (outcome == DECODED_FAILED)
            return error_wrap(err, "%s", place_of(gatherer, decoder));
        *at = address + (uint64_t)(decoder->span.data - batch->data.data);
        gatherer->stats.rows++;
        struct buffer *text = hash_batch_next(&gatherer->hash_batch);
        if (outcome == DECODED_BAD)
            row_encoder_bad_row(gatherer->encoder, &row, *at, text, &print);
        bool is_fresh = true;
        bool is_good =
            outcome == DECODED_ROW && row_encoder_encode(gatherer->encoder, &row, *at, text, &print, err) &&
            (!pipeline->rules.watermark || weigh_watermark(gatherer, &print.watermark, &is_fresh, err)) &&
            (!collector->tap.take_rows || tap_row(gatherer, print.key, err));
        if (!is_good && !pipeline->policy.skip_bad_rows)
            return reject_row(gatherer, decoder, &print, *at, err);
        if (is_good && row.was_short)
            note_failure(gatherer, &gatherer->stats.padded, decoder, *at, &(struct error){0});
        if (!(is_good ? bin_row(gatherer, decoder, &print, *at, is_fresh, err)
                      : skip_bad_row(gatherer, decoder, &row, print.key, *at, err)))
            return false;
        if (gatherer->inference.count > LIMIT_COLUMNS) {
            error_set(err, ERROR_INPUT, "the snapshot has more than %d columns, which is the limit",
                      LIMIT_COLUMNS);
            return error_wrap(err, "%s", place_of(gatherer, decoder));
        }
    }
    return hash_batch_empty(&gatherer->hash_batch, err);
}

void gatherer_rest(struct gatherer *gatherer)
{
    row_encoder_free(gatherer->encoder);
    gatherer->encoder = NULL;
    decoders_free(&gatherer->decoders);
    buffer_free(&gatherer->batch.data);
    buffer_free(&gatherer->hash_batch.text);
    buffer_free(&gatherer->tapped);
    buffer_free(&gatherer->scratch);
}
