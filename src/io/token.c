#include "io/token.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "io/process.h"
#include "json/doc.h"

enum { TOKEN_LIMIT_BYTES = 64 * 1024, DEFAULT_LIFE_MS = 5 * 60 * 1000 };

/* 0 if the token is no JWT, or does not say. */
static int64_t jwt_expiry_ms(const char *token)
{
    const char *dot = strchr(token, '.');
    if (!dot)
        return 0;
    struct buffer base64 = {0}, claims = {0};
    for (const char *c = dot + 1; *c && *c != '.'; c++)
        buffer_add_char(&base64, (char)(*c == '-' ? '+' : *c == '_' ? '/' : *c));
    while (base64.size % 4)
        buffer_add_char(&base64, '=');
    json_t *json = NULL;
    if (text_from_base64(&claims, buffer_bytes(&base64)))
        json = json_loadb(claims.data, claims.size, 0, NULL);
    double seconds = json_number_value(json_object_get(json, "exp"));
    json_decref(json);
    buffer_free(&base64);
    buffer_free(&claims);
    return seconds > 0 && seconds < 1e12 ? (int64_t)(seconds * 1000) : 0;
}

bool token_parse(struct bytes output, int64_t now_ms, struct buffer *token, int64_t *expires_ms,
                 struct error *err)
{
    output = text_trim(output);
    json_t *json = output.size && *output.data == '{' ? json_loadb(output.data, output.size, 0, NULL) : NULL;
    buffer_set(token, json ? bytes_of(json_doc_get_string(json, "access_token")) : output);
    int64_t life_s = json_doc_get_int64(json, "expires_in");
    json_decref(json);
    const char *text = buffer_string(token);
    if (!token->size || strpbrk(text, " \t\r\n{"))
        return error_set(err, ERROR_SYSTEM, "it must print one token, or a JSON object with access_token");
    *expires_ms = life_s > 0 && life_s < INT32_MAX ? now_ms + life_s * 1000 : jwt_expiry_ms(text);
    if (!*expires_ms)
        *expires_ms = now_ms + DEFAULT_LIFE_MS;
    return *expires_ms > now_ms || error_set(err, ERROR_SYSTEM, "its token has expired");
}

static bool renew(struct token_source *source, struct shell_command command, struct error *err)
{
    struct process process = {0};
    struct buffer output = {0};
    bool ok =
        process_start(command, PROCESS_READ_OUTPUT, &process, err) &&
        file_read(process.fd, "its output", buffer_reserve(&output, TOKEN_LIMIT_BYTES), TOKEN_LIMIT_BYTES,
                  &output.size, err) &&
        (output.size < TOKEN_LIMIT_BYTES || error_set(err, ERROR_SYSTEM, "it printed 64 KiB or more")) &&
        process_finish(&process, err);
    int64_t now_ms = clock_wall_ms();
    ok = ok && token_parse(buffer_bytes(&output), now_ms, &source->token, &source->expires_ms, err);
    if (ok)
        source->renew_ms = now_ms + (source->expires_ms - now_ms) / 2;
    process_abandon(&process);
    buffer_free(&output);
    return ok;
}

void token_source_init(struct token_source *source)
{
    *source = (struct token_source){0};
    pthread_mutex_init(&source->lock, NULL);
}

void token_source_free(struct token_source *source)
{
    pthread_mutex_destroy(&source->lock);
    buffer_free(&source->token);
}

bool token_get(struct token_source *source, struct shell_command command, struct buffer *token,
               int64_t *expires_ms, struct error *err)
{
    pthread_mutex_lock(&source->lock);
    bool ok = clock_wall_ms() < source->renew_ms || renew(source, command, err);
    buffer_set(token, buffer_bytes(&source->token));
    *expires_ms = source->expires_ms;
    pthread_mutex_unlock(&source->lock);
    return ok;
}
