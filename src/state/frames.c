#include "state/frames.h"

#include <openssl/evp.h>
#include <stdlib.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/memory.h"

#define MAGIC "snapcdc backup\n"
#define NAME "the backup"

enum {
    BACKUP_FORMAT_VERSION = 2,
    KEY_ROUNDS = 600000,
    KEY_BYTES = 32,
    NONCE_BYTES = 12,
    TAG_BYTES = 16,
    SIZE_BYTES = 8
};
enum { MAX_FRAME_BYTES = 160 * 1024 * 1024 }; /* a row of 16 MiB, with every byte escaped */

struct header {
    char magic[sizeof MAGIC - 1];
    unsigned char version, is_encrypted;
    unsigned char salt[16];
};

struct frames {
    int fd;
    struct header header;
    unsigned char key[KEY_BYTES];
    uint64_t number;
    struct buffer frame; /* its size, content and tag */
};

void frames_close(struct frames *frames)
{
    if (!frames)
        return;
    OPENSSL_cleanse(frames->key, sizeof frames->key);
    buffer_free(&frames->frame);
    free(frames);
}

static bool start(int fd, const struct header *header, struct bytes secret, struct frames **out,
                  struct error *err)
{
    struct frames *frames = memory_new(1, sizeof *frames);
    *frames = (struct frames){.fd = fd, .header = *header};
    if (secret.size && !PKCS5_PBKDF2_HMAC(secret.data, (int)secret.size, header->salt, sizeof header->salt,
                                          KEY_ROUNDS, EVP_sha256(), KEY_BYTES, frames->key)) {
        frames_close(frames);
        return error_set(err, ERROR_SYSTEM, "OpenSSL cannot derive a key");
    }
    *out = frames;
    return true;
}

bool frames_create(int fd, struct bytes secret, struct frames **out, struct error *err)
{
    struct header header = {.version = BACKUP_FORMAT_VERSION, .is_encrypted = secret.size > 0};
    memcpy(header.magic, MAGIC, sizeof header.magic);
    digest_random(header.salt, sizeof header.salt);
    return file_write(fd, NAME, (struct bytes){(const char *)&header, sizeof header}, err) &&
           start(fd, &header, secret, out, err);
}

static bool refuse(const char *cause, struct error *err)
{
    error_set(err, ERROR_STATE, "the backup %s", cause);
    return error_hint(err, "the state is as it was; use a whole backup made by `snapcdc state backup`");
}

static bool read_whole(int fd, void *to, size_t size, struct error *err)
{
    size_t got;
    return file_read(fd, NAME, to, size, &got, err) && (got == size || refuse("is cut short", err));
}

bool frames_open(int fd, struct bytes secret, struct frames **out, struct error *err)
{
    struct header header;
    if (!read_whole(fd, &header, sizeof header, err))
        return false;
    if (memcmp(header.magic, MAGIC, sizeof header.magic) != 0)
        return refuse("does not start as one does", err);
    if (header.version > BACKUP_FORMAT_VERSION)
        return error_set(err, ERROR_STATE, "the backup has format %d, which is too new for this snapcdc",
                         header.version);
    if (header.is_encrypted && !secret.size)
        return error_set(err, ERROR_USAGE, "the backup is encrypted, so it needs --encryption-key-file");
    if (!header.is_encrypted && secret.size)
        return error_set(err, ERROR_USAGE,
                         "the backup is not encrypted, so --encryption-key-file cannot vouch for it; leave "
                         "that out if you trust it");
    return start(fd, &header, secret, out, err);
}

/* Encrypts the frame in place and writes its tag, or decrypts it and checks the tag. */
static bool seal(struct frames *frames, size_t size, bool is_writing)
{
    unsigned char *head = (unsigned char *)frames->frame.data, *content = head + SIZE_BYTES,
                  *tag = content + size;
    char nonce[NONCE_BYTES] = {0}, expected[TAG_BYTES];
    bytes_put_be64(nonce, frames->number++);
    if (!frames->header.is_encrypted) {
        uint64_t seed = digest_quick((struct bytes){(const char *)&frames->header, sizeof frames->header},
                                     frames->number);
        bytes_put_be64(expected, seed);
        bytes_put_be64(expected + 8,
                       digest_quick((struct bytes){frames->frame.data, SIZE_BYTES + size}, seed));
        return memcmp(is_writing ? memcpy(tag, expected, TAG_BYTES) : tag, expected, TAG_BYTES) == 0;
    }
    EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();
    if (!context)
        memory_exhausted();
    int done;
    bool ok =
        EVP_CipherInit_ex2(context, EVP_aes_256_gcm(), frames->key, (unsigned char *)nonce, is_writing,
                           NULL) &&
        EVP_CipherUpdate(context, NULL, &done, (unsigned char *)&frames->header, sizeof frames->header) &&
        EVP_CipherUpdate(context, NULL, &done, head, SIZE_BYTES) &&
        EVP_CipherUpdate(context, content, &done, content, (int)size) &&
        (is_writing || EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_GCM_SET_TAG, TAG_BYTES, tag)) &&
        EVP_CipherFinal_ex(context, tag, &done) &&
        (!is_writing || EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_GCM_GET_TAG, TAG_BYTES, tag));
    EVP_CIPHER_CTX_free(context);
    return ok;
}

bool frames_write(struct frames *frames, struct bytes content, struct error *err)
{
    struct buffer *frame = &frames->frame;
    frame->size = 0;
    buffer_add_be64(frame, content.size);
    buffer_add_bytes(frame, content);
    buffer_reserve(frame, TAG_BYTES);
    frame->size += TAG_BYTES;
    if (!seal(frames, content.size, true))
        return error_set(err, ERROR_SYSTEM, "OpenSSL cannot encrypt with AES-256-GCM");
    return file_write(frames->fd, NAME, buffer_bytes(frame), err);
}

bool frames_read(struct frames *frames, struct bytes *content, struct error *err)
{
    struct buffer *frame = &frames->frame;
    frame->size = 0;
    if (!read_whole(frames->fd, buffer_reserve(frame, SIZE_BYTES), SIZE_BYTES, err))
        return false;
    uint64_t size = bytes_get_be64(frame->data);
    if (size > MAX_FRAME_BYTES)
        return refuse("is damaged", err);
    frame->size = SIZE_BYTES;
    if (!read_whole(frames->fd, buffer_reserve(frame, size + TAG_BYTES), size + TAG_BYTES, err))
        return false;
    *content = (struct bytes){frame->data + SIZE_BYTES, size};
    return seal(frames, size, false) ||
           refuse(frames->header.is_encrypted ? "is damaged, or was encrypted with another key"
                                              : "is damaged",
                  err);
}
