#include "row/mask.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "row/encode.h"
#include "json/write.h"

#define REDACTED "***"

const char *const mask_method_names[] = {"hash", "redact", "null", NULL};

struct masker {
    EVP_MAC_CTX *hmac; /* NULL without a key */
    struct buffer text;
};

bool mask_parse_method(struct bytes text, enum mask_method *out)
{
    int method = text_find(mask_method_names, text);
    *out = (enum mask_method)MAX_OF(method, 0);
    return method >= 0;
}

struct masker *masker_new(struct bytes key)
{
    struct masker *masker = memory_new(1, sizeof *masker);
    if (!key.size)
        return masker;
    OSSL_PARAM parameters[] = {OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, "SHA256", 0),
                               OSSL_PARAM_END};
    EVP_MAC *algorithm = EVP_MAC_fetch(NULL, "HMAC", NULL);
    masker->hmac = algorithm ? EVP_MAC_CTX_new(algorithm) : NULL;
    EVP_MAC_free(algorithm);
    if (!masker->hmac || !EVP_MAC_init(masker->hmac, (const unsigned char *)key.data, key.size, parameters))
        memory_exhausted();
    return masker;
}

void masker_free(struct masker *masker)
{
    if (!masker)
        return;
    EVP_MAC_CTX_free(masker->hmac);
    buffer_free(&masker->text);
    free(masker);
}

static void run_hmac(struct masker *masker, struct bytes text, char out[MASK_HMAC_BYTES])
{
    size_t size;
    if (!EVP_MAC_init(masker->hmac, NULL, 0, NULL) ||
        !EVP_MAC_update(masker->hmac, (const unsigned char *)text.data, text.size) ||
        !EVP_MAC_final(masker->hmac, (unsigned char *)out, &size, MASK_HMAC_BYTES))
        memory_exhausted();
}

void mask_derive_key(struct bytes key, const char *purpose, char out[MASK_HMAC_BYTES])
{
    struct masker *masker = masker_new(key);
    /* No value starts with this byte, which UTF-8 never uses. */
    buffer_format(&masker->text, "\xff%s", purpose);
    run_hmac(masker, buffer_bytes(&masker->text), out);
    masker_free(masker);
}

struct mask_key_check mask_key_check(struct bytes key)
{
    struct mask_key_check check;
    char derived[MASK_HMAC_BYTES];
    mask_derive_key(key, "check value", derived);
    snprintf(check.text, sizeof check.text, "%016llx", (unsigned long long)bytes_get_be64(derived));
    return check;
}

/* Text is itself. Any other value is its JSON, with sorted members, so that equal values have one text. */
static struct bytes text_of(struct masker *masker, const struct value *value, struct arena *arena)
{
    if (value->kind == VALUE_TEXT || value->kind == VALUE_NUMBER)
        return value_bytes(value);
    struct value sorted = encode_sorted(value, arena);
    masker->text.size = 0;
    json_write(&masker->text, &sorted);
    return buffer_bytes(&masker->text);
}

void mask_value(struct masker *masker, enum mask_method method, struct value *value, struct arena *arena)
{
    if (value->kind == VALUE_NULL || method == MASK_NULL) {
        *value = (struct value){0};
    } else if (method == MASK_REDACT) {
        *value = value_of(VALUE_TEXT, arena_copy(arena, BYTES(REDACTED)));
    } else {
        char hmac[MASK_HMAC_BYTES];
        run_hmac(masker, text_of(masker, value, arena), hmac);
        masker->text.size = 0;
        text_add_hex(&masker->text, (struct bytes){hmac, sizeof hmac});
        *value = value_of(VALUE_TEXT, arena_copy(arena, buffer_bytes(&masker->text)));
    }
}

struct path_walk {
    struct masker *masker;
    enum mask_method method;
    const struct name *path;
    struct arena *arena;
    bool found;
};

static void walk(struct path_walk *self, size_t at, struct value *value)
{
    const struct name *path = self->path;
    if (at < path->depth && value->kind == VALUE_ARRAY) {
        struct value *items = value_own_items(value, self->arena);
        for (uint32_t i = 0; i < value->size; i++)
            walk(self, at + path->is_each_item[at], &items[i]);
    } else if (at < path->depth && path->is_each_item[at]) {
        walk(self, at + 1, value); /* XML has one item stand without an array */
    } else if (at < path->depth && value->kind == VALUE_OBJECT) {
        struct member *members = value_own_members(value, self->arena);
        for (uint32_t i = 0; i < value->size; i++)
            if (text_equal_caseless(members[i].name, path->parts[at]))
                walk(self, at + 1, &members[i].value);
    } else {
        self->found |= at == path->depth;
        mask_value(self->masker, self->method, value, self->arena);
    }
}

bool mask_path(struct masker *masker, enum mask_method method, const struct name *path, struct value *column,
               struct arena *arena)
{
    struct path_walk self = {masker, method, path, arena, false};
    walk(&self, 1, column);
    return self.found;
}

void mask_quoted_text(struct error *err)
{
    for (char *open = err->message; (open = strpbrk(open, "\"'")); open++) {
        if (*open == '\'' && open > err->message && open[-1] != ' ')
            continue; /* an apostrophe */
        /* The text may hold quotes of its own, so it runs to the last one. */
        const char *close = strrchr(open, *open);
        char *rest = memory_format(REDACTED "%s", close > open ? close : "");
        snprintf(open + 1, sizeof err->message - (size_t)(open + 1 - err->message), "%s", rest);
        free(rest);
        open += close > open ? MIN_OF(strlen(open) - 1, sizeof REDACTED) : 0;
    }
}
