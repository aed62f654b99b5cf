/* What a stream remembers of one scope.
 *
 * It is an entry of its own under SCOPE_RECORDS, so that it is stored, published, restored and backed up
 * like any other, and a stream's metadata does not grow with its scopes. A plan stores its records before it
 * changes any key. So a record describes its scope only if that plan was finished; see scopes_meta.h. */
#pragma once

#include "diff/plan.h"

struct scope_snapshot {
    char *id; /* NULL if there is none */
    struct snapshot_time time;
    int64_t began_ms; /* the timestamp of its first record, if it came from a topic; or 0 */
};

/* It owns what it points to. Zeroed, it is a scope with no history. */
struct scope_record {
    struct state_checksum state; /* of the scope's entries */

    /* Of its last published snapshot. */
    struct scope_snapshot applied;
    uint64_t seq;
    enum reset reset; /* that it took */
    json_t *masks;    /* its settings, with only the member "mask" */

    /* Of the one before, for when the last has to be planned again. */
    uint64_t previous_seq;
    json_t *previous_masks;

    /* These count only while the stream has a hold with this id. */
    uint64_t hold_id;
    struct scope_snapshot held;
    uint64_t hold_digest; /* what an approval is given for; see scope_result_digest() */

    bool is_stored;
    uint64_t stored_checksum; /* entry_checksum() of the record as it was read */
};

/* The scope in the positions of its entries. `name` is as in struct encoded_row.
 * It comes from SHA-256, since two scopes with one id would delete each other's keys. */
uint64_t scope_id(struct bytes name);

/* Looks it up, which moves the cursor. *out is zeroed if there is none. */
bool scope_record_find(struct cursor *cursor, struct bytes name, struct scope_record *out, struct error *err);

/* Reads an entry of SCOPE_RECORDS, whose key is the scope's name. */
bool scope_record_from_entry(const struct entry *entry, struct scope_record *out, struct error *err);

/* The plan item that stores it. The item borrows from `name` and `text`. */
struct plan_item scope_record_item(struct bytes name, const struct scope_record *record, struct buffer *text);

/* The masks that every entry of the scope has had, before the snapshot with this seq. Borrowed, or NULL. */
json_t *scope_record_masks(const struct scope_record *record, const struct scopes_meta *scopes, uint64_t seq);

void scope_record_free(struct scope_record *record);
