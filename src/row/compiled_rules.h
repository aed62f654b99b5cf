/* The rules, parsed once into a list that threads share. */
#pragma once

#include <pthread.h>

#include "row/name.h"
#include "row/normalize.h"
#include "row/row.h"
#include "row/rules.h"

/* In the order in which they act on a row. */
enum rule_kind {
    RULE_RENAME,
    RULE_HOP,
    RULE_TYPE,
    RULE_KEY,
    RULE_WATERMARK,
    RULE_SELECT,
    RULE_DROP,
    RULE_COMPARE,
    RULE_IGNORE,
    RULE_NORMALIZE,
    RULE_COUNT,
};

/* The option behind each rule kind, without its dashes. */
extern const char *const rule_options[RULE_COUNT];

struct rule {
    enum rule_kind rule_kind;
    struct name name;
    struct bytes new_name;        /* RULE_RENAME */
    enum type_kind type;          /* RULE_TYPE */
    const char *date_format;      /* RULE_TYPE: this column's own, or NULL */
    struct normalizer normalizer; /* RULE_NORMALIZE */
    struct bytes label;           /* RULE_KEY: `{"name":` or `,"name":` */
};

struct compiled_rules {
    const struct rules *given;
    struct rule
        *rules; /* those of a rule kind are rules[start[rule kind]] up to rules[start[rule kind + 1]] */
    size_t start[RULE_COUNT + 1];
    bool as_input; /* write rows under their input names, for `send` */
    pthread_mutex_t *spellings_lock;
    json_t *spellings; /* a name in lower case, to the spelling of the options or the last snapshot */
    struct arena arena;
};

/* `known` may be NULL. The caller frees *out, even on failure, which is ERROR_USAGE. */
bool compiled_rules_compile(const struct rules *rules, const struct columns *known,
                            struct compiled_rules *out, struct error *err);
void compiled_rules_free(struct compiled_rules *compiled);

static inline size_t compiled_rules_count(const struct compiled_rules *compiled, enum rule_kind rule_kind)
{
    return compiled->start[rule_kind + 1] - compiled->start[rule_kind];
}

/* Lets a CSV header fix the spelling of its new names for the files after it. Call it in input order. */
void compiled_rules_learn(struct compiled_rules *compiled, const struct shape *header);

/* For CSV, makes options that spell one column in different cases agree. Call it before any row is read. */
void compiled_rules_respell(struct compiled_rules *compiled);

/* How a CSV header's name is to be spelled. Borrows from the compiled rules or from `name`. */
struct bytes compiled_rules_spelling(const struct compiled_rules *compiled, struct bytes name);

/* Whether all or part of a column, under its new name, is published, and compared. */
bool compiled_rules_publishes(const struct compiled_rules *compiled, struct bytes column);
bool compiled_rules_compares(const struct compiled_rules *compiled, struct bytes column);

/* Whether a rule of this rule kind names the very column. */
bool compiled_rules_names(const struct compiled_rules *compiled, enum rule_kind rule_kind,
                          struct bytes column);

/* The same, or a path into it. */
bool compiled_rules_reaches(const struct compiled_rules *compiled, enum rule_kind rule_kind,
                            struct bytes column);
