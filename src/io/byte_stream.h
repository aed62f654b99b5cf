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

    unsigned archive_depth; /* how many archives it is inside */

    /* For the limit on expansion. The last three are kept in the outermost input. */
    struct byte_stream *outermost; /* the input that this was unpacked from, or NULL if this is that input */
    uint64_t file_bytes;           /* 0 if not known */
    uint64_t unpacked_bytes;
    bool limits_expansion;
};

/* Appends `size` bytes, or fewer if the stream ends first. */
bool byte_stream_read(struct byte_stream *stream, size_t size, struct buffer *out, struct error *err);

/* Shows the next `size` bytes, or fewer if the stream ends first, and leaves them unread.
 * They are followed by BUFFER_SLACK_BYTES, and last until the next read or peek. */
bool byte_stream_peek(struct byte_stream *stream, size_t size, struct bytes *out, struct error *err);

/* Skips bytes that the last peek showed. */
void byte_stream_skip(struct byte_stream *stream, size_t size);

/* Puts back the end of what was last read. */
void byte_stream_unread(struct byte_stream *stream, struct bytes tail);

/* Skips `mark` for as long as the stream is at one. */
bool byte_stream_skip_mark(struct byte_stream *stream, struct bytes mark, struct error *err);

/* Gives a descriptor of a file that holds just the rest of the stream, for formats that are read out of
 * order. Unless the stream is such a file, it is copied to a temporary one. The caller closes *fd. */
bool byte_stream_as_file(struct byte_stream *stream, int *fd, struct error *err);

/* From now on, what is unpacked from the stream's outermost input must stay within 100 MiB, or 200 times
 * the size of that input. gzip and zstd alone do not turn this on. */
void byte_stream_limit_expansion(struct byte_stream *stream);

/* Counts bytes against that limit. Past it is ERROR_INPUT. */
bool byte_stream_count_unpacked(struct byte_stream *stream, uint64_t size, struct error *err);

void byte_stream_close(struct byte_stream *stream); /* accepts NULL */

/* These three borrow their arguments, and never close `fd`. */
struct byte_stream *byte_stream_of_bytes(const char *name, struct bytes data);
struct byte_stream *byte_stream_of_fd(const char *name, int fd);
bool byte_stream_of_command(struct shell_command command, struct byte_stream **out, struct error *err);

/* For those who implement a stream: the start of one whose bytes come from `inner`. */
struct byte_stream byte_stream_derived(struct byte_stream *inner);

/* Each may replace *stream with one that wraps and owns it. On failure *stream is still to be closed.
 * The first knows gzip, zstd, bzip2 and xz by their first bytes, and leaves anything else as it is. */
bool byte_stream_decompress(struct byte_stream **stream, struct error *err);
bool byte_stream_transcode(struct byte_stream **stream, const char *encoding, struct error *err);

/* Transcodes UTF-16 or UTF-32 that starts with a byte-order mark, and leaves anything else as it is. */
bool byte_stream_transcode_marked(struct byte_stream **stream, struct error *err);
