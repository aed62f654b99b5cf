#include "diff/fetch.h"

#include "base/memory.h"
#include "row/content_key.h"

void fetcher_release(struct fetcher *fetcher)
{
    row_encoder_free(fetcher->encoder);
    fetcher->encoder = NULL;
    fetcher->decoder = NULL;
    decoders_free(&fetcher->decoders);
    buffer_free(&fetcher->data);
    buffer_free(&fetcher->encoded);
}

void fetcher_begin(struct fetcher *fetcher, size_t row_bytes)
{
    fetcher->has_large_row = row_bytes > fetcher->collector->large_row_bytes;
    if (!fetcher->has_large_row)
        return;
    pthread_mutex_lock(fetcher->collector->large_row_lock);
    memory_return_promptly();
}

void fetcher_end(struct fetcher *fetcher)
{
    if (!fetcher->has_large_row)
        return;
    fetcher_release(fetcher);
    fetcher->has_large_row = false;
    pthread_mutex_unlock(fetcher->collector->large_row_lock);
}

/* Decodes from `start` up to the item's row. */
static enum decoded decode(struct fetcher *fetcher, const struct item *item, bool from_segment_start,
                           struct row *row, struct error *err)
{
    const struct raw_input *raw_input = &fetcher->collector->raw_input;
    const struct segment *segment = raw_input_find(raw_input, item->address);
    size_t lead = from_segment_start ? item->address - segment->address : 0;
    if (!lead && item_carried(item).size)
        buffer_set(&fetcher->data, item_carried(item));
    else if (!raw_input_read(raw_input, segment, item->address - lead, lead + item->span_bytes,
                             &fetcher->data, err))
        return DECODED_FAILED;
    struct decoder *decoder = fetcher->decoder = decoders_get(&fetcher->decoders, segment->codec);
    enum decoded outcome;
    decoder->start(decoder, buffer_bytes(&fetcher->data), segment->first);
    do
        outcome = decoder->next(decoder, row, err);
    while (outcome < DECODED_END && decoder->span.data < fetcher->data.data + lead);
    if (outcome == DECODED_END)
        raw_input_refuse_changed(err);
    return outcome;
}

/* For the skimmed row that was just read. */
static bool has_its_fingerprint(struct fetcher *fetcher, const struct item *item)
{
    const struct fingerprint_key *key = fetcher->collector->unchanged.key;
    const struct codec *codec = raw_input_find(&fetcher->collector->raw_input, item->address)->codec;
    char found[FINGERPRINT_BYTES];
    if (fetcher->tweak_codec != codec)
        fetcher->tweak = fingerprint_tweak(key, codec, codec->shape);
    fetcher->tweak_codec = codec;
    fingerprint_write(fingerprint_of(key, fetcher->tweak, buffer_bytes(&fetcher->data)), found);
    return bytes_equal(item_fingerprint(item), (struct bytes){found, sizeof found});
}

bool fetch_row(struct fetcher *fetcher, const struct item *item, struct error *err)
{
    struct row row = {0};
    struct encoded_row encoded;
    if (!fetcher->encoder)
        fetcher->encoder = row_encoder_new(&fetcher->collector->compiled, NULL);
    enum decoded outcome = decode(fetcher, item, false, &row, err);
    if (outcome == DECODED_FAILED)
        return false;
    fetcher->encoded.size = 0;
    if (outcome != DECODED_ROW ||
        !row_encoder_encode(fetcher->encoder, &row, item->address, &fetcher->encoded, &encoded, err))
        return raw_input_refuse_changed(err);
    const struct pipeline *pipeline = fetcher->collector->pipeline;
    fetcher->hash = item_extra(item);
    if (pipeline->hash_key) {
        digest_run(pipeline->rules.hash, encoded.encoded, fetcher->hash_room);
        fetcher->hash = (struct bytes){fetcher->hash_room, digest_size(pipeline->rules.hash)};
    }
    if (item_carried(item).size)
        return true;
    item_hashes(pipeline, &encoded.encoded, 1, fetcher->item_hash);
    if (!item_extra(item).size)
        return has_its_fingerprint(fetcher, item) || raw_input_refuse_changed(err);
    return (memcmp(fetcher->item_hash, item_extra(item).data, item_extra(item).size) == 0 &&
            (!encoded.key.size || pipeline->rules.key_from_content ||
             bytes_equal(encoded.key, item_position(item).key))) ||
           raw_input_refuse_changed(err);
}

void fetcher_write_row(struct fetcher *fetcher, const struct item *item, struct buffer *out)
{
    const struct rules *rules = &fetcher->collector->pipeline->rules;
    out->size = 0;
    row_encoder_write_row(fetcher->encoder, out);
    if (rules->key_from_content && rules->key_in_row)
        content_key_add_to_row(out, item_position(item).key);
}

bool fetch_raw(struct fetcher *fetcher, const struct item *item, struct error *err)
{
    return decode(fetcher, item, false, &(struct row){0}, err) < DECODED_END;
}

bool fetch_masked(struct fetcher *fetcher, const struct item *item, struct buffer *out, struct error *err)
{
    struct row row = {0};
    struct encoded_row encoded;
    struct error cause;
    enum decoded outcome = decode(fetcher, item, false, &row, err);
    if (outcome != DECODED_ROW)
        return outcome == DECODED_BAD;
    if (!fetcher->encoder)
        fetcher->encoder = row_encoder_new(&fetcher->collector->compiled, NULL);
    fetcher->encoded.size = 0;
    row_encoder_encode(fetcher->encoder, &row, item->address, &fetcher->encoded, &encoded, &cause);
    row_encoder_write_masked(fetcher->encoder, out);
    return true;
}

bool fetch_place(struct fetcher *fetcher, const struct item *item, struct buffer *out, struct error *err)
{
    bool is_counted = !raw_input_find(&fetcher->collector->raw_input, item->address)->codec->rows_know_place;
    if (decode(fetcher, item, is_counted, &(struct row){0}, err) >= DECODED_END)
        return false;
    fetcher->decoder->place(fetcher->decoder, out);
    return true;
}
