#include "cli/help/guide.h"

#define COMMON(...) ((const enum option[]){__VA_ARGS__, OPTION_COUNT})
#define FIND_STREAM OPTION_STATE, OPTION_BROKERS, OPTION_STREAM, OPTION_CONFIG

const char *const section_titles[] = {
    [SECTION_NO_BROKER] = "These need no broker",
    [SECTION_KAFKA] = "On Kafka",
    [SECTION_OPERATE] = "Looking after a stream",
};

// clang-format off
const struct guide guides[COMMAND_COUNT] = {
    [COMMAND_DEMO] = {SECTION_NO_BROKER, {NULL}, NULL},
    [COMMAND_DIFF] = {SECTION_NO_BROKER,
        {"snapcdc diff old.xlsx new.csv --key id --summary",
         "snapcdc diff monday.csv tuesday.csv --key id -f html -o changes.html"},
        COMMON(OPTION_KEY, OPTION_IGNORE, OPTION_DROP, OPTION_TYPE, OPTION_SOURCE_TABLE, OPTION_OUTPUT_FORMAT,
               OPTION_OUTPUT)},
    [COMMAND_CAPTURE] = {SECTION_NO_BROKER,
        {"snapcdc capture --exec 'curl -fsS URL' --key id --state ./state",
         "snapcdc capture --source sqlite:shop.db --tables '*' --every 5m --state ./state"},
        COMMON(OPTION_KEY, OPTION_STATE, OPTION_STREAM, OPTION_EXEC, OPTION_SOURCE, OPTION_TABLES, OPTION_EVERY,
               OPTION_IGNORE, OPTION_KEEP, OPTION_MAX_DELETES, OPTION_OUTPUT, OPTION_LOG_DIR, OPTION_OUTPUT_TO,
               OPTION_TABLE)},
    [COMMAND_APPLY] = {SECTION_NO_BROKER,
        {"snapcdc apply changes.jsonl --to postgresql:///copy --table staff"},
        COMMON(OPTION_TO, OPTION_TABLE, OPTION_BROKERS, OPTION_TOPIC, OPTION_HISTORY)},
    [COMMAND_RUN] = {SECTION_KAFKA,
        {"snapcdc run -b localhost:9092 --source postgresql:///shop --tables '*' --every 5m",
         "snapcdc run --config snapcdc.ini"},
        COMMON(OPTION_BROKERS, OPTION_TOPIC, OPTION_KEY, OPTION_STATE, OPTION_CONFIG, OPTION_SOURCE,
               OPTION_TABLES, OPTION_EVERY, OPTION_IGNORE, OPTION_KEEP, OPTION_MAX_DELETES, OPTION_OUTPUT_TOPIC,
               OPTION_HTTP)},
    [COMMAND_SEND] = {SECTION_KAFKA,
        {"snapcdc send --exec 'curl -fsS URL' -b localhost:9092 --topic staff --key id"},
        COMMON(OPTION_BROKERS, OPTION_TOPIC, OPTION_KEY, OPTION_EXEC, OPTION_SOURCE, OPTION_SOURCE_TABLE,
               OPTION_ID, OPTION_AS_OF)},
    [COMMAND_TAIL] = {SECTION_KAFKA, {NULL},
        COMMON(OPTION_BROKERS, OPTION_TOPIC, OPTION_OUTPUT_FORMAT, OPTION_REGISTRY)},
    [COMMAND_STATUS] = {SECTION_OPERATE, {"snapcdc status --state ./state"}, COMMON(FIND_STREAM)},
    [COMMAND_HELD] = {SECTION_OPERATE, {"snapcdc held -b localhost:9092 --stream staff"}, COMMON(FIND_STREAM)},
    [COMMAND_APPROVE] = {SECTION_OPERATE, {"snapcdc approve --state ./state"}, COMMON(FIND_STREAM)},
    [COMMAND_RESET] = {SECTION_OPERATE,
        {"snapcdc reset --refill -b localhost:9092 --stream staff"},
        COMMON(FIND_STREAM)},
    [COMMAND_REMOVE] = {SECTION_OPERATE, {"snapcdc remove --state ./state --stream staff"}, COMMON(FIND_STREAM)},
    [COMMAND_STATE] = {SECTION_OPERATE,
        {"snapcdc state restore staff.backup --state ./state"},
        COMMON(OPTION_STATE, OPTION_STREAM, OPTION_OUTPUT)},
    [COMMAND_CHECK] = {SECTION_OPERATE, {NULL}, COMMON(OPTION_CONFIG, OPTION_BROKERS, OPTION_STREAM)},
};
// clang-format on
