#include "cli/commands/reprint.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/file.h"
#include "base/memory.h"
#include "row/schema_inference.h"
#include "json/write.h"

enum { HELD_EVENTS = 20000, HELD_BYTES = 8 * 1024 * 1024 };

struct held {
    struct event event;
    struct envelope envelope; /* without key and columns */
    const char *op_name;
    size_t number;
};

struct partition {
    uint64_t seq;
    struct buffer deleted_key; /* if its last record was a delete with a value */
};

struct reprint {
    const struct output_options *options;
    struct partition *partitions;
    size_t partition_count;
    struct held *held;
    size_t count, bytes;
    struct arena arena;

    /* Of all events so far. */
    struct schema_inference inference;
    struct columns columns;
    uint64_t shape_id;
    struct strings key;
    bool hop_hash;

    struct buffer scratch, out, header, title;
};

struct reprint *reprint_new(const struct output_options *options, size_t partitions)
{
    struct reprint *reprint = memory_new(1, sizeof *reprint);
    *reprint = (struct reprint){.options = options,
                                .partitions = memory_new(partitions, sizeof *reprint->partitions),
                                .partition_count = partitions,
                                .held = memory_new(HELD_EVENTS, sizeof *reprint->held)};
    return reprint;
}

void reprint_free(struct reprint *reprint)
{
    if (!reprint)
        return;
    for (size_t i = 0; i < reprint->partition_count; i++)
        buffer_free(&reprint->partitions[i].deleted_key);
    free(reprint->partitions);
    free(reprint->held);
    arena_free(&reprint->arena);
    inference_free(&reprint->inference);
    columns_free(&reprint->columns);
    strings_free(&reprint->key);
    buffer_free(&reprint->scratch);
    buffer_free(&reprint->out);
    buffer_free(&reprint->header);
    buffer_free(&reprint->title);
    free(reprint);
}

static struct inferred_column *note(struct reprint *reprint, struct bytes name, struct type type)
{
    return inference_note(&reprint->inference, &(struct column){.name = name, .type = type},
                          reprint->inference.count, 0);
}

/* Values only give a type to a column that no schema does. */
static void learn_row(struct reprint *reprint, const struct value *row, const struct shape *shape)
{
    for (size_t i = 0; shape && shape->id != reprint->shape_id && i < shape->columns.count; i++)
        note(reprint, shape->columns.items[i].name, shape->columns.items[i].type);
    reprint->shape_id = shape ? shape->id : 0;
    for (uint32_t i = 0; row->kind == VALUE_OBJECT && i < row->size; i++) {
        const struct value *value = &row->members[i].value;
        struct inferred_column *column = note(reprint, row->members[i].name, (struct type){0});
        if (shape && column->column.type.kind != TYPE_UNKNOWN)
            continue;
        column->value_stats.kinds |= 1U << value->kind;
        if (value->kind == VALUE_NUMBER)
            inference_see_number(&column->value_stats, value_bytes(value));
    }
}

static void learn(struct reprint *reprint, const struct change *change)
{
    learn_row(reprint, &change->after, change->row_shape);
    learn_row(reprint, &change->before, change->row_shape);
    learn_row(reprint, &change->key, change->row_shape);
    reprint->hop_hash |= change->hop_hash.size > 0;
    strings_free(&reprint->key);
    for (uint32_t i = 0; change->key.kind == VALUE_OBJECT && i < change->key.size; i++)
        strings_add(&reprint->key, change->key.members[i].name);
}

static struct bytes keep_scratch(struct reprint *reprint)
{
    struct bytes kept = arena_copy(&reprint->arena, buffer_bytes(&reprint->scratch));
    reprint->bytes += kept.size;
    reprint->scratch.size = 0;
    return kept;
}

static const char *keep_text(struct reprint *reprint, struct bytes text)
{
    buffer_add_bytes(&reprint->scratch, text);
    return keep_scratch(reprint).data;
}

static struct bytes keep_json(struct reprint *reprint, const struct value *value)
{
    if (value->kind == VALUE_OBJECT)
        json_write(&reprint->scratch, value);
    return keep_scratch(reprint);
}

static struct bytes keep_hash(struct reprint *reprint, struct bytes hex)
{
    if (!text_from_hex(&reprint->scratch, hex))
        reprint->scratch.size = 0;
    return keep_scratch(reprint);
}

bool reprint_add(struct reprint *reprint, size_t partition, struct bytes key, const struct change *change,
                 struct error *err)
{
    struct partition *last = &reprint->partitions[partition];
    bool deleted = change->op == OP_DELETED;
    bool tombstone = deleted && change->format == OUTPUT_UPSERT;
    bool repeated = tombstone && key.size && bytes_equal(key, buffer_bytes(&last->deleted_key));
    buffer_set(&last->deleted_key, deleted && !tombstone ? key : (struct bytes){0});
    if (repeated)
        return true;
    if ((change->seq < last->seq || reprint->count == HELD_EVENTS || reprint->bytes > HELD_BYTES) &&
        !reprint_flush(reprint, err))
        return false;
    last->seq = change->seq;
    learn(reprint, change);
    reprint->held[reprint->count] = (struct held){
        .event = {change->op, keep_json(reprint, &change->key), keep_json(reprint, &change->before),
                  keep_json(reprint, &change->after), keep_json(reprint, &change->diff),
                  keep_hash(reprint, change->hash), keep_hash(reprint, change->hop_hash)},
        .envelope = {.stream = keep_text(reprint, change->stream),
                     .snapshot = keep_text(reprint, change->snapshot),
                     .seq = change->seq,
                     .ts_ms = change->ts_ms},
        .op_name = keep_text(reprint, change->op_name),
        .number = reprint->count,
    };
    reprint->count++;
    return true;
}

static int compare_held(const void *left, const void *right)
{
    const struct held *a = left;
    const struct held *b = right;
    if (a->envelope.seq != b->envelope.seq)
        return a->envelope.seq < b->envelope.seq ? -1 : 1;
    return (a->number > b->number) - (a->number < b->number);
}

/* How many events can share a writer with the first. Sets the names of their ops. */
static size_t measure_run(const struct held *held, size_t count, struct output_options *options)
{
    const struct envelope *first = &held[0].envelope;
    memset((void *)options->op_names, 0, sizeof options->op_names);
    for (size_t i = 0; i < count; i++) {
        const struct envelope *envelope = &held[i].envelope;
        const char **name = &options->op_names[held[i].event.op];
        /* Without a seq, the time is only each record's. */
        if (envelope->seq != first->seq || (first->seq && envelope->ts_ms != first->ts_ms) ||
            strcmp(envelope->snapshot, first->snapshot) != 0 ||
            strcmp(envelope->stream, first->stream) != 0 || (*name && strcmp(*name, held[i].op_name) != 0))
            return i;
        *name = held[i].op_name;
    }
    return count;
}

static void add_title(struct reprint *reprint, const struct envelope *envelope)
{
    struct buffer *title = &reprint->scratch;
    buffer_format(title, "%s%ssnapshot %s", envelope->stream, *envelope->stream ? ", " : "",
                  envelope->snapshot);
    if (envelope->seq)
        buffer_format(title, " (seq %" PRIu64 ")", envelope->seq);
    if (reprint->title.size)
        buffer_add_char(&reprint->out, '\n');
    if (!bytes_equal(buffer_bytes(title), buffer_bytes(&reprint->title))) {
        text_add_printable(&reprint->out, buffer_bytes(title));
        buffer_add_char(&reprint->out, '\n');
        buffer_set(&reprint->title, buffer_bytes(title));
    }
    title->size = 0;
}

static bool print_run(struct reprint *reprint, const struct held *held, size_t count,
                      const struct output_options *options, struct error *err)
{
    struct envelope envelope = held[0].envelope;
    envelope.key = &reprint->key;
    envelope.columns = &reprint->columns;
    envelope.hop_hash = reprint->hop_hash;
    struct writer *writer = NULL;
    if (!writer_open(options, &envelope, &writer, err))
        return false;
    if (options->format == OUTPUT_TABLE)
        add_title(reprint, &envelope);
    struct renderer *renderer = renderer_new(writer);
    bool ok = renderer_continue(renderer, &reprint->header, err);
    for (size_t i = 0; ok && i < count; i++)
        ok = renderer_append(renderer, &held[i].event, &reprint->out, err);
    ok = ok && renderer_finish(renderer, &reprint->out, err) &&
         file_write(STDOUT_FILENO, "standard output", buffer_bytes(&reprint->out), err);
    reprint->out.size = 0;
    renderer_free(renderer);
    writer_close(writer);
    return ok;
}

bool reprint_flush(struct reprint *reprint, struct error *err)
{
    bool ok = true;
    columns_free(&reprint->columns);
    inference_columns(&reprint->inference, &reprint->columns);
    qsort(reprint->held, reprint->count, sizeof *reprint->held, compare_held);
    for (size_t done = 0; ok && done < reprint->count;) {
        struct output_options options = *reprint->options;
        size_t count = measure_run(reprint->held + done, reprint->count - done, &options);
        ok = print_run(reprint, reprint->held + done, count, &options, err);
        done += count;
    }
    reprint->count = reprint->bytes = 0;
    arena_reset(&reprint->arena);
    return ok;
}
