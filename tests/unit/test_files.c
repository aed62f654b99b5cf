#include "support.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "source/files.h"

#define ROW "{\"id\":1}\n"

enum { ROW_COUNT = 300000 };

static void leave(const char *path)
{
    (void)path;
}

static void extend(const char *path)
{
    assert_true(file_append(path, BYTES(ROW), &(struct error){0}));
}

static void cut_between_rows(const char *path)
{
    assert_int_equal(truncate(path, (off_t)strlen(ROW) * (ROW_COUNT - 1)), 0);
}

static void touch(const char *path)
{
    assert_int_equal(utimensat(AT_FDCWD, path, (struct timespec[]){{1, 0}, {1, 0}}, 0), 0);
}

static void remove_file(const char *path)
{
    assert_int_equal(unlink(path), 0);
}

/* Reads a new file to its end, and disturbs it after the first batch. */
static bool read_disturbed(const char *dir, void (*disturb)(const char *path), struct error *err)
{
    struct buffer path = {0}, text = {0};
    struct source *source;
    struct input_options options = {0};
    buffer_format(&path, "%s/rows.jsonl", dir);
    char *name = (char *)buffer_string(&path);
    for (size_t i = 0; i < ROW_COUNT; i++)
        buffer_add_string(&text, ROW);
    unlink(name);
    assert_ok(file_append(name, buffer_bytes(&text), err), *err);
    assert_ok(files_open(&(struct strings){.items = &name, .count = 1}, &options, &source, err), *err);

    struct batch batch = {.data = text, .fd = -1};
    batch.data.size = 0;
    bool ok = source->next(source, &batch, err);
    assert_true(ok && batch.codec);
    disturb(name);
    while (ok && batch.codec) {
        batch = (struct batch){.data = batch.data, .fd = -1};
        batch.data.size = 0;
        ok = source->next(source, &batch, err);
    }
    source->close(source);
    buffer_free(&batch.data);
    buffer_free(&path);
    return ok;
}

static void a_file_that_is_written_while_it_is_read_is_rejected(void **state)
{
    void (*const writes[])(const char *) = {extend, cut_between_rows, touch};
    struct error err = {0};
    assert_ok(read_disturbed(*state, leave, &err), err);
    assert_ok(read_disturbed(*state, remove_file, &err), err);
    for (size_t i = 0; i < COUNT_OF(writes); i++) {
        assert_false(read_disturbed(*state, writes[i], &err));
        assert_error(&err, ERROR_INPUT, "rows.jsonl changed while it was being read");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test_setup_teardown(
        a_file_that_is_written_while_it_is_read_is_rejected, scratch_setup, scratch_teardown)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
