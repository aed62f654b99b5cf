#include "codec/protobuf/wire.h"

#include "json/value.h"

static bool take_entry(struct bytes *rest, int depth, struct proto_entry *entry);

static bool take_group(struct bytes *rest, int depth, struct proto_entry *group)
{
    struct proto_entry inner;
    group->data.data = rest->data;
    do {
        group->data.size = (size_t)(rest->data - group->data.data);
        if (depth >= LIMIT_NESTING || !take_entry(rest, depth + 1, &inner))
            return false;
    } while (inner.wire != PROTO_END_GROUP);
    return inner.number == group->number;
}

static bool take_entry(struct bytes *rest, int depth, struct proto_entry *entry)
{
    uint64_t tag;
    if (!bytes_take_varint(rest, &tag) || tag > UINT32_MAX || tag >> 3 == 0 || (tag & 7) > PROTO_I32)
        return false;
    *entry = (struct proto_entry){.number = (uint32_t)(tag >> 3), .wire = (enum proto_wire)(tag & 7)};
    switch (entry->wire) {
    case PROTO_LEN:
        return bytes_take_sized(rest, &entry->data);
    case PROTO_START_GROUP:
        return take_group(rest, depth, entry);
    case PROTO_END_GROUP:
        return depth > 0;
    default:
        return proto_take_number(rest, entry->wire, &entry->bits);
    }
}

bool proto_take_entry(struct bytes *rest, struct proto_entry *entry)
{
    return take_entry(rest, 0, entry);
}
