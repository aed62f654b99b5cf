/* The published columns that a snapshot turns out to have, and their types.
 * Each thread keeps a census, and they are merged at the end. */
#pragma once

#include "row/columns.h"
#include "json/value.h"

/* What the values of a column with no declared type look like. */
struct sightings {
    unsigned kinds; /* 1 << value_kind */
    uint32_t whole_digits, places;
    bool past_int64;
    bool timestamps;
    uint32_t second_digits;
};

struct census_column {
    struct column column; /* with the type that was declared, if any */
    struct sightings sightings;
    uint64_t declared_rows; /* rows whose header or schema has it */
    uint64_t first_address; /* of the first row that had it, to order columns by */
    size_t first_slot;
};

/* A zeroed struct is empty. */
struct census {
    struct census_column **columns;
    size_t count, capacity;
    json_t *index;
    uint64_t declared_rows; /* rows that had a header or schema */
    bool *rule_seen;        /* by rule of the scheme: some header, schema or row has its column */
};

/* Finds or adds a column, widening its type. The result lives as long as the census. */
struct census_column *census_note(struct census *census, const struct column *column, uint64_t address,
                                  size_t slot);

/* NULL if there is none. */
struct census_column *census_find(const struct census *census, struct bytes name);

/* Whether values must tell what the type is: --type number and timestamp leave the details to them. */
bool census_is_open(struct type type);

void census_see_number(struct sightings *sightings, struct bytes number);
void census_see_timestamp(struct sightings *sightings, struct bytes text);

void census_merge(struct census *into, const struct census *from, size_t rule_count);

/* Appends the columns in order of appearance. One that some header or schema lacks is not `declared`. */
void census_columns(const struct census *census, struct columns *out);
void census_free(struct census *census);
