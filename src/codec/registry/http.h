/* One call to a schema registry, on libcurl. Errors are classed as registry.h says. */
#pragma once

#include "codec/registry/client.h"
#include "json/doc.h"

/* Never changes, and so is safe to share between threads. */
struct registry_http;

/* What is wrong with the options shows in each call. */
struct registry_http *registry_http_new(const struct registry_options *options);
void registry_http_free(struct registry_http *http);

/* A POST of `body`, or a GET if that is NULL. The caller owns *reply. */
bool registry_http_call(const struct registry_http *http, const char *path, const char *body, json_t **reply,
                        struct error *err);

/* "/subjects/SUBJECT/versions", escaped. */
void registry_http_add_versions_path(struct buffer *out, const char *subject);
