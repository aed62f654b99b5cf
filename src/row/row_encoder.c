#include "row/row_encoder.h"

#include <stdlib.h>

#include "base/hints.h"
#include "base/memory.h"
#include "row/delta.h"
#include "row/editor.h"
#include "row/row_hash.h"
#include "row/watermark.h"
#include "json/write.h"

enum { LAYOUTS_KEPT = 32, LAYOUT_SLOTS_KEPT = 32768 };

struct row_encoder {
    struct editor editor;
    struct row_hasher *hasher;
    struct layout *layouts[LAYOUTS_KEPT]; /* the most recently used first */

    /* The last row, at each stage. */
    struct row row;
    const struct value *read, *published, *compared;
};

struct row_encoder *row_encoder_new(const struct compiled_rules *compiled, struct schema_inference *inference)
{
    struct row_encoder *self = memory_new(1, sizeof *self);
    self->editor = (struct editor){.compiled = compiled, .inference = inference};
    self->hasher = row_hasher_new(compiled->given->hash);
    return self;
}

void row_encoder_free(struct row_encoder *self)
{
    if (!self)
        return;
    for (size_t i = 0; i < LAYOUTS_KEPT; i++)
        layout_free(self->layouts[i], self->editor.inference);
    row_hasher_free(self->hasher);
    editor_free(&self->editor);
    free(self);
}

OUT_OF_LINE static struct layout *switch_layout(struct row_encoder *self, const struct shape *shape,
                                                uint64_t address)
{
    size_t at = 0, slots = 0;
    while (at + 1 < LAYOUTS_KEPT && slots < LAYOUT_SLOTS_KEPT && self->layouts[at] &&
           self->layouts[at]->shape_id != shape->id)
        slots += self->layouts[at++]->slot_count;
    struct layout *layout = self->layouts[at];
    if (!layout || layout->shape_id != shape->id) {
        layout_free(layout, self->editor.inference);
        layout = layout_new(self->editor.compiled, shape, self->editor.inference, address);
    }
    memmove(self->layouts + 1, self->layouts, at * sizeof(void *));
    return self->layouts[0] = layout;
}

static struct layout *use_layout(struct row_encoder *self, const struct shape *shape, uint64_t address)
{
    struct layout *last = self->layouts[0];
    return last && last->shape_id == shape->id ? last : switch_layout(self, shape, address);
}

void row_encoder_meet(struct row_encoder *self, const struct shape *shape, uint64_t address)
{
    use_layout(self, shape, address);
}

INLINE bool write_key(struct row_encoder *self, const struct layout *layout, struct buffer *text,
                      struct encoded_row *out, struct error *err)
{
    const struct steps *steps = &layout->steps[RULE_KEY];
    if (!steps->count)
        return true;
    size_t start = text->size;
    out->lacks_key = true;
    for (const struct step *step = steps->items; step < steps->items + steps->count; step++) {
        const struct value *part = editor_pick(&self->editor, step, self->read);
        struct value edited;
        if (RARELY(layout->edits_values || part->kind >= VALUE_ARRAY)) {
            edited = editor_key_part(&self->editor, step, part);
            part = &edited;
        }
        out->lacks_key &= part->kind == VALUE_NULL;
        json_write_labelled(text, step->rule->label, part);
    }
    buffer_add_char(text, '}');
    struct bytes key = bytes_from(buffer_bytes(text), start);
    if (out->lacks_key)
        return error_set(err, ERROR_INPUT, "the row has no key: %.*s", BYTES_ARGS(key));
    if (key.size > LIMIT_KEY_BYTES)
        return error_set(err, ERROR_INPUT, "the key takes %zu bytes, past the limit of 8 KiB", key.size);
    out->key = key;
    return true;
}

/* For up to 8 bytes of a padded cell. */
static bool has_mark(const struct value *number)
{
    uint64_t word;
    memcpy(&word, number->text, sizeof word);
    /* Of a number's characters, only the point and the minus lack this bit. */
    return ~le64toh(word) << (64 - 8 * number->size) & 0x1010101010101010;
}

OUT_OF_LINE static void see_value(struct watch *watch, const struct value *value, bool padded)
{
    watch->value_stats->kinds |= 1U << value->kind;
    if (value->kind == VALUE_NUMBER) {
        inference_see_number(watch->value_stats, value_bytes(value));
        watch->whole_bytes = padded ? MIN_OF(watch->value_stats->whole_digits, sizeof(uint64_t)) : 0;
    } else if (watch->is_timestamp && value->kind == VALUE_TEXT) {
        inference_see_timestamp(watch->value_stats, value_bytes(value));
    } else {
        watch->dull_kinds |= 1U << value->kind;
    }
}

static void watch_types(const struct layout *layout, const struct value *slots)
{
    for (struct watch *watch = layout->watched, *end = watch + layout->watched_count; watch < end; watch++) {
        const struct value *value = &slots[watch->slot];
        if (RARELY(!(watch->dull_kinds >> value->kind & 1)) &&
            RARELY(value->kind != VALUE_NUMBER || value->size > watch->whole_bytes || has_mark(value)))
            see_value(watch, value, layout->padded);
    }
}

static struct layout *start_row(struct row_encoder *self, const struct row *row, uint64_t address,
                                struct encoded_row *out)
{
    out->key = (struct bytes){0};
    out->lacks_key = false;
    if (self->editor.arena.used)
        arena_reset(&self->editor.arena);
    self->row.cells = row->cells;
    self->row.order = row->order;
    self->row.order_count = row->order_count;
    return use_layout(self, row->shape, address);
}

bool row_encoder_encode(struct row_encoder *self, const struct row *row, uint64_t address,
                        struct buffer *text, struct encoded_row *out, struct error *err)
{
    struct editor *editor = &self->editor;
    struct layout *layout = start_row(self, row, address, out);
    self->read = self->published = self->compared = row->cells;
    if (RARELY(layout->edits_values)) {
        if (!editor_read(editor, layout, row->cells, layout->cell_count, &self->read, err)) {
            struct error unused;
            if (self->read)
                write_key(self, layout, text, out, &unused);
            return false;
        }
        self->published = editor_publish(editor, layout, self->read);
        self->compared = editor_compare(editor, layout, self->published);
    }
    if (!write_key(self, layout, text, out, err))
        return false;
    if (layout->steps[RULE_WATERMARK].count) {
        const struct step *step = layout->steps[RULE_WATERMARK].items;
        out->watermark = *editor_pick(editor, step, self->read);
        if (!watermark_read(&out->watermark, &layout->convert, &editor->arena, err))
            return error_wrap(err, "column %s", step->rule->name.whole.data);
    }
    for (size_t i = 0; i < layout->steps[RULE_HOP].count; i++)
        editor_pick(editor, &layout->steps[RULE_HOP].items[i], self->read); /* notes that the field exists */
    layout->rows++;
    watch_types(layout, self->published);
    size_t start = text->size;
    row_hasher_encode(self->hasher, layout, self->compared, &editor->arena, text);
    out->encoded = bytes_from(buffer_bytes(text), start);
    out->key.data = out->encoded.data - out->key.size; /* the buffer may have moved */
    return true;
}

void row_encoder_bad_row(struct row_encoder *self, const struct row *row, uint64_t address,
                         struct buffer *text, struct encoded_row *out)
{
    *out = (struct encoded_row){0};
    if (!row->trusted)
        return;
    const struct layout *layout = start_row(self, row, address, out);
    const struct steps *key = &layout->steps[RULE_KEY];
    size_t trusted = MIN_OF(row->trusted, layout->cell_count);
    for (size_t i = 0; i < key->count; i++) {
        int last = MAX_OF(key->items[i].exact, key->items[i].head);
        if (last == NO_SLOT || last >= (int)trusted)
            return;
    }
    struct error unused;
    editor_read(&self->editor, layout, row->cells, trusted, &self->read, &unused);
    if (self->read)
        write_key(self, layout, text, out, &unused);
    out->lacks_key = false;
}

static void write_slot(const struct slot *slot, const struct value *value, bool is_optional,
                       struct buffer *out)
{
    if (!slot->published || (value->kind == VALUE_NULL && (is_optional || slot->published_in_part)))
        return;
    json_write_labelled(out, slot->label, value);
}

void row_encoder_write_row(struct row_encoder *self, struct buffer *out)
{
    const struct layout *layout = self->layouts[0];
    const uint32_t *order = self->row.order;
    size_t start = out->size, count = order ? self->row.order_count : layout->cell_count;
    for (size_t i = 0; i < count; i++) {
        size_t slot = order ? order[i] : i;
        write_slot(&layout->slots[slot], &self->published[slot], false, out);
    }
    for (size_t slot = layout->cell_count; slot < layout->slot_count; slot++)
        write_slot(&layout->slots[slot], &self->published[slot], true, out);
    if (out->size == start)
        buffer_add_char(out, ',');
    out->data[start] = '{'; /* over the first label's comma */
    buffer_add_char(out, '}');
}

void row_encoder_write_hop_hash(struct row_encoder *self, struct buffer *out)
{
    const struct layout *layout = self->layouts[0];
    const struct hop_rules *hop = &self->editor.compiled->given->hop;
    struct buffer *text = &self->editor.scratch;
    bool any = false;
    buffer_set(text, bytes_of(hop->prefix));
    for (size_t i = 0; i < layout->steps[RULE_HOP].count; i++) {
        const struct step *step = &layout->steps[RULE_HOP].items[i];
        /* Hop sees a field as it was written, before any --type. */
        bool is_cell = step->head == NO_SLOT && step->exact < (int)layout->cell_count;
        const struct value *value = editor_pick(&self->editor, step, is_cell ? self->row.cells : self->read);
        if (value->kind == VALUE_NULL)
            continue;
        if (any)
            buffer_add_bytes(text, bytes_of(hop->separator));
        any = true;
        if (value->kind == VALUE_TEXT)
            buffer_add_bytes(text, value_bytes(value));
        else if (value->kind <= VALUE_TRUE)
            buffer_add_char(text, value->kind == VALUE_TRUE ? 'Y' : 'N');
        else
            json_write(text, value);
    }
    buffer_add_bytes(text, bytes_of(hop->suffix));
    digest_run(hop->hash, buffer_bytes(text), buffer_reserve(out, DIGEST_MAX_BYTES));
    out->size += digest_size(hop->hash);
}

bool row_encoder_write_diff(struct row_encoder *self, struct bytes before, struct buffer *out,
                            struct error *err)
{
    return delta_write(&self->editor, self->layouts[0], before, self->published, self->compared, out, err);
}
