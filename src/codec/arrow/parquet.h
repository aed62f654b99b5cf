/* Parquet files as Arrow arrays: the calls of the module that holds Apache Arrow's libparquet.
 *
 * A table is a struct array with a child for each column. Whoever is given a schema or an array releases
 * it, whether or not the call succeeds. Readers and writers are for one thread at a time. */
#pragma once

#include "base/error.h"
#include "codec/arrow/abi.h"

/* Parquet's logical types that Arrow's formats do not tell from text or bytes. */
enum parquet_annotation { PARQUET_PLAIN, PARQUET_ENUM, PARQUET_JSON, PARQUET_UUID, PARQUET_INTERVAL };

/* What the footer says. */
struct parquet_footer {
    struct ArrowSchema schema;
    const enum parquet_annotation *annotations; /* of the schema's leaves, depth first; the reader's own */
    size_t leaf_count;
    uint64_t unclaimed_bytes; /* between the last column chunk and the footer */
};

struct parquet_reader;
struct parquet_writer;

typedef void parquet_output(void *context, const void *data, size_t size);

/* How many threads may decode columns side by side, and threads_run(), which a module cannot link to. */
struct parquet_threads {
    size_t count;
    void (*run)(size_t count, void (*work)(void *context, size_t thread), void *context);
};

struct parquet_calls {
    /* Duplicates `fd`, which must hold the file from its start. Any fault of the file is ERROR_INPUT. */
    bool (*open_reader)(int fd, struct parquet_reader **out, struct parquet_footer *footer,
                        struct error *err);

    /* Gives up to `most_rows`. At the end, once the rows are known to be all, *out has no `release`. */
    bool (*read)(struct parquet_reader *reader, int64_t most_rows, struct parquet_threads threads,
                 struct ArrowArray *out, struct error *err);
    void (*close_reader)(struct parquet_reader *reader);

    /* The file's bytes go to output(), during these three calls only. *out is to be closed even on failure.
     */
    bool (*open_writer)(struct ArrowSchema *schema, parquet_output *output, void *context,
                        struct parquet_writer **out, struct error *err);
    bool (*write_row_group)(struct parquet_writer *writer, struct ArrowArray *rows, struct error *err);
    bool (*write_footer)(struct parquet_writer *writer, struct error *err);
    void (*close_writer)(struct parquet_writer *writer);
};

/* Loads the module. Its absence is ERROR_SYSTEM, with what to install. */
bool parquet_load(const struct parquet_calls **calls, struct error *err);
