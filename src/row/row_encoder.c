#include "row/row_encoder.h"

#include <stdlib.h>

#include "base/hints.h"
#include "base/memory.h"
#include "row/content_key.h"
#include "row/covers.h"
#include "row/delta.h"
#include "row/editor.h"
#include "row/flatten.h"
#include "row/rank.h"
#include "row/row_hash.h"
#include "row/watermark.h"
#include "row/window.h"
#include "json/write.h"

enum { LAYOUTS_KEPT = 32, LAYOUT_SLOTS_KEPT = 32768 };

struct row_encoder {
    struct editor editor;
    struct row_hasher *hasher;
    struct flattener *flattener; /* or NULL */
    struct filter *filter;       /* opened for the first row */
    struct filler *filler;       /* or NULL */
    struct buffer scope, window;
    bool filters_or_masks, has_parts;
    struct layout *layouts[LAYOUTS_KEPT]; /* the most recently used first */

    /* The last row, at each stage. */
    struct row row;
    const struct value *typed; /* not yet masked */
    const struct value *read;  /* masked; NULL if the row failed before that */
    const struct value *published, *compared;
};

struct row_encoder *row_encoder_new(const struct compiled_rules *compiled, struct schema_inference *inference)
{
    struct row_encoder *self = memory_new(1, sizeof *self);
    self->editor = (struct editor){.compiled = compiled, .inference = inference};
    self->hasher = row_hasher_new(compiled->given->hash);
    self->filters_or_masks = compiled->given->where || rules_have_masks(compiled->given);
    if (compiled_rules_count(compiled, RULE_FLATTEN))
        self->flattener = flattener_new(compiled, inference);
    if (compiled->covered_values)
        self->filler = filler_new(compiled);
    self->has_parts = compiled->given->scope.count || compiled->given->window;
    return self;
}

void row_encoder_free(struct row_encoder *self)
{
    if (!self)
        return;
    for (size_t i = 0; i < LAYOUTS_KEPT; i++)
        layout_free(self->layouts[i], self->editor.inference);
    row_hasher_free(self->hasher);
    flattener_free(self->flattener);
    filler_free(self->filler);
    buffer_free(&self->scope);
    buffer_free(&self->window);
    filter_close(self->filter);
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
    if (self->flattener)
        shape = flattener_shape(self->flattener, shape);
    use_layout(self, self->filler ? filler_shape(self->filler, shape) : shape, address);
}

/* Values are written as text, so that the 7 of a JSON row, of a CSV row and of --covers name one scope. */
static bool write_scope(struct row_encoder *self, const struct layout *layout, struct encoded_row *out,
                        struct error *err)
{
    const struct steps *steps = &layout->steps[RULE_SCOPE];
    struct buffer *spelt = &self->editor.scratch;
    if (!steps->count)
        return true;
    self->scope.size = 0;
    for (const struct step *step = steps->items; step < steps->items + steps->count; step++) {
        struct value part =
            editor_key_part(&self->editor, step, editor_pick(&self->editor, step, self->read));
        if (part.kind != VALUE_NULL && part.kind != VALUE_TEXT) {
            spelt->size = 0;
            json_write(spelt, &part);
            part = value_of(VALUE_TEXT, buffer_bytes(spelt));
        }
        json_write_prefixed(&self->scope, step->rule->label, &part);
    }
    buffer_add_char(&self->scope, '}');
    if (self->scope.size > LIMIT_SCOPE_BYTES)
        return error_set(err, ERROR_INPUT, "the scope takes %zu bytes, past the limit of 1 KiB",
                         self->scope.size);
    out->scope = buffer_bytes(&self->scope);
    return true;
}

static bool write_window(struct row_encoder *self, const struct layout *layout, struct encoded_row *out,
                         struct error *err)
{
    const struct step *step = layout->steps[RULE_WINDOW].items;
    if (!layout->steps[RULE_WINDOW].count)
        return true;
    self->window.size = 0;
    if (!window_write(self->editor.compiled->given->window, editor_pick(&self->editor, step, self->read),
                      &layout->convert, &self->editor.arena, &self->window, err))
        return error_wrap(err, "column %s", step->rule->name.whole.data);
    out->window = buffer_bytes(&self->window);
    return true;
}

void row_encoder_count(struct row_encoder *self, const struct shape *shape, uint64_t address, uint64_t rows)
{
    row_encoder_meet(self, shape, address);
    self->layouts[0]->rows += rows;
}

INLINE bool write_key(struct row_encoder *self, const struct layout *layout, struct buffer *text,
                      struct encoded_row *out, struct error *err)
{
    const struct steps *steps = &layout->steps[RULE_KEY];
    if (!steps->count)
        return write_scope(self, layout, out, err);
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
        json_write_prefixed(text, step->rule->label, part);
    }
    buffer_add_char(text, '}');
    struct bytes key = bytes_from(buffer_bytes(text), start);
    if (out->lacks_key)
        return error_set(err, ERROR_INPUT, "the row has no key: %.*s", BYTES_ARGS(key));
    if (key.size > LIMIT_KEY_BYTES)
        return error_set(err, ERROR_INPUT, "the key takes %zu bytes, past the limit of 8 KiB", key.size);
    if (RARELY(self->has_parts) && !write_scope(self, layout, out, err))
        return false;
    out->key = key;
    return true;
}

/* For a number of up to 8 bytes in a padded cell. */
static bool has_point_or_minus(const struct value *number)
{
    uint64_t word;
    memcpy(&word, number->text, sizeof word);
    /* Of a number's characters, only the point and the minus lack this bit. */
    return ~le64toh(word) << (64 - 8 * number->size) & 0x1010101010101010;
}

OUT_OF_LINE static void infer_from_value(struct type_probe *probe, const struct value *value, bool padded)
{
    probe->value_stats->kinds |= 1U << value->kind;
    if (value->kind == VALUE_NUMBER) {
        inference_see_number(probe->value_stats, value_bytes(value));
        probe->whole_bytes = padded ? MIN_OF(probe->value_stats->whole_digits, sizeof(uint64_t)) : 0;
    } else if (probe->is_timestamp && value->kind == VALUE_TEXT) {
        inference_see_timestamp(probe->value_stats, value_bytes(value));
    } else {
        probe->settled_kinds |= 1U << value->kind;
    }
}

static void infer_types(const struct layout *layout, const struct value *slots)
{
    for (struct type_probe *probe = layout->probes, *end = probe + layout->probe_count; probe < end;
         probe++) {
        const struct value *value = &slots[probe->slot];
        if (RARELY(!(probe->settled_kinds >> value->kind & 1)) &&
            RARELY(value->kind != VALUE_NUMBER || value->size > probe->whole_bytes ||
                   has_point_or_minus(value)))
            infer_from_value(probe, value, layout->padded);
    }
}

static struct layout *start_row(struct row_encoder *self, const struct row *row, uint64_t address)
{
    self->row.cells = row->cells;
    self->row.order = row->order;
    self->row.order_count = row->order_count;
    return use_layout(self, row->shape, address);
}

static void forget_row(struct row_encoder *self, struct encoded_row *out)
{
    out->key = (struct bytes){0};
    out->scope.size = out->window.size = 0;
    out->lacks_key = out->is_filtered_out = out->rejects_snapshot = false;
    self->read = NULL;
    if (self->editor.arena.used)
        arena_reset(&self->editor.arena);
}

static bool apply_filter(struct row_encoder *self, const struct layout *layout, struct encoded_row *out,
                         struct error *err)
{
    const struct steps *steps = &layout->steps[RULE_WHERE];
    bool keeps = true;
    if (!self->filter && !filter_open(&self->editor.compiled->filter, &self->filter, err)) {
        out->rejects_snapshot = true;
        return false;
    }
    for (size_t i = 0; i < steps->count; i++)
        filter_bind(self->filter, i, editor_pick(&self->editor, &steps->items[i], self->typed),
                    &self->editor.arena);
    if (!filter_run(self->filter, &keeps, err)) {
        out->rejects_snapshot = err->kind != ERROR_INPUT;
        return false;
    }
    out->is_filtered_out = !keeps;
    return true;
}

/* With a cell missing from the middle, a masked value would stand in another column. */
static bool refuse_short_row(struct error *err)
{
    error_set(err, ERROR_INPUT,
              "the row has fewer cells than the header, so --mask cannot tell which is which");
    return error_hint(err, "export every cell, empty ones too, or pass --bad-rows skip");
}

/* Takes a row through every rule that changes or filters it. A bad row still gets its key, if it has one. */
OUT_OF_LINE static bool edit_row(struct row_encoder *self, const struct layout *layout, bool was_short,
                                 struct buffer *text, struct encoded_row *out, struct error *err)
{
    struct editor *editor = &self->editor;
    const struct rules *rules = editor->compiled->given;
    struct typed_row typed = {.slots = self->row.cells};
    struct error later;
    self->read = NULL;
    if (layout->refusal) {
        *err = *layout->refusal;
        out->rejects_snapshot = true;
        return false;
    }
    if (was_short && rules_have_masks(rules))
        return refuse_short_row(err);
    bool ok = !layout->edits_values ||
              editor_read(editor, layout, self->row.cells, layout->cell_count, &typed, err);
    if (!typed.slots)
        return false;
    self->typed = typed.slots;
    if (rules->where && !typed.filter_is_bad)
        ok = apply_filter(self, layout, out, ok ? err : &later) && ok;
    /* A value that does not read as its type is no fault in a row that is not wanted. */
    if (out->is_filtered_out) {
        if (rules->scope.count && !typed.key_is_bad) {
            self->read = editor_mask(editor, layout, self->typed);
            write_scope(self, layout, out, &later);
        }
        return true;
    }
    if (!layout->edits_values) {
        self->read = self->typed;
        return ok;
    }
    self->read = editor_mask(editor, layout, self->typed);
    self->published = editor_publish(editor, layout, self->read);
    if (!ok && !typed.key_is_bad)
        write_key(self, layout, text, out, &later);
    if (ok)
        self->compared = editor_compare(editor, layout, self->published);
    return ok;
}

bool row_encoder_encode(struct row_encoder *self, const struct row *row, uint64_t address,
                        struct buffer *text, struct encoded_row *out, struct error *err)
{
    struct editor *editor = &self->editor;
    bool was_short = row->was_short;
    forget_row(self, out);
    if (RARELY(self->flattener) &&
        !flattener_apply(self->flattener, &row, editor_parser(editor), &editor->arena, err))
        return false;
    if (RARELY(self->filler))
        row = filler_apply(self->filler, row, row->shape->columns.count);
    struct layout *layout = start_row(self, row, address);
    self->typed = self->read = self->published = self->compared = row->cells;
    if (RARELY(layout->edits_values || layout->refusal || self->filters_or_masks)) {
        if (!edit_row(self, layout, was_short, text, out, err))
            return false;
        if (out->is_filtered_out)
            return true;
    }
    if (!write_key(self, layout, text, out, err) ||
        (RARELY(self->has_parts) && !write_window(self, layout, out, err)))
        return false;
    if (RARELY(layout->steps[RULE_DUPLICATES].count))
        editor_pick(editor, layout->steps[RULE_DUPLICATES].items, self->typed); /* notes that it exists */
    if (layout->steps[RULE_WATERMARK].count) {
        const struct step *step = layout->steps[RULE_WATERMARK].items;
        out->watermark = *editor_pick(editor, step, self->read);
        if (!watermark_read(&out->watermark, &layout->convert, &editor->arena, err))
            return error_wrap(err, "column %s", step->rule->name.whole.data);
    }
    for (size_t i = 0; i < layout->steps[RULE_HOP].count; i++)
        editor_pick(editor, &layout->steps[RULE_HOP].items[i], self->read); /* notes that the field exists */
    layout->rows++;
    infer_types(layout, self->published);
    const struct rules *rules = editor->compiled->given;
    if (RARELY(rules->key_from_content)) {
        size_t before_key = text->size;
        content_key_reserve(text, rules->hash);
        out->key.size = text->size - before_key;
    }
    size_t start = text->size;
    if (!editor->compiled->as_input || rules->key_from_content)
        row_hasher_encode(self->hasher, layout, self->compared, &editor->arena, text);
    out->encoded = bytes_from(buffer_bytes(text), start);
    out->key.data = out->encoded.data - out->key.size; /* the buffer may have moved */
    if (RARELY(rules->key_from_content))
        content_key_fill(text->data + start - out->key.size, rules->hash, out->encoded);
    return true;
}

size_t row_encoder_key_cells(struct row_encoder *self, const struct shape *shape, uint64_t address)
{
    if (self->flattener || self->filler || self->filters_or_masks || self->has_parts)
        return 0;
    const struct layout *layout = use_layout(self, shape, address);
    const struct steps *key = &layout->steps[RULE_KEY];
    size_t cells = 0;
    if (layout->edits_values || layout->refusal || layout->probe_count ||
        layout->steps[RULE_WATERMARK].count || layout->steps[RULE_DUPLICATES].count ||
        layout->steps[RULE_HOP].count)
        return 0;
    for (const struct step *step = key->items; step < key->items + key->count; step++) {
        if (step->exact == NO_SLOT || step->head != NO_SLOT)
            return 0;
        cells = MAX_OF(cells, (size_t)step->exact + 1);
    }
    return cells;
}

bool row_encoder_encode_key(struct row_encoder *self, const struct row *row, struct buffer *text)
{
    struct encoded_row encoded;
    struct error unused;
    self->read = row->cells;
    bool is_good = write_key(self, self->layouts[0], text, &encoded, &unused);
    self->layouts[0]->rows += is_good;
    return is_good;
}

void row_encoder_bad_row(struct row_encoder *self, const struct row *row, uint64_t address,
                         struct buffer *text, struct encoded_row *out)
{
    *out = (struct encoded_row){0};
    forget_row(self, out);
    if (!row->trusted)
        return;
    if (self->flattener)
        row = flattener_trusted_cells(self->flattener, row);
    if (self->filler)
        row = filler_apply(self->filler, row, MIN_OF(row->trusted, row->shape->columns.count));
    const struct layout *layout = start_row(self, row, address);
    const struct steps *key = &layout->steps[RULE_KEY];
    size_t trusted = MIN_OF(row->trusted, layout->cell_count);
    for (size_t i = 0; i < key->count; i++) {
        int last = MAX_OF(key->items[i].exact, key->items[i].head);
        if (last == NO_SLOT || last >= (int)trusted)
            return;
    }
    struct error unused;
    struct typed_row typed;
    editor_read(&self->editor, layout, row->cells, trusted, &typed, &unused);
    if (typed.slots && !typed.key_is_bad) {
        self->read = editor_mask(&self->editor, layout, typed.slots);
        write_key(self, layout, text, out, &unused);
    }
    self->read = NULL;
    out->lacks_key = false;
}

bool row_encoder_covered_scope(struct row_encoder *self, struct bytes *name, struct error *err)
{
    const struct shape no_columns = {.id = shape_new_id()};
    const struct row *row = filler_apply(self->filler, &(struct row){.shape = &no_columns}, 0);
    const struct layout *layout = start_row(self, row, 0);
    struct encoded_row encoded = {0};
    struct typed_row typed;

    if (!editor_read(&self->editor, layout, row->cells, layout->cell_count, &typed, err))
        return false;
    self->read = typed.slots;
    bool ok = write_scope(self, layout, &encoded, err);
    *name = encoded.scope;
    return ok;
}

static void write_slot(const struct slot *slot, const struct value *value, bool is_optional,
                       struct buffer *out)
{
    if (!slot->published || (value->kind == VALUE_NULL && (is_optional || slot->published_in_part)))
        return;
    json_write_prefixed(out, slot->label, value);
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

bool row_encoder_keeps_row(const struct row_encoder *self)
{
    const struct layout *layout = self->layouts[0];
    return self->editor.compiled->as_input && !self->flattener && !self->filler && !layout->edits_values &&
           layout->slot_count == layout->cell_count;
}

bool row_encoder_write_masked(struct row_encoder *self, struct buffer *out)
{
    if (self->read)
        row_encoder_write_row(self, out);
    return self->read;
}

void row_encoder_write_rank(struct row_encoder *self, struct buffer *out)
{
    const struct layout *layout = self->layouts[0];
    rank_write(editor_pick(&self->editor, layout->steps[RULE_DUPLICATES].items, self->typed),
               &layout->convert, &self->editor.arena, out);
}

void row_encoder_write_hop_hash(struct row_encoder *self, struct buffer *out)
{
    const struct layout *layout = self->layouts[0];
    const struct rules *rules = self->editor.compiled->given;
    const struct hop_rules *hop = &rules->hop;
    struct buffer *text = &self->editor.scratch;
    bool any = false;
    buffer_set(text, bytes_of(hop->prefix));
    for (size_t i = 0; i < layout->steps[RULE_HOP].count; i++) {
        const struct step *step = &layout->steps[RULE_HOP].items[i];
        /* Hop sees a field as it was written, before any --type, unless it is masked. */
        bool is_cell = step->head == NO_SLOT && step->exact != NO_SLOT &&
                       step->exact < (int)layout->cell_count && !layout->slots[step->exact].masked;
        if (step->exact != NO_SLOT && layout->slots[step->exact].moved && rules_have_masks(rules))
            continue;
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
