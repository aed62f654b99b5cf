/* Protobuf's wire format, with no schema. No claimed length is believed. */
#pragma once

#include "base/bytes.h"

enum proto_wire { PROTO_VARINT, PROTO_I64, PROTO_LEN, PROTO_START_GROUP, PROTO_END_GROUP, PROTO_I32 };

/* One occurrence of a field, or one item of a packed field. */
struct proto_entry {
    uint32_t number;
    enum proto_wire wire;
    uint64_t bits;     /* of a varint or a fixed number */
    struct bytes data; /* of PROTO_LEN, or inside a group */
};

/* Each is false if the bytes are cut or malformed. */

static inline bool proto_take_number(struct bytes *rest, enum proto_wire wire, uint64_t *bits)
{
    struct bytes data;
    if (wire == PROTO_VARINT)
        return bytes_take_varint(rest, bits);
    if (!bytes_take(rest, wire == PROTO_I64 ? sizeof(uint64_t) : sizeof(uint32_t), &data))
        return false;
    *bits = 0;
    memcpy(bits, data.data, data.size);
    *bits = le64toh(*bits);
    return true;
}

/* A group is taken whole. */
bool proto_take_entry(struct bytes *rest, struct proto_entry *entry);
