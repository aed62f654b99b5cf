/* The least that any comparison by hashes must do: floor xxh128|sha256 FILE
 *
 * Reads a file on every core and hashes each line, with no parsing and no state. */
#include <openssl/evp.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <unistd.h>
#include <xxhash.h>

#include "common.h"

enum { BLOCK_BYTES = 256 * 1024, LONGEST_LINE_BYTES = 8192, MOST_THREADS = 256 };

struct work {
    int fd;
    EVP_MD *sha256; /* or NULL */
    atomic_long next_block, lines;
    atomic_ulong sum; /* so that no hash can be left out */
};

static uint64_t hash_line(const struct work *work, EVP_MD_CTX *context, const char *line, size_t size)
{
    unsigned char digest[EVP_MAX_MD_SIZE];
    if (!work->sha256)
        return XXH3_128bits(line, size).low64;
    EVP_DigestInit_ex2(context, work->sha256, NULL);
    EVP_DigestUpdate(context, line, size);
    EVP_DigestFinal_ex(context, digest, NULL);
    return digest[0];
}

/* A line belongs to the block that holds the newline before it. */
static void *hash_blocks(void *argument)
{
    struct work *work = argument;
    char data[BLOCK_BYTES + LONGEST_LINE_BYTES];
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    for (;;) {
        long block = work->next_block++;
        ssize_t size = pread(work->fd, data, sizeof data, block * BLOCK_BYTES);
        if (size <= 0)
            break;
        const char *line = data;
        long lines = 0;
        uint64_t sum = 0;
        for (const char *end = NULL;
             line <= data + BLOCK_BYTES && (end = memchr(line, '\n', (size_t)(data + size - line)));
             line = end + 1) {
            if (block && line == data)
                continue;
            sum += hash_line(work, context, line, (size_t)(end - line));
            lines++;
        }
        work->lines += lines;
        work->sum += sum;
    }
    EVP_MD_CTX_free(context);
    return NULL;
}

int main(int argc, char **argv)
{
    require(argc == 3, "usage: floor xxh128|sha256 FILE");
    struct work work = {.fd = open(argv[2], O_RDONLY)};
    require(work.fd >= 0, argv[2]);
    if (strcmp(argv[1], "sha256") == 0)
        work.sha256 = EVP_MD_fetch(NULL, "SHA256", NULL);

    cpu_set_t cores;
    require(sched_getaffinity(0, sizeof cores, &cores) == 0, "cannot count the cores");
    int count = CPU_COUNT(&cores) < MOST_THREADS ? CPU_COUNT(&cores) : MOST_THREADS;
    pthread_t threads[MOST_THREADS];
    for (int i = 0; i < count; i++)
        require(pthread_create(&threads[i], NULL, hash_blocks, &work) == 0, "cannot start a thread");
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    printf("lines %ld\nsum %lu\n", (long)work.lines, (unsigned long)work.sum);
    return 0;
}
