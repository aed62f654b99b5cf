/* The value of the header snapcdc.masked, by which `send` tells `run` what it has masked:
 *
 *   {"key":"CHECK VALUE","columns":{"email":"hash","contacts[].phone":"redact"}}
 *
 * Columns have the names that they have in the record. `key` is there only if some are hashed. */
#pragma once

#include "row/compiled_rules.h"

struct masked_column {
    struct bytes name; /* after the reader's --flatten and --rename */
    enum mask_method method;
};

/* A zeroed struct says that nothing is masked. */
struct mask_header {
    struct masked_column *columns;
    size_t count;
    struct arena arena;
};

/* Appends the header for rules that passed rules_check(), or nothing if they have no mask. */
void mask_header_write(const struct rules *rules, struct buffer *out);

/* Fails if these rules cannot use rows that are so masked: ERROR_INPUT for another key or method, and
 * ERROR_USAGE if an option needs the clear values. The caller frees *out, even on failure. */
bool mask_header_read(struct bytes text, const struct compiled_rules *compiled, struct mask_header *out,
                      struct error *err);
void mask_header_free(struct mask_header *header);

/* The masked column that is `name` or holds it, or NULL. */
const struct masked_column *mask_header_find(const struct mask_header *header, struct bytes name);

/* Appends the names that a column or path can have before --rename, without escapes. */
void mask_input_names(const struct compiled_rules *compiled, struct bytes name, struct strings *out);
