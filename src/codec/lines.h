/* Splits a text stream into batches of whole rows, for formats whose rows end with a line. */
#pragma once

#include "codec/source.h"
#include "io/byte_stream.h"

/* The whole rows at the start of some text. */
struct whole_rows {
    size_t size;
    uint64_t lines;
};

struct lines {
    struct byte_stream *stream;
    size_t batch_bytes;
    uint64_t number;           /* of the next line */
    const char *long_row_hint; /* the hint for a row that is over the limit on size */

    struct whole_rows (*find_whole_rows)(const struct lines *lines, struct bytes text);

    /* Given the text after the input's last line end, fails if that is a truncated row. The caller adds the
     * place. */
    bool (*check_tail)(struct lines *lines, struct bytes tail, struct error *err);
};

/* As a source's next(), giving each batch that codec. */
bool lines_next(struct lines *lines, const struct codec *codec, struct batch *batch, struct error *err);

/* Whether nothing but white space follows the last batch. */
bool lines_is_at_end(struct lines *lines, bool *out, struct error *err);

/* The size of the first line with its end, whatever its quotes; 0 if it does not end. */
size_t lines_first_size(struct bytes text);

/* For --skip-lines: skips lines, and counts them in *skipped, until that reaches `count`. An input that ends
 * first is ERROR_INPUT, unless it is empty. */
bool lines_skip(struct byte_stream *stream, int64_t count, uint64_t *skipped, struct error *err);

/* Text that ends an input, without the Ctrl-Z that DOS programs put last. */
struct bytes lines_without_end_mark(struct bytes text);

/* The text from its first line that does not start with `comment`, which may be NULL. */
struct bytes lines_without_comments(struct bytes text, const char *comment);

/* Both set an ERROR_INPUT with no place, and return false. */
bool lines_refuse_long_row(struct error *err);
bool lines_refuse_truncated(const char *sign, struct error *err);

/* Works out line numbers within a batch when they are asked for, in linear time overall. */
struct line_counter {
    const char *at;
    uint64_t number;
};

/* A line feed ends a line; for LINE_ENDS_ANY, so does a lone carriage return. */
enum line_ends { LINE_ENDS_FEED, LINE_ENDS_ANY };

/* The number of the line that `at` is in. It never goes back. */
uint64_t line_counter_advance(struct line_counter *counter, const char *at, enum line_ends ends);
