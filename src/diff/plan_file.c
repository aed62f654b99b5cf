/* A plan is chunks of items, in whatever order the threads finished them, and an index that puts
 * them in order. A saved plan ends with the index, the summary as JSON, and a footer. */
#include "diff/plan_file.h"

#include <fcntl.h>
#include <libgen.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "diff/spool.h"

#define MAGIC BYTES("snapplan")

/* Format 2 ends each item with its entry's scope, window value and fingerprint. */
enum { PLAN_FORMAT_VERSION = 2, FOOTER_BYTES = 32 };
enum {
    ACTION_MASK = 3,
    OP_SHIFT = 2,
    OP_MASK = 3,
    REPLACES = 16,
    HAS_EVENT = 32,
    KEYLESS = 64,
    STORES_ROW = 128
};

struct chunk {
    uint64_t phase, range, offset, size, checksum;
};

struct plan {
    struct plan_summary summary;
    struct envelope envelope;
    uint64_t version;
    char *dir, *path;
    bool is_draft; /* the file at `path` goes with the plan */
    pthread_mutex_t lock;
    struct spool spool;
    struct chunk *chunks;
    size_t count, capacity;

    size_t next_chunk;
    struct buffer window;
    struct bytes rest;
    struct plan_item item;
};

struct plan *plan_new(const char *dir, const char *draft_path, struct plan_summary **summary)
{
    struct plan *plan = memory_new(1, sizeof *plan);
    *plan = (struct plan){.version = PLAN_FORMAT_VERSION,
                          .dir = memory_string(dir),
                          .path = memory_string(draft_path),
                          .is_draft = draft_path != NULL,
                          .lock = PTHREAD_MUTEX_INITIALIZER};
    plan->spool = spool_new(plan->dir, plan->path);
    *summary = &plan->summary;
    return plan;
}

const char *plan_directory(const struct plan *plan)
{
    return plan->dir;
}

void plan_free(struct plan *plan)
{
    if (!plan)
        return;
    if (plan->is_draft)
        unlink(plan->path);
    plan_summary_free(&plan->summary);
    spool_free(&plan->spool);
    buffer_free(&plan->window);
    free(plan->chunks);
    free(plan->dir);
    free(plan->path);
    free(plan);
}

void plan_pack(struct buffer *chunk, const struct plan_item *item)
{
    const struct event *event = &item->event;
    buffer_add_char(chunk, (char)(item->action | event->op << OP_SHIFT | (item->replaces ? REPLACES : 0) |
                                  (item->has_event ? HAS_EVENT : 0) | (event->key.size ? 0 : KEYLESS) |
                                  (item->entry.row.size ? STORES_ROW : 0)));
    buffer_add_be64(chunk, item->entry.at.digest);
    buffer_add_varint(chunk, item->old_checksum);
    buffer_add_varint(chunk, item->entry.absent_seq);
    buffer_add_varint(chunk, item->entry.absent_run);
    buffer_add_sized(chunk, item->entry.at.key);
    buffer_add_sized(chunk, event->hash);
    buffer_add_sized(chunk, event->before);
    buffer_add_sized(chunk, item->phase == PHASE_DEAD_LETTERS ? item->dead_letter : event->after);
    buffer_add_sized(chunk, event->diff);
    buffer_add_sized(chunk, event->hop_hash);
    buffer_add_varint(chunk, item->entry.at.scope);
    buffer_add_sized(chunk, item->entry.window);
    buffer_add_sized(chunk, item->entry.fingerprint);
}

static bool unpack(struct bytes *rest, uint64_t version, enum phase phase, struct plan_item *item)
{
    struct event *event = &item->event;
    struct entry *entry = &item->entry;
    struct bytes head;
    *item = (struct plan_item){.phase = phase};
    if (!bytes_take(rest, 1 + sizeof(uint64_t), &head) || !bytes_take_varint(rest, &item->old_checksum) ||
        !bytes_take_varint(rest, &entry->absent_seq) || !bytes_take_varint(rest, &entry->absent_run) ||
        !bytes_take_sized(rest, &entry->at.key) || !bytes_take_sized(rest, &event->hash) ||
        !bytes_take_sized(rest, &event->before) ||
        !bytes_take_sized(rest, phase == PHASE_DEAD_LETTERS ? &item->dead_letter : &event->after) ||
        !bytes_take_sized(rest, &event->diff) || !bytes_take_sized(rest, &event->hop_hash))
        return false;
    if (version >= 2 &&
        !(bytes_take_varint(rest, &entry->at.scope) && bytes_take_sized(rest, &entry->window) &&
          bytes_take_sized(rest, &entry->fingerprint)))
        return false;
    unsigned flags = (unsigned char)head.data[0];
    item->action = (enum action)(flags & ACTION_MASK);
    item->replaces = flags & REPLACES;
    item->has_event = flags & HAS_EVENT;
    event->op = (enum op)(flags >> OP_SHIFT & OP_MASK);
    if (!(flags & KEYLESS))
        event->key = entry->at.key;
    entry->at.digest = bytes_get_be64(head.data + 1);
    entry->hash = event->hash;
    if (flags & STORES_ROW)
        entry->row = phase == PHASE_DELETES ? event->before : event->after;
    return true;
}

bool plan_add_chunk(struct plan *plan, enum phase phase, size_t range, struct buffer *chunk,
                    struct error *err)
{
    struct bytes data = buffer_bytes(chunk);
    if (!data.size)
        return true;
    struct chunk added = {phase, range, 0, data.size, digest_quick(data, 0)};
    pthread_mutex_lock(&plan->lock);
    bool ok = spool_place(&plan->spool, &data, &added.offset, err);
    plan->chunks = memory_grow(plan->chunks, &plan->capacity, plan->count + 1, sizeof added);
    plan->chunks[plan->count++] = added;
    pthread_mutex_unlock(&plan->lock);
    chunk->size = 0;
    return ok && spool_fill(&plan->spool, added.offset, data, err);
}

static uint64_t rank_of(uint64_t phase)
{
    return phase >= PHASE_SCOPE_RESULTS ? phase - PHASE_SCOPE_RESULTS : phase + PHASE_COUNT;
}

static int compare_chunks(const void *a, const void *b)
{
    const struct chunk *x = a, *y = b;
    if (x->phase != y->phase)
        return rank_of(x->phase) < rank_of(y->phase) ? -1 : 1;
    if (x->range != y->range)
        return x->range < y->range ? -1 : 1;
    return (x->offset > y->offset) - (x->offset < y->offset);
}

void plan_seal(struct plan *plan)
{
    if (plan->count)
        qsort(plan->chunks, plan->count, sizeof *plan->chunks, compare_chunks);
}

const struct plan_summary *plan_summary(const struct plan *plan)
{
    return &plan->summary;
}

void plan_hold(struct plan *plan, const char *reason, int64_t now_ms)
{
    plan->summary.held_reason = memory_string(reason);

    plan->summary.held_ms = now_ms;
}

void plan_approve(struct plan *plan)
{
    struct plan_summary *summary = &plan->summary;
    if (summary->approved)
        return;
    summary->approved = true;
    summary->counts.ops[OP_DELETED] += summary->marks;
    if (summary->emits_deletes && summary->marks) {
        summary->events += summary->marks;
        summary->event_ops |= 1U << OP_DELETED;
    }
}

bool plan_writer(const struct plan *plan, const struct output_options *options, struct writer **out,
                 struct error *err)
{
    const struct plan_summary *summary = &plan->summary;
    struct envelope *envelope = (struct envelope *)&plan->envelope; /* only ever set to the same values */
    *envelope = (struct envelope){
        .stream = summary->stream,
        .snapshot = summary->snapshot,
        .seq = summary->seq,
        .ts_ms = summary->ts_ms,
        .key = &summary->key,
        .columns = &summary->columns,
        .previous = &summary->previous_columns,
        .pinned = &summary->pinned_types,
        .rows_kept = bytes_equal(bytes_of(json_doc_get_string(summary->settings, "keep")), BYTES("rows")),
        .hop_hash = summary->hop_hash,
        .totals = {summary->counts.ops, summary->counts.bad_rows, summary->columns_changed,
                   &summary->columns_added, &summary->columns_removed},
    };
    return writer_check(options, summary->key.count > 0, envelope->rows_kept, err) &&
           writer_open(options, envelope, out, err);
}

static bool damaged(const struct plan *plan, struct error *err)
{
    error_set(err, ERROR_DAMAGED, "the changes waiting in %s are damaged",
              plan->path ? plan->path : plan->dir);
    return error_hint(
        err,
        "remove that file, then run `snapcdc reset --resync`, since some of them may have been delivered");
}

bool plan_next(struct plan *plan, const struct plan_item **item, struct error *err)
{
    *item = NULL;
    if (!plan->rest.size) {
        if (plan->next_chunk == plan->count)
            return true;
        const struct chunk *chunk = &plan->chunks[plan->next_chunk++];
        plan->window.size = 0;
        if (!spool_read(&plan->spool, chunk->offset, chunk->size, &plan->window, err))
            return false;
        plan->rest = buffer_bytes(&plan->window);
        if (digest_quick(plan->rest, 0) != chunk->checksum)
            return damaged(plan, err);
    }
    if (!unpack(&plan->rest, plan->version, (enum phase)plan->chunks[plan->next_chunk - 1].phase,
                &plan->item))
        return damaged(plan, err);
    if (plan->summary.approved && plan->item.phase == PHASE_DELETES && plan->item.entry.absent_run) {
        plan->item.action = ACTION_REMOVE;
        plan->item.has_event = plan->summary.emits_deletes;
    }
    *item = &plan->item;
    return true;
}

void plan_rewind(struct plan *plan)
{
    plan->next_chunk = 0;
    plan->rest.size = 0;
}

void plan_item_checksum(const struct plan_item *item, struct state_checksum *state_checksum)
{
    if (item->action == ACTION_NONE || item->action == ACTION_REFRESH)
        return;
    if (item->replaces) {
        state_checksum->count -= item->entry.at.scope != SCOPE_RECORDS;
        state_checksum->checksum -= item->old_checksum;
    }
    if (item->action == ACTION_PUT)
        state_checksum_add(state_checksum, &item->entry);
}

/* A loaded plan is saved again by appending a newer tail. */
static bool reopen_to_write(struct plan *plan, struct error *err)
{
    int fd = open(plan->path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return error_errno(err, "cannot open %s", plan->path);
    close(plan->spool.fd);
    plan->spool.fd = fd;
    return true;
}

bool plan_save(struct plan *plan, const char *path, struct error *err)
{
    if (!plan->is_draft && !reopen_to_write(plan, err))
        return false;
    struct buffer tail = {0};
    buffer_add_varint(&tail, plan->count);
    for (const struct chunk *chunk = plan->chunks; chunk < plan->chunks + plan->count; chunk++) {
        const uint64_t fields[] = {chunk->phase, chunk->offset, chunk->size, chunk->checksum};
        for (size_t i = 0; i < COUNT_OF(fields); i++)
            buffer_add_varint(&tail, fields[i]);
    }
    json_doc_write(&tail, plan_summary_to_json(&plan->summary));
    buffer_add_be64(&tail, tail.size);
    buffer_add_be64(&tail, plan->version);
    buffer_add_be64(&tail, digest_quick(buffer_bytes(&tail), 0));
    buffer_add_bytes(&tail, MAGIC);
    bool ok = spool_to_disk(&plan->spool, err) && spool_append(&plan->spool, buffer_bytes(&tail), err) &&
              file_sync(plan->spool.fd, plan->path, err) && file_rename(plan->path, path, err);
    buffer_free(&tail);
    if (ok) {
        free(plan->path);
        plan->spool.path = plan->path = memory_string(path);
        plan->is_draft = false;
    }
    return ok;
}

static bool read_index(struct plan *plan, struct bytes rest, struct error *err)
{
    uint64_t count;
    json_t *summary = NULL;
    bool ok = bytes_take_varint(&rest, &count);
    while (ok && plan->count < count) {
        struct chunk chunk = {0};
        ok = bytes_take_varint(&rest, &chunk.phase) && bytes_take_varint(&rest, &chunk.offset) &&
             bytes_take_varint(&rest, &chunk.size) && bytes_take_varint(&rest, &chunk.checksum);
        plan->chunks = memory_grow(plan->chunks, &plan->capacity, plan->count + 1, sizeof chunk);
        plan->chunks[plan->count++] = chunk;
    }
    ok = ok && json_doc_parse(rest, ERROR_DAMAGED, &summary, err) &&
         plan_summary_from_json(summary, &plan->summary, err);
    json_decref(summary);
    return ok || damaged(plan, err);
}

static bool read_tail(struct plan *plan, struct buffer *tail, struct error *err)
{
    uint64_t end = plan->spool.size;
    if (end < FOOTER_BYTES)
        return damaged(plan, err);
    if (!spool_read(&plan->spool, end - FOOTER_BYTES, FOOTER_BYTES, tail, err))
        return false;
    uint64_t size = bytes_get_be64(tail->data), version = bytes_get_be64(tail->data + 8),
             checksum = bytes_get_be64(tail->data + 16);
    if (!bytes_equal(bytes_from(buffer_bytes(tail), 24), MAGIC) ||
        size > MIN_OF(end - FOOTER_BYTES, 256 * MIB))
        return damaged(plan, err);
    tail->size = 0;
    if (!spool_read(&plan->spool, end - FOOTER_BYTES - size, size + 16, tail, err))
        return false;
    if (digest_quick(buffer_bytes(tail), 0) != checksum)
        return damaged(plan, err);
    if (version > PLAN_FORMAT_VERSION)
        return error_set(err, ERROR_STATE,
                         "%s was written by a newer snapcdc; use that release to deliver it", plan->path);
    plan->version = version;
    return read_index(plan, (struct bytes){tail->data, size}, err);
}

bool plan_load(const char *path, struct plan **out, struct error *err)
{
    struct plan_summary *summary;
    char *dir = memory_string(path);
    struct plan *plan = plan_new(dirname(dir), path, &summary);
    free(dir);
    struct buffer tail = {0};
    struct stat status;
    plan->is_draft = false;
    plan->spool.fd = open(path, O_RDONLY | O_CLOEXEC);
    bool ok = plan->spool.fd >= 0 && fstat(plan->spool.fd, &status) == 0;
    plan->spool.size = ok ? (uint64_t)status.st_size : 0;
    ok = ok ? read_tail(plan, &tail, err) : error_errno(err, "cannot open %s", path);
    /* Damage must show before the first event is delivered. */
    for (const struct plan_item *item = &plan->item; ok && item;)
        ok = plan_next(plan, &item, err);
    plan_rewind(plan);
    buffer_free(&tail);
    if (ok)
        *out = plan;
    else
        plan_free(plan);
    return ok;
}
