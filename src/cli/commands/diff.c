#include <stdlib.h>

#include "base/clock.h"
#include "cli/commands/commands.h"
#include "cli/options/diff_sides.h"
#include "cli/options/outputs.h"

static bool check_operands(const struct strings *operands, struct error *err)
{
    if (operands->count != 2) {
        error_set(err, ERROR_USAGE,
                  "diff takes two files or databases, the old and the new, and was given %zu",
                  operands->count);
        if (operands->count > 2)
            return error_hint(
                err,
                "a list has commas and no spaces, as in --key id,name; quote a value that has spaces or *");
        return error_hint(err, "for example: %s", command_specs[COMMAND_DIFF].example);
    }
    return strcmp(operands->items[0], "-") != 0 || strcmp(operands->items[1], "-") != 0 ||
           error_set(err, ERROR_USAGE, "only one of the two files can be standard input");
}

bool command_diff(const struct invocation *invocation, struct error *err)
{
    const struct options *options;
    enum destination destination;
    if (!invocation_one_stream(invocation, &options, err) || !check_operands(&invocation->operands, err) ||
        !outputs_destination(invocation, &destination, err))
        return false;

    struct diff_side sides[SIDE_COUNT] = {0};
    struct delivery delivery = {0};
    char *snapshot = settings_snapshot_id(options);
    struct comparison comparison = {.delivery = &delivery,
                                    .snapshot = snapshot,
                                    .time = settings_snapshot_time(options, TIME_ARRIVAL),
                                    .report_file = options_text(options, OPTION_REPORT),
                                    .started_ms = clock_wall_ms(),
                                    .fails_if_different = options_flag(options, OPTION_EXIT_CODE)};
    bool ok = diff_sides_open(invocation, options, destination, sides, err) &&
              outputs_open(options, sides[SIDE_NEW].pipeline.stream, &sides[SIDE_NEW].pipeline.output,
                           &delivery, err);
    comparison.spelt_alike = ok && diff_sides_peek_same_header(sides);
    for (size_t i = 0; i < SIDE_COUNT; i++)
        comparison.sides[i] = (struct comparison_side){&sides[i].pipeline, sides[i].source};
    comparison.pushes_down = sides[SIDE_NEW].has_pushdown;
    delivery.may_stay_unsynced = true;
    ok = ok && comparison_run(&comparison, err);

    delivery_free(&delivery);
    diff_sides_free(sides);
    free(snapshot);
    return ok;
}
