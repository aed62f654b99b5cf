/* The events of one transaction. They share their key's columns and no key occurs twice, so the
 * database may take them in any order. A zeroed struct is empty. */
#pragma once

#include "apply/order.h"
#include "base/arena.h"
#include "base/digest.h"
#include "event/reader.h"

enum { EDIT_ID_BYTES = 16 };

/* A column as events name it. */
struct field {
    struct bytes name;
    enum type_kind declared; /* by a schema, or TYPE_UNKNOWN */
    unsigned kinds;          /* of values that no schema types, or only as JSON, as 1 << enum value_kind */
};

struct cell {
    struct value value;
    size_t field;
};

/* What a snapshot's events share. The texts are printable and terminated. */
struct stamp {
    const char *stream, *snapshot;
    uint64_t seq;
    int64_t ts_ms;
};

struct edit {
    enum op op;
    char id[EDIT_ID_BYTES]; /* a digest of the key; random if there is none */
    const struct stamp *stamp;
    struct bytes hash;
    const struct cell *cells; /* the key's come first, in the order of the fields */
    size_t cell_count;
    struct origin origin; /* in a topic */
    bool undated;
    bool retried; /* it was refused before, and `id` is its failure's */
    enum order order;
    int64_t until_ms;    /* for ORDER_LATE: the time of the key's next event */
    const char *refusal; /* the database's, or NULL */
};

/* Numbers things from 0 by a 128-bit digest. */
struct roster {
    struct roster_slot *slots;
    size_t count, capacity;
};

struct edits {
    struct edit *items;
    size_t count, capacity;
    struct field *fields; /* the key's come first */
    size_t field_count, field_capacity;
    size_t key_count;
    size_t size_bytes; /* roughly what they hold in memory */

    struct roster ids, names;
    uint64_t shape_id;
    struct buffer text;
    struct arena arena;
};

/* Copies the event. False, with nothing added, if it has to wait for the next transaction, which is
 * never so for the first. `origin` is NULL for files. */
bool edits_add(struct edits *edits, const struct change *change, const struct origin *origin);

/* Adds what edits_write() wrote, under the id of its failure. False if it is something else. */
bool edits_add_failed(struct edits *edits, const struct value *event, const char *id);

/* A refused edit is kept under its key's id, so that a newer one replaces it. A late one has its own. */
void edits_failure_id(const struct edit *edit, char id[EDIT_ID_BYTES]);

bool edits_only_delete(const struct edits *edits);
void edits_clear(struct edits *edits);
void edits_free(struct edits *edits);

/* Appends the edit as a json event. */
void edits_write(const struct edits *edits, const struct edit *edit, struct buffer *out);
