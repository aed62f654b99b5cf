/* Threads that append to one spool, while it moves from memory to disk. */
#include "diff/spool.h"

#include <pthread.h>

#include "base/file.h"
#include "base/threads.h"
#include "support.h"

enum { THREADS = 4, PIECES = 200, PIECE_BYTES = 4096 };

struct appending {
    struct spool spool;
    pthread_mutex_t lock;
    pthread_barrier_t placed;
    uint64_t offsets[THREADS][PIECES];
    bool failed[THREADS];
};

static char byte_of(size_t thread, size_t piece)
{
    return (char)(piece * THREADS + thread);
}

static void append_pieces(void *context, size_t thread)
{
    struct appending *appending = context;
    struct error err;
    char text[PIECE_BYTES];
    for (size_t piece = 0; piece < PIECES; piece++) {
        struct bytes data = {memset(text, byte_of(thread, piece), sizeof text), sizeof text};
        uint64_t *offset = &appending->offsets[thread][piece];
        pthread_mutex_lock(&appending->lock);
        bool ok = spool_place(&appending->spool, &data, offset, &err);
        pthread_mutex_unlock(&appending->lock);
        /* So that a fill overlaps with the other threads' next places. */
        pthread_barrier_wait(&appending->placed);
        appending->failed[thread] |= !ok || !spool_fill(&appending->spool, *offset, data, &err);
    }
}

static void every_piece_is_where_it_was_placed(void **state)
{
    (void)state;
    struct appending appending = {.spool = spool_new(file_scratch_directory(), NULL),
                                  .lock = PTHREAD_MUTEX_INITIALIZER};
    struct buffer read = {0};
    struct error err;
    char expected[PIECE_BYTES];

    pthread_barrier_init(&appending.placed, NULL, THREADS);
    threads_run(THREADS, append_pieces, &appending);
    assert_true(appending.spool.fd >= 0);
    for (size_t thread = 0; thread < THREADS; thread++) {
        assert_false(appending.failed[thread]);
        for (size_t piece = 0; piece < PIECES; piece++) {
            read.size = 0;
            assert_true(
                spool_read(&appending.spool, appending.offsets[thread][piece], PIECE_BYTES, &read, &err));
            assert_memory_equal(read.data, memset(expected, byte_of(thread, piece), PIECE_BYTES),
                                PIECE_BYTES);
        }
    }
    pthread_barrier_destroy(&appending.placed);
    buffer_free(&read);
    spool_free(&appending.spool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_piece_is_where_it_was_placed)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
