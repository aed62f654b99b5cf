#include "cli/options/tables.h"

const struct command_spec command_specs[] = {
#define COMMAND(id, name, operands, summary, example) {name, operands, summary, example},
#include "cli/options/command_list.h"
};

const char *const group_titles[] = {
    [GROUP_STREAMS] = "Streams",
    [GROUP_INPUT] = "Input",
    [GROUP_SOURCE] = "Database sources",
    [GROUP_COMPARISON] = "Comparison",
    [GROUP_BOUNDARIES] = "Snapshot boundaries",
    [GROUP_GUARDS] = "Guards",
    [GROUP_OUTPUT] = "Output",
    [GROUP_ACTIONS] = "Actions",
    [GROUP_DATABASE] = "Target tables",
    [GROUP_ENDPOINT] = "HTTP endpoints",
    [GROUP_KAFKA] = "Kafka and registry",
    [GROUP_PROCESS] = "Process",
};

const struct option_spec option_specs[] = {
#define OPTION(id, group, name, letter, takes, value, fallback, commands, help)                              \
    {GROUP_##group, name, letter, TAKES_##takes, value, fallback, commands, help},
#include "cli/options/option_list.h"
};
