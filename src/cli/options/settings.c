#include "cli/options/settings.h"

#include <ctype.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/threads.h"
#include "base/time_zone.h"
#include "cli/options/database_streams.h"
#include "cli/options/decoding_options.h"
#include "cli/options/option_set.h"
#include "cli/options/polling.h"
#include "codec/fixed/source.h"
#include "row/content_key.h"
#include "row/covers.h"
#include "row/mask.h"
#include "row/name.h"
#include "row/window.h"
#include "source/files.h"
#include "stream/poll.h"

enum { MIN_MEMORY_MIB = 64, GAP_DELETE_AFTER = 2 };

struct registry *settings_registry(const struct options *options)
{
    struct registry_options given = {.url = options_text(options, OPTION_REGISTRY),
                                     .auth = options_text(options, OPTION_REGISTRY_AUTH),
                                     .token = options_text(options, OPTION_REGISTRY_TOKEN),
                                     .ca_file = options_text(options, OPTION_REGISTRY_CA),
                                     .token_command = options_command(options, OPTION_REGISTRY_TOKEN_EXEC),
                                     .headers = options_list(options, OPTION_REGISTRY_HEADER),
                                     .cert_file = options_text(options, OPTION_REGISTRY_CERT),
                                     .key_file = options_text(options, OPTION_REGISTRY_KEY),
                                     .topic = options_text(options, OPTION_TOPIC)};
    return given.url ? registry_new(&given) : NULL;
}

/* `none` gives 0. */
static bool read_mark(const struct options *options, enum option option, char *out, struct error *err)
{
    const char *text = options_text(options, option);
    if (!text || strcmp(text, "none") == 0)
        return true;
    *out = *text;
    return (strlen(text) == 1 && ispunct((unsigned char)*text)) ||
           error_set(err, ERROR_USAGE, "--%s takes one ASCII punctuation mark or 'none', not '%s'",
                     option_specs[option].name, text);
}

static bool read_dialect(const struct options *options, struct input_options *out, struct error *err)
{
    const char *delimiter = options_text(options, OPTION_DELIMITER),
               *comment = options_text(options, OPTION_COMMENT);
    if (delimiter && (strcmp(delimiter, "tab") == 0 || strcmp(delimiter, "\\t") == 0))
        delimiter = "\t";
    out->delimiter = delimiter;
    out->comment = comment;
    out->quote_given = options_given(options, OPTION_QUOTE);
    out->quote = out->quote_given ? '\0' : '"';
    if (!read_mark(options, OPTION_QUOTE, &out->quote, err) ||
        !read_mark(options, OPTION_ESCAPE, &out->escape, err))
        return false;
    /* A quote that escapes itself is a doubled one, which needs no option. */
    if (out->escape == out->quote)
        out->escape = '\0';
    if (comment && (!*comment || strpbrk(comment, "\r\n")))
        return error_set(err, ERROR_USAGE, "--comment takes the text that starts a comment line, such as #");
    if (!delimiter)
        return true;
    /* A word, such as "comma", would split nothing. */
    bool is_word =
        strlen(delimiter) > 1 && isalpha((unsigned char)delimiter[0]) && isalpha((unsigned char)delimiter[1]);
    if (!*delimiter || is_word || strpbrk(delimiter, "\r\n") || !json_valid_utf8(bytes_of(delimiter)))
        return error_set(err, ERROR_USAGE,
                         "--delimiter takes the separator itself, such as ';' or '||', or 'tab', not '%s'",
                         delimiter);
    return !((out->quote && strchr(delimiter, out->quote)) ||
             (out->escape && strchr(delimiter, out->escape))) ||
           error_set(err, ERROR_USAGE, "--delimiter cannot hold the character of --quote or --escape");
}

static bool read_footer(const struct options *options, struct input_options *out, struct error *err)
{
    out->footer_given = options_given(options, OPTION_SKIP_FOOTER);
    out->footer_lines = MAX_OF(options_number(options, OPTION_SKIP_FOOTER), 0);
    out->footer_counts_rows = options_flag(options, OPTION_FOOTER_COUNT);
    return !out->footer_counts_rows || out->footer_lines ||
           error_set(err, ERROR_USAGE, "--footer-count needs --skip-footer, with the footer's lines");
}

bool settings_input(const struct options *options, struct registry *registry, struct input_options *out,
                    struct error *err)
{
    *out = (struct input_options){
        .format = (enum input_format)options_number(options, OPTION_INPUT_FORMAT),
        .rows_at = options_text(options, OPTION_ROWS_AT),
        .schema_file = options_text(options, OPTION_INPUT_SCHEMA),
        .registry = registry,
        .threads = (size_t)MAX_OF(options_number(options, OPTION_THREADS), 0),
        .sheet = options_text(options, OPTION_SHEET),
        .members = *options_list(options, OPTION_MEMBERS),
        .widths = *options_list(options, OPTION_WIDTHS),
        .encoding = options_text(options, OPTION_ENCODING),
        .skip_lines = options_number(options, OPTION_SKIP_LINES),
        .columns = *options_list(options, OPTION_COLUMNS),
        .nulls = *options_list(options, OPTION_NULL_TEXT),
        .quoted_empty_is_text = options_is(options, OPTION_QUOTED_EMPTY, "text"),
        .key_from_record = options_is(options, OPTION_KEY_FROM, "record"),
    };
    return read_dialect(options, out, err) && read_footer(options, out, err) && fixed_check_options(out, err);
}

static bool read_op(const char *option, struct bytes word, enum op *out, struct error *err)
{
    int op = text_find(op_names, word);
    *out = (enum op)op;
    return op >= 0 ||
           error_set(err, ERROR_USAGE, "--%s: '%.*s' is not one of new, changed, deleted and identical",
                     option, BYTES_ARGS(word));
}

/* Upserts may share a name, but no consumer could tell them from a delete that has it too. */
static bool check_op_names(const char *const names[OP_COUNT], struct error *err)
{
    const char *deleted = names[OP_DELETED] ? names[OP_DELETED] : op_names[OP_DELETED];
    for (enum op op = 0; op < OP_COUNT; op++)
        if (op != OP_DELETED && strcmp(names[op] ? names[op] : op_names[op], deleted) == 0)
            return error_set(err, ERROR_USAGE, "--op-names gives %s and deleted the same name, %s",
                             op_names[op], deleted);
    return true;
}

static enum output_format choose_format(const struct options *options, bool terminal)
{
    int64_t format = options_number(options, OPTION_OUTPUT_FORMAT);
    if (options_flag(options, OPTION_SUMMARY))
        return options_flag(options, OPTION_JSON) ? OUTPUT_SUMMARY_JSON : OUTPUT_SUMMARY;
    if (options_given(options, OPTION_OUTPUT_TO) && !options_flag(options, OPTION_DRY_RUN))
        return OUTPUT_JSON;
    /* The binary formats would garble a terminal. */
    if (terminal && (format < 0 || format == OUTPUT_AVRO || format == OUTPUT_PARQUET))
        return OUTPUT_TABLE;
    return format < 0 ? OUTPUT_JSON : (enum output_format)format;
}

bool settings_output(const struct options *options, struct registry *registry, enum destination destination,
                     struct output_options *out, struct error *err)
{
    bool terminal = destination == TO_STANDARD_OUTPUT && isatty(STDOUT_FILENO);
    const char *topic = options_text(options, OPTION_OUTPUT_TOPIC), *no_colour = getenv("NO_COLOR");
    *out = (struct output_options){
        .format = choose_format(options, terminal),
        .topic = destination != TO_TOPIC ? NULL
                 : topic                 ? topic
                                         : "{stream}.changes",
        .op_field = options_text(options, OPTION_OP_FIELD),
        .diff_field = options_text(options, OPTION_DIFF_FIELD),
        .schema_file = options_text(options, OPTION_OUTPUT_SCHEMA),
        .avro_key = options_is(options, OPTION_KEY_FORMAT, "avro"),
        .meta_fields = options_flag(options, OPTION_META_FIELDS),
        .tombstones = options_flag(options, OPTION_TOMBSTONES),
        .logged = options_given(options, OPTION_LOG_DIR),
        .sharded = options_is(options, OPTION_SHARDS, "partition"),
        .exact_bytes = options_flag(options, OPTION_EXACT_BYTES),
        .colour = options_is(options, OPTION_COLOR, "always") ||
                  (options_is(options, OPTION_COLOR, "auto") && terminal && !(no_colour && *no_colour)),
        .compared = *options_list(options, OPTION_COMPARE),
        .ignored = *options_list(options, OPTION_IGNORE),
        .registry = registry,
    };
    if (out->format == OUTPUT_HTML && options_for_command(options) != COMMAND_DIFF &&
        options_for_command(options) != COMMAND_HELD) {
        error_put(err, ERROR_USAGE,
                  "--output-format html is a page for people, and only diff and held --events make it");
        return error_hint(err, "use table to look at events here, or json to keep them");
    }
    struct winsize window;
    if (terminal && ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0)
        out->width = window.ws_col;
    const struct strings *names = options_list(options, OPTION_OP_NAMES);
    for (size_t i = 0; i < names->count; i++) {
        struct bytes word, name;
        enum op op;
        if (!name_split_pair(bytes_of(names->items[i]), &word, &name))
            return error_set(err, ERROR_USAGE, "--op-names takes OP=NAME, not '%s'", names->items[i]);
        if (!read_op("op-names", word, &op, err))
            return false;
        out->op_names[op] = name.data;
    }
    return check_op_names(out->op_names, err);
}

static bool read_hash(const char *name, enum digest_kind *out, struct error *err)
{
    int kind = text_find(digest_names, bytes_of(name));
    *out = (enum digest_kind)kind;
    if (kind >= 0)
        return true;
    if (strcasecmp(name, "crc32") == 0 || strcasecmp(name, "adler32") == 0)
        error_set(err, ERROR_USAGE,
                  "--hash %s is refused: 32 bits collide by chance, and each collision is a lost change",
                  name);
    else
        error_set(err, ERROR_USAGE, "unknown --hash '%s'", name);
    return error_hint(err, "use sha256, sha1 or md5, or xxh128 for speed");
}

/* Sets *column for max:COL and min:COL. Leaves *out as it is if the option is not given. */
static bool read_duplicates(const struct options *options, enum duplicates *out, const char **column,
                            struct error *err)
{
    static const char *const words[] = {"reject", "first", "last", "max:", "min:"};
    const char *text = options_text(options, OPTION_DUPLICATES);
    for (size_t i = 0; text && i < COUNT_OF(words); i++) {
        size_t size = strlen(words[i]);
        bool takes_column = words[i][size - 1] == ':';
        if (strncasecmp(text, words[i], size) == 0 && takes_column == (text[size] != '\0')) {
            *out = (enum duplicates)i;
            *column = takes_column ? text + size : NULL;
            return true;
        }
    }
    return !text || error_set(err, ERROR_USAGE,
                              "--duplicates takes reject, first, last, max:COL or min:COL, not '%s'", text);
}

static bool read_mask_key(const struct options *options, struct bytes *out, struct error *err)
{
    const char *path = options_text(options, OPTION_MASK_KEY_FILE);
    struct buffer key = {0};
    bool ok = !path || file_load(path, MASK_KEY_LIMIT_BYTES, &key, err) || error_wrap(err, "--mask-key-file");
    *out = buffer_bytes(&key);
    return ok && (!path || key.size || error_set(err, ERROR_USAGE, "--mask-key-file: %s is empty", path));
}

/* `send` leaves the numbering of equal rows to `run`, and sends them with no key. */
static bool read_content_key(const struct options *options, enum command command, struct rules *out,
                             struct error *err)
{
    if (!options_is(options, OPTION_KEY_FROM, "content"))
        return true;
    if (out->key.count || options_flag(options, OPTION_NO_KEY))
        return error_set(err, ERROR_USAGE, "--key-from content cannot go with --key or --no-key");
    out->key_from_content = command != COMMAND_SEND;
    if (out->key_from_content)
        out->key = content_key_names;
    return true;
}

static bool read_rules(const struct options *options, enum command command, struct rules *out,
                       struct error *err)
{
    const char *mark = options_text(options, OPTION_DECIMAL_MARK);
    *out = (struct rules){
        .key = *options_list(options, OPTION_KEY),
        .watermark = options_text(options, OPTION_WATERMARK),
        .scope = *options_list(options, OPTION_SCOPE),
        .window = options_text(options, OPTION_WINDOW),
        .rename = *options_list(options, OPTION_RENAME),
        .flatten = *options_list(options, OPTION_FLATTEN),
        .where = options_text(options, OPTION_WHERE),
        .mask = *options_list(options, OPTION_MASK),
        .select = *options_list(options, OPTION_SELECT),
        .drop = *options_list(options, OPTION_DROP),
        .compare = *options_list(options, OPTION_COMPARE),
        .ignore = *options_list(options, OPTION_IGNORE),
        .types = *options_list(options, OPTION_TYPE),
        .normalize = *options_list(options, OPTION_NORMALIZE),
        .convert = {.date_format = options_text(options, OPTION_DATE_FORMAT),
                    .decimal_mark = *(mark ? mark : ""),
                    .nulls = *options_list(options, OPTION_NULL_TEXT)},
        .time_zone = options_text(options, OPTION_TIME_ZONE),
        .keep = command == COMMAND_DIFF ? KEEP_ROWS : (enum keep)options_number(options, OPTION_KEEP),
        .hop = {.enabled = options_given(options, OPTION_HOP_HASH),
                .hash = (enum digest_kind)MAX_OF(options_number(options, OPTION_HOP_HASH), 0),
                .fields = *options_list(options, OPTION_HOP_FIELDS),
                .prefix = options_text(options, OPTION_HOP_PREFIX),
                .separator = options_text(options, OPTION_HOP_SEPARATOR),
                .suffix = options_text(options, OPTION_HOP_SUFFIX)},
    };
    /* The sides of `diff` are meant to be different tables. */
    if (options_table(options) && command != COMMAND_DIFF)
        out->source_table = options_table(options)->label;
    if (!read_content_key(options, command, out, err))
        return false;
    if (out->key.count && options_flag(options, OPTION_NO_KEY))
        return error_set(err, ERROR_USAGE, "--key and --no-key cannot go together");
    if (out->time_zone && !(out->convert.time_zone = time_zone_open(out->time_zone))) {
        error_set(err, ERROR_USAGE, "--time-zone: there is no zone named '%s'", out->time_zone);
        return error_hint(err, "give a name such as Europe/Berlin; the package tzdata has them");
    }
    /* `send` publishes no hash, so it takes the cheapest. */
    const char *hash =
        command == COMMAND_SEND ? digest_names[DIGEST_XXH128] : options_text(options, OPTION_HASH);
    enum duplicates duplicates;
    return read_hash(hash, &out->hash, err) &&
           read_duplicates(options, &duplicates, &out->duplicates_by, err) &&
           read_mask_key(options, &out->mask_key, err) && rules_check(out, err);
}

static void free_rules(struct rules *rules)
{
    time_zone_close(rules->convert.time_zone);
    free((char *)rules->mask_key.data);
}

static struct limit read_limit(const struct options *options, enum option option, enum limit_kind otherwise)
{
    struct limit limit = {.kind = otherwise};
    bool is_percent;
    if (options_given(options, option) &&
        option_set_read_limit(bytes_of(options_text(options, option)), &limit.amount, &is_percent))
        limit.kind = is_percent ? LIMIT_IS_PERCENT : LIMIT_IS_COUNT;
    return limit;
}

static bool read_policy(const struct options *options, enum command command, struct policy *out,
                        struct error *err)
{
    bool by_gap = options_is(options, OPTION_BOUNDARY, "gap"), guarded = command != COMMAND_DIFF;
    int64_t absences = by_gap ? GAP_DELETE_AFTER : 1;
    const char *delete_after = options_text(options, OPTION_DELETE_AFTER);
    if (delete_after && strcmp(delete_after, "never") == 0)
        absences = 0;
    else if (delete_after && !(text_to_int64(bytes_of(delete_after), &absences) && absences > 0))
        return error_set(err, ERROR_USAGE, "--delete-after takes a number from 1, or never, not '%s'",
                         delete_after);
    *out = (struct policy){
        .max_deletes = read_limit(options, OPTION_MAX_DELETES, guarded ? LIMIT_IS_DEFAULT : LIMIT_IS_OFF),
        .max_changes = read_limit(options, OPTION_MAX_CHANGES, LIMIT_IS_OFF),
        .hold_lost_columns = options_given(options, OPTION_LOST_COLUMNS)
                                 ? options_is(options, OPTION_LOST_COLUMNS, "hold")
                                 : guarded,
        .json_loses_columns = options_is(options, OPTION_LOST_COLUMNS, "hold"),
        .duplicates = by_gap ? DUPLICATES_LAST : DUPLICATES_REJECT,
        .hold_new_columns = options_is(options, OPTION_NEW_COLUMNS, "hold"),
        .skip_bad_rows = options_is(options, OPTION_BAD_ROWS, "skip"),
        .dead_letter = options_text(options, OPTION_DEAD_LETTER),
        .delete_after = (uint64_t)absences,
        .tolerances = *options_list(options, OPTION_TOLERANCE),
        .max_state_age = options_text(options, OPTION_MAX_STATE_AGE),
        .max_state_age_ms = options_number(options, OPTION_MAX_STATE_AGE),
        .expect_rows = options_number(options, OPTION_EXPECT_ROWS),
    };
    const char *duplicates_by;
    if (!read_duplicates(options, &out->duplicates, &duplicates_by, err))
        return false;
    if (out->dead_letter && !out->skip_bad_rows)
        return error_set(err, ERROR_USAGE, "--dead-letter needs --bad-rows skip");
    const struct strings *emit = options_list(options, OPTION_EMIT);
    for (size_t i = 0; i < emit->count; i++) {
        enum op op;
        if (!read_op("emit", bytes_of(emit->items[i]), &op, err))
            return false;
        out->emit |= 1U << op;
    }
    return out->emit ||
           error_set(err, ERROR_USAGE, "--emit needs at least one of new, changed, deleted and identical");
}

static bool read_workspace(const struct options *options, struct workspace *out, struct error *err)
{
    size_t memory_bytes = (size_t)options_number(options, OPTION_MEMORY);
    int64_t threads = options_number(options, OPTION_THREADS);
    *out = (struct workspace){file_scratch_directory(), memory_bytes / 2,
                              threads > 0 ? (size_t)threads : threads_available()};
    return memory_bytes >= MIN_MEMORY_MIB * MIB ||
           error_set(err, ERROR_USAGE, "--memory must be at least %dMiB", MIN_MEMORY_MIB);
}

static bool check_since(const struct pipeline *pipeline, enum command command, struct error *err)
{
    struct buffer start = {0};
    if (!pipeline->since)
        return true;
    if (!pipeline->rules.window && command != COMMAND_SEND) {
        error_put(err, ERROR_USAGE, "--since needs --window");
        return error_hint(err, "name the column that the extract is limited by, such as --window day");
    }
    bool ok = window_write_start(&pipeline->rules, pipeline->since, 0, WINDOW_ENDS_AT_INSTANT, &start, err);
    buffer_free(&start);
    if (!ok)
        err->kind = ERROR_USAGE;
    return ok;
}

/* `send` needs no --scope, since --covers names its columns. */
static bool read_part(const struct options *options, enum command command, struct pipeline *out,
                      struct error *err)
{
    char *covers = NULL;
    bool ok = covers_from_pairs(options_list(options, OPTION_COVERS), &covers, &out->covered_columns, err);

    out->covers = covers;
    out->since = options_text(options, OPTION_SINCE);
    if (command == COMMAND_SEND && !out->rules.scope.count)
        out->rules.scope = out->covered_columns;
    return ok && check_since(out, command, err) &&
           (command == COMMAND_SEND || settings_lack_key(options) || rules_check_parts(&out->rules, err));
}

bool settings_pipeline(const struct options *options, enum command command, enum destination destination,
                       struct pipeline *out, struct error *err)
{
    struct registry *registry = settings_registry(options);
    *out = (struct pipeline){.stream = options_stream(options) ? options_stream(options) : DEFAULT_STREAM};
    if (!settings_input(options, registry, &out->input, err) ||
        !read_rules(options, command, &out->rules, err) || !read_part(options, command, out, err) ||
        !read_policy(options, command, &out->policy, err) || !read_workspace(options, &out->workspace, err) ||
        !settings_output(options, registry, destination, &out->output, err))
        return false;
    name_unescape_all(&out->rules.key, &out->input.key);
    if (command == COMMAND_DIFF || command == COMMAND_SEND)
        out->hash_key = hash_key_new();
    if (command != COMMAND_SEND && strcmp(options_text(options, OPTION_SKIP_UNCHANGED), "on") == 0)
        out->decoding_options = decoding_options_describe(options);
    enum output_format format = out->output.format;
    out->rules.key_in_row =
        format != OUTPUT_JSON && format != OUTPUT_AVRO && format != OUTPUT_TABLE && format != OUTPUT_HTML;
    if (command == COMMAND_SEND)
        return true;
    if (settings_lack_key(options)) {
        error_set(err, ERROR_USAGE, "%s needs --key, the columns that identify a row",
                  command_specs[command].name);
        return error_hint(err, "for example: %s", command_specs[command].example);
    }
    return writer_check(&out->output, out->rules.key.count > 0, out->rules.keep == KEEP_ROWS, err);
}

size_t settings_memory_alone(const struct options *options)
{
    size_t memory_bytes = (size_t)options_number(options, OPTION_MEMORY);
    return memory_bytes - MIN_OF(memory_bytes / 2, MIN_MEMORY_MIB * MIB / 2 + memory_bytes / 16);
}

bool settings_lack_key(const struct options *options)
{
    return !options_list(options, OPTION_KEY)->count && !options_flag(options, OPTION_NO_KEY) &&
           !options_is(options, OPTION_KEY_FROM, "content");
}

void settings_free(struct pipeline *pipeline)
{
    strings_free(&pipeline->input.key);
    registry_free(pipeline->input.registry);
    free_rules(&pipeline->rules);
    free(pipeline->hash_key);
    free(pipeline->decoding_options);
    free((char *)pipeline->covers);
    strings_free(&pipeline->covered_columns);
    *pipeline = (struct pipeline){0};
}

bool settings_source(const struct options *options, const struct strings *files,
                     const struct input_options *input, struct source **out, struct error *err)
{
    struct shell_command command = options_command(options, OPTION_EXEC);
    if (polling_has_schedule(options))
        command.timeout_ms = options_number(options, OPTION_SOURCE_TIMEOUT);
    if (options_given(options, OPTION_SOURCE))
        return database_stream_open(options, options_text(options, OPTION_SOURCE), out, err);
    if (command.text && files->count)
        return error_set(err, ERROR_USAGE, "give files or --exec, not both");
    if (command.text)
        return files_open_command(command, input, out, err);
    if (files->count)
        return files_open(files, input, out, err);
    error_set(err, ERROR_USAGE, "there is no extract to read");
    return error_hint(err, "name its files, or - for standard input, or give --exec COMMAND or --source URL");
}

char *settings_snapshot_id(const struct options *options)
{
    const char *given = options_text(options, OPTION_ID);
    if (given && *given)
        return memory_string(given);
    return poll_snapshot_id(clock_wall_ms());
}

struct snapshot_time settings_snapshot_time(const struct options *options, enum time_source otherwise)
{
    bool is_dated = options_given(options, OPTION_AS_OF);
    return (struct snapshot_time){.source = is_dated ? TIME_AS_OF : otherwise,
                                  .ms = is_dated ? options_number(options, OPTION_AS_OF) : clock_wall_ms(),
                                  .is_date = is_dated &&
                                             text_trim(bytes_of(options_text(options, OPTION_AS_OF))).size ==
                                                 strlen("2026-03-01"),
                                  .apply_older = options_is(options, OPTION_OLDER, "apply")};
}

json_t *settings_given(const struct options *options)
{
    struct rules rules;
    struct error ignored; /* no stream runs with settings that are wrong, so none is worth waiting for */
    if (!read_rules(options, COMMAND_RESET, &rules, &ignored)) {
        free_rules(&rules);
        return NULL;
    }

    json_t *recorded = rules_to_json(&rules), *given = json_object();
    json_object_set_new(recorded, option_specs[OPTION_OUTPUT_TOPIC].name,
                        json_doc_string(options_text(options, OPTION_OUTPUT_TOPIC)));
    for (enum option option = 0; option < OPTION_COUNT; option++) {
        json_t *value = json_object_get(recorded, option_specs[option].name);
        if (value && options_given(options, option))
            json_object_set(given, option_specs[option].name, value);
    }
    json_decref(recorded);
    free_rules(&rules);
    return given;
}

bool settings_reset(const struct options *options, enum reset *out, struct error *err)
{
    bool baseline = options_flag(options, OPTION_BASELINE), resync = options_flag(options, OPTION_RESYNC);
    *out = baseline ? RESET_BASELINE : resync ? RESET_RESYNC : RESET_REFILL;
    if (baseline + resync + options_flag(options, OPTION_REFILL) == 1)
        return true;
    error_set(err, ERROR_USAGE, "reset needs exactly one of --baseline, --resync and --refill");
    return error_hint(
        err,
        "--baseline sends nothing, --resync sends every row again, and --refill deletes every key first");
}
