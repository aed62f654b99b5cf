/* The rules, parsed once into a list that threads share. */
#pragma once

#include <pthread.h>

#include "row/name.h"
#include "row/normalize.h"
#include "row/row.h"
#include "row/rules.h"

/* In the order in which they act on a row. */
enum verb {
    VERB_RENAME,
    VERB_HOP,
    VERB_TYPE,
    VERB_KEY,
    VERB_WATERMARK,
    VERB_SELECT,
    VERB_DROP,
    VERB_COMPARE,
    VERB_IGNORE,
    VERB_NORMALIZE,
    VERB_COUNT,
};

/* The option behind each verb, without its dashes. */
extern const char *const verb_options[VERB_COUNT];

struct rule {
    enum verb verb;
    struct name name;
    struct bytes new_name;        /* VERB_RENAME */
    enum type_kind type;          /* VERB_TYPE */
    const char *date_format;      /* VERB_TYPE: this column's own, or NULL */
    struct normalizer normalizer; /* VERB_NORMALIZE */
    struct bytes label;           /* VERB_KEY: `{"name":` or `,"name":` */
};

struct scheme {
    const struct rules *given;
    struct rule *rules; /* those of a verb are rules[start[verb]] up to rules[start[verb + 1]] */
    size_t start[VERB_COUNT + 1];
    bool as_input; /* write rows under their input names, for `send` */
    pthread_mutex_t *spellings_lock;
    json_t *spellings; /* a name in lower case, to the spelling of the options or the last snapshot */
    struct arena arena;
};

/* `known` may be NULL. The caller frees *out, even on failure, which is ERROR_USAGE. */
bool scheme_compile(const struct rules *rules, const struct columns *known, struct scheme *out,
                    struct error *err);
void scheme_free(struct scheme *scheme);

static inline size_t scheme_count(const struct scheme *scheme, enum verb verb)
{
    return scheme->start[verb + 1] - scheme->start[verb];
}

/* Lets a CSV header fix the spelling of its new names for the files after it. Call it in input order. */
void scheme_learn(struct scheme *scheme, const struct shape *header);

/* For CSV, makes options that spell one column in different cases agree. Call it before any row is read. */
void scheme_respell(struct scheme *scheme);

/* How a CSV header's name is to be spelled. Borrows from the scheme or from `name`. */
struct bytes scheme_spelling(const struct scheme *scheme, struct bytes name);

/* Whether all or part of a column, under its new name, is published, and compared. */
bool scheme_publishes(const struct scheme *scheme, struct bytes column);
bool scheme_compares(const struct scheme *scheme, struct bytes column);

/* Whether a rule of this verb names the very column. */
bool scheme_names(const struct scheme *scheme, enum verb verb, struct bytes column);

/* The same, or a path into it. */
bool scheme_reaches(const struct scheme *scheme, enum verb verb, struct bytes column);
