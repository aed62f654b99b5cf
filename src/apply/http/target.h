/* One stream's deliveries to an endpoint. Its position, its refused events and its keys' newest events are
 * in a SQLite file, in the tables that a database would hold. */
#pragma once

#include "apply/destination.h"
#include "apply/http/endpoint.h"

/* With APPLY_WRITE it makes the folder and locks it. The endpoint outlives *out, which the caller closes. */
bool http_target_open(const struct endpoint *endpoint, enum apply_access access, const char *folder,
                      const char *name, struct target **out, struct error *err);
