/* One input's bytes, in order: of a file, a pipe or a command, decompressed if need be.
 *
 * Cut or damaged compressed data and a command that fails are ERROR_INPUT, and the
 * message names the input. For one thread at a time. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "io/process.h"

struct byte_stream {
    const char *name; /* for messages; it outlives the stream */
    int fd;           /* a regular file that holds these very bytes, or -1 */
    uint64_t offset;  /* of the next byte; in that file, if there is one */

    /* The rest is for those who implement a stream. fill() gives fewer than `size` bytes only at the end. */
    bool (*fill)(struct byte_stream *stream, char *to, size_t size, size_t *got, struct error *err);
    void (*close)(struct byte_stream *stream);
    struct buffer ahead; /* filled and not yet read, from `ahead_at` on */
    size_t ahead_at;
    bool ended;
};

/* Appends `size` bytes, or fewer if the stream ends first. */
bool byte_stream_read(struct byte_stream *stream, size_t size, struct buffer *out, struct error *err);

/* Shows the next `size` bytes, or fewer if the stream ends first, and leaves them unread.
 * They are followed by BUFFER_SLACK_BYTES, and last until the next read or peek. */
bool byte_stream_peek(struct byte_stream *stream, size_t size, struct bytes *out, struct error *err);

/* Passes bytes that the last peek showed. */
void byte_stream_skip(struct byte_stream *stream, size_t size);

/* Puts back the end of what was last read. */
void byte_stream_unread(struct byte_stream *stream, struct bytes tail);

void byte_stream_close(struct byte_stream *stream); /* accepts NULL */

/* These three borrow their arguments, and never close `fd`. */
struct byte_stream *byte_stream_of_bytes(const char *name, struct bytes data);
struct byte_stream *byte_stream_of_fd(const char *name, int fd);
bool byte_stream_of_command(struct shell_command command, struct byte_stream **out, struct error *err);

/* Each may replace *stream with one that wraps and owns it. On failure *stream is still to be closed. */
bool byte_stream_decompress(struct byte_stream **stream, struct error *err);
bool byte_stream_transcode(struct byte_stream **stream, const char *encoding, struct error *err);
