#pragma once

#include <stdint.h>

/* Since 1970, UTC. */
int64_t clock_wall_ms(void);

/* For timeouts: never goes back. */
int64_t clock_steady_ms(void);
