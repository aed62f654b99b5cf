/* One change, before it is written in any format. */
#pragma once

#include "base/bytes.h"

enum op { OP_NEW, OP_CHANGED, OP_DELETED, OP_IDENTICAL, OP_COUNT };

/* By op; ends in NULL. */
extern const char *const op_names[];

/* The first four are compact JSON objects with canonical numbers, each followed by
 * BUFFER_SLACK_BYTES that can be read. A member with no bytes is absent. */
struct event {
    enum op op;
    struct bytes key; /* absent with --no-key */
    struct bytes before;
    struct bytes after;
    struct bytes diff;     /* {"pay":{"from":10,"to":12}} */
    struct bytes hash;     /* raw; the last stored one for a delete */
    struct bytes hop_hash; /* raw */
};
