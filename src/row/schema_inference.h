/* The published columns that a snapshot turns out to have, and their types.
 * Each thread infers its own, and they are merged at the end. */
#pragma once

#include "base/hash_map.h"
#include "row/columns.h"
#include "json/value.h"

/* What the values of a column with no declared type look like. */
struct value_stats {
    unsigned kinds; /* 1 << value_kind */
    uint32_t whole_digits, places;
    bool past_int64;
    bool timestamps;
    uint32_t second_digits;
};

struct inferred_column {
    struct column column; /* with the type that was declared, if any */
    struct value_stats value_stats;
    uint64_t declared_rows; /* rows whose header or schema has it */
    uint64_t first_address; /* of the first row that had it, to order columns by */
    size_t first_slot;
};

/* A zeroed struct is empty. */
struct schema_inference {
    struct inferred_column **columns;
    size_t count, capacity;
    struct hash_map index;  /* a name, to its place in `columns` */
    uint64_t declared_rows; /* rows that had a header or schema */
    bool *rule_seen;        /* by index of a rule: some header, schema or row has its column */
    bool *rule_missed;      /* likewise, for --mask and --where: some header or schema lacks it */
};

/* Finds or adds a column, widening its type. The result lives as long as the schema inference. */
struct inferred_column *inference_note(struct schema_inference *inference, const struct column *column,
                                       uint64_t address, size_t slot);

/* NULL if there is none. */
struct inferred_column *inference_find(const struct schema_inference *inference, struct bytes name);

/* Whether values must tell what the type is: --type number and timestamp leave the details to them. */
bool inference_is_open(struct type type);

void inference_see_number(struct value_stats *value_stats, struct bytes number);
void inference_see_timestamp(struct value_stats *value_stats, struct bytes text);

/* Allocates `rule_seen` and `rule_missed`, unless that is done. */
void inference_track_rules(struct schema_inference *inference, size_t rule_count);

void inference_merge(struct schema_inference *into, const struct schema_inference *from, size_t rule_count);

/* Appends the columns in order of appearance. One that some header or schema lacks is not `declared`. */
void inference_columns(const struct schema_inference *inference, struct columns *out);

/* Keeps only which rules have found their columns. */
void inference_forget_columns(struct schema_inference *inference);
void inference_free(struct schema_inference *inference);
