/* One POST on libcurl, and what its answer means. A request is used for one body after another. */
#pragma once

#include <curl/curl.h>

#include "apply/http/endpoint.h"

enum outcome {
    OUTCOME_ACCEPTED,
    OUTCOME_REFUSED,     /* for an event in it */
    OUTCOME_UNAVAILABLE, /* it may have arrived, and is worth another try */
    OUTCOME_FAULT,       /* of the endpoint or the settings, and of no event */
};

struct request {
    const struct endpoint *endpoint;
    CURL *curl;
    struct curl_slist *headers;
    struct buffer body;   /* the caller's to fill */
    struct buffer answer; /* its start */
    size_t answer_bytes;
};

/* *out must not move afterwards. */
void request_init(const struct endpoint *endpoint, struct request *out);
void request_free(struct request *request);

/* Makes `curl` ready to send the body, signed as of now. `id` is raw. */
void request_prepare(struct request *request, struct bytes id);

/* After the transfer. Unless it was accepted, *reason says why not. */
enum outcome request_outcome(const struct request *request, CURLcode code, struct error *reason);

/* What the answer's Retry-After asks for, or 0. */
int64_t request_retry_after_ms(const struct request *request);
