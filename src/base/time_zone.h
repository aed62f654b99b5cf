/* Zones of the IANA database, on cctz. The C library has only one zone for the whole process.
 * A zone never changes, and is safe to share between threads. */
#pragma once

#include <stdint.h>

struct time_zone;

/* Such as Europe/Berlin or UTC. NULL if the system's database has none of that name. */
struct time_zone *time_zone_open(const char *name);
void time_zone_close(struct time_zone *zone); /* accepts NULL */

/* Both count seconds since 1970: `local_seconds` as if the zone's clocks showed UTC. A time that the
 * clocks skipped or showed twice is read with the offset that held before they changed. */
int64_t time_zone_to_utc(const struct time_zone *zone, int64_t local_seconds);

/* The same, but a time that the clocks showed twice is read as the later of the two. */
int64_t time_zone_to_last_utc(const struct time_zone *zone, int64_t local_seconds);
