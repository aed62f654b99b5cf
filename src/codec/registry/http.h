/* One call to a schema registry, on libcurl. Errors are classed as client.h says. */
#pragma once

#include "codec/registry/client.h"
#include "json/doc.h"

/* Safe to share between threads. */
struct registry_http;

/* What is wrong with the options shows in each call. */
struct registry_http *registry_http_new(const struct registry_options *options);
void registry_http_free(struct registry_http *http);

/* A POST of `body`, or a GET if that is NULL. It tries each URL until one is available. The caller owns
 * *reply. */
bool registry_http_call(struct registry_http *http, const char *path, const char *body, json_t **reply,
                        struct error *err);

void registry_http_add_escaped(struct buffer *out, const char *text);

/* "/subjects/SUBJECT/versions", escaped. */
void registry_http_add_versions_path(struct buffer *out, const char *subject);
