/* Types that a topic or a log keeps once it has published them.
 *
 * A decimal's scale and a time's unit are not in its bytes. A registry takes a change of either for no
 * change at all, and a consumer with the old schema reads the value wrong by a power of ten. So they are
 * pinned, in columns named by their path, and a value that a pinned type cannot hold does not fit. */
#pragma once

#include "event/formats/format.h"

/* Gives the writer's `typed` rows, nested fields included, the types that its envelope pins. */
void pinned_apply(struct writer *writer);

/* Appends the pins that hold from this snapshot on. The writer was laid out with none applied. It may ask the
 * registry, which also knows what other shards have published, and what was published before the state was
 * lost. */
bool pinned_update(struct writer *writer, struct columns *out, struct error *err);
