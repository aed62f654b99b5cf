#include "capture/deliver.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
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

/* The delivery of one plan. */
struct plan_delivery {
    struct delivery *delivery;
    const struct plan_summary *summary;
    struct writer *writer;
    struct renderer *renderer;
    const char *name; /* of the destination, for messages */
    char *draft;
    int fd; /* -1 if there is no byte stream */
    struct process process;
    struct change_delivery changes;
    struct buffer out, dead_letters;
    uint64_t events;
};

void delivery_free(struct delivery *delivery)
{
    if (delivery->sink)
        delivery->sink->close(delivery->sink);
    if (delivery->change_sink)
        delivery->change_sink->close(delivery->change_sink);
    free(delivery->file);
    free(delivery->log_dir);
    free(delivery->dead_letter_file);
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

static bool open_file(struct plan_delivery *current, const char *path, uint64_t kept_bytes, struct error *err)
{
    current->name = path;
    current->fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | (kept_bytes ? 0 : O_TRUNC), 0666);
    if (current->fd < 0)
        return error_errno(err, "cannot open %s", path);
    off_t size = lseek(current->fd, 0, SEEK_END);
    return size <= (off_t)kept_bytes || ftruncate(current->fd, (off_t)kept_bytes) == 0 ||
           error_errno(err, "cannot shorten %s", path);
}

/* The size of a file without a last line that a crash cut short, whose event is delivered again. */
static bool measure_whole_lines(const char *path, uint64_t *size, struct error *err)
{
    struct stat status;
    char block[4096];
    const char *end = NULL;

    *size = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? (uint64_t)status.st_size : 0;
    int fd = *size ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    bool ok = true;
    while (ok && *size && !end) {
        size_t wanted = MIN_OF(*size, sizeof block);
        *size -= wanted;
        ok = pread(fd, block, wanted, (off_t)*size) == (ssize_t)wanted ||
             error_errno(err, "cannot read the end of %s", path);
        end = ok ? memrchr(block, '\n', wanted) : NULL;
    }
    *size += end ? (uint64_t)(end + 1 - block) : 0;
    if (fd >= 0)
        close(fd);
    return ok;
}

/* A second header in the middle of a file would be read as a row. */
static bool continue_stream(struct plan_delivery *current, struct error *err)
{
    struct delivery *delivery = current->delivery;
    struct buffer earlier = {0};
    buffer_set(&earlier, buffer_bytes(&delivery->header));
    bool ok = renderer_continue(current->renderer, &delivery->header, err) &&
              (!earlier.size || bytes_equal(buffer_bytes(&earlier), buffer_bytes(&delivery->header)));
    buffer_free(&earlier);
    if (ok)
        return true;
    error_set(err, ERROR_SYSTEM, "%s holds an earlier snapshot's events, and snapshot %s %s",
              delivery->file ? delivery->file : "standard output", current->summary->snapshot,
              delivery->output->format == OUTPUT_PARQUET ? "needs a Parquet file of its own"
                                                         : "has other columns");
    return error_hint(err, "no change is lost: load those events%s, then run again",
                      delivery->file ? " and remove the file" : "");
}

static bool open_destination(struct plan_delivery *current, struct error *err)
{
    struct delivery *delivery = current->delivery;
    const struct plan_summary *summary = current->summary;
    if (delivery->change_sink)
        return change_delivery_begin(&current->changes, delivery->change_sink, summary, err);
    if (delivery->sink)
        return deliver_prepare(delivery, summary->stream, summary->event_ops, summary->key.count > 0,
                               &(size_t){0}, err);
    if ((delivery->command.text || delivery->log_dir) && !summary->events)
        return true;
    if (delivery->log_dir) {
        current->draft = change_log_draft_path(delivery->log_dir, summary->stream);
        return file_make_directory(delivery->log_dir, err) && open_file(current, current->draft, 0, err);
    }
    if (delivery->command.text) {
        current->name = "to the command of --output-exec";
        bool ok = process_start(delivery->command, PROCESS_WRITE_INPUT, &current->process, err);
        current->fd = ok ? current->process.fd : -1;
        return ok;
    }
    /* After a recovery, the Parquet file is already whole. */
    if (delivery->output->format == OUTPUT_PARQUET && delivery->header.size && !summary->events)
        return true;
    if (!continue_stream(current, err))
        return false;
    if (delivery->file)
        return (!delivery->appends || measure_whole_lines(delivery->file, &delivery->kept_bytes, err)) &&
               open_file(current, delivery->file, delivery->kept_bytes, err);
    current->name = "standard output";
    current->fd = STDOUT_FILENO;
    return true;
}

static bool finish_command(struct plan_delivery *current, struct error *err)
{
    return process_finish(&current->process, err) || error_wrap(err, "--output-exec");
}

static bool write_out(struct plan_delivery *current, struct error *err)
{
    bool ok = stop_check(err) && file_write(current->fd, current->name, buffer_bytes(&current->out), err);
    /* A command that stopped reading has more to say than the broken pipe. */
    if (!ok && err->kind == ERROR_SYSTEM && current->process.pid)
        finish_command(current, err);
    uint64_t *written = &current->delivery->kept_bytes;
    if (ok && !current->delivery->may_stay_unsynced)
        file_hurry(current->fd, *written, *written + current->out.size);
    *written += current->out.size;
    current->out.size = 0;
    fault_point("deliver");
    return ok;
}

static bool write_dead_letters(struct plan_delivery *current, struct error *err)
{
    bool ok = !current->dead_letters.size ||
              file_append(current->delivery->dead_letter_file, buffer_bytes(&current->dead_letters), err);
    current->dead_letters.size = 0;
    return ok;
}

static bool send_event(struct plan_delivery *current, const struct event *event, struct error *err)
{
    struct message_sink *sink = current->delivery->sink;
    struct message messages[2];
    size_t count = 0;
    if (current->changes.sink)
        return change_delivery_add(&current->changes, event, err);
    if (++current->events % 4096 == 0 && (current->fd != STDOUT_FILENO || !current->delivery->output->width))
        log_progress("wrote %" PRIu64 " of %" PRIu64 " events", current->events, current->summary->events);
    if (!sink)
        return renderer_append(current->renderer, event, &current->out, err) &&
               (current->out.size < WRITE_BYTES || write_out(current, err));
    bool ok = stop_check(err) && renderer_messages(current->renderer, event, messages, &count, err);
    for (size_t i = 0; ok && i < count; i++)
        ok = sink->send(sink, &messages[i], err);
    return ok;
}

static bool send_item(struct plan_delivery *current, const struct plan_item *item, struct error *err)
{
    if (item->has_event)
        return send_event(current, &item->event, err);
    if (item->phase != PHASE_DEAD_LETTERS || !current->delivery->dead_letter_file)
        return true;
    buffer_add_bytes(&current->dead_letters, item->dead_letter);
    buffer_add_char(&current->dead_letters, '\n');
    return current->dead_letters.size < WRITE_BYTES || write_dead_letters(current, err);
}

static bool finish_destination(struct plan_delivery *current, struct error *err)
{
    struct delivery *delivery = current->delivery;
    if (delivery->change_sink)
        return delivery->change_sink->finish(delivery->change_sink, err);
    if (delivery->sink)
        return delivery->sink->flush(delivery->sink, err);
    if (current->fd < 0)
        return true;
    if (!renderer_finish(current->renderer, &current->out, err) || !write_out(current, err))
        return false;
    if (delivery->command.text)
        return finish_command(current, err);
    if (!delivery->may_stay_unsynced && !file_sync(current->fd, current->name, err))
        return false;
    if (!current->draft)
        return true;
    char *path = change_log_path(delivery->log_dir, current->summary, writer_extension(current->writer));
    bool ok = file_rename(current->draft, path, err);
    free(path);
    return ok;
}

bool deliver_plan(struct delivery *delivery, struct plan *plan, item_function *each, void *context,
                  struct error *err)
{
    struct plan_delivery current = {.delivery = delivery, .summary = plan_summary(plan), .fd = -1};
    const struct plan_item *item;
    bool ok = open_writer(delivery, plan, &current.writer, err);
    current.renderer = ok ? renderer_new(current.writer) : NULL;
    ok = ok && open_destination(&current, err);
    plan_rewind(plan);
    while (ok && (ok = plan_next(plan, &item, err)) && item)
        ok = send_item(&current, item, err) && (!each || each(context, item, err));
    log_progress_end();
    ok = ok && write_dead_letters(&current, err) && finish_destination(&current, err);

    change_delivery_end(&current.changes);
    process_abandon(&current.process);
    /* On a network file system, a write that was not synced may fail only here. */
    if (current.fd > STDOUT_FILENO && !delivery->command.text && close(current.fd) != 0 && ok)
        ok = error_errno(err, "cannot write %s", current.name);
    if (current.draft && !ok)
        unlink(current.draft);
    free(current.draft);
    buffer_free(&current.out);
    buffer_free(&current.dead_letters);
    renderer_free(current.renderer);
    writer_close(current.writer);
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
