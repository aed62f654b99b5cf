#include "cli/options/decoding_options.h"

#include <inttypes.h>

#include "base/digest.h"
#include "base/time_zone.h"
#include "row/time_text.h"

enum { SAMPLED_DAYS = 70 * 365 };

/* Whole groups count, so that a new option is covered unless someone decides otherwise. */
static bool affects_decoding(enum option option)
{
    switch (option) {
    case OPTION_ID:
    case OPTION_AS_OF:
    case OPTION_EXPECT_ROWS:
    case OPTION_OLD:
    case OPTION_NEW:
        return false;
    default:
        return option_specs[option].takes != TAKES_SECRET &&
               (option_specs[option].group == GROUP_INPUT || option_specs[option].group == GROUP_COMPARISON);
    }
}

/* An update of the system's time zones can change what a local time means. */
static uint64_t digest_offsets(const struct time_zone *zone)
{
    uint64_t digest = 0;
    for (int64_t day = 0; day < SAMPLED_DAYS; day++) {
        char utc[sizeof(int64_t)];
        bytes_put_be64(utc, (uint64_t)time_zone_to_utc(zone, day * DAY_SECONDS + DAY_SECONDS / 2));
        digest = digest_quick((struct bytes){utc, sizeof utc}, digest);
    }
    return digest;
}

char *decoding_options_describe(const struct options *options)
{
    struct buffer text = {0};
    for (enum option option = 0; option < OPTION_COUNT; option++) {
        const struct strings *values = options_list(options, option);
        for (size_t i = 0; affects_decoding(option) && i < values->count; i++)
            buffer_format(&text, "%s %zu %s\n", option_specs[option].name, strlen(values->items[i]),
                          values->items[i]);
    }
    const char *zone_name = options_text(options, OPTION_TIME_ZONE);
    struct time_zone *zone = zone_name ? time_zone_open(zone_name) : NULL;
    if (zone)
        buffer_format(&text, "%" PRIu64, digest_offsets(zone));
    time_zone_close(zone);
    return buffer_string(&text);
}
