/* Avro's integers: a zigzag varint. */
#pragma once

#include "base/bytes.h"

static inline int64_t zigzag_decode(uint64_t number)
{
    return (int64_t)(number >> 1) ^ -(int64_t)(number & 1);
}

/* False if the bytes end inside it, or it does not fit in 64 bits. */
static inline bool zigzag_take(struct bytes *rest, int64_t *number)
{
    struct bytes after = *rest;
    uint64_t raw;
    if (!bytes_take_varint(&after, &raw) ||
        (rest->size - after.size == VARINT_MAX_BYTES && (unsigned char)after.data[-1] > 1))
        return false;
    *rest = after;
    *number = zigzag_decode(raw);
    return true;
}

/* A length, then that many bytes. */
static inline bool zigzag_take_sized(struct bytes *rest, struct bytes *taken)
{
    int64_t size;
    return zigzag_take(rest, &size) && bytes_take(rest, (uint64_t)size, taken);
}
