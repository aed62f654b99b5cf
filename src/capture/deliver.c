#include "capture/deliver.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fault.h"
#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/stop.h"
#include "capture/change_log.h"
#include "capture/deliver_changes.h"
#include "io/process.h"

enum { WRITE_BYTES = 256 * 1024 };

/* One plan on its way. */
struct passage {
    struct delivery *delivery;
    const struct plan_summary *summary;
    struct writer *writer;
    struct renderer *renderer;
    const char *name; /* of the destination, for messages */
    char *draft;
    int fd; /* -1 if there is no byte stream */
    struct process process;
    struct change_delivery changes;
    struct buffer out, letters;
    uint64_t events;
};

void delivery_free(struct delivery *delivery)
{
    if (delivery->sink)
        delivery->sink->close(delivery->sink);
    if (delivery->change_sink)
        delivery->change_sink->close(delivery->change_sink);
    buffer_free(&delivery->header);
    buffer_free(&delivery->description);
}

bool deliver_prepare(struct delivery *delivery, const char *stream, unsigned ops, bool keyed,
                     size_t *limit_bytes, struct error *err)
{
    struct buffer topic = {0};
    bool ok = true;
    *limit_bytes = 0;
    for (enum op op = 0; ok && delivery->sink && op < OP_COUNT; op++) {
        size_t limit = 0;
        if (!(ops & 1U << op))
            continue;
        topic.size = 0;
        writer_topic(delivery->output, stream, op, &topic);
        ok = delivery->sink->prepare(delivery->sink, buffer_string(&topic), keyed, &limit, err);
        *limit_bytes = *limit_bytes ? MIN_OF(*limit_bytes, limit) : limit;
    }
    buffer_free(&topic);
    return ok;
}

static bool open_writer(const struct delivery *delivery, const struct plan *plan, struct writer **out,
                        struct error *err)
{
    return plan_writer(plan, delivery->output, out, err) &&
           writer_register(*out, plan_summary(plan)->event_ops, err);
}

bool deliver_register(const struct delivery *delivery, const struct plan *plan, struct error *err)
{
    struct writer *writer = NULL;
    bool ok = !delivery->sink || open_writer(delivery, plan, &writer, err);
    writer_close(writer);
    return ok;
}

static bool open_file(struct passage *passage, const char *path, uint64_t kept_bytes, struct error *err)
{
    passage->name = path;
    passage->fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | (kept_bytes ? 0 : O_TRUNC), 0666);
    if (passage->fd < 0)
        return error_errno(err, "cannot open %s", path);
    off_t size = lseek(passage->fd, 0, SEEK_END);
    return size <= (off_t)kept_bytes || ftruncate(passage->fd, (off_t)kept_bytes) == 0 ||
           error_errno(err, "cannot shorten %s", path);
}

/* A second header in the middle of a file would be read as a row. */
static bool continue_stream(struct passage *passage, struct error *err)
{
    struct delivery *delivery = passage->delivery;
    struct buffer earlier = {0};
    buffer_set(&earlier, buffer_bytes(&delivery->header));
    bool ok = renderer_continue(passage->renderer, &delivery->header, err) &&
              (!earlier.size || bytes_equal(buffer_bytes(&earlier), buffer_bytes(&delivery->header)));
    buffer_free(&earlier);
    if (ok)
        return true;
    error_set(err, ERROR_SYSTEM, "%s holds an earlier snapshot's events, and snapshot %s %s",
              delivery->file ? delivery->file : "standard output", passage->summary->snapshot,
              delivery->output->format == OUTPUT_PARQUET ? "needs a Parquet file of its own"
                                                         : "has other columns");
    return error_hint(err, "no change is lost: load those events%s, then run again",
                      delivery->file ? " and remove the file" : "");
}

static bool open_destination(struct passage *passage, struct error *err)
{
    struct delivery *delivery = passage->delivery;
    const struct plan_summary *summary = passage->summary;
    if (delivery->change_sink)
        return change_delivery_begin(&passage->changes, delivery->change_sink, summary, err);
    if (delivery->sink)
        return deliver_prepare(delivery, summary->stream, summary->event_ops, summary->key.count > 0,
                               &(size_t){0}, err);
    if ((delivery->command.text || delivery->log_dir) && !summary->events)
        return true;
    if (delivery->log_dir) {
        passage->draft = change_log_draft_path(delivery->log_dir, summary->stream);
        return file_make_directory(delivery->log_dir, err) && open_file(passage, passage->draft, 0, err);
    }
    if (delivery->command.text) {
        passage->name = "to the command of --output-exec";
        bool ok = process_start(delivery->command, PROCESS_WRITE_INPUT, &passage->process, err);
        passage->fd = ok ? passage->process.fd : -1;
        return ok;
    }
    /* After a recovery, the Parquet file is already whole. */
    if (delivery->output->format == OUTPUT_PARQUET && delivery->header.size && !summary->events)
        return true;
    if (!continue_stream(passage, err))
        return false;
    if (delivery->file)
        return open_file(passage, delivery->file, delivery->kept_bytes, err);
    passage->name = "standard output";
    passage->fd = STDOUT_FILENO;
    return true;
}

static bool finish_command(struct passage *passage, struct error *err)
{
    return process_finish(&passage->process, err) || error_wrap(err, "--output-exec");
}

static bool write_out(struct passage *passage, struct error *err)
{
    bool ok = stop_check(err) && file_write(passage->fd, passage->name, buffer_bytes(&passage->out), err);
    /* A command that stopped reading has more to say than the broken pipe. */
    if (!ok && err->kind == ERROR_SYSTEM && passage->process.pid)
        finish_command(passage, err);
    uint64_t *written = &passage->delivery->kept_bytes;
    if (ok && !passage->delivery->may_stay_unsynced)
        file_hurry(passage->fd, *written, *written + passage->out.size);
    *written += passage->out.size;
    passage->out.size = 0;
    fault_point("deliver");
    return ok;
}

static bool write_letters(struct passage *passage, struct error *err)
{
    bool ok = !passage->letters.size ||
              file_append(passage->delivery->dead_letter_file, buffer_bytes(&passage->letters), err);
    passage->letters.size = 0;
    return ok;
}

static bool send_event(struct passage *passage, const struct event *event, struct error *err)
{
    struct message_sink *sink = passage->delivery->sink;
    struct message messages[2];
    size_t count = 0;
    if (passage->changes.sink)
        return change_delivery_add(&passage->changes, event, err);
    if (++passage->events % 4096 == 0 && (passage->fd != STDOUT_FILENO || !passage->delivery->output->width))
        log_progress("wrote %" PRIu64 " of %" PRIu64 " events", passage->events, passage->summary->events);
    if (!sink)
        return renderer_append(passage->renderer, event, &passage->out, err) &&
               (passage->out.size < WRITE_BYTES || write_out(passage, err));
    bool ok = stop_check(err) && renderer_messages(passage->renderer, event, messages, &count, err);
    for (size_t i = 0; ok && i < count; i++)
        ok = sink->send(sink, &messages[i], err);
    return ok;
}

static bool send_item(struct passage *passage, const struct plan_item *item, struct error *err)
{
    if (item->has_event)
        return send_event(passage, &item->event, err);
    if (item->phase != PHASE_DEAD_LETTERS || !passage->delivery->dead_letter_file)
        return true;
    buffer_add_bytes(&passage->letters, item->dead_letter);
    buffer_add_char(&passage->letters, '\n');
    return passage->letters.size < WRITE_BYTES || write_letters(passage, err);
}

static bool finish_destination(struct passage *passage, struct error *err)
{
    struct delivery *delivery = passage->delivery;
    if (delivery->change_sink)
        return delivery->change_sink->finish(delivery->change_sink, err);
    if (delivery->sink)
        return delivery->sink->flush(delivery->sink, err);
    if (passage->fd < 0)
        return true;
    if (!renderer_finish(passage->renderer, &passage->out, err) || !write_out(passage, err))
        return false;
    if (delivery->command.text)
        return finish_command(passage, err);
    if (!delivery->may_stay_unsynced && !file_sync(passage->fd, passage->name, err))
        return false;
    if (!passage->draft)
        return true;
    char *path = change_log_path(delivery->log_dir, passage->summary, writer_extension(passage->writer));
    bool ok = file_rename(passage->draft, path, err);
    free(path);
    return ok;
}

bool deliver_plan(struct delivery *delivery, struct plan *plan, item_function *each, void *context,
                  struct error *err)
{
    struct passage passage = {.delivery = delivery, .summary = plan_summary(plan), .fd = -1};
    const struct plan_item *item;
    bool ok = open_writer(delivery, plan, &passage.writer, err);
    passage.renderer = ok ? renderer_new(passage.writer) : NULL;
    ok = ok && open_destination(&passage, err);
    plan_rewind(plan);
    while (ok && (ok = plan_next(plan, &item, err)) && item)
        ok = send_item(&passage, item, err) && (!each || each(context, item, err));
    log_progress_end();
    ok = ok && write_letters(&passage, err) && finish_destination(&passage, err);

    change_delivery_end(&passage.changes);
    process_abandon(&passage.process);
    /* On a network file system, a write that was not synced may fail only here. */
    if (passage.fd > STDOUT_FILENO && !delivery->command.text && close(passage.fd) != 0 && ok)
        ok = error_errno(err, "cannot write %s", passage.name);
    if (passage.draft && !ok)
        unlink(passage.draft);
    free(passage.draft);
    buffer_free(&passage.out);
    buffer_free(&passage.letters);
    renderer_free(passage.renderer);
    writer_close(passage.writer);
    return ok;
}

bool deliver_print(struct plan *plan, const struct output_options *output, struct error *err)
{
    struct output_options as_stream = *output;
    as_stream.topic = NULL;
    as_stream.tombstones = as_stream.avro_key = false;
    struct delivery delivery = {.output = &as_stream, .may_stay_unsynced = true};
    bool ok = deliver_plan(&delivery, plan, NULL, NULL, err);
    delivery_free(&delivery);
    return ok;
}
