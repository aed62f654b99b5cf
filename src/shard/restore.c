#include "shard/restore.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/fault.h"
#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "shard/state_record.h"

enum { NO_OFFSET = -1 };

struct replay {
    struct scan scan;
    int64_t end;
    struct store *store;
    struct buffer hash;
    struct buffer checkpoint;  /* the last one met */
    int64_t checkpoint_offset; /* or NO_OFFSET */
    int64_t checkpoint_ms;
    int64_t last_offset;
    int64_t unreadable_offset; /* or NO_OFFSET */
};

bool restore_commit(struct store *store, const struct checkpoint *checkpoint, int64_t offset,
                    struct error *err)
{
    struct buffer note = {0};
    json_doc_write(&note,
                   json_pack("{si so sI}", "version", CHECKPOINT_VERSION, "ledger",
                             stream_meta_to_json(&checkpoint->meta), NOTE_STATE_OFFSET, (json_int_t)offset));
    bool ok = store_commit(store, buffer_bytes(&note), err);
    buffer_free(&note);
    return ok;
}

static bool read_note(const struct store *store, const char *dir, int64_t *offset, struct error *err)
{
    json_t *note;
    *offset = NO_OFFSET;
    if (!store_note(store).size)
        return true;
    if (!json_doc_parse(store_note(store), ERROR_DAMAGED, &note, err))
        return false;
    bool ours = json_object_get(note, NOTE_STATE_OFFSET) != NULL;
    *offset = json_doc_get_int64(note, NOTE_STATE_OFFSET);
    json_decref(note);
    if (ours)
        return true;
    error_put(err, ERROR_USAGE, "%s holds the state of `snapcdc capture`", dir);
    return error_hint(err, "give `run` another --state");
}

bool restore_open(const char *dir, struct store **out, struct error *err)
{
    int64_t offset;
    *out = NULL;
    if (store_open(dir, STORE_CACHE, out, err) && read_note(*out, dir, &offset, err))
        return true;
    store_close(*out);
    *out = NULL;
    if (err->kind != ERROR_DAMAGED)
        return false;
    log_warning("%s", err->message);
    return true;
}

static bool replay_record(void *context, const struct topic_item *record, struct error *err)
{
    struct replay *replay = context;
    struct entry entry;

    replay->last_offset = record->origin.offset;
    if (bytes_equal(record->key, BYTES(CHECKPOINT_KEY))) {
        buffer_set(&replay->checkpoint, record->value);
        replay->checkpoint_offset = record->origin.offset;
        replay->checkpoint_ms = record->origin.timestamp_ms;
        return true;
    }
    if (state_record_read(record->key, record->value, &replay->hash, &entry))
        return store_put(replay->store, &entry, err);

    /* The checkpoint may yet explain it, by its version. */
    replay->unreadable_offset = record->origin.offset;
    return true;
}

/* `known` is the offset of the checkpoint that the store has. Reading starts at that very record, so
 * meeting no checkpoint at all proves that the store is not this topic's. */
static bool replay_into(struct replay *replay, struct store *store, int64_t known, struct checkpoint *out,
                        struct error *err)
{
    struct state_checksum state_checksum;

    replay->store = store;
    replay->checkpoint_offset = replay->last_offset = replay->unreadable_offset = NO_OFFSET;
    checkpoint_free(out);
    if (!scan_run(&replay->scan, MAX_OF(known, 0), replay->end, err))
        return false;
    fault_point("restore.replayed");
    if (replay->checkpoint_offset != NO_OFFSET &&
        !checkpoint_decode(buffer_bytes(&replay->checkpoint), out, err))
        return error_wrap(err, "topic %s", replay->scan.topic);
    out->stored_ms = replay->checkpoint_ms;
    out->state_end = replay->checkpoint_offset + 1;
    if (replay->unreadable_offset != NO_OFFSET)
        return error_set(err, ERROR_DAMAGED, "offset %" PRId64 " is not a state record",
                         replay->unreadable_offset);
    if (replay->last_offset != replay->checkpoint_offset || replay->checkpoint_offset < known)
        return error_set(err, ERROR_DAMAGED, "the state topic does not end in the checkpoint expected");
    if (replay->checkpoint_offset != known && !restore_commit(store, out, replay->checkpoint_offset, err))
        return false;
    if (!store_checksum(store, &state_checksum, err))
        return false;
    if (state_checksum.count == out->meta.state.count && state_checksum.checksum == out->meta.state.checksum)
        return true;
    return error_set(
        err, ERROR_DAMAGED,
        "%" PRIu64 " keys with checksum %016" PRIx64 ", but the checkpoint has %" PRIu64 " with %016" PRIx64,
        state_checksum.count, state_checksum.checksum, out->meta.state.count, out->meta.state.checksum);
}

/* What a rebuild finds wrong is final, unless the topic grew meanwhile: a newer record lets compaction
 * remove an older one from under the reading. */
static bool check_unchanged(const struct replay *replay, enum offset_edge edge, struct error *err)
{
    int64_t end;
    return scan_edge(&replay->scan, edge, &end, err) &&
           (end == replay->end ||
            error_set(err, ERROR_RETRY, "another worker wrote to %s while it was read", replay->scan.topic));
}

static bool explain_mismatch(const struct replay *replay, enum offset_edge edge, struct error *err)
{
    if (err->kind != ERROR_DAMAGED || !check_unchanged(replay, edge, err))
        return false;
    err->kind = ERROR_STATE;
    error_put_hint(err, "records were lost from the topic or added to it. To start afresh, delete it and the "
                        "local state; the next snapshot is then all new");
    return error_wrap(err, "topic %s is damaged", replay->scan.topic);
}

static bool rebuild(struct replay *replay, enum offset_edge edge, const char *dir, struct store **store,
                    struct checkpoint *out, struct error *err)
{
    char *beside = memory_format("%s.new", dir);
    struct store *fresh = NULL;

    bool ok = store_destroy(beside, err) && store_open(beside, STORE_CACHE, &fresh, err) &&
              (replay_into(replay, fresh, NO_OFFSET, out, err) || explain_mismatch(replay, edge, err));
    store_close(fresh);
    ok = ok && (replay->checkpoint_offset != NO_OFFSET || check_unchanged(replay, edge, err));
    if (ok && replay->checkpoint_offset == NO_OFFSET) {
        error_put(err, ERROR_STATE, "%s holds a state, but topic %s has none", dir, replay->scan.topic);
        ok = error_hint(err, "check --brokers and --app. To start afresh, remove that directory; the next "
                             "snapshot is then all new");
    }
    if (ok) {
        store_close(*store);
        *store = NULL;
        ok = store_destroy(dir, err);
    }
    if (ok) {
        file_remove_tree(dir);
        ok = file_rename(beside, dir, err) && store_open(dir, STORE_CACHE, store, err);
    }
    file_remove_tree(beside);
    free(beside);
    return ok;
}

bool restore_run(const struct scan *source, enum offset_edge edge, const char *dir, struct store **store,
                 struct checkpoint *out, struct error *err)
{
    struct replay replay = {.scan = *source};
    int64_t known;

    replay.scan.visit = replay_record;
    replay.scan.context = &replay;
    if (!scan_edge(source, edge, &replay.end, err))
        return false;

    bool ok = *store && read_note(*store, dir, &known, err) && replay_into(&replay, *store, known, out, err);
    if (!ok && (!*store || err->kind == ERROR_DAMAGED)) {
        log_warning("rebuilding %s from topic %s: %s", dir, source->topic,
                    *store ? err->message : "it is damaged");
        ok = rebuild(&replay, edge, dir, store, out, err);
    }
    buffer_free(&replay.hash);
    buffer_free(&replay.checkpoint);
    return ok && store_tidy(*store, err);
}
