#include "apply/edits.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "json/write.h"

struct roster_slot {
    char digest[EDIT_ID_BYTES];
    size_t number; /* plus one; 0 in a free slot */
};

static struct roster_slot *roster_find(const struct roster *roster, const char *digest)
{
    size_t at = bytes_get_be64(digest) & (roster->capacity - 1);
    while (roster->slots[at].number && memcmp(roster->slots[at].digest, digest, EDIT_ID_BYTES) != 0)
        at = (at + 1) & (roster->capacity - 1);
    return &roster->slots[at];
}

/* A digest that is new gets the next number. */
static size_t roster_number(struct roster *roster, const char *digest)
{
    if (2 * roster->count >= roster->capacity) {
        struct roster old = *roster;
        roster->capacity = MAX_OF(64, 2 * old.capacity);
        roster->slots = memory_new(roster->capacity, sizeof *roster->slots);
        for (size_t i = 0; i < old.capacity; i++)
            if (old.slots[i].number)
                *roster_find(roster, old.slots[i].digest) = old.slots[i];
        free(old.slots);
    }
    struct roster_slot *slot = roster_find(roster, digest);
    if (!slot->number) {
        memcpy(slot->digest, digest, EDIT_ID_BYTES);
        slot->number = ++roster->count;
    }
    return slot->number - 1;
}

static void roster_free(struct roster *roster)
{
    free(roster->slots);
    *roster = (struct roster){0};
}

static void *allocate(struct edits *edits, size_t size)
{
    edits->size_bytes += size;
    return arena_alloc(&edits->arena, size);
}

static struct bytes copy_bytes(struct edits *edits, struct bytes bytes)
{
    edits->size_bytes += bytes.size + 8;
    return arena_copy(&edits->arena, bytes);
}

static struct value copy_value(struct edits *edits, const struct value *value)
{
    struct value copy = *value;
    if (value->kind == VALUE_TEXT || value->kind == VALUE_NUMBER) {
        copy.text = copy_bytes(edits, value_bytes(value)).data;
    } else if (value->kind == VALUE_ARRAY) {
        struct value *items = allocate(edits, value->size * sizeof *items);
        for (uint32_t i = 0; i < value->size; i++)
            items[i] = copy_value(edits, &value->items[i]);
        copy.items = items;
    } else if (value->kind == VALUE_OBJECT) {
        struct member *members = allocate(edits, value->size * sizeof *members);
        for (uint32_t i = 0; i < value->size; i++)
            members[i] = (struct member){copy_bytes(edits, value->members[i].name),
                                         copy_value(edits, &value->members[i].value)};
        copy.members = members;
    }
    return copy;
}

static size_t field_number(struct edits *edits, struct bytes name, size_t guess)
{
    if (guess < edits->field_count && bytes_equal(edits->fields[guess].name, name))
        return guess;
    char digest[EDIT_ID_BYTES];
    digest_run(DIGEST_XXH128, name, digest);
    size_t number = roster_number(&edits->names, digest);
    if (number == edits->field_count) {
        edits->fields = memory_grow(edits->fields, &edits->field_capacity, number + 1, sizeof *edits->fields);
        edits->fields[edits->field_count++] = (struct field){.name = copy_bytes(edits, name)};
    }
    return number;
}

static uint32_t member_count(const struct value *object)
{
    return object->kind == VALUE_OBJECT ? object->size : 0;
}

/* A batch has one key and one schema. */
static bool is_alike(const struct edits *edits, const struct change *change)
{
    if (member_count(&change->key) != edits->key_count || edits->field_count > LIMIT_COLUMNS ||
        (change->row_shape ? change->row_shape->id : 0) != edits->shape_id)
        return false;
    for (size_t i = 0; i < edits->key_count; i++)
        if (!bytes_equal(change->key.members[i].name, edits->fields[i].name))
            return false;
    return true;
}

static void declare(struct edits *edits, const struct shape *shape)
{
    for (size_t i = 0; shape && i < shape->columns.count; i++) {
        size_t number = field_number(edits, shape->columns.items[i].name, 0);
        edits->fields[number].declared = shape->columns.items[i].type.kind;
    }
}

static void begin(struct edits *edits, const struct change *change)
{
    edits->key_count = member_count(&change->key);
    for (size_t i = 0; i < edits->key_count; i++)
        field_number(edits, change->key.members[i].name, i);
    edits->shape_id = change->row_shape ? change->row_shape->id : 0;
    declare(edits, change->row_shape);
    declare(edits, change->key_shape);
}

static const char *copy_printable(struct edits *edits, struct bytes text)
{
    edits->text.size = 0;
    text_add_printable(&edits->text, text);
    return copy_bytes(edits, buffer_bytes(&edits->text)).data;
}

static const struct stamp *stamp_of(struct edits *edits, const struct change *change)
{
    const struct stamp *last = edits->count ? edits->items[edits->count - 1].stamp : NULL;
    if (last && last->seq == change->seq && last->ts_ms == change->ts_ms &&
        bytes_equal(bytes_of(last->stream), change->stream) &&
        bytes_equal(bytes_of(last->snapshot), change->snapshot))
        return last;
    struct stamp *stamp = allocate(edits, sizeof *stamp);
    *stamp = (struct stamp){copy_printable(edits, change->stream), copy_printable(edits, change->snapshot),
                            change->seq, change->ts_ms};
    return stamp;
}

static struct cell cell_of(struct edits *edits, size_t number, const struct value *value)
{
    if (edits->fields[number].declared == TYPE_UNKNOWN || edits->fields[number].declared == TYPE_JSON)
        edits->fields[number].kinds |= 1U << value->kind;
    return (struct cell){copy_value(edits, value), number};
}

/* A key's value stands in for the row's, which --normalize leaves as it was: a delete has only the key. */
static void copy_cells(struct edits *edits, const struct change *change, struct edit *edit)
{
    uint32_t members = member_count(&change->after);
    struct cell *cells = allocate(edits, (edits->key_count + members) * sizeof *cells);
    size_t count = 0;
    for (; count < edits->key_count; count++)
        cells[count] = cell_of(edits, count, &change->key.members[count].value);
    size_t guess = 0;
    for (uint32_t i = 0; i < members; i++) {
        const struct member *member = &change->after.members[i];
        size_t number = field_number(edits, member->name, guess);
        guess = number + 1;
        if (number >= edits->key_count && member->value.kind != VALUE_NULL)
            cells[count++] = cell_of(edits, number, &member->value);
    }
    edit->cells = cells;
    edit->cell_count = count;
}

/* `edit` has what the event does not say. */
static bool add_edit(struct edits *edits, const struct change *change, struct edit edit)
{
    if (!edits->count)
        begin(edits, change);
    else if (!is_alike(edits, change))
        return false;

    edit.op = change->op;
    edit.undated = change->undated;
    if (!edit.retried && edits->key_count) {
        edits->text.size = 0;
        json_write(&edits->text, &change->key);
        digest_run(DIGEST_XXH128, buffer_bytes(&edits->text), edit.id);
    } else if (!edit.retried) {
        digest_random(edit.id, sizeof edit.id);
    }
    if (roster_number(&edits->ids, edit.id) < edits->count)
        return false;

    edit.stamp = stamp_of(edits, change);
    edit.hash = copy_bytes(edits, change->hash);
    copy_cells(edits, change, &edit);
    edits->items = memory_grow(edits->items, &edits->capacity, edits->count + 1, sizeof edit);
    edits->items[edits->count++] = edit;
    edits->size_bytes += 2 * sizeof edit + 4 * sizeof(struct roster_slot);
    return true;
}

bool edits_add(struct edits *edits, const struct change *change, const struct origin *origin)
{
    return add_edit(edits, change, (struct edit){.origin = origin ? *origin : (struct origin){0}});
}

void edits_failure_id(const struct edit *edit, char id[EDIT_ID_BYTES])
{
    memcpy(id, edit->id, EDIT_ID_BYTES);
    if (edit->order == ORDER_LATE && !edit->retried)
        bytes_put_be64(id,
                       digest_quick((struct bytes){edit->id, EDIT_ID_BYTES}, (uint64_t)edit->stamp->ts_ms));
}

bool edits_only_delete(const struct edits *edits)
{
    for (size_t i = 0; i < edits->count; i++)
        if (edits->items[i].op != OP_DELETED)
            return false;
    return true;
}

void edits_clear(struct edits *edits)
{
    roster_free(&edits->ids);
    roster_free(&edits->names);
    arena_reset(&edits->arena);
    edits->count = edits->field_count = edits->key_count = edits->size_bytes = 0;
}

void edits_free(struct edits *edits)
{
    edits_clear(edits);
    free(edits->items);
    free(edits->fields);
    buffer_free(&edits->text);
    arena_free(&edits->arena);
}

static void write_cells(const struct edits *edits, const struct cell *cells, size_t count, struct buffer *out)
{
    buffer_add_char(out, '{');
    for (size_t i = 0; i < count; i++) {
        if (i)
            buffer_add_char(out, ',');
        json_write_text(out, edits->fields[cells[i].field].name);
        buffer_add_char(out, ':');
        json_write(out, &cells[i].value);
    }
    buffer_add_char(out, '}');
}

void edits_write(const struct edits *edits, const struct edit *edit, struct buffer *out)
{
    buffer_format(out, "{\"op\":\"%s\",\"stream\":", op_names[edit->op]);
    json_write_text(out, bytes_of(edit->stamp->stream));
    buffer_add_string(out, ",\"key\":");
    if (edits->key_count)
        write_cells(edits, edit->cells, edits->key_count, out);
    else
        buffer_add_string(out, "null");
    buffer_add_string(out, ",\"after\":");
    if (edit->op != OP_DELETED)
        write_cells(edits, edit->cells, edit->cell_count, out);
    else
        buffer_add_string(out, "null");
    buffer_add_string(out, ",\"hash\":");
    json_write_text(out, edit->hash);
    buffer_add_string(out, ",\"snapshot\":");
    json_write_text(out, bytes_of(edit->stamp->snapshot));
    if (edit->order == ORDER_LATE)
        buffer_format(out, ",\"until_ms\":%" PRId64, edit->until_ms);
    buffer_format(out, ",\"seq\":%" PRIu64 ",\"ts_ms\":%" PRId64 "}", edit->stamp->seq, edit->stamp->ts_ms);
}

static struct bytes scalar(const struct value *object, const char *name)
{
    const struct value *value = value_member(object, bytes_of(name));
    return value && (value->kind == VALUE_TEXT || value->kind == VALUE_NUMBER) ? value_bytes(value)
                                                                               : BYTES("");
}

bool edits_add_failed(struct edits *edits, const struct value *event, const char *id)
{
    const struct value *key = value_member(event, BYTES("key"));
    const struct value *after = value_member(event, BYTES("after"));
    int op = text_find(op_names, scalar(event, "op"));
    int64_t seq = 0;
    int64_t ts_ms = 0;
    if (!key || !after || op < 0 || !text_to_int64(scalar(event, "seq"), &seq) ||
        !text_to_int64(scalar(event, "ts_ms"), &ts_ms))
        return false;
    struct change change = {.op = (enum op)op,
                            .stream = scalar(event, "stream"),
                            .snapshot = scalar(event, "snapshot"),
                            .seq = (uint64_t)seq,
                            .ts_ms = ts_ms,
                            .hash = scalar(event, "hash"),
                            .key = *key,
                            .after = *after};
    struct edit edit = {.retried = true};
    memcpy(edit.id, id, sizeof edit.id);
    if (text_to_int64(scalar(event, "until_ms"), &edit.until_ms))
        edit.order = ORDER_LATE;
    return add_edit(edits, &change, edit);
}
