/* What the rules mean for one shape, worked out once so that no name is looked up for a row.
 *
 * A row's values sit in slots: first its cells, then an extra slot for each
 * column that --rename lifts out of an object or merges with another. */
#pragma once

#include "base/hash_map.h"
#include "row/compiled_rules.h"
#include "row/row.h"
#include "row/schema_inference.h"

enum { NO_SLOT = -1 };

/* A rule and the slots of its column. `exact` has the rule's whole name, and `head` the first part of it as a
 * path. A row's value in `exact` is used if it is not null.  Either may be NO_SLOT. */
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
    bool masked;                      /* in whole or in part */
    struct inferred_column *inferred; /* or NULL */
};

/* A slot whose type is inferred from its values. */
struct type_probe {
    uint32_t slot;
    bool is_timestamp;
    unsigned settled_kinds; /* 1 << value_kind, for kinds whose further values cannot change the type */
    uint32_t whole_bytes;   /* a whole number of up to this many bytes cannot change it either */
    struct value_stats *value_stats;
};

struct layout {
    uint64_t shape_id;
    size_t cell_count, slot_count;
    struct slot *slots;
    struct hash_map index; /* a name, to its slot */

    /* Under RULE_RENAME are the moves. Every rule that reads a value, such as a key, has a step;
     * one that changes values has one only if it has work to do in each row. */
    struct steps steps[RULE_COUNT];
    bool edits_values;
    struct error *refusal; /* why no row of this shape may be used, or NULL */

    uint32_t *compared; /* slots, in order of their names */
    size_t compared_count;
    struct type_probe *probes; /* slots whose type is found from their values */
    size_t probe_count;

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

/* The cell of an input column, by the shape's own rule for letter case; or NO_SLOT. */
int layout_find_cell(const struct shape *shape, struct bytes name);
