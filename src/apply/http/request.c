#include "apply/http/request.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/memory.h"

enum { KEPT_ANSWER_BYTES = 16 * 1024, READ_ANSWER_BYTES = 4 * 1024 * 1024, RETRY_AFTER_LIMIT_S = 86400 };

/* An answer is read to its end so that the connection can be used again, unless it is huge. */
static size_t keep_answer(char *data, size_t size, size_t count, void *context)
{
    struct request *request = context;
    buffer_add(&request->answer, data, MIN_OF(size * count, KEPT_ANSWER_BYTES - request->answer.size));
    request->answer_bytes += size * count;
    return request->answer_bytes > READ_ANSWER_BYTES ? 0 : size * count;
}

void request_init(const struct endpoint *endpoint, struct request *out)
{
    const struct endpoint_options *options = &endpoint->options->endpoint;
    CURL *curl = memory_checked(curl_easy_init());
    *out = (struct request){.endpoint = endpoint, .curl = curl};
    curl_easy_setopt(curl, CURLOPT_URL, endpoint->options->url);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "snapcdc/" SNAPCDC_VERSION);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)options->timeout_ms);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_answer);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, out);
    if (options->ca_file) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, options->ca_file);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }
}

void request_free(struct request *request)
{
    curl_easy_cleanup(request->curl);
    curl_slist_free_all(request->headers);
    buffer_free(&request->body);
    buffer_free(&request->answer);
}

/* Empties the line. */
static void add_header(struct request *request, struct buffer *line)
{
    request->headers = memory_checked(curl_slist_append(request->headers, buffer_string(line)));
    line->size = 0;
}

void request_prepare(struct request *request, struct bytes id)
{
    const struct endpoint *endpoint = request->endpoint;
    struct buffer line = {0}, name = {0};
    curl_slist_free_all(request->headers);
    request->headers = NULL;
    for (size_t i = 0; i < endpoint->headers.count; i++) {
        buffer_add_string(&line, endpoint->headers.items[i]);
        add_header(request, &line);
    }
    buffer_add_string(&name, "msg_");
    text_add_hex(&name, id);
    buffer_format(&line, "webhook-id: %s", buffer_string(&name));
    add_header(request, &line);
    if (endpoint->signing_key.size) {
        int64_t seconds = clock_wall_ms() / 1000;
        buffer_format(&line, "webhook-timestamp: %" PRId64, seconds);
        add_header(request, &line);
        buffer_add_string(&line, "webhook-signature: ");
        endpoint_add_signature(endpoint, buffer_string(&name), seconds, buffer_bytes(&request->body), &line);
        add_header(request, &line);
    }
    buffer_free(&line);
    buffer_free(&name);
    request->answer.size = request->answer_bytes = 0;
    curl_easy_setopt(request->curl, CURLOPT_HTTPHEADER, request->headers);
    curl_easy_setopt(request->curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.size);
    curl_easy_setopt(request->curl, CURLOPT_POSTFIELDS, request->body.data);
}

/* libcurl's detailed message may quote the URL, so only the code's text is used. */
static enum outcome explain_silence(const struct request *request, CURLcode code, struct error *reason)
{
    const char *ca_file = request->endpoint->options->endpoint.ca_file;
    if (code == CURLE_SSL_CACERT_BADFILE) {
        error_put(reason, ERROR_USAGE, "cannot read certificates from %s",
                  ca_file ? ca_file : "the system's store");
        error_put_hint(reason, "give --endpoint-ca a file in PEM format");
        return OUTCOME_FAULT;
    }
    if (code == CURLE_PEER_FAILED_VERIFICATION) {
        error_put(reason, ERROR_SYSTEM, "the endpoint's certificate is not trusted for that host");
        error_put_hint(reason, "give the authority that signed it with --endpoint-ca FILE");
        return OUTCOME_FAULT;
    }
    error_put(reason, ERROR_RETRY, "no answer from the endpoint: %s", curl_easy_strerror(code));
    return OUTCOME_UNAVAILABLE;
}

/* A status counts even if the rest of its answer was cut short. */
enum outcome request_outcome(const struct request *request, CURLcode code, struct error *reason)
{
    long status = 0;
    curl_easy_getinfo(request->curl, CURLINFO_RESPONSE_CODE, &status);
    if (status < 200)
        return explain_silence(request, code, reason);
    if (status < 300)
        return OUTCOME_ACCEPTED;
    if (status == 400 || status == 409 || status == 413 || status == 422) {
        struct buffer answer = {0};
        endpoint_add_answer(request->endpoint, buffer_bytes(&request->answer), &answer);
        error_put(reason, ERROR_INPUT, "HTTP %ld%s%s", status, answer.size ? ": " : "",
                  buffer_string(&answer));
        buffer_free(&answer);
        return OUTCOME_REFUSED;
    }
    bool unavailable = status == 408 || status == 429 || status / 100 == 5;
    error_put(reason, unavailable ? ERROR_RETRY : ERROR_SYSTEM, "the endpoint answered HTTP %ld", status);
    error_put_hint(reason, "nothing is lost: %s, and run the command again",
                   status < 400                     ? "redirects are not followed, so give the final URL"
                   : status == 401 || status == 403 ? "check --header and --signing-secret"
                                                    : "check the URL");
    return unavailable ? OUTCOME_UNAVAILABLE : OUTCOME_FAULT;
}

int64_t request_retry_after_ms(const struct request *request)
{
    curl_off_t seconds = 0;
    curl_easy_getinfo(request->curl, CURLINFO_RETRY_AFTER, &seconds);
    return 1000 * MIN_OF(MAX_OF(seconds, 0), RETRY_AFTER_LIMIT_S);
}
