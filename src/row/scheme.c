#include "row/scheme.h"

#include <stdlib.h>

#include "base/memory.h"
#include "row/time_format.h"
#include "json/write.h"

const char *const verb_options[] = {"rename", "hop-fields", "type",    "key",    "watermark",
                                    "select", "drop",       "compare", "ignore", "normalize"};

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

static bool parse_rule(struct scheme *scheme, const char *text, struct rule *rule, struct error *err)
{
    struct bytes name = bytes_of(text), argument = {0};
    const char *form = NULL;
    if (!json_valid_utf8(name))
        form = "UTF-8 text";
    else if (rule->verb == VERB_RENAME && !name_split_pair(name, &name, &argument))
        form = "OLD=NEW";
    else if (rule->verb == VERB_TYPE && !(name_split_pair(name, &name, &argument) &&
                                          parse_type_and_format(argument, &scheme->arena, rule)))
        form =
            "COL=number, boolean, date, timestamp, json or text, or COL=date:FORMAT or timestamp:FORMAT with "
            "the fields of strptime and \\, for a comma";
    else if (rule->verb == VERB_NORMALIZE &&
             !(name_split_pair(name, &name, &argument) && normalize_parse(argument, &rule->normalizer)))
        form = "COL=trim, lower, nfc or round:N";
    if (form)
        return error_set(err, ERROR_USAGE, "--%s takes %s, not '%s'", verb_options[rule->verb], form, text);
    rule->name = name_parse(name, &scheme->arena);
    if (rule->verb == VERB_RENAME)
        rule->new_name = name_parse(argument, &scheme->arena).whole;
    if (rule->verb == VERB_KEY) {
        struct buffer label = {0};
        buffer_add_char(&label, rule == &scheme->rules[scheme->start[VERB_KEY]] ? '{' : ',');
        json_write_text(&label, rule->name.whole);
        buffer_add_char(&label, ':');
        rule->label = arena_copy(&scheme->arena, buffer_bytes(&label));
        buffer_free(&label);
    }
    return true;
}

static bool check_rule(const struct scheme *scheme, const struct rule *rule, struct error *err)
{
    const char *option = verb_options[rule->verb], *name = rule->name.whole.data;
    if (rule->verb == VERB_DROP && scheme_names(scheme, VERB_KEY, rule->name.whole))
        return error_set(err, ERROR_USAGE, "--drop names %s, which is part of the key", name);
    if (rule->verb == VERB_COMPARE && !scheme_publishes(scheme, rule->name.whole) &&
        !scheme_publishes(scheme, rule->name.parts[0])) {
        error_set(err, ERROR_USAGE, "--compare names %s, which --select or --drop leaves out", name);
        return error_hint(err, "only published columns are compared; publish it, or do not name it");
    }
    if (rule->verb != VERB_KEY && rule->verb != VERB_RENAME && rule->verb != VERB_TYPE)
        return true;
    for (const struct rule *other = &scheme->rules[scheme->start[rule->verb]]; other < rule; other++)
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
static void add_spelling(struct scheme *scheme, struct bytes name)
{
    struct buffer lower = {0};
    text_add_lower(&lower, name);
    if (name.size && !json_object_getn(scheme->spellings, lower.data, lower.size))
        json_object_setn_new(scheme->spellings, lower.data, lower.size, json_stringn(name.data, name.size));
    buffer_free(&lower);
}

static void add_spellings(struct scheme *scheme, enum verb verb)
{
    for (size_t i = scheme->start[verb]; i < scheme->start[verb + 1]; i++) {
        add_spelling(scheme, scheme->rules[i].name.whole);
        if (scheme->rules[i].name.depth > 1)
            add_spelling(scheme, scheme->rules[i].name.parts[0]);
    }
}

bool scheme_compile(const struct rules *rules, const struct columns *known, struct scheme *out,
                    struct error *err)
{
    const struct strings watermark = {(char **)&rules->watermark, rules->watermark != NULL};
    const struct strings *lists[VERB_COUNT] = {
        &rules->rename, &rules->hop.fields, &rules->types,   &rules->key,    &watermark,
        &rules->select, &rules->drop,       &rules->compare, &rules->ignore, &rules->normalize};
    *out = (struct scheme){.given = rules, .spellings = json_object()};
    out->spellings_lock = arena_alloc(&out->arena, sizeof(pthread_mutex_t));
    pthread_mutex_init(out->spellings_lock, NULL);
    for (enum verb verb = 0; verb < VERB_COUNT; verb++)
        out->start[verb + 1] = out->start[verb] + lists[verb]->count;
    out->rules = memory_new(out->start[VERB_COUNT], sizeof *out->rules);
    if (!check_combination(rules, err))
        return false;
    for (enum verb verb = 0; verb < VERB_COUNT; verb++) {
        for (size_t i = 0; i < lists[verb]->count; i++) {
            struct rule *rule = &out->rules[out->start[verb] + i];
            rule->verb = verb;
            if (!parse_rule(out, lists[verb]->items[i], rule, err) || !check_rule(out, rule, err))
                return false;
        }
    }
    /* Only options that the state records may set a spelling, since names go into the hash. */
    add_spellings(out, VERB_KEY);
    for (size_t i = out->start[VERB_RENAME]; i < out->start[VERB_RENAME + 1]; i++)
        add_spelling(out, out->rules[i].new_name);
    for (enum verb verb = VERB_TYPE; verb < VERB_COUNT; verb++)
        add_spellings(out, verb);
    for (size_t i = 0; known && i < known->count; i++)
        add_spelling(out, known->items[i].name);
    return true;
}

void scheme_free(struct scheme *scheme)
{
    free(scheme->rules);
    json_decref(scheme->spellings);
    arena_free(&scheme->arena);
    *scheme = (struct scheme){0};
}

struct bytes scheme_spelling(const struct scheme *scheme, struct bytes name)
{
    struct buffer lower = {0};
    text_add_lower(&lower, name);
    pthread_mutex_lock(scheme->spellings_lock);
    const json_t *found = json_object_getn(scheme->spellings, buffer_string(&lower), lower.size);
    pthread_mutex_unlock(scheme->spellings_lock);
    buffer_free(&lower);
    return found ? (struct bytes){json_string_value(found), json_string_length(found)} : name;
}

void scheme_learn(struct scheme *scheme, const struct shape *header)
{
    pthread_mutex_lock(scheme->spellings_lock);
    for (size_t i = 0; i < header->columns.count; i++)
        add_spelling(scheme, header->columns.items[i].name);
    pthread_mutex_unlock(scheme->spellings_lock);
}

void scheme_respell(struct scheme *scheme)
{
    for (struct rule *rule = scheme->rules; rule < scheme->rules + scheme->start[VERB_COUNT]; rule++) {
        if (rule->verb == VERB_RENAME) {
            rule->new_name = scheme_spelling(scheme, rule->new_name);
            continue;
        }
        rule->name.whole = scheme_spelling(scheme, rule->name.whole);
        rule->name.parts[0] = scheme_spelling(scheme, rule->name.parts[0]);
    }
}

bool scheme_names(const struct scheme *scheme, enum verb verb, struct bytes column)
{
    for (size_t i = scheme->start[verb]; i < scheme->start[verb + 1]; i++)
        if (bytes_equal(scheme->rules[i].name.whole, column))
            return true;
    return false;
}

bool scheme_reaches(const struct scheme *scheme, enum verb verb, struct bytes column)
{
    for (size_t i = scheme->start[verb]; i < scheme->start[verb + 1]; i++)
        if (bytes_equal(scheme->rules[i].name.parts[0], column))
            return true;
    return scheme_names(scheme, verb, column);
}

bool scheme_publishes(const struct scheme *scheme, struct bytes column)
{
    if (scheme_count(scheme, VERB_SELECT))
        return scheme_reaches(scheme, VERB_SELECT, column) || scheme_reaches(scheme, VERB_KEY, column);
    return !scheme_names(scheme, VERB_DROP, column);
}

bool scheme_compares(const struct scheme *scheme, struct bytes column)
{
    return scheme_publishes(scheme, column) && !scheme_names(scheme, VERB_KEY, column) &&
           !scheme_names(scheme, VERB_IGNORE, column) &&
           (!scheme_count(scheme, VERB_COMPARE) || scheme_reaches(scheme, VERB_COMPARE, column));
}
