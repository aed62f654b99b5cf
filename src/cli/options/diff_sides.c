#include "cli/options/diff_sides.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"
#include "cli/commands/suggest.h"
#include "cli/options/database_streams.h"
#include "cli/options/option_set.h"
#include "cli/options/pushdown_settings.h"
#include "row/name.h"
#include "source/files.h"
#include "source/peek.h"

static const enum option side_options[SIDE_COUNT] = {OPTION_OLD, OPTION_NEW};

static bool suits_one_side(enum option option)
{
    const struct option_spec *spec = &option_specs[option];
    bool is_input = spec->group == GROUP_INPUT && option != OPTION_ID && option != OPTION_AS_OF &&
                    option != OPTION_KEY_FROM && option != OPTION_OLD && option != OPTION_NEW;
    return spec->commands & FOR(DIFF) && option != OPTION_PUSHDOWN &&
           (is_input || spec->group == GROUP_SOURCE || option == OPTION_RENAME);
}

static bool give_option(struct options *options, const char *pair, struct error *err)
{
    struct bytes name = {pair, strcspn(pair, "=")};
    const char *value = pair[name.size] ? pair + name.size + 1 : NULL;
    enum option option;
    if (strncmp(pair, "--", 2) == 0)
        name = bytes_from(name, 2);
    if (!option_set_find_option(name, FOR(DIFF), &option, err))
        return false;
    if (!suits_one_side(option)) {
        error_put(err, ERROR_USAGE, "--%s cannot differ between the sides", option_specs[option].name);
        return error_hint(err, "one side can have its own input options, source-table, query or rename");
    }
    if (!value && option_specs[option].takes != TAKES_FLAG)
        return error_set(err, ERROR_USAGE, "write %s=%s", option_specs[option].name,
                         option_specs[option].value);
    /* These name columns one by one, so a side's add to those of both. */
    if (option == OPTION_RENAME || option == OPTION_TYPE)
        options_override_list(options, option, options_list(options, option));
    if (option == OPTION_QUERY || option == OPTION_SOURCE_TABLE)
        options_withdraw(options, option == OPTION_QUERY ? OPTION_SOURCE_TABLE : OPTION_QUERY);
    return options_override(options, option, bytes_of(value ? value : "true"), err);
}

static bool prepare(const struct invocation *invocation, const struct options *options, size_t index,
                    struct diff_side *side, struct error *err)
{
    const struct strings *pairs = options_list(options, side_options[index]);
    char **operand = &invocation->operands.items[index];
    side->options = options_derive(options);
    side->path = (struct strings){operand, 1};
    side->url = db_is_url(*operand) && !file_exists(*operand) ? *operand : NULL;
    if (index == SIDE_OLD) /* given for both, it speaks of the new side */
        options_withdraw(side->options, OPTION_EXPECT_ROWS);
    for (size_t i = 0; i < pairs->count; i++)
        if (!give_option(side->options, pairs->items[i], err))
            return error_wrap(err, "--%s", option_specs[side_options[index]].name);
    return !side->url || database_stream_resolve(side->options, side->url, &side->table, err) ||
           (err->kind != ERROR_STOPPED &&
            error_wrap(err, "the %s side", option_specs[side_options[index]].name));
}

/* The new side's table decides, and otherwise the old one's. */
static bool agree(const struct invocation *invocation, struct diff_side sides[SIDE_COUNT], struct error *err)
{
    struct options *older = sides[SIDE_OLD].options, *newer = sides[SIDE_NEW].options;
    if (settings_lack_key(newer))
        options_override_list(newer, OPTION_KEY, options_list(older, OPTION_KEY));
    else
        options_override_list(older, OPTION_KEY, options_list(newer, OPTION_KEY));
    if (!options_stream(newer) && options_stream(older) &&
        !options_name_stream(newer, options_stream(older), err))
        return false;
    if (!sides[SIDE_OLD].url && !sides[SIDE_NEW].url) {
        database_warn_if_unused(newer);
        return !settings_lack_key(newer) || suggest_key(invocation, older, err);
    }
    return !settings_lack_key(newer) || database_stream_lacks_key(sides[SIDE_NEW].url ? newer : older, err);
}

/* The word of --type that reads a CSV cell as the database gives it. */
static const char *csv_type(struct type type)
{
    if (type.kind >= TYPE_INT32 && type.kind <= TYPE_NUMBER)
        return type_names[TYPE_NUMBER];
    if (type.kind == TYPE_LOCAL_TIMESTAMP)
        return type_names[TYPE_TIMESTAMP];
    bool has_word = type.kind == TYPE_BOOLEAN || type.kind == TYPE_DATE || type.kind == TYPE_TIMESTAMP ||
                    type.kind == TYPE_JSON;
    return type_names[has_word && !type.avro ? type.kind : TYPE_TEXT];
}

static bool has_name(const struct strings *names, struct bytes wanted)
{
    for (size_t i = 0; i < names->count; i++)
        if (text_equal_caseless(bytes_of(names->items[i]), wanted))
            return true;
    return false;
}

/* Whether a database that lacks a type would store it so: SQLite and MySQL have no booleans, and SQLite no
 * JSON and no long decimals. */
static bool stands_for(const struct column *own, struct type wanted)
{
    enum type_kind kind = own ? own->type.kind : wanted.kind;
    if (wanted.kind == TYPE_BOOLEAN)
        return kind == TYPE_UNKNOWN || kind == TYPE_INT32 || kind == TYPE_INT64;
    if (wanted.kind == TYPE_JSON)
        return kind == TYPE_TEXT;
    return kind == TYPE_UNKNOWN && (wanted.kind == TYPE_DECIMAL || wanted.kind == TYPE_NUMBER);
}

/* CSV has only text, which equals no number or timestamp, so its columns take the table's types and
 * spellings, as if by --type. So do the columns of another database that stand for a type that it lacks. */
static void copy_types(struct diff_side *file, const struct shape *header, const struct diff_side *database,
                       const struct shape *table)
{
    const struct strings *given = options_list(file->options, OPTION_TYPE);
    struct strings in_file = {0}, in_table = {0}, typed = {0}, types = {0};
    for (size_t i = 0; i < header->columns.count; i++)
        database_add_column_name(file->options, header->columns.items[i].name, &in_file);
    for (size_t i = 0; i < given->count; i++) {
        struct bytes name, word;
        name_split_pair(bytes_of(given->items[i]), &name, &word);
        strings_add(&typed, name);
        strings_add(&types, bytes_of(given->items[i]));
    }
    for (size_t i = 0; i < table->columns.count; i++) {
        database_add_column_name(database->options, table->columns.items[i].name, &in_table);
        struct bytes name = bytes_of(in_table.items[i]);
        struct type type = table->columns.items[i].type;
        if (file->url && !stands_for(columns_find(&header->columns, table->columns.items[i].name), type))
            continue;
        type.avro = file->url ? NULL : type.avro;
        char *rule = memory_format("%s=%s", name.data, csv_type(type));
        if (has_name(&in_file, name) && !has_name(&typed, name)) {
            strings_add(&types, bytes_of(rule));
            strings_add(&typed, name);
        }
        free(rule);
    }
    options_override_list(file->options, OPTION_TYPE, &types);
    file->pipeline.rules.types = *options_list(file->options, OPTION_TYPE);
    strings_free(&in_file);
    strings_free(&in_table);
    strings_free(&typed);
    strings_free(&types);
}

static void type_side(struct diff_side *side, struct diff_side *other)
{
    bool lacks_types = !side->url || text_starts_with(bytes_of(side->url), BYTES("sqlite:")) ||
                       text_starts_with(bytes_of(side->url), BYTES("mysql:"));
    if (!other->url || !lacks_types || side->has_pushdown)
        return;
    const struct shape *own = source_peek(&side->source);
    const struct shape *table = own && (own->caseless || side->url) ? source_peek(&other->source) : NULL;
    if (table)
        copy_types(side, own, other, table);
}

static bool open_side(struct diff_side *side, enum destination destination, uint64_t seed, struct error *err)
{
    if (!settings_pipeline(side->options, COMMAND_DIFF, destination, &side->pipeline, err))
        return false;
    if (!side->url)
        return files_open(&side->path, &side->pipeline.input, &side->source, err);
    const struct query_options query = database_stream_query(side->options, side->url);
    side->has_pushdown = seed;
    return pushdown_settings_open_side(side->options, &query, seed, &side->source, err);
}

bool diff_sides_open(const struct invocation *invocation, const struct options *options,
                     enum destination destination, struct diff_side sides[SIDE_COUNT], struct error *err)
{
    struct diff_side *older = &sides[SIDE_OLD], *newer = &sides[SIDE_NEW];
    uint64_t seed;
    if (!prepare(invocation, options, SIDE_OLD, older, err) ||
        !prepare(invocation, options, SIDE_NEW, newer, err) || !agree(invocation, sides, err) ||
        !pushdown_settings_pair(older->options, newer->options, older->url && newer->url, &seed, err) ||
        !open_side(older, destination, seed, err) || !open_side(newer, destination, seed, err))
        return false;
    older->pipeline.workspace.memory_bytes = settings_memory_alone(options) / 2;
    newer->pipeline.workspace.memory_bytes = settings_memory_alone(options) / 2;
    *older->pipeline.hash_key = *newer->pipeline.hash_key;
    older->pipeline.policy.dead_letter = NULL;
    /* A URL is a secret. */
    newer->pipeline.output.old_name = older->url ? "old database" : older->path.items[0];
    newer->pipeline.output.new_name = newer->url ? "new database" : newer->path.items[0];
    type_side(older, newer);
    type_side(newer, older);
    return true;
}

/* Not of a pipe, whose writer may be waiting for the other side to be read. */
static const struct shape *peek_header(struct diff_side *side)
{
    const char *path = side->path.items[0];
    bool is_file = !side->url && file_exists(path) && !file_is_special(path);
    const struct shape *shape = is_file ? source_peek(&side->source) : NULL;
    return shape && shape->caseless ? shape : NULL;
}

bool diff_sides_peek_same_header(struct diff_side sides[SIDE_COUNT])
{
    const struct shape *older = peek_header(&sides[SIDE_OLD]);
    const struct shape *newer = older ? peek_header(&sides[SIDE_NEW]) : NULL;
    bool is_alike = newer && newer->columns.count == older->columns.count;
    for (size_t i = 0; is_alike && i < older->columns.count; i++)
        is_alike = bytes_equal(older->columns.items[i].name, newer->columns.items[i].name);
    return is_alike;
}

void diff_sides_free(struct diff_side sides[SIDE_COUNT])
{
    for (struct diff_side *side = sides; side < sides + SIDE_COUNT; side++) {
        if (side->source)
            side->source->close(side->source);
        settings_free(&side->pipeline);
        options_free(side->options);
        source_tables_free(&side->table);
    }
}
