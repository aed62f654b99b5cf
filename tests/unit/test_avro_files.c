/* Damage to Avro files. The samples, which fastavro wrote, hold six rows in several blocks. */
#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"
#include "codec/avro/block.h"
#include "codec/avro/container.h"
#include "support.h"

#define SYNC "0123456789abcdef"

enum { SYNC_BYTES = 16, SAMPLE_ROWS = 6, REFUSED = -1 };

static int count_rows(struct bytes file, const struct schema *bare, struct error *err)
{
    struct byte_stream *stream = byte_stream_of_bytes("sample", file);
    struct container *container = NULL;
    struct bytes datum;
    int rows = 0;
    bool ok = container_open(stream, bare, &container, err);
    while (ok && (ok = container_next(container, &datum, err)) && datum.data)
        rows++;
    container_close(container);
    byte_stream_close(stream);
    if (!ok)
        assert_error(err, ERROR_INPUT, "sample");
    return ok ? rows : REFUSED;
}

static struct buffer load_sample(enum block_codec codec)
{
    char *path = memory_format("%s/fuzz/seeds/avro/%s.avro", TESTS_DIR, block_codec_names[codec]);
    struct buffer file = {0};
    struct error err;
    assert_ok(file_load(path, MIB, &file, &err), err);
    assert_int_equal(count_rows(buffer_bytes(&file), NULL, &err), SAMPLE_ROWS);
    free(path);
    return file;
}

static void every_cut_inside_a_block_is_refused(void **state)
{
    (void)state;
    for (enum block_codec codec = BLOCK_NULL; codec <= BLOCK_ZSTANDARD; codec++) {
        struct buffer file = load_sample(codec);
        struct error err;
        for (size_t size = 0; size < file.size; size++) {
            bool between = size > SYNC_BYTES && memcmp(file.data + size - SYNC_BYTES, SYNC, SYNC_BYTES) == 0;
            assert_int_equal(count_rows((struct bytes){file.data, size}, NULL, &err) != REFUSED, between);
        }
        buffer_free(&file);
    }
}

static void no_flipped_bit_changes_the_number_of_rows(void **state)
{
    (void)state;
    for (enum block_codec codec = BLOCK_NULL; codec <= BLOCK_ZSTANDARD; codec++) {
        struct buffer file = load_sample(codec);
        struct error err;
        size_t checked = SYNC_BYTES + (codec == BLOCK_SNAPPY ? sizeof(uint32_t) : 0);
        size_t first = (size_t)((char *)memmem(file.data, file.size, SYNC, SYNC_BYTES) - file.data);
        for (size_t bit = first * 8; bit < file.size * 8; bit++) {
            file.data[bit / 8] ^= (char)(1 << bit % 8);
            int rows = count_rows(buffer_bytes(&file), NULL, &err);
            assert_true(rows == REFUSED || (rows == SAMPLE_ROWS && bit / 8 < file.size - checked));
            file.data[bit / 8] ^= (char)(1 << bit % 8);
        }
        buffer_free(&file);
    }
}

static void blocks_are_checked(void **state)
{
    (void)state;
    const struct {
        enum block_codec codec;
        struct bytes blocks; /* after the sample's own */
        int rows;
        const char *words;
    } cases[] = {
        {BLOCK_NULL, BYTES("\0\0" SYNC "\2\4\16\0" SYNC), SAMPLE_ROWS + 1, NULL},
        {BLOCK_DEFLATE, BYTES("\0\4\3\0" SYNC "\0\0" SYNC), SAMPLE_ROWS, NULL},
        {BLOCK_NULL, BYTES("\0\4\16\0" SYNC), REFUSED, "more than the rows"},
        {BLOCK_NULL, BYTES("\4\4\16\0" SYNC), REFUSED, "less than the rows"},
        {BLOCK_NULL, BYTES("\1\0" SYNC), REFUSED, "damaged"},
        {BLOCK_NULL, BYTES("\2\376\377\377\377\17"), REFUSED, "64 MiB"},
        {BLOCK_SNAPPY, BYTES("\2\22\377\377\377\377\7\0\0\0\0" SYNC), REFUSED, "64 MiB"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer file = load_sample(cases[i].codec);
        struct error err;
        buffer_add_bytes(&file, cases[i].blocks);
        assert_int_equal(count_rows(buffer_bytes(&file), NULL, &err), cases[i].rows);
        if (cases[i].words)
            assert_error(&err, ERROR_INPUT, cases[i].words);
        buffer_free(&file);
    }
}

static void bare_datums_span_reads(void **state)
{
    (void)state;
    struct schema *text, *nothing;
    struct buffer file = {0};
    struct error err;
    assert_ok(schema_compile(BYTES("\"string\""), NULL, &text, &err), err);
    assert_ok(schema_compile(BYTES("\"null\""), NULL, &nothing, &err), err);
    for (size_t size = 1; size <= MIB; size *= 2) {
        buffer_add_varint(&file, 2 * size);
        memset(buffer_reserve(&file, size), 'x', size);
        file.size += size;
    }
    assert_int_equal(count_rows(buffer_bytes(&file), text, &err), 21);
    assert_int_equal(count_rows((struct bytes){file.data, file.size - 1}, text, &err), REFUSED);
    assert_error(&err, ERROR_INPUT, "sample row 21: the file is cut short");
    assert_int_equal(count_rows(BYTES(""), text, &err), 0);
    assert_int_equal(count_rows(BYTES("x"), nothing, &err), REFUSED);
    buffer_free(&file);
    schema_free(text);
    schema_free(nothing);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_cut_inside_a_block_is_refused),
        cmocka_unit_test(no_flipped_bit_changes_the_number_of_rows),
        cmocka_unit_test(blocks_are_checked),
        cmocka_unit_test(bare_datums_span_reads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
