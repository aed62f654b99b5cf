#include "cli/options/pushdown_settings.h"

#include <stdlib.h>

#include "base/digest.h"
#include "base/log.h"
#include "base/memory.h"
#include "cli/options/decoding_options.h"
#include "row/name.h"
#include "source/source_tables.h"

#define COLUMN_PREFIX "column:"

static bool read_mode(const struct options *options, enum pushdown_mode *out, struct error *err)
{
    static const char *const words[] = {"off", "hash", "xmin", NULL};
    const char *text = options_text(options, OPTION_PUSHDOWN);
    int found = text_find(words, bytes_of(text));
    *out = found >= 0 ? (enum pushdown_mode)found : PUSHDOWN_COLUMN;
    return found >= 0 ||
           (strncmp(text, COLUMN_PREFIX, strlen(COLUMN_PREFIX)) == 0 && text[strlen(COLUMN_PREFIX)]) ||
           error_set(err, ERROR_USAGE, "--pushdown takes off, hash, xmin or column:NAME, not '%s'", text);
}

/* Options name a column as --rename leaves it. */
static void add_source_name(const struct options *options, const char *given, struct strings *out)
{
    const struct strings *renames = options_list(options, OPTION_RENAME);
    struct arena arena = {0};
    struct bytes name = name_parse(bytes_of(given), &arena).whole, found = name, from, to;
    for (size_t i = 0; i < renames->count; i++)
        if (name_split_pair(bytes_of(renames->items[i]), &from, &to) &&
            bytes_equal(name_parse(to, &arena).whole, name))
            found = name_parse(from, &arena).whole;
    strings_add(out, found);
    arena_free(&arena);
}

static bool has_name(const struct strings *names, struct bytes name)
{
    for (size_t i = 0; i < names->count; i++)
        if (bytes_equal(bytes_of(names->items[i]), name))
            return true;
    return false;
}

/* The caller frees the key. */
static void read_key(const struct options *options, struct pushdown_terms *terms)
{
    const struct strings *key = options_list(options, OPTION_KEY);
    const struct source_table *table = options_table(options);
    for (size_t i = 0; i < key->count; i++)
        add_source_name(options, key->items[i], &terms->key);
    terms->key_is_primary = table && table->key.count;
    for (size_t i = 0; terms->key_is_primary && i < table->key.count; i++)
        terms->key_is_primary = has_name(&terms->key, bytes_of(table->key.items[i]));
}

static const char *find_obstacle(const struct options *options)
{
    if (!options_list(options, OPTION_KEY)->count)
        return "without --key or a primary key";
    if (has_name(options_list(options, OPTION_EMIT), BYTES("identical")))
        return "with --emit identical, which needs every row";
    return NULL;
}

static bool drops_duplicates(const struct options *options)
{
    return options_given(options, OPTION_DUPLICATES) && !options_is(options, OPTION_DUPLICATES, "reject");
}

static const char *find_stream_obstacle(const struct options *options, const struct pushdown_terms *terms)
{
    if (options_given(options, OPTION_MASK))
        return "with --mask, since a stored fingerprint would let a guess of a masked value be checked";
    if (options_given(options, OPTION_SCOPE) || options_given(options, OPTION_WINDOW))
        return "with --scope or --window, since it compares the source with the whole state";
    /* A row that the state lacks could then take the place of another with the same key and version. */
    if (terms->mode == PUSHDOWN_COLUMN && !terms->key_is_primary &&
        (drops_duplicates(options) || options_given(options, OPTION_WHERE) ||
         options_is(options, OPTION_BAD_ROWS, "skip")))
        return "with --duplicates, --where or --bad-rows skip, unless the key is the table's primary key";
    return find_obstacle(options);
}

bool pushdown_settings_open(const struct options *options, const struct query_options *query,
                            struct source **out, struct error *err)
{
    struct pushdown_terms terms = {0};
    if (!read_mode(options, &terms.mode, err))
        return false;
    if (terms.mode == PUSHDOWN_OFF)
        return query_source_open(query, out, err);
    char *settings = decoding_options_describe(options);
    struct strings version = {0};
    read_key(options, &terms);
    terms.settings = settings;
    if (terms.mode == PUSHDOWN_COLUMN) {
        add_source_name(options, options_text(options, OPTION_PUSHDOWN) + strlen(COLUMN_PREFIX), &version);
        terms.version_column = version.items[0];
    }
    struct pushdown_options chosen = {.query = *query,
                                      .label =
                                          options_table(options) ? options_table(options)->label : "--query",
                                      .full_every_ms = options_number(options, OPTION_FULL_EVERY)};
    chosen.query.terms = &terms;
    const char *obstacle = find_stream_obstacle(options, &terms);
    if (obstacle)
        log_warning("%s: --pushdown has no effect %s", chosen.label, obstacle);
    bool ok = obstacle ? query_source_open(query, out, err) : pushdown_source_open(&chosen, out, err);
    strings_free(&terms.key);
    strings_free(&version);
    free(settings);
    return ok;
}

/* Whether two keys of the source may become one. */
static bool alters_key(const struct options *options)
{
    static const enum option lists[] = {OPTION_NORMALIZE, OPTION_TYPE};
    for (size_t l = 0; l < COUNT_OF(lists); l++) {
        const struct strings *rules = options_list(options, lists[l]);
        struct bytes name, argument;
        for (size_t i = 0; i < rules->count; i++)
            if (name_split_pair(bytes_of(rules->items[i]), &name, &argument) &&
                has_name(options_list(options, OPTION_KEY), name))
                return true;
    }
    return false;
}

static const char *find_pair_obstacle(const struct options *older, const struct options *newer)
{
    char *settings[] = {decoding_options_describe(older), decoding_options_describe(newer)};
    bool are_alike = strcmp(settings[0], settings[1]) == 0;
    free(settings[0]);
    free(settings[1]);
    if (!are_alike)
        return "when --old or --new gives a side more than its table or query";
    if (options_given(newer, OPTION_WHERE) || options_given(older, OPTION_EXPECT_ROWS) ||
        options_given(newer, OPTION_EXPECT_ROWS) || drops_duplicates(newer) || alters_key(newer))
        return "with --where, --expect-rows, --duplicates or a rule that alters the key, which need every "
               "row";
    return find_obstacle(newer);
}

bool pushdown_settings_pair(const struct options *older, const struct options *newer, bool are_databases,
                            uint64_t *seed, struct error *err)
{
    enum pushdown_mode mode;
    *seed = 0;
    if (!read_mode(newer, &mode, err))
        return false;
    if (mode == PUSHDOWN_OFF)
        return true;
    if (mode != PUSHDOWN_HASH)
        return error_set(err, ERROR_USAGE,
                         "diff takes only --pushdown hash, since a version means nothing in another table");
    const char *obstacle =
        are_databases ? find_pair_obstacle(older, newer) : "unless both sides are databases";
    if (obstacle)
        log_warning("--pushdown has no effect %s", obstacle);
    while (!obstacle && !*seed)
        digest_random(seed, sizeof *seed);
    return true;
}

bool pushdown_settings_open_side(const struct options *options, const struct query_options *query,
                                 uint64_t seed, struct source **out, struct error *err)
{
    struct pushdown_terms terms = {.mode = PUSHDOWN_HASH, .shared_seed = seed};
    struct query_options with_terms = *query;
    read_key(options, &terms);
    with_terms.terms = seed ? &terms : NULL;
    bool ok = query_source_open(&with_terms, out, err);
    strings_free(&terms.key);
    return ok;
}
