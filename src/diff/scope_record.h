/* What a stream remembers of one scope.
 *
 * It is an entry of its own under SCOPE_RECORDS, so that it is stored, published, restored and backed up
 * like any other, and a stream's metadata does not grow with its scopes. */
#pragma once

#include "diff/plan.h"

/* It owns what it points to. Zeroed, it is a scope with no history. */
struct scope_record {
    struct state_checksum state; /* of the scope's entries */
    uint64_t seq;                /* of its last published snapshot */
    char *snapshot;
    struct snapshot_time time;
    json_t *hold; /* or NULL */

    bool is_stored;
    uint64_t stored_checksum; /* entry_checksum() of the record as it was read */
};

/* The scope in the positions of its entries. `name` is its columns and values as a canonical JSON object.
 * It comes from SHA-256, since two scopes with one id would delete each other's keys. */
uint64_t scope_id(struct bytes name);

/* Looks it up, which moves the cursor. *out is zeroed if there is none. */
bool scope_record_find(struct cursor *cursor, struct bytes name, struct scope_record *out, struct error *err);

/* Reads an entry of SCOPE_RECORDS, whose key is the scope's name. */
bool scope_record_from_entry(const struct entry *entry, struct scope_record *out, struct error *err);

/* The plan item that stores it. The item borrows from `name` and `text`. */
struct plan_item scope_record_item(struct bytes name, const struct scope_record *record, struct buffer *text);

void scope_record_free(struct scope_record *record);
