#include "shard/checkpoint.h"

#include <inttypes.h>
#include <stdlib.h>
#include <zstd.h>

#include "base/memory.h"

#define UNPACKED_LIMIT_BYTES (64 * MIB)

void checkpoint_free(struct checkpoint *checkpoint)
{
    stream_meta_free(&checkpoint->meta);
    free(checkpoint->topic);
    json_decref(checkpoint->input);
    json_decref(checkpoint->end_offsets);
    json_decref(checkpoint->outcomes);
    json_decref(checkpoint->reports);
    json_decref(checkpoint->held);
    json_decref(checkpoint->progress);
    json_decref(checkpoint->input_anchors);
    json_decref(checkpoint->commands_anchors);
    free(checkpoint->lost_output);
    *checkpoint = (struct checkpoint){0};
}

json_t *checkpoint_to_json(const struct checkpoint *checkpoint)
{
    json_t *json = json_pack(
        "{si so so sI sO? sO? sI sO? sO? sO? sO?}", "version", CHECKPOINT_VERSION, "ledger",
        stream_meta_to_json(&checkpoint->meta), "topic", json_doc_string(checkpoint->topic), "shards",
        (json_int_t)checkpoint->shards, "input", checkpoint->input, "end_offsets", checkpoint->end_offsets,
        "commands_offset", (json_int_t)checkpoint->commands_offset, "outcomes", checkpoint->outcomes,
        "reports", checkpoint->reports, "held", checkpoint->held, "progress", checkpoint->progress);
    json_object_update_new(json, json_pack("{sO? sO? sb sb so}", "input_anchors", checkpoint->input_anchors,
                                           "commands_anchors", checkpoint->commands_anchors, "input_remade",
                                           checkpoint->input_remade, "resends", checkpoint->resends,
                                           "lost_output", json_doc_string(checkpoint->lost_output)));
    return json;
}

void checkpoint_encode(const struct checkpoint *checkpoint, size_t limit_bytes, struct buffer *out)
{
    struct buffer text = {0};
    json_doc_write(&text, checkpoint_to_json(checkpoint));

    size_t room = ZSTD_compressBound(text.size), packed = 0;
    if (text.size > limit_bytes)
        packed = ZSTD_compress(buffer_reserve(out, room), room, text.data, text.size, ZSTD_CLEVEL_DEFAULT);
    if (packed && !ZSTD_isError(packed))
        out->size += packed;
    else
        buffer_add_bytes(out, buffer_bytes(&text));
    buffer_free(&text);
}

static bool parse(struct bytes value, json_t **out, struct error *err)
{
    unsigned long long size = ZSTD_getFrameContentSize(value.data, value.size);
    if (size > UNPACKED_LIMIT_BYTES)
        return json_doc_parse(value, ERROR_STATE, out, err);

    struct buffer text = {0};
    text.size = ZSTD_decompress(buffer_reserve(&text, size), size, value.data, value.size);
    bool ok = ZSTD_isError(text.size) ? error_set(err, ERROR_STATE, "%s", ZSTD_getErrorName(text.size))
                                      : json_doc_parse(buffer_bytes(&text), ERROR_STATE, out, err);
    buffer_free(&text);
    return ok;
}

static json_t *take(const json_t *json, const char *name)
{
    json_t *member = json_object_get(json, name);
    return json_is_null(member) ? NULL : json_incref(member);
}

static bool read_members(const json_t *json, struct checkpoint *out, struct error *err)
{
    int64_t version = json_doc_get_int64(json, "version");
    if (version > CHECKPOINT_VERSION) {
        error_put(err, ERROR_STATE, "its format is version %" PRId64 ", and this release reads up to %d",
                  version, CHECKPOINT_VERSION);
        return error_hint(err, "upgrade snapcdc");
    }
    if (version < 1)
        return error_set(err, ERROR_STATE, "it has no format version");
    out->topic = memory_string(json_doc_get_string(json, "topic"));
    out->shards = json_doc_get_int64(json, "shards");
    out->input = take(json, "input");
    out->end_offsets = take(json, "end_offsets");
    out->commands_offset = json_doc_get_int64(json, "commands_offset");
    out->outcomes = take(json, "outcomes");
    out->reports = take(json, "reports");
    out->held = take(json, "held");
    out->progress = take(json, "progress");
    out->input_anchors = take(json, "input_anchors");
    out->commands_anchors = take(json, "commands_anchors");
    out->input_remade = json_is_true(json_object_get(json, "input_remade"));
    out->resends = json_is_true(json_object_get(json, "resends"));
    out->lost_output = memory_string(json_doc_get_string(json, "lost_output"));
    if (stream_meta_from_json(json_object_get(json, "ledger"), &out->meta, err))
        return true;
    err->kind = ERROR_STATE;
    return false;
}

bool checkpoint_decode(struct bytes value, struct checkpoint *out, struct error *err)
{
    json_t *json = NULL;
    *out = (struct checkpoint){0};
    bool ok = parse(value, &json, err) && read_members(json, out, err);
    json_decref(json);
    return ok || error_wrap(err, "the checkpoint");
}

bool checkpoint_check_output(const struct checkpoint *checkpoint, struct error *err)
{
    if (!checkpoint->lost_output)
        return true;
    error_put(err, ERROR_STATE, "topic %s was deleted or cut back, and has lost events that were published",
              checkpoint->lost_output);
    return error_hint(err, "run `snapcdc reset --resync`, and the next snapshot sends every row again; until "
                           "then snapshots wait. Consumers must read the new topic from its start");
}

void checkpoint_push(json_t **list, json_t *item, size_t limit)
{
    if (!*list)
        *list = json_array();
    json_array_append_new(*list, item);
    while (json_array_size(*list) > limit)
        json_array_remove(*list, 0);
}
