/* /metrics, /healthz and /readyz, served from a thread of their own.
 *
 * Any thread may call anything here, and a NULL server does nothing. */
#pragma once

#include "ops/metrics.h"

/* Longer than any one call to a broker may block, so that an outage is not taken for a hang. */
enum { SERVER_STUCK_AFTER_MS = 5 * 60 * 1000 };

struct server;

/* `address` is HOST:PORT, [IPV6]:PORT, or :PORT for every IPv4 interface. Port 0 takes a free one.
 * Logs "serving /metrics, /healthz and /readyz on http://HOST:PORT". It starts healthy and not ready. */
bool server_start(const char *address, int64_t stuck_after_ms, struct server **out, struct error *err);

/* No series may be used afterwards. */
void server_stop(struct server *server);

uint16_t server_port(const struct server *server);

/* Owned by the server. */
struct metrics *server_metrics(struct server *server);

/* The work is moving, or waiting on purpose. /healthz fails when none has come for stuck_after_ms.
 * Cheap enough to call for each batch. */
void server_beat(struct server *server);

/* Whether the worker is a member of its group. */
void server_set_ready(struct server *server, bool ready);
