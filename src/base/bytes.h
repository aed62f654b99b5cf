/* A borrowed run of bytes, and the integer layouts that stored formats use. */
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef unsigned __int128 uint128;

/* Not terminated. Where a value can be absent, a NULL `data` means so. */
struct bytes {
    const char *data;
    size_t size;
};

#define BYTES(literal) ((struct bytes){(literal), sizeof(literal) - 1})
/* The arguments of "%.*s". */
#define BYTES_ARGS(b) (int)(b).size, (b).data ? (b).data : ""

static inline struct bytes bytes_of(const char *text)
{
    return (struct bytes){text, text ? strlen(text) : 0};
}

static inline bool bytes_equal(struct bytes a, struct bytes b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

/* Orders by unsigned byte, a prefix first. */
static inline int bytes_compare(struct bytes a, struct bytes b)
{
    size_t shared = a.size < b.size ? a.size : b.size;
    int order = shared ? memcmp(a.data, b.data, shared) : 0;
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

static inline struct bytes bytes_from(struct bytes b, size_t offset)
{
    return (struct bytes){b.data + offset, b.size - offset};
}

/* Moves the first `size` bytes of *rest to *taken. False if there are too few. */
static inline bool bytes_take(struct bytes *rest, uint64_t size, struct bytes *taken)
{
    if (size > rest->size)
        return false;
    *taken = (struct bytes){rest->data, size};
    *rest = bytes_from(*rest, size);
    return true;
}

/* Varints are unsigned LEB128. */
enum { VARINT_MAX_BYTES = 10 };

static inline bool bytes_take_varint(struct bytes *rest, uint64_t *number)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < rest->size && i < VARINT_MAX_BYTES; i++) {
        unsigned char byte = (unsigned char)rest->data[i];
        sum |= (uint64_t)(byte & 0x7F) << (7 * i);
        if (byte < 0x80) {
            *number = sum;
            *rest = bytes_from(*rest, i + 1);
            return true;
        }
    }
    return false;
}

/* A varint length, then that many bytes. */
static inline bool bytes_take_sized(struct bytes *rest, struct bytes *taken)
{
    uint64_t size;
    return bytes_take_varint(rest, &size) && bytes_take(rest, size, taken);
}

/* Returns the end of what it wrote. */
static inline char *bytes_put_varint(char *to, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *to++ = (char)(number | 0x80);
    *to++ = (char)number;
    return to;
}

static inline void bytes_put_be64(char *to, uint64_t number)
{
    number = htobe64(number);
    memcpy(to, &number, sizeof number);
}

static inline uint64_t bytes_get_be64(const char *from)
{
    uint64_t number;
    memcpy(&number, from, sizeof number);
    return be64toh(number);
}

/* Keys and hashes mostly take 8 to 32 bytes, which two copies that overlap cover with no call.
 * Returns the end. */
static inline char *bytes_put_short(char *to, struct bytes from)
{
    if (from.size >= 16 && from.size <= 32) {
        memcpy(to, from.data, 16);
        memcpy(to + from.size - 16, from.data + from.size - 16, 16);
    } else if (from.size >= 8 && from.size < 16) {
        memcpy(to, from.data, 8);
        memcpy(to + from.size - 8, from.data + from.size - 8, 8);
    } else if (from.size) {
        memcpy(to, from.data, from.size);
    }
    return to + from.size;
}
