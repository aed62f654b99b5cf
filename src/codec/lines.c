#include "codec/lines.h"

#include <inttypes.h>

#include "base/memory.h"

bool lines_refuse_long_row(struct error *err)
{
    return error_set(err, ERROR_INPUT, "a row is over the limit of 16 MiB");
}

bool lines_refuse_cut(const char *sign, struct error *err)
{
    error_put(err, ERROR_INPUT, "the input is cut short: %s", sign);
    return error_hint(err, "export or copy it again");
}

struct bytes lines_without_end_mark(struct bytes text)
{
    while (text.size && text.data[text.size - 1] == '\x1a')
        text.size--;
    return text;
}

struct bytes lines_without_comments(struct bytes text, const char *comment)
{
    while (comment && text.size >= strlen(comment) && memcmp(text.data, comment, strlen(comment)) == 0) {
        const char *end = memchr(text.data, '\n', text.size);
        text = bytes_from(text, end ? (size_t)(end + 1 - text.data) : text.size);
    }
    return text;
}

static bool add_place(const struct lines *lines, struct error *err)
{
    return error_wrap(err, "%s line %" PRIu64, lines->stream->name, lines->number);
}

bool lines_next(struct lines *lines, const struct codec *codec, struct batch *batch, struct error *err)
{
    const size_t most = LIMIT_ROW_BYTES + sizeof "\r\n" - 1;
    struct buffer *data = &batch->data;
    uint64_t offset = lines->stream->offset;
    struct cut cut = {0};
    for (size_t wanted = lines->batch_bytes; !cut.size; wanted = MIN_OF(wanted * 2, most)) {
        if (data->size == most) {
            lines_refuse_long_row(err);
            error_put_hint(err, "%s", lines->long_row_hint);
            return add_place(lines, err);
        }
        if (!byte_stream_read(lines->stream, wanted - data->size, data, err))
            return false;
        cut = lines->find_cut(lines, buffer_bytes(data));
        if (!cut.size && data->size < wanted) {
            data->size = lines_without_end_mark(buffer_bytes(data)).size;
            if (!data->size)
                return true;
            if (!lines->check_tail(lines, buffer_bytes(data), err))
                return add_place(lines, err);
            cut.size = data->size;
        }
    }
    byte_stream_unread(lines->stream, bytes_from(buffer_bytes(data), cut.size));
    data->size = cut.size;
    /* simdjson looks one byte past a broken row when it picks an error. */
    data->data[data->size] = '\0';
    batch->codec = codec;
    batch->first = lines->number;
    batch->fd = lines->stream->fd;
    batch->offset = offset;
    lines->number += cut.lines;
    return true;
}

static uint64_t count_feeds(const char *from, const char *end)
{
    uint64_t count = 0;
    for (; (from = memchr(from, '\n', (size_t)(end - from))); from++)
        count++;
    return count;
}

uint64_t line_counter_advance(struct line_counter *counter, const char *at, enum line_ends ends)
{
    counter->number += count_feeds(counter->at, at);
    if (ends == LINE_ENDS_ANY)
        for (const char *c = counter->at; c < at; c++)
            counter->number += *c == '\r' && (c + 1 == at || c[1] != '\n');
    counter->at = at;
    return counter->number;
}
