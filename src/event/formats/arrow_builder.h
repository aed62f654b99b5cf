/* Values to an Arrow array, which is handed over by Arrow's C data interface. Nothing is ever rounded. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "codec/arrow/abi.h"
#include "row/columns.h"
#include "json/value.h"

/* One column, or one field of a nested column. For one thread at a time. */
struct arrow_builder {
    struct bytes name; /* terminated */
    enum arrow_builder_kind { BUILD_SCALAR, BUILD_LIST, BUILD_MAP, BUILD_STRUCT } kind;
    struct type type; /* of a scalar, as it is written */
    uint32_t width;   /* of a scalar in bytes, or 0 if it has bits, offsets or no values */
    bool is_required;
    struct arrow_builder *children;
    uint32_t child_count;

    size_t length;
    struct buffer validity, values, data; /* `values` may be offsets, into `data` or the child */
};

/* Makes a struct with a child for each column. Where Parquet has no such type, as for a union of several
 * types or a recursive record, values are JSON text. Names and children live in the arena. */
void arrow_builder_init(struct arrow_builder *table, const struct columns *columns, struct arena *arena);
void arrow_builder_free(struct arrow_builder *builder);

/* False if the type cannot hold the value exactly; the builder is then as it was. */
bool arrow_builder_append(struct arrow_builder *builder, const struct value *value, struct arena *scratch);

/* Keeps the first `length` values. The children of a table may be longer than the table itself. */
void arrow_builder_truncate(struct arrow_builder *builder, size_t length);

/* Both borrow from the builder, until it changes, and from the arena. Releasing them frees nothing. */
void arrow_builder_schema(const struct arrow_builder *builder, struct arena *arena, struct ArrowSchema *out);
void arrow_builder_array(const struct arrow_builder *builder, struct arena *arena, struct ArrowArray *out);
