#include "shard/restore.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/fault.h"
#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "shard/state_record.h"

enum { NO_OFFSET = -1, NOTE_VERSION = 1 };

struct restoration {
    struct partition_read reading;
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
                   json_pack("{si so sI}", "version", NOTE_VERSION, "ledger",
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

static bool apply_record(void *context, const struct topic_item *record, struct error *err)
{
    struct restoration *restoration = context;
    struct entry entry;

    restoration->last_offset = record->origin.offset;
    if (bytes_equal(record->key, BYTES(CHECKPOINT_KEY))) {
        buffer_set(&restoration->checkpoint, record->value);
        restoration->checkpoint_offset = record->origin.offset;
        restoration->checkpoint_ms = record->origin.timestamp_ms;
        return true;
    }
    if (state_record_read(record->key, record->value, &restoration->hash, &entry))
        return store_put(restoration->store, &entry, err);

    /* The checkpoint may yet explain it, by its version. */
    restoration->unreadable_offset = record->origin.offset;
    return true;
}

/* `known` is the offset of the checkpoint that the store has. Reading starts at that very record, so
 * meeting no checkpoint at all proves that the store is not this topic's. */
static bool catch_up(struct restoration *restoration, struct store *store, int64_t known,
                     struct checkpoint *out, struct error *err)
{
    struct state_checksum found;

    restoration->store = store;
    restoration->checkpoint_offset = restoration->last_offset = restoration->unreadable_offset = NO_OFFSET;
    checkpoint_free(out);
    if (!partition_read_range(&restoration->reading, MAX_OF(known, 0), restoration->end, err))
        return false;
    fault_point("restore.replayed");
    if (restoration->checkpoint_offset != NO_OFFSET &&
        !checkpoint_decode(buffer_bytes(&restoration->checkpoint), out, err))
        return error_wrap(err, "topic %s", restoration->reading.topic);
    out->stored_ms = restoration->checkpoint_ms;
    out->state_end = restoration->checkpoint_offset + 1;
    if (restoration->unreadable_offset != NO_OFFSET)
        return error_set(err, ERROR_DAMAGED, "offset %" PRId64 " is not a state record",
                         restoration->unreadable_offset);
    if (restoration->last_offset != restoration->checkpoint_offset || restoration->checkpoint_offset < known)
        return error_set(err, ERROR_DAMAGED, "the state topic does not end in the checkpoint expected");
    if (restoration->checkpoint_offset != known &&
        !restore_commit(store, out, restoration->checkpoint_offset, err))
        return false;
    if (!store_checksum(store, &found, err))
        return false;
    if (found.count == out->meta.state.count && found.checksum == out->meta.state.checksum)
        return true;
    return error_set(err, ERROR_DAMAGED,
                     "%" PRIu64 " keys with checksum %016" PRIx64 ", but the checkpoint has %" PRIu64
                     " with %016" PRIx64,
                     found.count, found.checksum, out->meta.state.count, out->meta.state.checksum);
}

/* What a rebuild finds wrong is final, unless the topic grew meanwhile: a newer record lets compaction
 * remove an older one from under the reading. */
static bool check_unchanged(const struct restoration *restoration, enum offset_edge edge, struct error *err)
{
    int64_t end;
    return partition_read_edge(&restoration->reading, edge, &end, err) &&
           (end == restoration->end ||
            error_set(err, ERROR_RETRY, "another worker wrote to %s while it was read",
                      restoration->reading.topic));
}

static bool explain_mismatch(const struct restoration *restoration, enum offset_edge edge, struct error *err)
{
    if (err->kind != ERROR_DAMAGED || !check_unchanged(restoration, edge, err))
        return false;
    err->kind = ERROR_STATE;
    error_put_hint(err, "records were lost from the topic or added to it. To start afresh, delete it and the "
                        "local state; the next snapshot is then all new");
    return error_wrap(err, "topic %s is damaged", restoration->reading.topic);
}

static bool rebuild(struct restoration *restoration, enum offset_edge edge, const char *dir,
                    struct store **store, struct checkpoint *out, struct error *err)
{
    char *beside = memory_format("%s.new", dir);
    struct store *fresh = NULL;

    bool ok = store_destroy(beside, err) && store_open(beside, STORE_CACHE, &fresh, err) &&
              (catch_up(restoration, fresh, NO_OFFSET, out, err) || explain_mismatch(restoration, edge, err));
    store_close(fresh);
    ok = ok && (restoration->checkpoint_offset != NO_OFFSET || check_unchanged(restoration, edge, err));
    if (ok && restoration->checkpoint_offset == NO_OFFSET) {
        error_put(err, ERROR_STATE, "%s holds a state, but topic %s has none", dir,
                  restoration->reading.topic);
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

bool restore_run(const struct partition_read *source, enum offset_edge edge, const char *dir,
                 struct store **store, struct checkpoint *out, struct error *err)
{
    struct restoration restoration = {.reading = *source};
    int64_t known;

    restoration.reading.visit = apply_record;
    restoration.reading.context = &restoration;
    if (!partition_read_edge(source, edge, &restoration.end, err))
        return false;

    bool ok =
        *store && read_note(*store, dir, &known, err) && catch_up(&restoration, *store, known, out, err);
    if (!ok && (!*store || err->kind == ERROR_DAMAGED)) {
        log_warning("rebuilding %s from topic %s: %s", dir, source->topic,
                    *store ? err->message : "it is damaged");
        ok = rebuild(&restoration, edge, dir, store, out, err);
    }
    buffer_free(&restoration.hash);
    buffer_free(&restoration.checkpoint);
    return ok && store_compact_if_due(*store, err);
}
