/* The events of one commit. They share their key's columns and no key occurs twice, so the
 * target may take them in any order. A zeroed struct is empty. */
#pragma once

#include "apply/field.h"
#include "apply/order.h"
#include "base/arena.h"
#include "base/digest.h"
#include "base/hash_map.h"
#include "event/reader.h"

enum { EDIT_ID_BYTES = 16 };

struct cell {
    struct value value;
    size_t field;
};

/* What a snapshot's events share. The texts are printable and terminated. */
struct snapshot_info {
    const char *stream, *snapshot;
    uint64_t seq;
    int64_t ts_ms;
};

struct edit {
    enum op op;
    char id[EDIT_ID_BYTES]; /* a digest of the key; random if there is none */
    const struct snapshot_info *stamp;
    struct bytes hash;
    const struct cell *cells; /* the key's come first, in the order of the fields */
    size_t cell_count;
    struct bytes json;    /* of a whole event, which has no cells */
    struct origin origin; /* in a topic */
    bool undated;
    bool retried; /* it was refused before, and `id` is its failure's */
    enum order order;
    int64_t until_ms;    /* for ORDER_LATE: the time of the key's next event */
    const char *refusal; /* the target's reason, or NULL */
};

struct edits {
    bool whole_events; /* set it first to keep each event as JSON, in the order of the input */
    struct edit *items;
    size_t count, capacity;
    struct field *fields; /* the key's come first */
    size_t field_count, field_capacity;
    size_t key_count;
    size_t size_bytes; /* roughly what they hold in memory */

    struct hash_map ids;   /* the set of the items' ids */
    struct hash_map names; /* a field's name, to its index */
    uint64_t shape_id;
    struct buffer text;
    struct arena arena;
};

/* Gives an empty batch the fields of an event's key and schema. */
void edits_declare(struct edits *edits, const struct change *change);

/* Copies the event. False, with nothing added, if it has to wait for the next commit, which is
 * never so for the first. `origin` is NULL for files. */
bool edits_add(struct edits *edits, const struct change *change, const struct origin *origin);

/* The same, where `edit` has the members that the event does not give. */
bool edits_add_as(struct edits *edits, const struct change *change, struct edit edit);

/* Adds what edits_write() wrote, given as text and as parsed, under the id of its failure. False if it is
 * something else. */
bool edits_add_failed(struct edits *edits, struct bytes json, const struct value *event, const char *id);

/* A refused edit is kept under its key's id, so that a newer one replaces it. A late one has its own. */
void edits_failure_id(const struct edit *edit, char id[EDIT_ID_BYTES]);

/* Sorts into groups, and each group by key. Groups go by `order`, then deletes first, then by which parts
 * of the key are null. */
void edits_sort(struct edits *edits);
int edits_compare_groups(const struct edit *a, const struct edit *b, size_t key_count);

bool edits_only_delete(const struct edits *edits);
void edits_clear(struct edits *edits);
void edits_free(struct edits *edits);

/* Appends the change as a json event, with every member. */
void edits_write_change(const struct change *change, struct buffer *out);

/* Appends the edit as a json event. */
void edits_write(const struct edits *edits, const struct edit *edit, struct buffer *out);
