#include "codec/registry/http.h"

#include <curl/curl.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/stop.h"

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
    char *url; /* with no credentials and no last slash; NULL if it is not valid */
    char *auth, *token, *ca_file;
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

static void take_url(struct registry_http *http, const char *text)
{
    CURLU *url = curl_url();
    if (curl_url_set(url, CURLUPART_URL, text, CURLU_GUESS_SCHEME) == CURLUE_OK) {
        take_credentials(http, url);
        char *shown = url_part(url, CURLUPART_URL, 0);
        for (size_t size = strlen(shown); size && shown[size - 1] == '/'; size--)
            shown[size - 1] = '\0';
        /* One of these marks would mean that an unescaped password was taken for a path. */
        if ((strncmp(shown, "http://", 7) == 0 || strncmp(shown, "https://", 8) == 0) &&
            !strpbrk(shown, "@?#"))
            http->url = shown;
        else
            free(shown);
    }
    curl_url_cleanup(url);
}

struct registry_http *registry_http_new(const struct registry_options *options)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
    struct registry_http *http = memory_new(1, sizeof *http);
    http->auth = memory_string(options->auth);
    http->token = memory_string(options->token);
    http->ca_file = memory_string(options->ca_file);
    take_url(http, options->url);
    return http;
}

void registry_http_free(struct registry_http *http)
{
    free(http->url);
    free(http->auth);
    free(http->token);
    free(http->ca_file);
    free(http);
    curl_global_cleanup();
}

void registry_http_add_versions_path(struct buffer *out, const char *subject)
{
    char *escaped = curl_easy_escape(NULL, subject, 0);
    buffer_format(out, "/subjects/%s/versions", escaped ? escaped : "");
    curl_free(escaped);
}

static bool check_options(const struct registry_http *http, struct error *err)
{
    if (!http->url) {
        error_put(err, ERROR_USAGE, "--registry is not an http or https URL");
        return error_hint(err, "write it as https://HOST:PORT, and give a password with --registry-auth");
    }
    if (http->auth && http->token)
        return error_set(err, ERROR_USAGE, "the registry takes a password or --registry-token, not both");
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

static void set_credentials(const struct registry_http *http, CURL *curl)
{
    if (http->auth)
        curl_easy_setopt(curl, CURLOPT_USERPWD, http->auth);
    if (http->token) {
        curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, http->token);
    }
    if (http->ca_file) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, http->ca_file);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }
}

/* Redirects are not followed, so only the URL's own scheme and host are ever reached. */
static CURLcode perform(const struct registry_http *http, const char *path, const char *body, long *status,
                        struct buffer *reply)
{
    CURL *curl = curl_easy_init();
    if (!curl)
        return CURLE_FAILED_INIT;
    char *url = memory_format("%s%s", http->url, path);
    struct curl_slist *headers = curl_slist_append(NULL, "Accept: " MEDIA_TYPE ", application/json");
    if (body) {
        headers = curl_slist_append(headers, "Content-Type: " MEDIA_TYPE);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body);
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
    set_credentials(http, curl);

    CURLcode code = curl_easy_perform(curl);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, status);
    curl_easy_cleanup(curl);
    curl_slist_free_all(headers);
    free(url);
    return code;
}

static bool explain_failure(const struct registry_http *http, CURLcode code, struct error *err)
{
    switch (code) {
    case CURLE_SSL_CACERT_BADFILE:
        error_put(err, ERROR_USAGE, "cannot read certificates from %s",
                  http->ca_file ? http->ca_file : "the system's store");
        return error_hint(err, "give --registry-ca a file in PEM format");
    case CURLE_PEER_FAILED_VERIFICATION:
        error_put(err, ERROR_SYSTEM, "the certificate of the registry %s is not trusted for that host",
                  http->url);
        return error_hint(err, "give the authority that signed it with --registry-ca FILE");
    case CURLE_WRITE_ERROR:
        return error_set(err, ERROR_SYSTEM, "the reply of the registry %s is past the limit of 32 MiB",
                         http->url);
    default:
        error_put(err, ERROR_RETRY, "cannot reach the registry %s: %s", http->url, curl_easy_strerror(code));
        return error_hint(err, "check --registry, and that the registry is up");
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

static bool explain_status(const struct registry_http *http, long status, const json_t *reply, bool is_post,
                           struct error *err)
{
    int64_t code = json_doc_get_int64(reply, "error_code");
    if (status >= 500 || status == 408 || status == 421 || status == 425 || status == 429)
        return error_set(err, ERROR_RETRY, "the registry %s is not available: HTTP %ld", http->url, status);
    if (status == 401 || status == 403 || status == 407) {
        error_put(err, ERROR_SYSTEM, "the registry %s refused access: HTTP %ld", http->url, status);
        return error_hint(err, "check --registry-auth or --registry-token, and what that user may do");
    }
    struct bytes message = text_clip(bytes_of(json_doc_get_string(reply, "message")), 600);
    if (code == CODE_NOT_PERMITTED) {
        error_put(err, ERROR_RETRY, "the registry %s takes no new schema for now: %.*s", http->url,
                  BYTES_ARGS(message));
        return error_hint(err, "put the registry or the subject back in READWRITE mode");
    }
    bool is_blamed = blames_schema(status, code, message.data, is_post);
    if (is_blamed || (message.size && code && code != 404 && status >= 400))
        return error_set(err, is_blamed ? ERROR_INPUT : ERROR_SYSTEM, "the registry %s answered: %.*s",
                         http->url, BYTES_ARGS(message));
    error_put(err, ERROR_SYSTEM, "%s does not answer as a schema registry does: HTTP %ld", http->url, status);
    return error_hint(err, "give --registry the URL that /subjects is under; redirects are not followed");
}

bool registry_http_call(const struct registry_http *http, const char *path, const char *body, json_t **reply,
                        struct error *err)
{
    *reply = NULL;
    if (!check_options(http, err) || !stop_check(err))
        return false;
    struct buffer text = {0};
    long status = 0;
    CURLcode code = perform(http, path, body, &status, &text);
    bool ok = false;
    if (code != CURLE_OK)
        ok = stop_check(err) && explain_failure(http, code, err);
    else
        ok = (json_doc_parse(buffer_bytes(&text), ERROR_SYSTEM, reply, err) && status / 100 == 2) ||
             explain_status(http, status, *reply, body != NULL, err);
    buffer_free(&text);
    if (!ok) {
        json_decref(*reply);
        *reply = NULL;
    }
    return ok;
}
