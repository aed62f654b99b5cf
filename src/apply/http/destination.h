/* An HTTP endpoint as a destination. It has a target for each stream, which is kept in the folder
 * STATE/@http/STREAM/DIGEST, where the digest is of the URL. docs/apply-http.md describes that format. */
#pragma once

#include "apply/destination.h"

bool http_destination_takes(const char *url);
bool http_destination_new(const struct apply_options *options, enum apply_access access,
                          struct destination **out, struct error *err);
