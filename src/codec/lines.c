#include "codec/lines.h"

#include <inttypes.h>

#include "base/memory.h"
#include "base/text.h"

enum { END_PEEK_BYTES = 256, SKIP_PEEK_BYTES = 4096 };

bool lines_refuse_long_row(struct error *err)
{
    return error_set(err, ERROR_INPUT, "a row is over the limit of 16 MiB");
}

bool lines_refuse_truncated(const char *sign, struct error *err)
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
    struct whole_rows whole = {0};
    for (size_t wanted = lines->batch_bytes; !whole.size; wanted = MIN_OF(wanted * 2, most)) {
        if (data->size == most) {
            lines_refuse_long_row(err);
            error_put_hint(err, "%s", lines->long_row_hint);
            return add_place(lines, err);
        }
        if (!byte_stream_read(lines->stream, wanted - data->size, data, err))
            return false;
        whole = lines->find_whole_rows(lines, buffer_bytes(data));
        if (!whole.size && data->size < wanted) {
            data->size = lines_without_end_mark(buffer_bytes(data)).size;
            if (!data->size)
                return true;
            if (!lines->check_tail(lines, buffer_bytes(data), err))
                return add_place(lines, err);
            whole.size = data->size;
        }
    }
    byte_stream_unread(lines->stream, bytes_from(buffer_bytes(data), whole.size));
    data->size = whole.size;
    /* simdjson looks one byte past a broken row when it picks an error. */
    data->data[data->size] = '\0';
    batch->codec = codec;
    batch->first = lines->number;
    batch->fd = lines->stream->fd;
    batch->offset = offset;
    lines->number += whole.lines;
    return true;
}

bool lines_is_at_end(struct lines *lines, bool *out, struct error *err)
{
    struct bytes next;
    if (!byte_stream_peek(lines->stream, END_PEEK_BYTES, &next, err))
        return false;
    *out = next.size < END_PEEK_BYTES && !text_trim(lines_without_end_mark(next)).size;
    return true;
}

size_t lines_first_size(struct bytes text)
{
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '\r' && i + 1 < text.size && text.data[i + 1] == '\n')
            return i + 2;
        if (text.data[i] == '\n' || text.data[i] == '\r')
            return i + 1;
    }
    return 0;
}

bool lines_skip(struct byte_stream *stream, int64_t count, uint64_t *skipped, struct error *err)
{
    while ((int64_t)*skipped < count) {
        struct bytes text;
        if (!byte_stream_peek(stream, SKIP_PEEK_BYTES, &text, err))
            return false;
        if (!text.size && !*skipped)
            return true;
        if (!text.size) {
            error_put(err, ERROR_INPUT, "%s has fewer lines than --skip-lines %" PRId64, stream->name, count);
            return error_hint(err, "export it again, or lower --skip-lines");
        }
        size_t size = lines_first_size(text);
        /* Unless more of the line can be seen, leave the last byte, which may be half a line end. */
        bool goes_on = (!size || size == text.size) && text.size == SKIP_PEEK_BYTES;
        byte_stream_skip(stream, goes_on ? text.size - 1 : size ? size : text.size);
        *skipped += size && !goes_on;
    }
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
