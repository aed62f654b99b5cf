#include "codec/avro/nodes.h"

static const enum wire wires[] = {
    [TYPE_UNKNOWN] = WIRE_NULL,
    [TYPE_TEXT] = WIRE_STRING,
    [TYPE_BOOLEAN] = WIRE_BOOLEAN,
    [TYPE_INT32] = WIRE_INT,
    [TYPE_INT64] = WIRE_LONG,
    [TYPE_FLOAT] = WIRE_FLOAT,
    [TYPE_DOUBLE] = WIRE_DOUBLE,
    [TYPE_DECIMAL] = WIRE_BYTES,
    [TYPE_NUMBER] = WIRE_BYTES,
    [TYPE_DATE] = WIRE_INT,
    [TYPE_TIME] = WIRE_LONG,
    [TYPE_TIMESTAMP] = WIRE_LONG,
    [TYPE_LOCAL_TIMESTAMP] = WIRE_LONG,
    [TYPE_UUID] = WIRE_STRING,
    [TYPE_BYTES] = WIRE_BYTES,
    [TYPE_JSON] = WIRE_STRING,
};

struct schema_node *schema_new_node(struct type type, struct arena *arena)
{
    struct schema_node *node = arena_alloc(arena, sizeof *node);
    *node = (struct schema_node){.wire = wires[type.kind], .type = type};
    return node;
}

const struct schema_node *schema_nullable(const struct schema_node *node, struct arena *arena)
{
    if (node->wire == WIRE_NULL)
        return node;
    struct schema_part *branches = arena_alloc(arena, 2 * sizeof *branches);
    branches[0] = (struct schema_part){.node = schema_new_node((struct type){0}, arena)};
    branches[1] = (struct schema_part){.node = node};
    struct schema_node *choice = arena_alloc(arena, sizeof *choice);
    *choice = (struct schema_node){.wire = WIRE_UNION, .type.kind = TYPE_JSON, .parts = branches, .count = 2};
    return choice;
}
