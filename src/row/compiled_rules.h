/* The rules, parsed once into a list that threads share. */
#pragma once

#include <pthread.h>

#include "row/filter.h"
#include "row/mask.h"
#include "row/name.h"
#include "row/normalize.h"
#include "row/row.h"
#include "row/rules.h"

enum { LIMIT_SCOPE_BYTES = 1024 }; /* of a scope's name */

/* In the order in which they act on a row. */
enum rule_kind {
    RULE_FLATTEN,
    RULE_RENAME,
    RULE_HOP,
    RULE_TYPE,
    RULE_WHERE, /* one for each column that the expression reads */
    RULE_DUPLICATES,
    RULE_MASK,
    RULE_KEY,
    RULE_SCOPE, /* in order of their names */
    RULE_WINDOW,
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

/* These only read a column: they find it in any letter case, and do not change how it is spelled. */
static inline bool rule_takes_any_case(enum rule_kind rule_kind)
{
    return rule_kind == RULE_WHERE || rule_kind == RULE_DUPLICATES;
}

struct rule {
    enum rule_kind rule_kind;
    struct name name;
    struct bytes new_name;        /* RULE_RENAME; for RULE_FLATTEN, what the new columns' names start with */
    enum mask_method mask;        /* RULE_MASK */
    enum type_kind type;          /* RULE_TYPE */
    const char *date_format;      /* RULE_TYPE: this column's own, or NULL */
    struct normalizer normalizer; /* RULE_NORMALIZE */
    struct bytes label;           /* RULE_KEY and RULE_SCOPE: `{"name":` or `,"name":` */
};

struct compiled_rules {
    const struct rules *given;
    struct rule *rules;                 /* in order of their kinds */
    size_t start[RULE_COUNT + 1];       /* by kind: the index of its first rule */
    struct filter_program filter;       /* zeroed without --where */
    bool as_input;                      /* write rows under their input names, for `send` */
    const struct value *covered_values; /* by RULE_SCOPE rule, or NULL; see covers.h */
    pthread_mutex_t *spellings_lock;
    json_t *spellings; /* a name in lower case, to the spelling of the options or the last snapshot */
    struct arena arena;
};

// NOLINTBEGIN(bugprone-macro-parentheses): `item` is being declared
#define FOR_EACH_RULE(item, compiled, kind)                                                                  \
    for (const struct rule *item = (compiled)->rules + (compiled)->start[kind];                              \
         (item) < (compiled)->rules + (compiled)->start[(kind) + 1]; (item)++)
// NOLINTEND(bugprone-macro-parentheses)

/* `known` is the last snapshot's columns, and may be NULL. The caller frees *out, even on failure, which is
 * ERROR_USAGE. */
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

/* Whether a rule of this kind names the very column. */
bool compiled_rules_names(const struct compiled_rules *compiled, enum rule_kind rule_kind,
                          struct bytes column);

/* The same, or a path into it. */
bool compiled_rules_reaches(const struct compiled_rules *compiled, enum rule_kind rule_kind,
                            struct bytes column);
