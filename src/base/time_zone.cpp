#include <algorithm>
#include <cctz/time_zone.h>
#include <cstring>

extern "C" {
#include "base/time_zone.h"
}

struct time_zone {
    cctz::time_zone rules;
};

struct time_zone *time_zone_open(const char *name)
{
    /* cctz would take a path, or the machine's own zone, and neither is the same on every worker. */
    if (!*name || *name == '/' || std::strpbrk(name, ".:") || std::strcmp(name, "localtime") == 0)
        return nullptr;
    cctz::time_zone rules;
    return cctz::load_time_zone(name, &rules) ? new time_zone{rules} : nullptr;
}

void time_zone_close(struct time_zone *zone)
{
    delete zone;
}

int64_t time_zone_to_utc(const struct time_zone *zone, int64_t local_seconds)
{
    return zone->rules.lookup(cctz::civil_second(1970) + local_seconds).pre.time_since_epoch().count();
}

int64_t time_zone_to_last_utc(const struct time_zone *zone, int64_t local_seconds)
{
    auto found = zone->rules.lookup(cctz::civil_second(1970) + local_seconds);
    return std::max(found.pre, found.post).time_since_epoch().count();
}
