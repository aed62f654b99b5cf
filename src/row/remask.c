#include "row/remask.h"

#include <stdlib.h>

#include "base/memory.h"
#include "row/mask_header.h"
#include "json/write.h"

struct new_mask {
    struct name name;
    enum mask_method method;
};

struct remasker {
    struct new_mask *masks;
    size_t count, capacity;
    struct masker *masker;
    struct json_parser *parser;
    struct arena names, scratch;
    struct buffer row;
};

/* A value that had any mask must not be hashed. redact and null do apply on top of another method. */
static bool was_masked(const struct rule *rule, const json_t *stored_settings)
{
    const json_t *stored_masks = json_object_get(stored_settings, "mask");
    struct arena arena = {0};
    bool found = false;
    for (size_t i = 0; i < json_array_size(stored_masks); i++) {
        struct bytes name, method;
        name_split_pair(bytes_of(json_string_value(json_array_get(stored_masks, i))), &name, &method);
        found |= name_contains(name_parse(name, &arena).whole, rule->name.whole) &&
                 (rule->mask == MASK_HASH || bytes_equal(method, bytes_of(mask_method_names[rule->mask])));
    }
    arena_free(&arena);
    return found;
}

static void add_name(struct remasker *self, struct name name, enum mask_method method)
{
    for (size_t i = 0; i < self->count; i++)
        if (text_equal_caseless(self->masks[i].name.whole, name.whole))
            return;
    self->masks = memory_grow(self->masks, &self->capacity, self->count + 1, sizeof *self->masks);
    self->masks[self->count++] = (struct new_mask){name, method};
}

/* A --rename or --flatten may be as new as the mask, and the kept rows then have the input's names. */
static void add_mask(struct remasker *self, const struct compiled_rules *compiled, const struct rule *rule)
{
    struct strings names = {0};
    struct buffer nested = {0};
    add_name(self, rule->name, rule->mask);
    mask_input_names(compiled, rule->name.whole, &names);
    for (size_t i = 0; i < names.count; i++) {
        struct bytes name = bytes_of(names.items[i]);
        add_name(self, name_parse(name, &self->names), rule->mask);
        FOR_EACH_RULE (flatten, compiled, RULE_FLATTEN) {
            struct bytes prefix = flatten->new_name;
            if (name.size <= prefix.size || memcmp(name.data, prefix.data, prefix.size) != 0)
                continue;
            nested.size = 0;
            buffer_format(&nested, "%s.%s", flatten->name.whole.data, name.data + prefix.size);
            add_name(self, name_parse(buffer_bytes(&nested), &self->names), rule->mask);
        }
    }
    buffer_free(&nested);
    strings_free(&names);
}

bool remask_is_needed(const struct compiled_rules *compiled, const json_t *stored_settings)
{
    FOR_EACH_RULE (rule, compiled, RULE_MASK)
        if (stored_settings && !was_masked(rule, stored_settings))
            return true;
    return false;
}

struct remasker *remasker_new(const struct compiled_rules *compiled, const json_t *stored_settings)
{
    if (!remask_is_needed(compiled, stored_settings))
        return NULL;
    struct remasker *self = memory_new(1, sizeof *self);
    self->masker = masker_new(compiled->given->mask_key);
    self->parser = json_parser_new();
    FOR_EACH_RULE (rule, compiled, RULE_MASK)
        if (!was_masked(rule, stored_settings))
            add_mask(self, compiled, rule);
    return self;
}

bool remask_reaches_key(const struct compiled_rules *compiled, const json_t *stored_settings)
{
    struct remasker *self = remasker_new(compiled, stored_settings);
    struct strings key = {0};
    bool reaches = false;
    if (!self)
        return false;
    rules_key_names(stored_settings, &key);
    for (size_t k = 0; k < key.count; k++)
        for (size_t i = 0; i < self->count; i++)
            reaches |= name_overlaps(self->masks[i].name.whole, bytes_of(key.items[k]));
    strings_free(&key);
    remasker_free(self);
    return reaches;
}

void remasker_free(struct remasker *self)
{
    if (!self)
        return;
    masker_free(self->masker);
    json_parser_free(self->parser);
    arena_free(&self->names);
    arena_free(&self->scratch);
    buffer_free(&self->row);
    free(self->masks);
    free(self);
}

bool remasker_apply(struct remasker *self, struct bytes *row, struct error *err)
{
    struct arena *arena = &self->scratch;
    struct value object;
    if (!row->size)
        return true;
    arena_reset(arena);
    if (!json_parse(self->parser, arena_copy(arena, *row), arena, &object, err) ||
        object.kind != VALUE_OBJECT)
        return error_set(err, ERROR_DAMAGED, "the state is damaged: a kept row is not a JSON object");
    struct member *members = value_own_members(&object, arena);
    for (struct member *member = members; member < members + object.size; member++) {
        for (const struct new_mask *mask = self->masks; mask < self->masks + self->count; mask++) {
            if (text_equal_caseless(member->name, mask->name.whole))
                mask_value(self->masker, mask->method, &member->value, arena);
            else if (text_equal_caseless(member->name, mask->name.parts[0]))
                mask_path(self->masker, mask->method, &mask->name, &member->value, arena);
        }
    }
    self->row.size = 0;
    json_write(&self->row, &object);
    *row = buffer_bytes(&self->row);
    return true;
}
