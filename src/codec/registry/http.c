#include "codec/registry/http.h"

#include <curl/curl.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/stop.h"
#include "io/token.h"

enum { CONNECT_TIMEOUT_MS = 5000, CALL_TIMEOUT_MS = 20000, REPLY_LIMIT_BYTES = 32 * 1024 * 1024 };

/* Of a reply's "error_code". */
enum {
    CODE_NO_SUBJECT = 40401,
    CODE_NO_SCHEMA = 40403,
    CODE_INCOMPATIBLE = 40901,
    CODE_INVALID_SCHEMA = 42201,
    CODE_NOT_PERMITTED = 42205, /* in the modes READONLY and IMPORT */
    CODE_SCHEMA_TOO_LARGE = 42209,
};

#define MEDIA_TYPE "application/vnd.schemaregistry.v1+json"

struct registry_http {
    struct strings urls;   /* with no credentials and no last slash; none if any is not valid */
    atomic_size_t current; /* the one that was available last */
    char *auth, *token, *ca_file, *cert_file, *key_file;
    struct strings headers;
    struct shell_command token_command;
    struct token_source tokens;
};

/* One call to one of the URLs. */
struct call {
    const struct registry_http *http;
    const char *url, *path, *body, *token;
};

static char *url_part(CURLU *url, CURLUPart part, unsigned flags)
{
    char *text = NULL;
    curl_url_get(url, part, &text, flags);
    char *copy = memory_string(text ? text : "");
    curl_free(text);
    return copy;
}

static void take_credentials(struct registry_http *http, CURLU *url)
{
    char *user = url_part(url, CURLUPART_USER, CURLU_URLDECODE);
    char *password = url_part(url, CURLUPART_PASSWORD, CURLU_URLDECODE);
    if (!http->auth && (user[0] || password[0]))
        http->auth = memory_format("%s:%s", user, password);
    free(user);
    free(password);
    curl_url_set(url, CURLUPART_USER, NULL, 0);
    curl_url_set(url, CURLUPART_PASSWORD, NULL, 0);
}

static bool take_url(struct registry_http *http, const char *text)
{
    bool valid = false;
    CURLU *url = curl_url();
    if (curl_url_set(url, CURLUPART_URL, text, CURLU_GUESS_SCHEME) == CURLUE_OK) {
        take_credentials(http, url);
        char *shown = url_part(url, CURLUPART_URL, 0);
        for (size_t size = strlen(shown); size && shown[size - 1] == '/'; size--)
            shown[size - 1] = '\0';
        /* An @, ? or # here would mean that an unescaped password was taken for a path. */
        valid = (strncmp(shown, "http://", 7) == 0 || strncmp(shown, "https://", 8) == 0) &&
                !strpbrk(shown, "@?#");
        strings_add(&http->urls, bytes_of(shown));
        free(shown);
    }
    curl_url_cleanup(url);
    return valid;
}

/* A password may hold a comma, so only one before a scheme ends a URL. */
static const char *find_url_end(const char *text)
{
    for (text = strchrnul(text, ','); *text; text = strchrnul(text + 1, ',')) {
        const char *next = text + 1 + strspn(text + 1, " ");
        if (strncmp(next, "http://", 7) == 0 || strncmp(next, "https://", 8) == 0)
            break;
    }
    return text;
}

static void take_urls(struct registry_http *http, const char *text)
{
    for (bool more = true; more;) {
        const char *end = find_url_end(text);
        struct bytes trimmed = text_trim((struct bytes){text, (size_t)(end - text)});
        char *one = memory_copy(trimmed.data, trimmed.size);
        bool valid = take_url(http, one);
        free(one);
        if (!valid) {
            strings_free(&http->urls);
            http->urls = (struct strings){0};
        }
        more = valid && *end;
        text = end + 1;
    }
}

struct registry_http *registry_http_new(const struct registry_options *options)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
    struct registry_http *http = memory_new(1, sizeof *http);
    http->auth = memory_string(options->auth);
    http->token = memory_string(options->token);
    http->ca_file = memory_string(options->ca_file);
    http->cert_file = memory_string(options->cert_file);
    http->key_file = memory_string(options->key_file);
    http->token_command = options->token_command;
    http->token_command.text = memory_string(options->token_command.text);
    token_source_init(&http->tokens);
    for (size_t i = 0; options->headers && i < options->headers->count; i++)
        strings_add(&http->headers, bytes_of(options->headers->items[i]));
    take_urls(http, options->url);
    return http;
}

void registry_http_free(struct registry_http *http)
{
    strings_free(&http->urls);
    strings_free(&http->headers);
    token_source_free(&http->tokens);
    free((char *)http->token_command.text);
    free(http->auth);
    free(http->token);
    free(http->ca_file);
    free(http->cert_file);
    free(http->key_file);
    free(http);
    curl_global_cleanup();
}

void registry_http_add_escaped(struct buffer *out, const char *text)
{
    char *escaped = curl_easy_escape(NULL, text, 0);
    buffer_add_string(out, escaped ? escaped : "");
    curl_free(escaped);
}

void registry_http_add_versions_path(struct buffer *out, const char *subject)
{
    buffer_add_string(out, "/subjects/");
    registry_http_add_escaped(out, subject);
    buffer_add_string(out, "/versions");
}

static bool check_options(const struct registry_http *http, struct error *err)
{
    if (!http->urls.count) {
        error_put(err, ERROR_USAGE, "--registry is not an http or https URL");
        return error_hint(err, "write it as https://HOST:PORT, and give a password with --registry-auth");
    }
    if (http->auth && http->token)
        return error_set(err, ERROR_USAGE, "the registry takes a password or --registry-token, not both");
    if (http->token_command.text && (http->auth || http->token))
        return error_set(err, ERROR_USAGE,
                         "--registry-token-exec cannot go with a password or --registry-token");
    if (http->key_file && !http->cert_file)
        return error_set(err, ERROR_USAGE, "--registry-key needs --registry-cert");
    for (size_t i = 0; i < http->headers.count; i++) {
        const char *header = http->headers.items[i];
        size_t name_size = strcspn(header, "=: \t");
        if (!name_size || header[name_size] != '=' || strpbrk(header, "\r\n"))
            return error_set(err, ERROR_USAGE, "--registry-header must be NAME=VALUE, on one line");
    }
    if (http->auth && !strchr(http->auth, ':'))
        return error_set(err, ERROR_USAGE, "--registry-auth must be USER:PASSWORD");
    if (http->token && strpbrk(http->token, "\r\n"))
        return error_set(err, ERROR_USAGE, "--registry-token must be one line");
    return true;
}

static size_t keep_reply(char *data, size_t size, size_t count, void *context)
{
    struct buffer *reply = context;
    if (reply->size > REPLY_LIMIT_BYTES)
        return 0;
    buffer_add(reply, data, size * count);
    return size * count;
}

static int notice_stop(void *context, curl_off_t to_get, curl_off_t got, curl_off_t to_send, curl_off_t sent)
{
    (void)context, (void)to_get, (void)got, (void)to_send, (void)sent;
    return stop_requested() != 0;
}

static void set_credentials(const struct call *call, CURL *curl)
{
    const struct registry_http *http = call->http;
    curl_easy_setopt(curl, CURLOPT_SSLCERT, http->cert_file);
    curl_easy_setopt(curl, CURLOPT_SSLKEY, http->key_file);
    if (http->auth)
        curl_easy_setopt(curl, CURLOPT_USERPWD, http->auth);
    if (call->token) {
        curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, call->token);
    }
    if (http->ca_file) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, http->ca_file);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }
}

/* Redirects are not followed, so only the URL's own scheme and host are ever reached. */
static CURLcode perform(const struct call *call, long *status, struct buffer *reply)
{
    CURL *curl = curl_easy_init();
    if (!curl)
        return CURLE_FAILED_INIT;
    char *url = memory_format("%s%s", call->url, call->path);
    struct curl_slist *headers = curl_slist_append(NULL, "Accept: " MEDIA_TYPE ", application/json");
    for (size_t i = 0; i < call->http->headers.count; i++) {
        const char *header = call->http->headers.items[i];
        int name_size = (int)strcspn(header, "=");
        char *line = memory_format("%.*s: %s", name_size, header, header + name_size + 1);
        headers = curl_slist_append(headers, line);
        free(line);
    }
    if (call->body) {
        headers = curl_slist_append(headers, "Content-Type: " MEDIA_TYPE);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, call->body);
    }
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "snapcdc/" SNAPCDC_VERSION);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_TIMEOUT_MS);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)CALL_TIMEOUT_MS);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_reply);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, reply);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, notice_stop);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    set_credentials(call, curl);

    CURLcode code = curl_easy_perform(curl);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, status);
    curl_easy_cleanup(curl);
    curl_slist_free_all(headers);
    free(url);
    return code;
}

static bool explain_failure(const struct call *call, CURLcode code, struct error *err)
{
    switch (code) {
    case CURLE_SSL_CACERT_BADFILE:
        error_put(err, ERROR_USAGE, "cannot read certificates from %s",
                  call->http->ca_file ? call->http->ca_file : "the system's store");
        return error_hint(err, "give --registry-ca a file in PEM format");
    case CURLE_SSL_CERTPROBLEM:
        error_put(err, ERROR_USAGE, "cannot read a client certificate and its key from %s",
                  call->http->cert_file);
        return error_hint(err,
                          "give --registry-cert and --registry-key files in PEM format, with no password");
    case CURLE_PEER_FAILED_VERIFICATION:
        error_put(err, ERROR_SYSTEM, "the certificate of the registry %s is not trusted for that host",
                  call->url);
        return error_hint(err, "give the authority that signed it with --registry-ca FILE");
    case CURLE_WRITE_ERROR:
        return error_set(err, ERROR_SYSTEM, "the reply of the registry %s is past the limit of 32 MiB",
                         call->url);
    default:
        error_put(err, ERROR_RETRY, "cannot reach the registry %s: %s", call->url, curl_easy_strerror(code));
        return error_hint(err,
                          "check --registry, that the registry is up, and whether it wants --registry-cert");
    }
}

/* The answers that blame the schema asked for or offered. Each needs the registry's own code, since a proxy
 * or a wrong URL can give any status. Apicurio has no code for an incompatible schema, and says so in words.
 */
static bool blames_schema(long status, int64_t code, const char *message, bool is_post)
{
    if (!is_post)
        return status == 404 && code >= CODE_NO_SUBJECT && code <= CODE_NO_SCHEMA;
    bool says_incompatible = message && strstr(message, "Incompatible artifact") == message;
    return (status == 409 && (code == 409 || code == CODE_INCOMPATIBLE || says_incompatible)) ||
           (status == 422 && (code == CODE_INVALID_SCHEMA || code == CODE_SCHEMA_TOO_LARGE));
}

static bool explain_status(const struct call *call, long status, const json_t *reply, struct error *err)
{
    int64_t code = json_doc_get_int64(reply, "error_code");
    if (status >= 500 || status == 408 || status == 421 || status == 425 || status == 429)
        return error_set(err, ERROR_RETRY, "the registry %s is not available: HTTP %ld", call->url, status);
    if (status == 401 || status == 403 || status == 407) {
        error_put(err, ERROR_SYSTEM, "the registry %s refused access: HTTP %ld", call->url, status);
        return error_hint(err, "check --registry-auth or --registry-token, and what that user may do");
    }
    struct bytes message = text_clip(bytes_of(json_doc_get_string(reply, "message")), 600);
    if (code == CODE_NOT_PERMITTED) {
        error_put(err, ERROR_RETRY, "the registry %s takes no new schema for now: %.*s", call->url,
                  BYTES_ARGS(message));
        return error_hint(err, "put the registry or the subject back in READWRITE mode");
    }
    bool is_blamed = blames_schema(status, code, message.data, call->body != NULL);
    if (is_blamed || (message.size && code && code != 404 && status >= 400))
        return error_set(err, is_blamed ? ERROR_INPUT : ERROR_SYSTEM, "the registry %s answered: %.*s",
                         call->url, BYTES_ARGS(message));
    error_put(err, ERROR_SYSTEM, "%s does not answer as a schema registry does: HTTP %ld", call->url, status);
    return error_hint(err, "give --registry the URL that /subjects is under; redirects are not followed");
}

static bool try_call(const struct call *call, json_t **reply, struct error *err)
{
    struct buffer text = {0};
    long status = 0;
    CURLcode code = perform(call, &status, &text);
    bool ok = false;
    if (code != CURLE_OK)
        ok = stop_check(err) && explain_failure(call, code, err);
    else
        ok = (json_doc_parse(buffer_bytes(&text), ERROR_SYSTEM, reply, err) && status / 100 == 2) ||
             explain_status(call, status, *reply, err);
    buffer_free(&text);
    if (!ok) {
        json_decref(*reply);
        *reply = NULL;
    }
    return ok;
}

static bool try_each_url(struct registry_http *http, struct call call, json_t **reply, struct error *err)
{
    size_t first = http->current;
    for (size_t i = 0; i < http->urls.count; i++) {
        size_t index = (first + i) % http->urls.count;
        call.url = http->urls.items[index];
        bool ok = try_call(&call, reply, err);
        if (ok || err->kind != ERROR_RETRY) {
            http->current = index;
            return ok;
        }
    }
    return false;
}

bool registry_http_call(struct registry_http *http, const char *path, const char *body, json_t **reply,
                        struct error *err)
{
    *reply = NULL;
    if (!check_options(http, err) || !stop_check(err))
        return false;
    struct call call = {.http = http, .path = path, .body = body, .token = http->token};
    struct buffer token = {0};
    int64_t expires_ms;
    bool ok = true;
    if (http->token_command.text) {
        ok = token_get(&http->tokens, http->token_command, &token, &expires_ms, err);
        call.token = buffer_string(&token);
        /* A command's failure is otherwise the input's fault, which would make a row bad. */
        if (!ok && stop_check(err)) {
            err->kind = ERROR_SYSTEM;
            error_put_place(err, "--registry-token-exec");
        }
    }
    ok = ok && try_each_url(http, call, reply, err);
    buffer_free(&token);
    return ok;
}
