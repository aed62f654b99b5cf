#include "apply/http/endpoint.h"

#include <curl/curl.h>
#include <inttypes.h>
#include <openssl/hmac.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/digest.h"
#include "base/memory.h"

enum { SHOWN_ANSWER_BYTES = 600, BATCH_SIZE_LIMIT = 1000000 };

/* Shorter parts of a header or a URL are words such as "v1" or "users", which an answer needs. */
enum { SECRET_PART_BYTES = 6, SECRET_PATH_PART_BYTES = 16 };

#define SECRET_PREFIX "whsec_"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789!#$%&'*+-.^_`|~"

static void add_secrets(struct endpoint *endpoint, const char *text, const char *separators, size_t shortest)
{
    for (size_t size = 0; *text; text += size + (text[size] != '\0')) {
        size = strcspn(text, separators);
        if (size >= shortest)
            strings_add(&endpoint->secrets, (struct bytes){text, size});
    }
}

static void add_url_secrets(struct endpoint *endpoint, CURLU *url, CURLUPart part, const char *separators,
                            size_t shortest)
{
    for (int decode = 0; decode <= 1; decode++) {
        char *text = NULL;
        if (curl_url_get(url, part, &text, decode ? CURLU_URLDECODE : 0) == CURLUE_OK)
            add_secrets(endpoint, text, separators, shortest);
        curl_free(text);
    }
}

/* As libcurl sends them in the Authorization header. */
static void add_basic_secret(struct endpoint *endpoint, CURLU *url)
{
    char *user = NULL, *password = NULL;
    struct buffer pair = {0}, encoded = {0};
    curl_url_get(url, CURLUPART_USER, &user, CURLU_URLDECODE);
    curl_url_get(url, CURLUPART_PASSWORD, &password, CURLU_URLDECODE);
    buffer_format(&pair, "%s:%s", user ? user : "", password ? password : "");
    text_add_base64(&encoded, buffer_bytes(&pair));
    add_secrets(endpoint, buffer_string(&encoded), "=", SECRET_PART_BYTES);
    buffer_free(&pair);
    buffer_free(&encoded);
    curl_free(user);
    curl_free(password);
}

static bool read_url(struct endpoint *endpoint, struct error *err)
{
    CURLU *url = memory_checked(curl_url());
    char *bare = NULL;
    if (curl_url_set(url, CURLUPART_URL, endpoint->options->url, 0) == CURLUE_OK) {
        add_url_secrets(endpoint, url, CURLUPART_PASSWORD, "", 1);
        add_url_secrets(endpoint, url, CURLUPART_USER, "", SECRET_PATH_PART_BYTES);
        add_url_secrets(endpoint, url, CURLUPART_QUERY, "&=", SECRET_PART_BYTES);
        add_url_secrets(endpoint, url, CURLUPART_PATH, "/", SECRET_PATH_PART_BYTES);
        add_basic_secret(endpoint, url);
        curl_url_set(url, CURLUPART_USER, NULL, 0);
        curl_url_set(url, CURLUPART_PASSWORD, NULL, 0);
        curl_url_get(url, CURLUPART_URL, &bare, 0);
    }
    curl_url_cleanup(url);
    if (!bare) {
        error_put(err, ERROR_USAGE, "the endpoint's URL is malformed");
        return error_hint(err, "write https://HOST/PATH, with %%20 for a space");
    }
    char digest[DIGEST_MAX_BYTES];
    digest_run(DIGEST_SHA256, bytes_of(bare), digest);
    (void)snprintf(endpoint->digest, sizeof endpoint->digest, "%016" PRIx64, bytes_get_be64(digest));
    curl_free(bare);
    return true;
}

static bool is_named(struct bytes name, const char *const *names)
{
    while (*names && !text_equal_caseless(name, bytes_of(*names)))
        names++;
    return *names != NULL;
}

static bool read_header(struct endpoint *endpoint, const char *text, bool *is_content_type, struct error *err)
{
    static const char *const own[] = {"webhook-id",     "webhook-timestamp", "webhook-signature",
                                      "content-length", "transfer-encoding", NULL};
    struct bytes name = {text, strspn(text, NAME_CHARACTERS)};
    bool valid = name.size && (text[name.size] == ':' || text[name.size] == '=');
    struct bytes value = text_trim(bytes_of(valid ? text + name.size + 1 : ""));
    for (size_t i = 0; i < value.size; i++)
        valid = valid && ((unsigned char)value.data[i] >= ' ' || value.data[i] == '\t');
    if (!valid || !value.size)
        return error_set(err, ERROR_USAGE, "--header must be 'NAME: VALUE', on one line and with a value");
    if (is_named(name, own))
        return error_set(err, ERROR_USAGE, "--header cannot set %.*s, which differs from request to request",
                         BYTES_ARGS(name));
    *is_content_type |= text_equal_caseless(name, BYTES("content-type"));
    char *line = memory_format("%.*s: %.*s", BYTES_ARGS(name), BYTES_ARGS(value));
    strings_add(&endpoint->headers, bytes_of(line));
    add_secrets(endpoint, line + name.size + 2, " \t,;=", SECRET_PART_BYTES);
    free(line);
    return true;
}

static bool read_headers(struct endpoint *endpoint, struct error *err)
{
    const struct strings *given = endpoint->options->endpoint.headers;
    bool has_content_type = false;
    for (size_t i = 0; i < given->count; i++)
        if (!read_header(endpoint, given->items[i], &has_content_type, err))
            return false;
    if (!has_content_type)
        strings_add(&endpoint->headers, BYTES("Content-Type: application/json"));

    /* This keeps libcurl from waiting for "100 Continue" before a large body. */
    strings_add(&endpoint->headers, BYTES("Expect:"));
    return true;
}

static bool read_signing_key(struct endpoint *endpoint, struct error *err)
{
    const char *secret = endpoint->options->endpoint.signing_secret;
    if (!secret)
        return true;
    secret += text_starts_with(bytes_of(secret), BYTES(SECRET_PREFIX)) ? strlen(SECRET_PREFIX) : 0;
    add_secrets(endpoint, secret, "=", SECRET_PART_BYTES);
    char *padded = memory_format("%s%.*s", secret, (int)((4 - strlen(secret) % 4) % 4), "==");
    bool ok = text_from_base64(&endpoint->signing_key, bytes_of(padded)) && endpoint->signing_key.size;
    free(padded);
    if (ok)
        return true;
    error_put(err, ERROR_USAGE, "--signing-secret must be " SECRET_PREFIX " and then base64");
    return error_hint(err, "make one with: echo " SECRET_PREFIX "$(openssl rand -base64 32)");
}

static bool read_rate(struct endpoint *endpoint, struct error *err)
{
    const char *text = endpoint->options->endpoint.rate;
    if (!text)
        return true;
    char *end = NULL;
    double rate = strtod(text, &end);
    if (*end || !(rate >= 1e-6))
        return error_set(err, ERROR_USAGE, "--rate takes requests a second, such as 10 or 0.5, not '%s'",
                         text);
    endpoint->interval_ms = 1000 / rate;
    return true;
}

bool endpoint_init(const struct apply_options *options, struct endpoint *out, struct error *err)
{
    const struct endpoint_options *given = &options->endpoint;
    *out = (struct endpoint){.options = options};
    if (!given->state_dir) {
        error_put(err, ERROR_USAGE, "an endpoint needs --state DIR");
        return error_hint(err, "name a directory for its position and for the events that it refuses");
    }
    if (!given->batch_size || given->batch_size > BATCH_SIZE_LIMIT)
        return error_set(err, ERROR_USAGE, "--batch-size must be from 1 to %d", BATCH_SIZE_LIMIT);
    if (!given->concurrency || given->concurrency > ENDPOINT_CONCURRENCY_LIMIT)
        return error_set(err, ERROR_USAGE, "--concurrency must be from 1 to %d", ENDPOINT_CONCURRENCY_LIMIT);
    return read_url(out, err) && read_headers(out, err) && read_signing_key(out, err) && read_rate(out, err);
}

void endpoint_free(struct endpoint *endpoint)
{
    strings_free(&endpoint->headers);
    strings_free(&endpoint->secrets);
    buffer_free(&endpoint->signing_key);
}

void endpoint_add_signature(const struct endpoint *endpoint, const char *id, int64_t seconds,
                            struct bytes body, struct buffer *out)
{
    struct buffer content = {0};
    unsigned char signature[EVP_MAX_MD_SIZE];
    unsigned size = 0;
    buffer_format(&content, "%s.%" PRId64 ".", id, seconds);
    buffer_add_bytes(&content, body);
    memory_checked(HMAC(EVP_sha256(), endpoint->signing_key.data, (int)endpoint->signing_key.size,
                        (const unsigned char *)content.data, content.size, signature, &size));
    buffer_add_string(out, "v1,");
    text_add_base64(out, (struct bytes){(const char *)signature, size});
    buffer_free(&content);
}

/* The size of the longest secret that the text starts with, or 0. */
static size_t secret_size(const struct endpoint *endpoint, struct bytes text)
{
    size_t size = 0;
    for (size_t i = 0; i < endpoint->secrets.count; i++)
        if (text_starts_with(text, bytes_of(endpoint->secrets.items[i])))
            size = MAX_OF(size, strlen(endpoint->secrets.items[i]));
    return size;
}

void endpoint_add_answer(const struct endpoint *endpoint, struct bytes answer, struct buffer *out)
{
    struct buffer shown = {0};
    for (answer = text_trim(answer); answer.size && shown.size < 2 * (size_t)SHOWN_ANSWER_BYTES;) {
        size_t hidden = secret_size(endpoint, answer);
        buffer_add_bytes(&shown, hidden ? BYTES("(hidden)") : (struct bytes){answer.data, 1});
        answer = bytes_from(answer, MAX_OF(hidden, 1));
    }
    text_add_printable(out, text_clip(buffer_bytes(&shown), SHOWN_ANSWER_BYTES));
    buffer_free(&shown);
}
