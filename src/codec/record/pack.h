/* A pack: the value of a Kafka record that holds many rows, each as the key and value that it would have had
 * as a record of its own. docs/snapshots.md gives the format. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

enum {
    PACK_START_BYTES = 5,  /* before the first row */
    PACK_SIZES_BYTES = 10, /* the most for the sizes of a key and a value */
};

/* Appends a row to a pack, which may be an empty buffer. */
void pack_add(struct buffer *pack, struct bytes key, struct bytes value);

/* The most that pack_add() appends for a row, apart from PACK_START_BYTES. */
static inline size_t pack_row_bytes(struct bytes key, struct bytes value)
{
    return key.size + value.size + PACK_SIZES_BYTES;
}

/* Checks the whole pack, and gives its rows for pack_take(). ERROR_INPUT unless it has `count` of them. */
bool pack_open(struct bytes pack, uint64_t count, struct bytes *rows, struct error *err);

/* False after the last row. */
static inline bool pack_take(struct bytes *rows, struct bytes *key, struct bytes *value)
{
    return bytes_take_sized(rows, key) && bytes_take_sized(rows, value);
}
