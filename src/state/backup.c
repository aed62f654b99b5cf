#include "state/backup.h"

#include "base/memory.h"
#include "base/stop.h"
#include "state/sorted_run.h"
#include "json/required.h"

enum { FRAME_BYTES = 1024 * 1024 };

struct writing {
    struct frames *frames;
    struct buffer frame;
};

static bool flush(struct writing *writing, struct error *err)
{
    bool ok = !writing->frame.size || frames_write(writing->frames, buffer_bytes(&writing->frame), err);
    writing->frame.size = 0;
    return ok;
}

static bool add_entry(void *context, const struct entry *entry, struct error *err)
{
    struct writing *writing = context;
    entry_pack(&writing->frame, entry);
    return writing->frame.size < FRAME_BYTES || flush(writing, err);
}

bool backup_write(struct frames *frames, const char *stream, const struct stream_meta *meta,
                  struct store *store, struct error *err)
{
    struct writing writing = {.frames = frames};
    json_doc_write(&writing.frame, json_pack("{s:o,s:o}", "stream", json_doc_string(stream), "ledger",
                                             stream_meta_to_json(meta)));
    bool ok = flush(&writing, err) && store_each(store, add_entry, &writing, err) && flush(&writing, err) &&
              frames_write(frames, (struct bytes){0}, err);
    buffer_free(&writing.frame);
    return ok;
}

bool backup_read_head(struct frames *frames, char **stream, struct stream_meta *meta, struct error *err)
{
    struct bytes frame;
    json_t *head = NULL;
    struct required required = {0};
    bool ok = frames_read(frames, &frame, err) && json_doc_parse(frame, ERROR_STATE, &head, err) &&
              stream_meta_from_json(json_object_get(head, "ledger"), meta, err);
    *stream = memory_string(required_string(&required, head, "stream"));
    ok = ok && (required_check(&required, ERROR_STATE, err) || error_wrap(err, "the backup"));
    json_decref(head);
    return ok;
}

bool backup_read_entries(struct frames *frames, struct store *store, struct error *err)
{
    for (struct bytes frame; stop_check(err) && frames_read(frames, &frame, err);) {
        if (!frame.size)
            return true;
        for (struct entry entry; frame.size;) {
            if (!entry_unpack(&frame, &entry))
                return error_set(err, ERROR_STATE, "the backup holds an entry that is cut short");
            if (!store_put(store, &entry, err))
                return false;
        }
    }
    return false;
}
