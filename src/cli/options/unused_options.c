#include "cli/options/unused_options.h"

#include <unistd.h>

#include "base/log.h"
#include "base/memory.h"
#include "cli/commands/commands.h"
#include "cli/options/polling.h"
#include "codec/input.h"
#include "event/writer.h"
#include "kafka/topic_configs.h"
#include "row/name.h"
#include "row/rules.h"

/* What a condition looks at: the command line, and one stream's options. */
struct use {
    const struct invocation *invocation;
    const struct options *options;
};

static bool is_given(struct use use, enum option option)
{
    return options_given(use.options, option);
}

static bool is_command(struct use use, unsigned commands)
{
    return commands & 1U << use.invocation->command;
}

static bool lacks_topic(struct use use)
{
    return !is_given(use, OPTION_OUTPUT_TOPIC);
}

static bool has_target(struct use use)
{
    return is_given(use, OPTION_OUTPUT_TO) && !options_flag(use.options, OPTION_DRY_RUN);
}

static bool lacks_target(struct use use)
{
    return !is_given(use, OPTION_OUTPUT_TO);
}

static bool lacks_topic_and_target(struct use use)
{
    return lacks_topic(use) && lacks_target(use);
}

static bool target_is(struct use use, const char *scheme)
{
    const char *url = options_text(use.options, lacks_target(use) ? OPTION_TO : OPTION_OUTPUT_TO);
    return url && strncasecmp(url, scheme, strlen(scheme)) == 0;
}

static bool target_stores_nul(struct use use)
{
    return (is_given(use, OPTION_TO) || !lacks_target(use)) && !target_is(use, "postgres");
}

static bool has_endpoint(struct use use)
{
    return target_is(use, "http");
}

static bool lacks_endpoint(struct use use)
{
    return !has_endpoint(use);
}

static bool has_database(struct use use)
{
    return has_target(use) && lacks_endpoint(use);
}

static bool posts_events(struct use use)
{
    return has_target(use) && has_endpoint(use);
}

static bool lacks_history(struct use use)
{
    return !options_flag(use.options, OPTION_HISTORY);
}

static bool is_backfill(struct use use)
{
    return options_flag(use.options, OPTION_BACKFILL);
}

static bool lacks_key(struct use use)
{
    return !options_list(use.options, OPTION_KEY)->count;
}

static bool has_content_key(struct use use)
{
    return options_is(use.options, OPTION_KEY_FROM, "content");
}

static bool has_record_key(struct use use)
{
    return options_is(use.options, OPTION_KEY_FROM, "record");
}

static bool lacks_pushdown(struct use use)
{
    return options_is(use.options, OPTION_PUSHDOWN, "off");
}

static bool has_pushdown_but_no_source(struct use use)
{
    return !lacks_pushdown(use) && !is_given(use, OPTION_SOURCE);
}

static bool is_keyless(struct use use)
{
    return options_flag(use.options, OPTION_NO_KEY);
}

static bool names_no_column(struct use use)
{
    return lacks_key(use) && !is_given(use, OPTION_TYPE) && !is_given(use, OPTION_MASK) &&
           !is_given(use, OPTION_WHERE) && !is_given(use, OPTION_FLATTEN) && !is_given(use, OPTION_COVERS) &&
           !is_given(use, OPTION_SCOPE) && !is_given(use, OPTION_WINDOW);
}

static bool hashes_no_column(struct use use)
{
    return !rules_hash_masks(options_list(use.options, OPTION_MASK));
}

/* A watermark or a window is read as a number or a time. */
static bool has_type(struct use use, const char *type)
{
    const struct strings *types = options_list(use.options, OPTION_TYPE);
    struct bytes column, name;
    for (size_t i = 0; i < types->count; i++)
        if (name_split_pair(bytes_of(types->items[i]), &column, &name) &&
            text_equal_caseless(name, bytes_of(type)))
            return true;
    return is_given(use, OPTION_WATERMARK) || is_given(use, OPTION_WINDOW);
}

static bool lacks_dates(struct use use)
{
    return !has_type(use, "date") && !has_type(use, "timestamp") && !is_backfill(use);
}

static bool lacks_numbers(struct use use)
{
    return !has_type(use, "number");
}

#define FORMAT(name) (1U << (name))

static bool input_is(struct use use, unsigned formats)
{
    return formats & FORMAT(options_number(use.options, OPTION_INPUT_FORMAT));
}

static bool reads_no_csv(struct use use)
{
    return !input_is(use, FORMAT(INPUT_AUTO) | FORMAT(INPUT_CSV) | FORMAT(INPUT_TSV));
}

static bool reads_no_header(struct use use)
{
    return reads_no_csv(use) && !input_is(use, FORMAT(INPUT_XLSX));
}

static bool needs_no_names(struct use use)
{
    return reads_no_header(use) && !input_is(use, FORMAT(INPUT_JSON) | FORMAT(INPUT_JSONL));
}

static bool reads_no_empty_text(struct use use)
{
    return reads_no_csv(use) && !input_is(use, FORMAT(INPUT_XML));
}

static bool reads_no_null_text(struct use use)
{
    return reads_no_header(use) && !input_is(use, FORMAT(INPUT_XML)) && !is_given(use, OPTION_TYPE);
}

static bool reads_no_json(struct use use)
{
    return input_is(use, FORMAT(INPUT_CSV) | FORMAT(INPUT_TSV) | FORMAT(INPUT_AVRO) | FORMAT(INPUT_PARQUET) |
                             FORMAT(INPUT_XLSX));
}

static bool reads_no_avro(struct use use)
{
    return !input_is(use, FORMAT(INPUT_AUTO) | FORMAT(INPUT_AVRO));
}

static bool reads_no_text(struct use use)
{
    return input_is(use, FORMAT(INPUT_AVRO) | FORMAT(INPUT_PARQUET) | FORMAT(INPUT_XLSX));
}

static bool is_dry_run(struct use use)
{
    return options_flag(use.options, OPTION_DRY_RUN);
}

static bool may_print(struct use use)
{
    if (is_dry_run(use))
        return true;
    return !is_command(use, FOR(RUN) | FOR(CHECK)) && lacks_topic_and_target(use) &&
           !is_given(use, OPTION_OUTPUT_EXEC) && !is_given(use, OPTION_LOG_DIR) &&
           (!is_given(use, OPTION_OUTPUT) || options_is(use.options, OPTION_OUTPUT, "-"));
}

static bool output_is(struct use use, unsigned formats)
{
    int64_t format = options_number(use.options, OPTION_OUTPUT_FORMAT);
    if (format < 0)
        format = may_print(use) && isatty(STDOUT_FILENO) ? OUTPUT_TABLE : OUTPUT_JSON;
    return formats & FORMAT(format);
}

static bool writes_no_columns(struct use use)
{
    return !output_is(use, FORMAT(OUTPUT_FLAT) | FORMAT(OUTPUT_CSV) | FORMAT(OUTPUT_PARQUET));
}

static bool writes_no_schema(struct use use)
{
    return !output_is(use, FORMAT(OUTPUT_AVRO) | FORMAT(OUTPUT_DEBEZIUM_CONNECT) | FORMAT(OUTPUT_PARQUET)) &&
           !options_is(use.options, OPTION_KEY_FORMAT, "avro");
}

static bool writes_nothing_to_disarm(struct use use)
{
    return !output_is(use, FORMAT(OUTPUT_TABLE) | FORMAT(OUTPUT_CSV));
}

static bool writes_table(struct use use)
{
    return output_is(use, FORMAT(OUTPUT_TABLE));
}

static bool forces_colour_in_vain(struct use use)
{
    return options_is(use.options, OPTION_COLOR, "always") && !writes_table(use);
}

static bool prints_debezium(struct use use)
{
    return lacks_topic(use) && output_is(use, FORMAT(OUTPUT_DEBEZIUM) | FORMAT(OUTPUT_DEBEZIUM_CONNECT));
}

static bool sends_no_deletes(struct use use)
{
    const struct strings *ops = options_list(use.options, OPTION_EMIT);
    bool emits = false;
    for (size_t i = 0; i < ops->count; i++)
        emits |= strcmp(ops->items[i], op_names[OP_DELETED]) == 0;
    return !emits || is_keyless(use);
}

static bool registers_nothing(struct use use)
{
    return lacks_topic(use) ||
           !(output_is(use, FORMAT(OUTPUT_AVRO)) || options_is(use.options, OPTION_KEY_FORMAT, "avro"));
}

static bool sets_cleanup_policy(struct use use)
{
    return topic_configs_mention(options_list(use.options, OPTION_TOPIC_CONFIG), "cleanup.policy");
}

static bool shows_binary_on_terminal(struct use use)
{
    return may_print(use) && isatty(STDOUT_FILENO) &&
           output_is(use, FORMAT(OUTPUT_AVRO) | FORMAT(OUTPUT_PARQUET));
}

static bool has_summary(struct use use)
{
    return options_flag(use.options, OPTION_SUMMARY);
}

static bool lacks_summary(struct use use)
{
    return !has_summary(use);
}

static bool lacks_registry(struct use use)
{
    return !is_given(use, OPTION_REGISTRY);
}

static bool is_polled(struct use use)
{
    return polling_is_meant(use.options);
}

static bool reads_topic(struct use use)
{
    return !polling_is_meant(use.options);
}

static bool lacks_source(struct use use)
{
    return !is_given(use, OPTION_SOURCE);
}

static bool lacks_schedule(struct use use)
{
    return !polling_has_schedule(use.options);
}

static bool lacks_cron(struct use use)
{
    return !is_given(use, OPTION_CRON);
}

static bool runs_once(struct use use)
{
    return !polling_repeats(use.invocation, use.options);
}

/* With --exec, a schedule still says that it is polled. */
static bool queries_once(struct use use)
{
    return runs_once(use) && is_given(use, OPTION_SOURCE);
}

static bool lacks_command(struct use use)
{
    return !is_given(use, OPTION_EXEC) && !is_given(use, OPTION_OUTPUT_EXEC) &&
           !is_given(use, OPTION_TOKEN_EXEC) && !is_given(use, OPTION_REGISTRY_TOKEN_EXEC);
}

static bool creates_no_topics(struct use use)
{
    return options_flag(use.options, OPTION_NO_CREATE_TOPICS);
}

static bool ends_by_gap(struct use use)
{
    return options_is(use.options, OPTION_BOUNDARY, "gap");
}

static bool names_stream(struct use use)
{
    return is_given(use, OPTION_STREAM);
}

static bool has_operands(struct use use)
{
    return use.invocation->operands.count > 0;
}

static bool applies_no_topic(struct use use)
{
    return !apply_reads_topic(use.invocation) || options_flag(use.options, OPTION_FAILED);
}

static bool prints_events(struct use use)
{
    return options_flag(use.options, OPTION_EVENTS);
}

static bool is_local(struct use use)
{
    return local_is_meant(use.invocation);
}

static bool is_local_without_topic(struct use use)
{
    return is_local(use) && lacks_topic(use);
}

static bool is_in_kafka(struct use use)
{
    return !is_local(use);
}

static bool is_action(struct use use, const char *action)
{
    return has_operands(use) && strcmp(use.invocation->operands.items[0], action) == 0;
}

static bool is_not_restore(struct use use)
{
    return !is_action(use, "restore");
}

static bool handles_no_backup(struct use use)
{
    return !is_action(use, "backup") && !is_action(use, "restore");
}

static bool prints_no_state(struct use use)
{
    return !is_action(use, "backup") && !is_action(use, "export");
}

#define OPTIONS(...)                                                                                         \
    (const enum option[])                                                                                    \
    {                                                                                                        \
        __VA_ARGS__, OPTION_COUNT                                                                            \
    }
#define CONNECTION OPTION_BROKERS, OPTION_KAFKA_PROPERTY, OPTION_KAFKA_CONFIG, OPTION_TOKEN_EXEC
#define TABLE_SETTINGS                                                                                       \
    OPTION_TABLE, OPTION_HISTORY, OPTION_VALID_FROM_COLUMN, OPTION_VALID_TO_COLUMN, OPTION_OPEN_END,         \
        OPTION_UNTRACKED, OPTION_DELETED_COLUMN, OPTION_HASH_COLUMN, OPTION_TIME_COLUMN, OPTION_NUL
#define ENDPOINT_SETTINGS                                                                                    \
    OPTION_BATCH_SIZE, OPTION_RATE, OPTION_CONCURRENCY, OPTION_HEADER, OPTION_SIGNING_SECRET,                \
        OPTION_REQUEST_TIMEOUT, OPTION_ENDPOINT_CA
#define WRITERS (FOR(RUN) | FOR(CHECK) | FOR(CAPTURE) | FOR(DIFF))

/* In these commands, and under this condition, these options are unused; no condition means always. The first
 * row that holds gives the reason. `status`, `held`, `approve` and `reset` take all of a stream's settings so
 * that one command line serves for each, so they have no rows for settings that they merely pass over. */
static const struct rule {
    const enum option *options;
    unsigned commands;
    bool (*condition)(struct use);
    const char *reason; /* follows "--option has no effect " */
} rules[] = {
    // clang-format off
    {OPTIONS(OPTION_TOPIC), FOR(CAPTURE) | FOR(STATE), names_stream,
     "with --stream, since here it only names the stream"},

    {OPTIONS(OPTION_DELIMITER), FOR_ALL, reads_no_csv, "with this --input-format; it is for CSV"},
    {OPTIONS(OPTION_SKIP_LINES), FOR_ALL, reads_no_header, "with this --input-format; it is for CSV and sheets"},
    {OPTIONS(OPTION_COLUMNS), FOR_ALL, needs_no_names, "with this --input-format; it is for CSV, sheets and JSON arrays"},
    {OPTIONS(OPTION_QUOTED_EMPTY), FOR_ALL, reads_no_empty_text, "with this --input-format; it is for CSV and XML"},
    {OPTIONS(OPTION_NULL_TEXT), FOR_ALL, reads_no_null_text, "with this --input-format and no --type"},
    {OPTIONS(OPTION_ROWS_AT), FOR_ALL, reads_no_json, "with this --input-format; it is for JSON and XML"},
    {OPTIONS(OPTION_INPUT_SCHEMA), FOR_FILES, reads_no_avro, "with this --input-format; it is for Avro"},
    {OPTIONS(OPTION_ENCODING), FOR_ALL, reads_no_text, "with this --input-format; it is for text"},
    {OPTIONS(OPTION_DATE_FORMAT), FOR_ALL, lacks_dates, "without --type COL=date or COL=timestamp"},
    {OPTIONS(OPTION_DECIMAL_MARK), FOR_ALL, lacks_numbers, "without --type COL=number"},

    {OPTIONS(OPTION_EXEC), FOR(RUN), lacks_schedule, "on run without --every or --cron"},
    {OPTIONS(OPTION_EVERY, OPTION_CRON, OPTION_CRON_ZONE, OPTION_SOURCE_CONNECTIONS, OPTION_SOURCE_TIMEOUT), FOR(RUN),
     reads_topic, "on a stream that is read from a topic; a poll needs --source or --exec"},
    {OPTIONS(OPTION_SOURCE_TABLE, OPTION_QUERY, OPTION_ROW_SECURITY), FOR_SERVICE, lacks_source,
     "without a database to read"},
    {OPTIONS(OPTION_EVERY, OPTION_CRON), FOR(RUN) | FOR(CAPTURE), queries_once, "with --once or --dry-run"},
    {OPTIONS(OPTION_CRON_ZONE), FOR_ALL, lacks_cron, "without --cron"},
    {OPTIONS(OPTION_ONCE), FOR(CAPTURE), lacks_schedule, "on capture without --every or --cron"},
    {OPTIONS(OPTION_HTTP, OPTION_SOURCE_CONNECTIONS), FOR(CAPTURE), runs_once,
     "unless capture keeps running, with --every or --cron"},
    {OPTIONS(OPTION_BOUNDARY, OPTION_GAP, OPTION_SNAPSHOT_TIMEOUT, OPTION_SNAPSHOT_ID, OPTION_SNAPSHOT_ROWS,
             OPTION_CATCH_UP, OPTION_OLDER), FOR(RUN), is_polled, "on a polled stream, which has no snapshot topic"},

    {OPTIONS(OPTION_RENAME), FOR(SEND), names_no_column, "on send without --key or another option that names a column; give it to run"},
    {OPTIONS(OPTION_MASK_KEY_FILE), FOR_FILES, hashes_no_column, "without --mask COL=hash"},
    {OPTIONS(OPTION_DUPLICATES), FOR(SEND), lacks_key, "without --key"},
    {OPTIONS(OPTION_DUPLICATES, OPTION_MAX_DELETES, OPTION_DELETE_AFTER), WRITERS, is_keyless, "with --no-key"},
    {OPTIONS(OPTION_DUPLICATES), WRITERS, has_content_key, "with --key-from content, which counts equal rows"},
    {OPTIONS(OPTION_KEY_FROM), FOR_FILES, has_record_key, "here, since record is for the records of a topic"},
    {OPTIONS(OPTION_PUSHDOWN), FOR(RUN) | FOR(CAPTURE), has_pushdown_but_no_source, "without --source"},
    {OPTIONS(OPTION_FULL_EVERY), FOR(RUN) | FOR(CAPTURE), lacks_pushdown, "without --pushdown"},
    {OPTIONS(OPTION_COVERS), FOR(RUN), reads_topic, "on a stream that reads a topic; give it to send"},
    {OPTIONS(OPTION_SNAPSHOT_TIMEOUT), FOR_ALL, ends_by_gap, "with --boundary gap"},

    {OPTIONS(OPTION_OUTPUT, OPTION_OUTPUT_EXEC, OPTION_OUTPUT_TO, OPTION_LOG_DIR, OPTION_REPORT, OPTION_DEAD_LETTER),
     FOR_ALL, is_dry_run, "with --dry-run, which only prints the events"},
    {OPTIONS(OPTION_TOMBSTONES, OPTION_KEY_FORMAT, CONNECTION, OPTION_PARTITIONS, OPTION_TOPIC_CONFIG,
             OPTION_NO_CREATE_TOPICS),
     FOR(CAPTURE), lacks_topic, "without --output-topic"},
    {OPTIONS(OPTION_BROKER_TIMEOUT), FOR(CAPTURE), lacks_topic_and_target, "without --output-topic or --output-to"},
    {OPTIONS(TABLE_SETTINGS, ENDPOINT_SETTINGS), FOR_DELIVERY, lacks_target, "without --output-to"},
    {OPTIONS(TABLE_SETTINGS), FOR_TARGET, has_endpoint, "on an endpoint; it is for a database"},
    {OPTIONS(ENDPOINT_SETTINGS), FOR_TARGET, lacks_endpoint, "on a database; it is for an endpoint"},
    {OPTIONS(OPTION_STATE), FOR(APPLY), lacks_endpoint, "on a database, which holds its own position"},
    {OPTIONS(OPTION_UNTRACKED), FOR_TARGET, lacks_history, "without --history"},
    {OPTIONS(OPTION_OLDER), FOR(CAPTURE), is_backfill, "with --backfill, which passes over older files"},
    {OPTIONS(OPTION_OUTPUT_FORMAT, OPTION_OUTPUT_SCHEMA), FOR_DELIVERY, posts_events, "on an endpoint, which gets json events"},
    {OPTIONS(OPTION_NUL), FOR_TARGET, target_stores_nul, "but on PostgreSQL; this target takes a NUL as it is"},
    {OPTIONS(OPTION_OUTPUT_FORMAT, OPTION_OUTPUT_SCHEMA, OPTION_OP_NAMES, OPTION_HOP_HASH), FOR_DELIVERY, has_database,
     "with --output-to, which writes rows and no events"},
    {OPTIONS(OPTION_TOMBSTONES), WRITERS, sends_no_deletes, "with --no-key, or an --emit that lacks deleted"},
    {OPTIONS(OPTION_OP_FIELD, OPTION_DIFF_FIELD, OPTION_META_FIELDS), WRITERS | FOR(HELD) | FOR(APPROVE), writes_no_columns,
     "without --output-format flat, csv or parquet"},
    {OPTIONS(OPTION_OUTPUT_SCHEMA), FOR_ALL, writes_no_schema, "without --output-format avro, parquet or debezium-connect"},
    {OPTIONS(OPTION_EXACT_BYTES), FOR_ALL, writes_nothing_to_disarm, "without --output-format table or csv"},
    {OPTIONS(OPTION_COLOR), FOR_ALL & ~FOR(DEMO), forces_colour_in_vain, "without --output-format table"},
    {OPTIONS(OPTION_HOP_HASH), WRITERS, writes_table, "on table output"},
    {OPTIONS(OPTION_OP_NAMES), FOR(CAPTURE) | FOR(DIFF), prints_debezium,
     "on the debezium formats, whose ops have fixed names"},

    {OPTIONS(OPTION_OUTPUT_FORMAT), FOR(DIFF) | FOR(CAPTURE) | FOR(HELD) | FOR(TAIL), shows_binary_on_terminal,
     "on a terminal, which gets a table in place of binary data; send the output to a file"},
    {OPTIONS(OPTION_JSON), FOR(DIFF), lacks_summary, "without --summary; for events, use --output-format json"},
    {OPTIONS(OPTION_OUTPUT_FORMAT, OPTION_EMIT), FOR(DIFF), has_summary, "with --summary"},
    {OPTIONS(OPTION_JSON), FOR(HELD), prints_events, "with --events; use --output-format"},
    {OPTIONS(CONNECTION), FOR(STATUS) | FOR(HELD) | FOR(RESET) | FOR(REMOVE), is_local_without_topic,
     "on a stream of capture, which --state holds"},
    {OPTIONS(OPTION_TOMBSTONES, OPTION_KEY_FORMAT, CONNECTION, OPTION_PARTITIONS, OPTION_NO_CREATE_TOPICS),
     FOR(APPROVE), is_local_without_topic, "on a stream of capture without --output-topic"},
    {OPTIONS(OPTION_WAIT), FOR_ALL, is_local, "on a stream of capture, which has no worker"},
    {OPTIONS(OPTION_OUTPUT, OPTION_OUTPUT_EXEC, OPTION_OUTPUT_TO, OPTION_LOG_DIR, OPTION_REPORT), FOR(APPROVE), is_in_kafka,
     "on a stream of run, whose worker publishes the events"},
    {OPTIONS(OPTION_OUTPUT), FOR(STATE), prints_no_state, "but on state export and state backup"},
    {OPTIONS(OPTION_ENCRYPTION_KEY_FILE), FOR(STATE), handles_no_backup, "but on state backup and state restore"},
    {OPTIONS(OPTION_YES, OPTION_NO_RESYNC), FOR(STATE), is_not_restore, "but on state restore"},

    {OPTIONS(OPTION_TOPIC, OPTION_APP, OPTION_ONCE, CONNECTION), FOR(APPLY), has_operands, "when files are named"},
    {OPTIONS(OPTION_HTTP), FOR(APPLY), applies_no_topic, "unless apply reads a topic"},

    {OPTIONS(OPTION_TOPIC_CONFIG), FOR(SEND), sets_cleanup_policy, "for cleanup.policy, since a topic of snapshots must not be compacted"},
    {OPTIONS(OPTION_PARTITIONS), FOR_ALL & ~FOR(CHECK), creates_no_topics, "with --no-create-topics"},
    {OPTIONS(OPTION_REGISTRY), FOR(SEND) | FOR(DIFF), NULL, "on files, which need no registry"},
    {OPTIONS(OPTION_REGISTRY), FOR(CAPTURE), registers_nothing, "unless Avro goes to an --output-topic"},
    {OPTIONS(OPTION_REGISTRY_AUTH, OPTION_REGISTRY_TOKEN, OPTION_REGISTRY_TOKEN_EXEC, OPTION_REGISTRY_HEADER,
             OPTION_REGISTRY_CERT, OPTION_REGISTRY_KEY, OPTION_REGISTRY_CA), FOR_ALL, lacks_registry,
     "without --registry"},
    {OPTIONS(OPTION_PIPEFAIL), FOR_FILES | FOR_READERS | FOR(RUN), lacks_command,
     "without --exec, --output-exec or --token-exec"},
    // clang-format on
};

static bool holds_for_every_stream(const struct rule *rule, const struct invocation *invocation)
{
    bool holds = rule->commands & 1U << invocation->command;
    for (size_t i = 0; holds && rule->condition && i < invocation->stream_count; i++)
        holds = rule->condition((struct use){invocation, invocation->streams[i]});
    return holds;
}

void unused_options_warn(const struct invocation *invocation)
{
    bool warned[OPTION_COUNT] = {0};
    for (const struct rule *rule = rules; rule < rules + COUNT_OF(rules); rule++) {
        for (const enum option *option = rule->options; *option != OPTION_COUNT; option++) {
            if (warned[*option] || !invocation_has_flag(invocation, *option) ||
                !holds_for_every_stream(rule, invocation))
                continue;
            log_warning("--%s has no effect %s", option_specs[*option].name, rule->reason);
            warned[*option] = true;
        }
    }
}
