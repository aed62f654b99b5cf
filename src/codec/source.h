/* How rows get in: a source splits its input into batches, one at a time, and
 * decoders turn batches into rows on every core.
 *
 * Most rows are never decoded, since their bytes are known, or are decoded once and forgotten. The few that
 * changed are decoded again from their raw bytes, so a row's span must be a batch in its own right, and so
 * must two neighbouring batches of one codec when joined. */
#pragma once

#include "base/buffer.h"
#include "row/row.h"

/* What a source should aim for: small enough to stay in a core's cache. */
enum { BATCH_BYTES = 256 * 1024 };

struct codec;
struct pushdown;

struct batch {
    const struct codec *codec; /* NULL at the end of the source */
    struct buffer data;        /* whole rows; the caller's buffer, reused from batch to batch */
    uint64_t first;            /* the number of its first line, element or record, for places */

    /* If these very bytes can be read again from a file, which stays open as long
     * as the source does. Otherwise -1, and the caller keeps a copy. */
    int fd;
    uint64_t offset;
};

struct source {
    /* Fills *batch, which comes with no codec, no data and an fd of -1. Calls come from any thread,
     * but one at a time. A batch may have no rows, as for a header alone. An ERROR_INPUT rejects
     * the snapshot whatever --bad-rows says, and names its own place. */
    bool (*next)(struct source *source, struct batch *batch, struct error *err);
    void (*close)(struct source *source);
    struct pushdown *pushdown; /* NULL, unless it can leave out unchanged rows; see pushdown.h */
};

/* How to read some batches: a format with its header or schema. It is safe to share between
 * threads, and lives as long as the source, or longer. */
struct codec {
    struct decoder *(*open)(const struct codec *codec);
    const struct shape *shape; /* declared for all its rows, even if there are none; or NULL */

    /* Appends all that decides how it decodes a row, apart from the row's shape and the options. It may be
     * NULL if its decoders have no split(). */
    void (*describe)(const struct codec *codec, struct buffer *out);
    bool rows_know_place; /* as records do; a line's is counted from the start of its batch */
};

/* A row that was found without decoding it. It may turn out to be a blank line, or several rows. */
struct raw_row {
    struct bytes span;    /* with `first`, a batch in its own right */
    struct bytes content; /* all of `span` that its cells come from; NULL data if they depend on more */
    uint64_t first;
    const struct shape *shape; /* its header or schema, or NULL */
};

enum decoded {
    DECODED_ROW,
    DECODED_BAD,    /* *err has the cause and no place; decoding can go on */
    DECODED_END,    /* of the batch */
    DECODED_FAILED, /* the whole snapshot fails with *err, which may be ERROR_RETRY; the caller adds the place
                     */
};

/* For one thread. It allocates nothing for a row, once warm. */
struct decoder {
    /* `data` is followed by BUFFER_SLACK_BYTES, is never written to, and outlives its rows. */
    void (*start)(struct decoder *decoder, struct bytes data, uint64_t first);
    enum decoded (*next)(struct decoder *decoder, struct row *row, struct error *err);

    /* Takes up to `most` rows from the front of *rest, which is the end of a batch, and returns how many.
     * *first is the `first` of *rest as a batch. May be NULL, and then every row is decoded. */
    size_t (*split)(struct decoder *decoder, struct bytes *rest, uint64_t *first, struct raw_row *rows,
                    size_t most);

    /* Decodes only the first `cells` cells of a row from split(). False unless next() would surely give it as
     * one good row of its codec's shape, with no cell missing. May be NULL. */
    bool (*skim)(struct decoder *decoder, struct bytes span, size_t cells, struct row *row);

    /* After DECODED_BAD: the next way that the row's trusted cells may have been meant. False if there
     * is no other. May be NULL. */
    bool (*reread)(struct decoder *decoder, struct row *row);

    /* Appends where the last row is: "monday.csv line 812", "staff partition 2 offset 17". */
    void (*place)(struct decoder *decoder, struct buffer *out);

    /* Where `raw` would mean nothing to the user: appends the last row for its dead letter. May be NULL. */
    void (*show)(struct decoder *decoder, struct buffer *out);
    void (*close)(struct decoder *decoder);

    /* next() sets these for every row, good or bad. */
    struct bytes span;    /* its part of `data` */
    struct bytes raw;     /* what the user sent, for a dead letter */
    struct origin origin; /* left zeroed for files */

    struct bytes fingerprint; /* only for a source with a pushdown; it points into `data` */
};
