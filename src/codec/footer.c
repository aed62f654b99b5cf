#include "codec/footer.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "codec/lines.h"

enum { FOOTER_LIMIT_BYTES = 64 * 1024 };

struct footer_stream {
    struct byte_stream stream;
    struct byte_stream *inner;
    int64_t lines;
    bool has_given, is_found;
    size_t left_bytes; /* before the footer, once it is found */
    struct buffer footer;
};

struct counting_source {
    struct source source;
    struct source *inner;
    const struct footer_stream *stream;
    struct decoder *decoder;
    uint64_t rows;
    bool will_fail; /* so the count no longer matters */
};

static bool ends_line(char c)
{
    return c == '\n' || c == '\r';
}

/* `rest` is all that is left of the input. */
static bool find_footer(struct footer_stream *self, struct bytes rest, struct error *err)
{
    rest = lines_without_end_mark(rest);
    while (rest.size && isspace((unsigned char)rest.data[rest.size - 1]))
        rest.size--;
    size_t start = rest.size;
    int64_t found = 0;
    for (; start && found < self->lines; found++) {
        if (found)
            start -= 1U + (start > 1 && rest.data[start - 2] == '\r' && rest.data[start - 1] == '\n');
        while (start && !ends_line(rest.data[start - 1]))
            start--;
    }
    if (rest.size - start >= FOOTER_LIMIT_BYTES || (!start && self->has_given))
        return error_set(err, ERROR_INPUT, "%s: the footer is over the limit of 64 KiB", self->stream.name);
    if (found < self->lines) {
        error_put(err, ERROR_INPUT, "%s has fewer lines than --skip-footer %" PRId64, self->stream.name,
                  self->lines);
        return error_hint(err, "export it again, or lower --skip-footer");
    }
    self->is_found = true;
    self->left_bytes = start;
    buffer_set(&self->footer, bytes_from(rest, start));
    return true;
}

static bool fill(struct byte_stream *stream, char *to, size_t size, size_t *got, struct error *err)
{
    struct footer_stream *self = (struct footer_stream *)stream;
    struct bytes ahead;
    if (!byte_stream_peek(self->inner, size + FOOTER_LIMIT_BYTES, &ahead, err) ||
        (!self->is_found && ahead.size < size + FOOTER_LIMIT_BYTES && !find_footer(self, ahead, err)))
        return false;
    *got = self->is_found ? MIN_OF(size, self->left_bytes) : size;
    self->left_bytes -= self->is_found ? *got : 0;
    self->has_given = true;
    memcpy(to, ahead.data, *got);
    byte_stream_skip(self->inner, *got);
    return true;
}

static void close_stream(struct byte_stream *stream)
{
    struct footer_stream *self = (struct footer_stream *)stream;
    byte_stream_close(self->inner);
    buffer_free(&self->footer);
}

void footer_skip(struct byte_stream **stream, int64_t lines)
{
    struct byte_stream *inner = *stream;
    struct footer_stream *self = memory_new(1, sizeof *self);
    self->stream = (struct byte_stream){
        .name = inner->name, .fd = inner->fd, .offset = inner->offset, .fill = fill, .close = close_stream};
    self->inner = inner;
    self->lines = lines;
    *stream = &self->stream;
}

static size_t digits_before(struct bytes text, size_t end)
{
    size_t count = 0;
    while (count < end && isdigit((unsigned char)text.data[end - count - 1]))
        count++;
    return count;
}

static bool joins_digits(struct bytes text, size_t at, const char *marks)
{
    return at > 0 && at + 1 < text.size && text.data[at] && strchr(marks, text.data[at]) &&
           isdigit((unsigned char)text.data[at - 1]) && isdigit((unsigned char)text.data[at + 1]);
}

/* The last digits that are no part of a fraction, a date or a time. Empty if there are none. */
static struct bytes last_whole_number(struct bytes text)
{
    for (size_t end = text.size; end;) {
        size_t count = digits_before(text, end), start = end - count;
        if (count && !joins_digits(text, end, ".:-/") && !(start && joins_digits(text, start - 1, ".:-/")))
            return (struct bytes){text.data + start, count};
        end = count ? start : end - 1;
    }
    return (struct bytes){0};
}

/* In 1,234 the comma may end a cell or group thousands, so either reading will do. */
static bool states_count(struct bytes footer, struct bytes digits, uint64_t rows)
{
    for (int64_t number; text_to_int64(digits, &number); rows /= 1000) {
        size_t start = (size_t)(digits.data - footer.data);
        if ((uint64_t)number == rows)
            return true;
        if (digits.size != 3 || (uint64_t)number != rows % 1000 || !start ||
            !joins_digits(footer, start - 1, ","))
            break;
        digits.size = digits_before(footer, start - 1);
        digits.data = footer.data + start - 1 - digits.size;
    }
    return false;
}

bool footer_check(const char *name, struct bytes footer, uint64_t rows, struct error *err)
{
    struct bytes digits = last_whole_number(footer);
    if (digits.size && states_count(footer, digits, rows))
        return true;
    if (digits.size)
        error_put(err, ERROR_INPUT, "%s has %" PRIu64 " row%s, but its footer says %.*s", name, rows,
                  rows == 1 ? "" : "s", BYTES_ARGS(text_clip(digits, 40)));
    else
        error_put(err, ERROR_INPUT, "%s has no whole number in its footer, for --footer-count", name);
    return error_hint(err, "the input may be cut short; export or copy it again");
}

static bool next_batch(struct source *source, struct batch *batch, struct error *err)
{
    struct counting_source *self = (struct counting_source *)source;
    if (!self->inner->next(self->inner, batch, err))
        return false;
    if (!batch->codec)
        return self->will_fail ||
               footer_check(self->stream->stream.name, buffer_bytes(&self->stream->footer), self->rows, err);
    /* One text file has one codec. */
    if (!self->decoder)
        self->decoder = batch->codec->open(batch->codec);
    self->decoder->start(self->decoder, buffer_bytes(&batch->data), batch->first);
    struct row row;
    struct error told_later;
    enum decoded decoded;
    while ((decoded = self->decoder->next(self->decoder, &row, &told_later)) == DECODED_ROW ||
           decoded == DECODED_BAD)
        self->rows++;
    self->will_fail |= decoded == DECODED_FAILED;
    return true;
}

static void close_source(struct source *source)
{
    struct counting_source *self = (struct counting_source *)source;
    if (self->decoder)
        self->decoder->close(self->decoder);
    self->inner->close(self->inner);
    free(self);
}

void footer_check_count(struct source **source, const struct byte_stream *stream)
{
    struct counting_source *self = memory_new(1, sizeof *self);
    self->source = (struct source){.next = next_batch, .close = close_source};
    self->inner = *source;
    self->stream = (const struct footer_stream *)stream;
    *source = &self->source;
}
