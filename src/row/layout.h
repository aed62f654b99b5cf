/* What the rules mean for one shape, worked out once so that a row costs no look at a name.
 *
 * A row's values sit in slots: first its cells, then an extra slot for each
 * column that --rename lifts out of an object or merges with another. */
#pragma once

#include "row/compiled_rules.h"
#include "row/row.h"
#include "row/schema_inference.h"

enum { NO_SLOT = -1 };

/* A rule and where its column is. A value in `exact` hides the path into `head`. */
struct step {
    const struct rule *rule; /* NULL for a plain move */
    int exact, head;
    int to; /* for a move */
};

struct steps {
    struct step *items;
    size_t count, capacity;
};

struct slot {
    struct bytes name;
    struct bytes label; /* `,"name":` */
    struct type type;
    bool moved; /* its value goes to an extra slot */
    bool published, compared;
    bool published_in_part, compared_in_part;
    struct inferred_column *counted; /* or NULL */
};

struct watch {
    uint32_t slot;
    bool is_timestamp;
    unsigned dull_kinds;  /* 1 << value_kind, for kinds of which another value can tell nothing new */
    uint32_t whole_bytes; /* and nor can a whole number of up to this size */
    struct value_stats *value_stats;
};

struct layout {
    uint64_t shape_id;
    size_t cell_count, slot_count;
    struct slot *slots;
    json_t *index; /* a name, to its slot */

    /* Under RULE_RENAME are the moves. Every key, watermark and Hop field has a step;
     * any other rule only if it has work to do in each row. */
    struct steps steps[RULE_COUNT];
    bool edits_values;

    uint32_t *compared; /* slots, in order of their names */
    size_t compared_count;
    struct watch *watched; /* slots whose type is found from their values */
    size_t watched_count;

    struct convert_options convert;
    bool declared, padded;
    uint64_t rows; /* not yet in the schema inference */
    struct arena arena;
};

/* Notes the shape's columns in the schema inference, if there is one, as first met at `address`. */
struct layout *layout_new(const struct compiled_rules *compiled, const struct shape *shape,
                          struct schema_inference *inference, uint64_t address);

/* Adds its rows to the schema inference. */
void layout_free(struct layout *layout, struct schema_inference *inference);

int layout_find(const struct layout *layout, struct bytes name);
