#include "database/mysql.h"

#include <curl/curl.h>
#include <stdlib.h>

#include "base/memory.h"

/* NULL if the URL lacks the part, or it is empty. */
static char *get_part(CURLU *url, CURLUPart part, unsigned flags)
{
    char *text = NULL;
    curl_url_get(url, part, &text, flags);
    char *copy = text && *text ? memory_string(text) : NULL;
    curl_free(text);
    return copy;
}

static bool set_tls(struct mysql_url *url, const char *mode)
{
    static const char *const names[] = {"preferred", "disabled",        "required",
                                        "verify_ca", "verify_identity", NULL};
    struct buffer lower = {0};
    text_add_lower(&lower, bytes_of(mode));
    int found = text_find(names, buffer_bytes(&lower));
    url->tls = (enum mysql_tls)MIN_OF(found, TLS_VERIFIED);
    buffer_free(&lower);
    return found >= 0;
}

static bool set_option(struct mysql_url *url, char *pair)
{
    static const char *const names[] = {"user", "password", "socket", "ssl-ca", "ssl-cert", "ssl-key", NULL};
    char **places[] = {&url->user, &url->password, &url->socket, &url->ssl_ca, &url->ssl_cert, &url->ssl_key};
    const char *name = strsep(&pair, "=");
    int found = text_find(names, bytes_of(name));
    if (!pair || found < 0)
        return pair && strcmp(name, "ssl-mode") == 0 && set_tls(url, pair);
    char *value = curl_easy_unescape(NULL, pair, 0, NULL);
    free(*places[found]);
    *places[found] = memory_string(value);
    curl_free(value);
    return true;
}

static bool read_parts(CURLU *parsed, struct mysql_url *out)
{
    char *port = get_part(parsed, CURLUPART_PORT, 0),
         *path = get_part(parsed, CURLUPART_PATH, CURLU_URLDECODE);
    char *options = get_part(parsed, CURLUPART_QUERY, 0);
    out->host = get_part(parsed, CURLUPART_HOST, 0);
    out->user = get_part(parsed, CURLUPART_USER, CURLU_URLDECODE);
    out->password = get_part(parsed, CURLUPART_PASSWORD, CURLU_URLDECODE);
    out->port = port ? (unsigned)strtoul(port, NULL, 10) : 0;
    out->database = path && path[1] ? memory_string(path + 1) : NULL;
    if (out->host && *out->host == '[') { /* IPv6 */
        char *bracketed = out->host;
        out->host = memory_copy(bracketed + 1, strlen(bracketed) - 2);
        free(bracketed);
    }
    bool ok = true;
    for (char *rest = options; ok && rest;)
        ok = set_option(out, strsep(&rest, "&"));
    free(port);
    free(path);
    free(options);
    return ok;
}

bool mysql_url_parse(const char *text, struct mysql_url *out, struct error *err)
{
    CURLU *parsed = curl_url();
    bool ok = !db_url_has_stray_at(text) && !strchr(text, '#') &&
              curl_url_set(parsed, CURLUPART_URL, text, CURLU_NON_SUPPORT_SCHEME) == CURLUE_OK &&
              read_parts(parsed, out);
    curl_url_cleanup(parsed);
    if (ok)
        return true;
    error_put(err, ERROR_USAGE, "the MySQL URL is not valid");
    return error_hint(err,
                      "write mysql://USER:PASSWORD@HOST:PORT/DATABASE?OPTION=VALUE, where the options are "
                      "user, password, socket, ssl-mode, ssl-ca, ssl-cert and ssl-key; in a name or "
                      "password write @ as %%40, / as %%2F, ? as %%3F and # as %%23, or set MYSQL_PWD");
}

void mysql_url_free(struct mysql_url *url)
{
    char *owned[] = {url->host,   url->user,   url->password, url->database,
                     url->socket, url->ssl_ca, url->ssl_cert, url->ssl_key};
    for (size_t i = 0; i < COUNT_OF(owned); i++)
        free(owned[i]);
    *url = (struct mysql_url){0};
}
