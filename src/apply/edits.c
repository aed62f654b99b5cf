#include "apply/edits.h"

#include <stdlib.h>

#include "base/memory.h"
#include "json/write.h"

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
    size_t number = *hash_map_add(&edits->names, name, edits->field_count);
    if (number < edits->field_count)
        return number;
    edits->fields = memory_grow(edits->fields, &edits->field_capacity, number + 1, sizeof *edits->fields);
    edits->fields[edits->field_count++] = (struct field){.name = copy_bytes(edits, name)};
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
        field_declare(&edits->fields[number], shape->columns.items[i].type);
    }
}

void edits_declare(struct edits *edits, const struct change *change)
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

static const struct snapshot_info *stamp_of(struct edits *edits, const struct change *change)
{
    const struct snapshot_info *last = edits->count ? edits->items[edits->count - 1].stamp : NULL;
    if (last && last->seq == change->seq && last->ts_ms == change->ts_ms &&
        bytes_equal(bytes_of(last->stream), change->stream) &&
        bytes_equal(bytes_of(last->snapshot), change->snapshot))
        return last;
    struct snapshot_info *stamp = allocate(edits, sizeof *stamp);
    *stamp = (struct snapshot_info){copy_printable(edits, change->stream),
                                    copy_printable(edits, change->snapshot), change->seq, change->ts_ms};
    return stamp;
}

static struct cell cell_of(struct edits *edits, size_t number, const struct value *value)
{
    field_observe(&edits->fields[number], value);
    return (struct cell){copy_value(edits, value), number};
}

/* A key column takes the key's value, not the row's. They differ under --normalize, and a delete can find
 * the row only by the key's. */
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

/* An endpoint may get several streams, whose keys are apart. */
static void copy_whole(struct edits *edits, const struct change *change, struct edit *edit)
{
    if (!edit->retried) {
        bytes_put_be64(edit->id, bytes_get_be64(edit->id) ^ digest_quick(change->stream, 0));
        edits->text.size = 0;
        edits_write_change(change, &edits->text);
        edit->json = buffer_bytes(&edits->text);
    }
    edit->json = copy_bytes(edits, edit->json);
}

bool edits_add_as(struct edits *edits, const struct change *change, struct edit edit)
{
    if (!edits->count)
        edits_declare(edits, change);
    else if (!(edits->whole_events && edit.retried) && !is_alike(edits, change))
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
    if (*hash_map_add(&edits->ids, (struct bytes){edit.id, sizeof edit.id}, edits->count) < edits->count)
        return false;

    edit.stamp = stamp_of(edits, change);
    if (edits->whole_events) {
        copy_whole(edits, change, &edit);
    } else {
        edit.hash = copy_bytes(edits, change->hash);
        copy_cells(edits, change, &edit);
    }
    edits->items = memory_grow(edits->items, &edits->capacity, edits->count + 1, sizeof edit);
    edits->items[edits->count++] = edit;
    edits->size_bytes += 2 * sizeof edit + sizeof edit.id + HASH_MAP_ENTRY_BYTES;
    return true;
}

bool edits_add(struct edits *edits, const struct change *change, const struct origin *origin)
{
    return edits_add_as(edits, change, (struct edit){.origin = origin ? *origin : (struct origin){0}});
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
    return edits->count > 0;
}

void edits_clear(struct edits *edits)
{
    hash_map_free(&edits->ids);
    hash_map_free(&edits->names);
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

int edits_compare_groups(const struct edit *a, const struct edit *b, size_t key_count)
{
    int order =
        a->order != b->order ? (int)a->order - (int)b->order : (b->op == OP_DELETED) - (a->op == OP_DELETED);
    for (size_t i = 0; !order && i < key_count; i++)
        order = (a->cells[i].value.kind == VALUE_NULL) - (b->cells[i].value.kind == VALUE_NULL);
    return order;
}

/* Within a group, edits go roughly in the order of a database's index, so that it touches fewer pages. */
static int compare_edits(const void *left, const void *right, void *key_count)
{
    const struct edit *a = left;
    const struct edit *b = right;
    int order = edits_compare_groups(a, b, *(const size_t *)key_count);
    if (order || !*(const size_t *)key_count)
        return order;
    const struct value *x = &a->cells[0].value;
    const struct value *y = &b->cells[0].value;
    if (x->kind != y->kind || (x->kind != VALUE_TEXT && x->kind != VALUE_NUMBER))
        return (int)x->kind - (int)y->kind;
    if (x->kind == VALUE_NUMBER && x->size != y->size)
        return x->size < y->size ? -1 : 1;
    return bytes_compare(value_bytes(x), value_bytes(y));
}

void edits_sort(struct edits *edits)
{
    if (edits->key_count && !edits->whole_events)
        qsort_r(edits->items, edits->count, sizeof *edits->items, compare_edits, &edits->key_count);
}
