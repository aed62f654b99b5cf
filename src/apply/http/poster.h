/* Posts a batch of edits to an endpoint, in several requests at once. No key occurs twice in a batch, and a
 * batch is settled before the next begins, which keeps each key's events in order. */
#pragma once

#include "apply/edits.h"
#include "apply/http/endpoint.h"
#include "apply/http/request_ids.h"

struct poster;

/* The arguments outlive the result. */
struct poster *poster_new(const struct endpoint *endpoint, struct request_ids *ids);
void poster_free(struct poster *poster); /* accepts NULL */

/* Succeeds once every edit is accepted, has its `refusal`, or is passed over as ORDER_STALE. After a failure
 * the poster can only be freed. */
bool poster_post(struct poster *poster, struct edits *edits, struct error *err);
