/* The values of fields that are not messages. */
#pragma once

#include "base/arena.h"
#include "codec/protobuf/descriptor.h"
#include "codec/protobuf/wire.h"
#include "json/value.h"

/* Of a field that is not packed. */
static inline enum proto_wire proto_wire_of(enum proto_type type)
{
    static const enum proto_wire wires[PROTO_SINT64 + 1] = {
        [PROTO_DOUBLE] = PROTO_I64,       [PROTO_FIXED64] = PROTO_I64, [PROTO_SFIXED64] = PROTO_I64,
        [PROTO_FLOAT] = PROTO_I32,        [PROTO_FIXED32] = PROTO_I32, [PROTO_SFIXED32] = PROTO_I32,
        [PROTO_STRING] = PROTO_LEN,       [PROTO_BYTES] = PROTO_LEN,   [PROTO_MESSAGE] = PROTO_LEN,
        [PROTO_GROUP] = PROTO_START_GROUP};
    return wires[type];
}

/* NULL if there is none. */
const struct proto_number *proto_find_number(const struct proto_number *numbers, uint32_t count,
                                             int32_t number);

/* *out borrows from the entry's data, the field and the arena. A failure is ERROR_INPUT. */
bool proto_scalar(const struct proto_field *field, const struct proto_entry *entry, struct arena *arena,
                  struct value *out, struct error *err);
