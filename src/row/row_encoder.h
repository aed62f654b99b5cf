/* From a decoded row to its key and the bytes to hash, and for the few rows that need it, to JSON. */
#pragma once

#include "row/compiled_rules.h"
#include "row/row.h"
#include "row/schema_inference.h"

/* Borrowed until the next row, or until the caller's buffer grows. */
struct encoded_row {
    struct bytes key;      /* no bytes with --no-key, or if a bad row's cannot be read */
    struct bytes encoded;  /* what the row's hash is taken over; may be empty under `as_input` */
    bool lacks_key;        /* every part of it is null */
    bool is_filtered_out;  /* --where leaves it out, and only `scope` is filled in */
    bool rejects_snapshot; /* the failure is not this row's alone, so --bad-rows skip does not apply */
    struct value watermark;

    /* With --scope: its columns, with their values as text, as a JSON object. A row has it if it has a key,
     * and mostly if it is filtered out. */
    struct bytes scope;
    struct bytes window; /* see window.h; no bytes for null */
};

/* For one thread. */
struct row_encoder;

/* Both arguments outlive it. `inference` may be NULL, and is complete only once the encoder is freed. */
struct row_encoder *row_encoder_new(const struct compiled_rules *compiled,
                                    struct schema_inference *inference);
void row_encoder_free(struct row_encoder *self); /* accepts NULL */

/* Notes a header or schema, which may have no rows. */
void row_encoder_meet(struct row_encoder *self, const struct shape *shape, uint64_t address);

/* The same for one that has rows which will not be encoded. */
void row_encoder_count(struct row_encoder *self, const struct shape *shape, uint64_t address, uint64_t rows);

/* Appends the key and then the encoding to `text`, so that the caller can hash many rows at once.
 * `address` orders the rows of a snapshot. A bad row is ERROR_INPUT, and *out may still have its key. */
bool row_encoder_encode(struct row_encoder *self, const struct row *row, uint64_t address,
                        struct buffer *text, struct encoded_row *out, struct error *err);

/* How many leading cells of this shape's rows hold the key. It is 0 if a rule may find fault with any other
 * cell, or the schema inference learn from one. */
size_t row_encoder_key_cells(struct row_encoder *self, const struct shape *shape, uint64_t address);

/* Then, in place of row_encoder_encode(), for a row that has only those cells: appends its key. False, and as
 * if it had not been called, for a bad row. */
bool row_encoder_encode_key(struct row_encoder *self, const struct row *row, struct buffer *text);

/* Reads only the key of a row that its decoder found bad. */
void row_encoder_bad_row(struct row_encoder *self, const struct row *row, uint64_t address,
                         struct buffer *text, struct encoded_row *out);

/* The name of the scope that the rules cover, as a row of it would have it. ERROR_INPUT if a value does not
 * read as its --type. */
bool row_encoder_covered_scope(struct row_encoder *self, struct bytes *name, struct error *err);

/* These append something of the last good row, while its decoder still has it. */
void row_encoder_write_row(struct row_encoder *self, struct buffer *out);
void row_encoder_write_hop_hash(struct row_encoder *self, struct buffer *out);

/* Whether row_encoder_write_row() would give it just as it was read, but for its spelling. */
bool row_encoder_keeps_row(const struct row_encoder *self);

/* Its value for --duplicates max or min, as rank_write() spells it. */
void row_encoder_write_rank(struct row_encoder *self, struct buffer *out);

/* Appends the row that was last given to row_encoder_encode(), good or bad, as JSON with its masks applied.
 * False, with nothing appended, if it cannot be told which of its values are the masked ones. */
bool row_encoder_write_masked(struct row_encoder *self, struct buffer *out);

/* The compared columns that differ from `before`, which row_encoder_write_row() once wrote. */
bool row_encoder_write_diff(struct row_encoder *self, struct bytes before, struct buffer *out,
                            struct error *err);
