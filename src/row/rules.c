#include "row/rules.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"
#include "row/compiled_rules.h"

#define KEY_FROM "key-from"
#define SOURCE_TABLE "source-table"
#define MASK_KEY "mask-key-file" /* holds the key's check value */

static bool is_timestamp_rule(const char *rule)
{
    struct bytes name, type, word = BYTES("timestamp");
    return name_split_pair(bytes_of(rule), &name, &type) && type.size >= word.size &&
           memcmp(type.data, word.data, word.size) == 0;
}

bool rules_read_timestamps(const struct rules *rules)
{
    for (size_t i = 0; i < rules->types.count; i++)
        if (is_timestamp_rule(rules->types.items[i]))
            return true;
    return rules->watermark || rules->window;
}

static void warn_of_masks(const struct compiled_rules *compiled)
{
    size_t key_bytes = compiled->given->mask_key.size;
    if (key_bytes && key_bytes < MASK_KEY_ADVISED_BYTES)
        log_warning("--mask-key-file holds only %zu bytes, which can be guessed; make a key with `openssl "
                    "rand -out FILE 32`",
                    key_bytes);
    FOR_EACH_RULE (rule, compiled, RULE_NORMALIZE)
        FOR_EACH_RULE (mask, compiled, RULE_MASK)
            if (name_contains(mask->name.whole, rule->name.whole))
                log_warning("--normalize has no effect on %s, since rows are compared after masking",
                            rule->name.whole.data);
}

bool rules_hash_masks(const struct strings *masks)
{
    struct bytes name, method;
    for (size_t i = 0; i < masks->count; i++)
        if (name_split_pair(bytes_of(masks->items[i]), &name, &method) && bytes_equal(method, BYTES("hash")))
            return true;
    return false;
}

bool rules_check(const struct rules *rules, struct error *err)
{
    struct compiled_rules compiled;
    bool ok = compiled_rules_compile(rules, NULL, &compiled, err), compares = !rules->compare.count;
    for (size_t i = compiled.start[RULE_COMPARE]; ok && i < compiled.start[RULE_COMPARE + 1]; i++) {
        struct bytes name = compiled.rules[i].name.whole;
        compares |= !compiled_rules_names(&compiled, RULE_KEY, name) &&
                    !compiled_rules_names(&compiled, RULE_IGNORE, name);
    }
    if (ok && !compares)
        log_warning(
            "every column of --compare is ignored or in the key, so no row will ever count as changed");
    if (ok && rules->time_zone && !rules_read_timestamps(rules))
        log_warning("--time-zone has no effect, since no column has --type timestamp");
    if (ok)
        warn_of_masks(&compiled);
    compiled_rules_free(&compiled);
    return ok;
}

bool rules_check_parts(const struct rules *rules, struct error *err)
{
    if (rules->window && !rules->key.count)
        return error_set(err, ERROR_USAGE, "--window needs --key, since it decides which keys are deleted");
    for (size_t i = 0; i < rules->scope.count; i++) {
        bool is_key = false;
        for (size_t k = 0; k < rules->key.count; k++)
            is_key |= strcmp(rules->scope.items[i], rules->key.items[k]) == 0;
        if (is_key && !rules->key_from_content)
            continue;
        error_put(err, ERROR_USAGE, "--scope names %s, which is not a column of --key",
                  rules->scope.items[i]);
        return error_hint(err,
                          "add it to --key, in the same spelling, so that no key can move to another scope");
    }
    return true;
}

static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static void add_list(json_t *settings, const char *option, const struct strings *list)
{
    if (list->count)
        json_object_set_new(settings, option, json_doc_strings(list));
}

/* For a list whose order means nothing. */
static void add_set(json_t *settings, const char *option, const struct strings *list)
{
    struct strings sorted = {(void *)memory_copy(list->items, list->count * sizeof *list->items),
                             list->count};
    qsort(sorted.items, sorted.count, sizeof *sorted.items, compare_strings);
    add_list(settings, option, &sorted);
    free(sorted.items);
}

json_t *rules_to_json(const struct rules *rules)
{
    json_t *settings = json_object();
    add_list(settings, "key", &rules->key);
    if (rules->key_from_content)
        json_object_set_new(settings, KEY_FROM, json_string("content"));
    if (rules->watermark)
        json_object_set_new(settings, "watermark", json_doc_string(rules->watermark));
    add_set(settings, "scope", &rules->scope);
    if (rules->window)
        json_object_set_new(settings, "window", json_doc_string(rules->window));
    add_set(settings, "rename", &rules->rename);
    add_list(settings, "flatten", &rules->flatten);
    if (rules->where)
        json_object_set_new(settings, "where", json_doc_string(rules->where));
    add_set(settings, "mask", &rules->mask);
    if (rules_hash_masks(&rules->mask))
        json_object_set_new(settings, MASK_KEY, json_string(mask_key_check(rules->mask_key).text));
    add_set(settings, "select", &rules->select);
    add_set(settings, "drop", &rules->drop);
    add_set(settings, "compare", &rules->compare);
    add_set(settings, "ignore", &rules->ignore);
    add_set(settings, "type", &rules->types);
    if (rules->time_zone && rules_read_timestamps(rules))
        json_object_set_new(settings, "time-zone", json_doc_string(rules->time_zone));
    add_list(settings, "normalize", &rules->normalize);
    json_object_set_new(settings, "hash", json_string(digest_names[rules->hash]));
    json_object_set_new(settings, "keep", json_string(rules->keep == KEEP_ROWS ? "rows" : "hash"));
    if (rules->source_table)
        json_object_set_new(settings, SOURCE_TABLE, json_doc_string(rules->source_table));
    return settings;
}

const char *rules_source_table(const json_t *settings)
{
    return json_doc_get_string(settings, SOURCE_TABLE);
}

bool rules_are_scoped(const json_t *settings)
{
    return json_object_get(settings, "scope") != NULL;
}

bool rules_allow_parts(const json_t *settings)
{
    return rules_are_scoped(settings) || json_object_get(settings, "window");
}

void rules_key_names(const json_t *settings, struct strings *out)
{
    struct strings key = {0};
    json_doc_get_strings(settings, "key", &key);
    name_unescape_all(&key, out);
    strings_free(&key);
}

/* The key's columns, and the rules that change their values. */
static json_t *key_settings(const json_t *settings)
{
    if (json_object_get(settings, KEY_FROM)) { /* whatever changes a row's hash */
        json_t *most = json_deep_copy(settings);
        json_object_del(most, "keep");
        json_object_del(most, SOURCE_TABLE);
        return most;
    }
    static const char *const options[] = {"type", "normalize", "mask"};
    const json_t *key = json_object_get(settings, "key");
    json_t *found = json_array(), *zone = json_object_get(settings, "time-zone");
    for (size_t k = 0; k < json_array_size(key); k++) {
        json_t *column = json_array_get(key, k);
        json_array_append(found, column);
        for (size_t o = 0; o < COUNT_OF(options); o++) {
            const json_t *list = json_object_get(settings, options[o]);
            for (size_t i = 0; i < json_array_size(list); i++) {
                const char *rule = json_string_value(json_array_get(list, i));
                struct bytes name, argument;
                name_split_pair(bytes_of(rule), &name, &argument);
                struct bytes key_name = bytes_of(json_string_value(column));
                bool is_mask = strcmp(options[o], "mask") == 0;
                if (!(is_mask ? name_overlaps(name, key_name) : text_equal_caseless(name, key_name)))
                    continue;
                if (is_mask)
                    json_array_append(found, json_object_get(settings, MASK_KEY));
                json_array_append(found, json_array_get(list, i));
                if (zone && is_timestamp_rule(rule))
                    json_array_append(found, zone);
            }
        }
    }
    json_array_append(found, json_object_get(settings, "scope"));
    return found;
}

bool rules_same_key(const json_t *a, const json_t *b)
{
    json_t *first = key_settings(a), *second = key_settings(b);
    bool same = json_equal(first, second);
    json_decref(first);
    json_decref(second);
    return same;
}

static void add_option(struct buffer *out, const char *option, const json_t *value)
{
    buffer_format(out, "%s--%s", value ? "" : "no ", option);
    if (json_is_string(value))
        buffer_format(out, strcmp(option, MASK_KEY) == 0 ? " of check value %s" : " %s",
                      json_string_value(value));
    for (size_t i = 0; i < json_array_size(value); i++)
        buffer_format(out, "%c%s", i ? ',' : ' ', json_string_value(json_array_get(value, i)));
}

bool rules_difference(const json_t *stored, const json_t *now, struct buffer *out)
{
    json_t *sides[] = {(json_t *)stored, (json_t *)now};
    for (size_t side = 0; side < COUNT_OF(sides); side++) {
        for (void *at = json_object_iter(sides[side]); at; at = json_object_iter_next(sides[side], at)) {
            const char *option = json_object_iter_key(at);
            if (json_equal(json_object_get(stored, option), json_object_get(now, option)))
                continue;
            /* A file or a query may hold the rows of any table. */
            if (strcmp(option, SOURCE_TABLE) == 0 && !(rules_source_table(stored) && rules_source_table(now)))
                continue;
            add_option(out, option, json_object_get(stored, option));
            buffer_add_string(out, ", but this run has ");
            add_option(out, option, json_object_get(now, option));
            return true;
        }
    }
    return false;
}
