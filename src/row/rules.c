#include "row/rules.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"
#include "row/compiled_rules.h"

#define SOURCE_TABLE "source-table"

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
    return rules->watermark;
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
    compiled_rules_free(&compiled);
    return ok;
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
    if (rules->watermark)
        json_object_set_new(settings, "watermark", json_doc_string(rules->watermark));
    add_set(settings, "rename", &rules->rename);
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
    static const char *const options[] = {"type", "normalize"};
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
                if (!text_equal_caseless(name, bytes_of(json_string_value(column))))
                    continue;
                json_array_append(found, json_array_get(list, i));
                if (zone && is_timestamp_rule(rule))
                    json_array_append(found, zone);
            }
        }
    }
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
        buffer_format(out, " %s", json_string_value(value));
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
