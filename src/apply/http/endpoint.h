/* Where requests go and what they carry beside the body: the options, checked. No message quotes a secret. */
#pragma once

#include "apply/options.h"
#include "base/error.h"

enum { ENDPOINT_CONCURRENCY_LIMIT = 64, ENDPOINT_DIGEST_SIZE = 17 };

struct endpoint {
    const struct apply_options *options;
    char digest[ENDPOINT_DIGEST_SIZE]; /* of the URL without its user and password, in hex */
    struct strings headers;            /* each "Name: value" */
    struct buffer signing_key;         /* empty if requests are not signed */
    double interval_ms;                /* between the starts of requests; 0 for no limit */
    struct strings secrets;            /* texts to keep out of stored answers */
};

/* ERROR_USAGE for options that cannot work. The caller frees *out even then. */
bool endpoint_init(const struct apply_options *options, struct endpoint *out, struct error *err);
void endpoint_free(struct endpoint *endpoint);

/* Appends the Standard Webhooks signature of a request: "v1," and then base64. */
void endpoint_add_signature(const struct endpoint *endpoint, const char *id, int64_t seconds,
                            struct bytes body, struct buffer *out);

/* Appends the start of an answer as printable text, without any secret that the endpoint echoed. */
void endpoint_add_answer(const struct endpoint *endpoint, struct bytes answer, struct buffer *out);
