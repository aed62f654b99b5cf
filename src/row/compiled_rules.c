#include "row/compiled_rules.h"

#include <stdlib.h>

#include "base/memory.h"
#include "row/time_format.h"
#include "json/write.h"

const char *const rule_options[] = {"flatten", "rename",  "hop-fields", "type",     "where",     "duplicates",
                                    "mask",    "key",     "scope",      "window",   "watermark", "select",
                                    "drop",    "compare", "ignore",     "normalize"};

static bool parse_type(struct bytes word, enum type_kind *out)
{
    static const enum type_kind allowed[] = {TYPE_NUMBER,    TYPE_BOOLEAN, TYPE_DATE,
                                             TYPE_TIMESTAMP, TYPE_JSON,    TYPE_TEXT};
    for (size_t i = 0; i < COUNT_OF(allowed); i++) {
        *out = allowed[i];
        if (bytes_equal(word, bytes_of(type_names[*out])))
            return true;
    }
    return false;
}

/* TYPE, or date:FORMAT or timestamp:FORMAT. */
static bool parse_type_and_format(struct bytes text, struct arena *arena, struct rule *rule)
{
    const char *colon = memchr(text.data, ':', text.size);
    if (!colon)
        return parse_type(text, &rule->type);
    size_t size = (size_t)(colon - text.data);
    rule->date_format = name_parse(bytes_from(text, size + 1), arena).whole.data;
    return parse_type((struct bytes){text.data, size}, &rule->type) &&
           (rule->type == TYPE_DATE || rule->type == TYPE_TIMESTAMP) &&
           time_format_is_valid(rule->date_format);
}

/* `a_` for the column a, and `a_b_` for the path a.b. */
static struct bytes flattened_prefix(const struct name *name, struct arena *arena)
{
    char *prefix = arena_alloc(arena, name->whole.size + name->depth), *end = prefix;
    for (size_t i = 0; i < name->depth; i++) {
        end = mempcpy(end, name->parts[i].data, name->parts[i].size);
        *end++ = '_';
    }
    return (struct bytes){prefix, (size_t)(end - prefix)};
}

static bool parse_rule(struct compiled_rules *compiled, const char *text, struct rule *rule,
                       struct error *err)
{
    struct bytes name = bytes_of(text), argument = {0};
    const char *form = NULL;
    if (!json_valid_utf8(name))
        form = "UTF-8 text";
    else if (rule->rule_kind == RULE_RENAME && !name_split_pair(name, &name, &argument))
        form = "OLD=NEW";
    else if (rule->rule_kind == RULE_TYPE && !(name_split_pair(name, &name, &argument) &&
                                               parse_type_and_format(argument, &compiled->arena, rule)))
        form =
            "COL=number, boolean, date, timestamp, json or text, or COL=date:FORMAT or timestamp:FORMAT with "
            "the fields of strptime";
    else if (rule->rule_kind == RULE_NORMALIZE &&
             !(name_split_pair(name, &name, &argument) && normalize_parse(argument, &rule->normalizer)))
        form = "COL=trim, lower, nfc, sort or round:N";
    else if (rule->rule_kind == RULE_MASK &&
             !(name_split_pair(name, &name, &argument) && mask_parse_method(argument, &rule->mask)))
        form = "COL=hash, redact or null";
    if (form)
        return error_set(err, ERROR_USAGE, "--%s takes %s, not '%s'", rule_options[rule->rule_kind], form,
                         text);
    rule->name = name_parse(name, &compiled->arena);
    if (rule->rule_kind == RULE_RENAME)
        rule->new_name = name_parse(argument, &compiled->arena).whole;
    if (rule->rule_kind == RULE_FLATTEN)
        rule->new_name = flattened_prefix(&rule->name, &compiled->arena);
    if (rule->rule_kind == RULE_KEY || rule->rule_kind == RULE_SCOPE) {
        struct buffer label = {0};
        buffer_add_char(&label, rule == &compiled->rules[compiled->start[rule->rule_kind]] ? '{' : ',');
        json_write_text(&label, rule->name.whole);
        buffer_add_char(&label, ':');
        rule->label = arena_copy(&compiled->arena, buffer_bytes(&label));
        buffer_free(&label);
    }
    return true;
}

/* For a --key, --window or --watermark, whose values the state holds. */
static bool check_against_masks(const struct compiled_rules *compiled, const struct rule *rule,
                                struct error *err)
{
    FOR_EACH_RULE (mask, compiled, RULE_MASK) {
        const char *name = mask->name.whole.data;
        if (!name_overlaps(mask->name.whole, rule->name.whole))
            continue;
        if (rule->rule_kind == RULE_WATERMARK)
            return error_set(err, ERROR_USAGE, "--mask names %s, whose highest value --watermark would store",
                             name);
        if (rule->rule_kind == RULE_WINDOW)
            return error_set(err, ERROR_USAGE, "--mask names %s, whose values --window would store", name);
        if (!name_contains(rule->name.whole, mask->name.whole))
            return error_set(err, ERROR_USAGE, "--mask names %s, which holds the key %s; mask its members",
                             name, rule->name.whole.data);
        if (mask->mask != MASK_HASH)
            return error_set(err, ERROR_USAGE,
                             "--mask names %s, which is part of the key and so takes only hash", name);
    }
    return true;
}

static bool check_mask(const struct compiled_rules *compiled, const struct rule *rule, struct error *err)
{
    if (rule->mask == MASK_HASH && !compiled->given->mask_key.size) {
        error_set(err, ERROR_USAGE, "--mask %s=hash needs --mask-key-file", rule->name.whole.data);
        return error_hint(err, "make a key with `openssl rand -out FILE 32`, and keep it secret");
    }
    for (const struct rule *other = &compiled->rules[compiled->start[RULE_MASK]]; other < rule; other++)
        if (name_overlaps(other->name.whole, rule->name.whole))
            return error_set(err, ERROR_USAGE, "--mask names %s and %s, which would mask a value twice",
                             other->name.whole.data, rule->name.whole.data);
    FOR_EACH_RULE (rename, compiled, RULE_RENAME) {
        if (rename->name.whole.size == rule->name.whole.size ||
            !name_contains(rule->name.whole, rename->name.whole) ||
            compiled_rules_names(compiled, RULE_MASK, rename->new_name))
            continue;
        error_put(err, ERROR_USAGE, "--rename would take %s out of %s before --mask hides it",
                  rename->name.whole.data, rule->name.whole.data);
        return error_hint(err, "mask %.*s too, or mask only the members that are secret",
                          BYTES_ARGS(rename->new_name));
    }
    return true;
}

static bool check_rule(const struct compiled_rules *compiled, const struct rule *rule, struct error *err)
{
    const char *option = rule_options[rule->rule_kind], *name = rule->name.whole.data;
    if (rule->rule_kind == RULE_MASK)
        return check_mask(compiled, rule, err);
    if (rule->rule_kind == RULE_FLATTEN && rule->name.is_repeated)
        return error_set(err, ERROR_USAGE, "--flatten takes an object, and %s is the items of an array",
                         name);
    if ((rule->rule_kind == RULE_KEY || rule->rule_kind == RULE_WINDOW ||
         rule->rule_kind == RULE_WATERMARK) &&
        !check_against_masks(compiled, rule, err))
        return false;
    if (rule->rule_kind == RULE_DROP && compiled_rules_names(compiled, RULE_KEY, rule->name.whole))
        return error_set(err, ERROR_USAGE, "--drop names %s, which is part of the key", name);
    if (rule->rule_kind == RULE_COMPARE && !compiled_rules_publishes(compiled, rule->name.whole) &&
        !compiled_rules_publishes(compiled, rule->name.parts[0])) {
        error_set(err, ERROR_USAGE, "--compare names %s, which --select or --drop leaves out", name);
        return error_hint(err, "only published columns are compared; publish it, or do not name it");
    }
    if (rule->rule_kind != RULE_KEY && rule->rule_kind != RULE_SCOPE && rule->rule_kind != RULE_RENAME &&
        rule->rule_kind != RULE_TYPE)
        return true;
    for (const struct rule *other = &compiled->rules[compiled->start[rule->rule_kind]]; other < rule; other++)
        if (bytes_equal(other->name.whole, rule->name.whole))
            return error_set(err, ERROR_USAGE, "--%s names %s twice", option, name);
    return true;
}

static bool check_combination(const struct rules *rules, struct error *err)
{
    if (rules->select.count && rules->drop.count)
        return error_set(err, ERROR_USAGE, "--select and --drop cannot go together; use one of them");
    if (rules->watermark && rules->key.count)
        return error_set(err, ERROR_USAGE, "--watermark needs --no-key in place of --key");
    if (rules->hop.enabled && !rules->hop.fields.count)
        return error_set(err, ERROR_USAGE, "--hop-hash needs --hop-fields");
    if (!rules->hop.enabled &&
        (rules->hop.fields.count || rules->hop.prefix || rules->hop.separator || rules->hop.suffix))
        return error_set(err, ERROR_USAGE, "the other --hop- options need --hop-hash md5, sha1 or sha256");
    return true;
}

/* The first spelling of a name wins. */
static void add_spelling(struct compiled_rules *compiled, struct bytes name)
{
    struct buffer lower = {0};
    text_add_lower(&lower, name);
    if (name.size && !json_object_getn(compiled->spellings, lower.data, lower.size))
        json_object_setn_new(compiled->spellings, lower.data, lower.size, json_stringn(name.data, name.size));
    buffer_free(&lower);
}

static void add_spellings(struct compiled_rules *compiled, enum rule_kind rule_kind)
{
    for (size_t i = compiled->start[rule_kind]; i < compiled->start[rule_kind + 1]; i++) {
        add_spelling(compiled, compiled->rules[i].name.whole);
        if (compiled->rules[i].name.depth > 1)
            add_spelling(compiled, compiled->rules[i].name.parts[0]);
    }
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static struct strings sorted_list(const struct strings *list, struct arena *arena)
{
    struct strings sorted = {arena_alloc(arena, (list->count + 1) * sizeof(char *)), list->count};
    for (size_t i = 0; i < list->count; i++)
        sorted.items[i] = list->items[i];
    qsort(sorted.items, sorted.count, sizeof *sorted.items, compare_names);
    return sorted;
}

bool compiled_rules_compile(const struct rules *rules, const struct columns *known,
                            struct compiled_rules *out, struct error *err)
{
    const struct strings watermark = {(char **)&rules->watermark, rules->watermark != NULL};
    const struct strings duplicates = {(char **)&rules->duplicates_by, rules->duplicates_by != NULL};
    const struct strings key = rules->key_from_content ? (struct strings){0} : rules->key;
    const struct strings window = {(char **)&rules->window, rules->window != NULL};
    struct strings scope;
    const struct strings *lists[RULE_COUNT] = {&rules->flatten,
                                               &rules->rename,
                                               &rules->hop.fields,
                                               &rules->types,
                                               &out->filter.columns,
                                               &duplicates,
                                               &rules->mask,
                                               &key,
                                               &scope,
                                               &window,
                                               &watermark,
                                               &rules->select,
                                               &rules->drop,
                                               &rules->compare,
                                               &rules->ignore,
                                               &rules->normalize};
    *out = (struct compiled_rules){.given = rules, .spellings = json_object()};
    scope = sorted_list(&rules->scope, &out->arena);
    out->spellings_lock = arena_alloc(&out->arena, sizeof(pthread_mutex_t));
    pthread_mutex_init(out->spellings_lock, NULL);
    if (rules->where && !filter_compile(rules->where, &out->filter, err))
        return false;
    for (enum rule_kind rule_kind = 0; rule_kind < RULE_COUNT; rule_kind++)
        out->start[rule_kind + 1] = out->start[rule_kind] + lists[rule_kind]->count;
    out->rules = memory_new(out->start[RULE_COUNT], sizeof *out->rules);
    if (!check_combination(rules, err))
        return false;
    for (enum rule_kind rule_kind = 0; rule_kind < RULE_COUNT; rule_kind++) {
        for (size_t i = 0; i < lists[rule_kind]->count; i++) {
            struct rule *rule = &out->rules[out->start[rule_kind] + i];
            rule->rule_kind = rule_kind;
            if (!parse_rule(out, lists[rule_kind]->items[i], rule, err) || !check_rule(out, rule, err))
                return false;
        }
    }
    /* Only options that the state records may set a spelling, since names go into the hash. */
    add_spellings(out, RULE_KEY);
    for (size_t i = out->start[RULE_RENAME]; i < out->start[RULE_RENAME + 1]; i++)
        add_spelling(out, out->rules[i].new_name);
    for (enum rule_kind rule_kind = RULE_TYPE; rule_kind < RULE_COUNT; rule_kind++)
        if (!rule_takes_any_case(rule_kind))
            add_spellings(out, rule_kind);
    for (size_t i = 0; known && i < known->count; i++)
        add_spelling(out, known->items[i].name);
    return true;
}

void compiled_rules_free(struct compiled_rules *compiled)
{
    free(compiled->rules);
    filter_program_free(&compiled->filter);
    json_decref(compiled->spellings);
    arena_free(&compiled->arena);
    *compiled = (struct compiled_rules){0};
}

struct bytes compiled_rules_spelling(const struct compiled_rules *compiled, struct bytes name)
{
    struct buffer lower = {0};
    text_add_lower(&lower, name);
    pthread_mutex_lock(compiled->spellings_lock);
    const json_t *found = json_object_getn(compiled->spellings, buffer_string(&lower), lower.size);
    pthread_mutex_unlock(compiled->spellings_lock);
    buffer_free(&lower);
    return found ? (struct bytes){json_string_value(found), json_string_length(found)} : name;
}

void compiled_rules_learn(struct compiled_rules *compiled, const struct shape *header)
{
    pthread_mutex_lock(compiled->spellings_lock);
    for (size_t i = 0; i < header->columns.count; i++)
        add_spelling(compiled, header->columns.items[i].name);
    pthread_mutex_unlock(compiled->spellings_lock);
}

void compiled_rules_respell(struct compiled_rules *compiled)
{
    for (struct rule *rule = compiled->rules; rule < compiled->rules + compiled->start[RULE_COUNT]; rule++) {
        if (rule->rule_kind == RULE_FLATTEN)
            continue;
        if (rule->rule_kind == RULE_RENAME) {
            rule->new_name = compiled_rules_spelling(compiled, rule->new_name);
            continue;
        }
        rule->name.whole = compiled_rules_spelling(compiled, rule->name.whole);
        rule->name.parts[0] = compiled_rules_spelling(compiled, rule->name.parts[0]);
    }
}

bool compiled_rules_names(const struct compiled_rules *compiled, enum rule_kind rule_kind,
                          struct bytes column)
{
    for (size_t i = compiled->start[rule_kind]; i < compiled->start[rule_kind + 1]; i++)
        if (bytes_equal(compiled->rules[i].name.whole, column))
            return true;
    return false;
}

bool compiled_rules_reaches(const struct compiled_rules *compiled, enum rule_kind rule_kind,
                            struct bytes column)
{
    for (size_t i = compiled->start[rule_kind]; i < compiled->start[rule_kind + 1]; i++)
        if (bytes_equal(compiled->rules[i].name.parts[0], column))
            return true;
    return compiled_rules_names(compiled, rule_kind, column);
}

bool compiled_rules_publishes(const struct compiled_rules *compiled, struct bytes column)
{
    if (compiled_rules_count(compiled, RULE_SELECT))
        return compiled_rules_reaches(compiled, RULE_SELECT, column) ||
               compiled_rules_reaches(compiled, RULE_KEY, column);
    return !compiled_rules_names(compiled, RULE_DROP, column);
}

bool compiled_rules_compares(const struct compiled_rules *compiled, struct bytes column)
{
    return compiled_rules_publishes(compiled, column) && !compiled_rules_names(compiled, RULE_KEY, column) &&
           !compiled_rules_names(compiled, RULE_IGNORE, column) &&
           (!compiled_rules_count(compiled, RULE_COMPARE) ||
            compiled_rules_reaches(compiled, RULE_COMPARE, column));
}
