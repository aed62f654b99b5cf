#include "row/mask_header.h"

#include "base/memory.h"

void mask_input_names(const struct compiled_rules *compiled, struct bytes name, struct strings *out)
{
    struct buffer old = {0};
    bool is_renamed_away = false;
    FOR_EACH_RULE (rename, compiled, RULE_RENAME) {
        is_renamed_away |= name_contains(rename->name.whole, name);
        if (!name_contains(rename->new_name, name))
            continue;
        buffer_set(&old, rename->name.whole);
        buffer_add_bytes(&old, bytes_from(name, rename->new_name.size));
        strings_add(out, buffer_bytes(&old));
    }
    if (!is_renamed_away)
        strings_add(out, name);
    buffer_free(&old);
}

void mask_header_write(const struct rules *rules, struct buffer *out)
{
    struct compiled_rules compiled;
    struct error unused;
    if (!rules_have_masks(rules))
        return;
    json_t *header = json_object(), *columns = json_object();
    compiled_rules_compile(rules, NULL, &compiled, &unused);
    FOR_EACH_RULE (rule, &compiled, RULE_MASK) {
        struct strings names = {0};
        mask_input_names(&compiled, rule->name.whole, &names);
        for (size_t i = 0; i < names.count; i++)
            json_object_set_new(columns, names.items[i], json_string(mask_method_names[rule->mask]));
        strings_free(&names);
        if (rule->mask == MASK_HASH)
            json_object_set_new(header, "key", json_string(mask_key_check(rules->mask_key).text));
    }
    compiled_rules_free(&compiled);
    json_object_set_new(header, "columns", columns);
    json_doc_write(out, header);
}

static struct bytes join(struct bytes head, struct bytes tail, struct arena *arena)
{
    char *joined = arena_alloc(arena, head.size + tail.size + 1);
    *(char *)mempcpy(mempcpy(joined, head.data, head.size), tail.data, tail.size) = '\0';
    return (struct bytes){joined, head.size + tail.size};
}

static struct bytes after_rename(const struct compiled_rules *compiled, struct bytes name,
                                 struct arena *arena)
{
    FOR_EACH_RULE (rename, compiled, RULE_RENAME)
        if (name_contains(rename->name.whole, name))
            return join(rename->new_name, bytes_from(name, rename->name.whole.size), arena);
    return arena_copy(arena, name);
}

/* --flatten takes a column by its new name, and the columns that it makes can be renamed in turn. */
static struct bytes final_name(const struct compiled_rules *compiled, struct bytes name, struct arena *arena)
{
    bool is_flattened = false;
    name = after_rename(compiled, name, arena);
    FOR_EACH_RULE (flatten, compiled, RULE_FLATTEN) {
        size_t size = flatten->name.whole.size;
        if (name_contains(flatten->name.whole, name) && name.data[size] == '.') {
            name = join(flatten->new_name, bytes_from(name, size + 1), arena);
            is_flattened = true;
        }
    }
    return is_flattened ? after_rename(compiled, name, arena) : name;
}

static bool check_column(const struct compiled_rules *compiled, const struct masked_column *column,
                         struct error *err)
{
    for (const struct rule *rule = compiled->rules; rule < compiled->rules + compiled->start[RULE_COUNT];
         rule++) {
        enum rule_kind kind = rule->rule_kind;
        if (!name_overlaps(rule->name.whole, column->name))
            continue;
        if (kind == RULE_WHERE || kind == RULE_DUPLICATES || kind == RULE_WATERMARK || kind == RULE_WINDOW) {
            error_set(err, ERROR_USAGE, "--%s reads %s, which send has masked", rule_options[kind],
                      column->name.data);
            return error_hint(err, kind == RULE_WHERE
                                       ? "give that --where to send alone, which sees the clear values"
                                       : "use another column, or mask this one in run alone");
        }
        bool needs_hash = kind == RULE_KEY || (kind == RULE_MASK && rule->mask == MASK_HASH &&
                                               rule->name.whole.size == column->name.size);
        if (needs_hash && column->method != MASK_HASH) {
            error_set(err, ERROR_INPUT, "send masked %s with %s, but --%s needs its hash", column->name.data,
                      mask_method_names[column->method], rule_options[kind]);
            return error_hint(err, "nothing was published; send it again with --mask %s=hash",
                              column->name.data);
        }
    }
    return true;
}

static bool check_key(const char *sent, struct bytes key, struct error *err)
{
    if (!sent || !key.size || strcmp(sent, mask_key_check(key).text) == 0)
        return true;
    error_set(err, ERROR_INPUT, "send masked it under another key, whose check value is %.16s and not %s",
              sent, mask_key_check(key).text);
    return error_hint(err,
                      "nothing was published; give send and run the same --mask-key-file, and send it again");
}

bool mask_header_read(struct bytes text, const struct compiled_rules *compiled, struct mask_header *out,
                      struct error *err)
{
    json_t *header;
    *out = (struct mask_header){0};
    if (!json_doc_parse(text, ERROR_INPUT, &header, err))
        return error_wrap(err, "its header snapcdc.masked");
    json_t *columns = json_object_get(header, "columns");
    out->columns = arena_alloc(&out->arena, json_object_size(columns) * sizeof *out->columns);
    bool ok = check_key(json_doc_get_string(header, "key"), compiled->given->mask_key, err);
    for (void *at = json_object_iter(columns); ok && at; at = json_object_iter_next(columns, at)) {
        struct masked_column *column = &out->columns[out->count++];
        column->name = final_name(compiled, bytes_of(json_object_iter_key(at)), &out->arena);
        ok = mask_parse_method(bytes_of(json_string_value(json_object_iter_value(at))), &column->method)
                 ? check_column(compiled, column, err)
                 : error_set(err, ERROR_INPUT,
                             "its header snapcdc.masked names a method other than hash, redact and null");
    }
    json_decref(header);
    return ok;
}

void mask_header_free(struct mask_header *header)
{
    arena_free(&header->arena);
    *header = (struct mask_header){0};
}

const struct masked_column *mask_header_find(const struct mask_header *header, struct bytes name)
{
    for (size_t i = 0; i < header->count; i++)
        if (name_contains(header->columns[i].name, name))
            return &header->columns[i];
    return NULL;
}
