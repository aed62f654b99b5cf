/* The CSV reader must give one result wherever batches are cut, and whichever scanner runs. */
#include "../unit/transcript.h"
#include "format/csv/scan.h"

enum { WANTED_ENDS = 40 };

static void compare_scanners(struct csv_syntax syntax, struct bytes text)
{
    uint32_t want_ends[WANTED_ENDS + CSV_SPARE_ENDS], ends[WANTED_ENDS + CSV_SPARE_ENDS];
    struct csv_line want = csv_scanner(0)->split(syntax, text, want_ends, WANTED_ENDS);
    struct cut want_cut = csv_scanner(0)->cut(syntax, text);
    for (size_t rank = 1; csv_scanner(rank); rank++) {
        struct csv_line line = csv_scanner(rank)->split(syntax, text, ends, WANTED_ENDS);
        struct cut cut = csv_scanner(rank)->cut(syntax, text);
        size_t noted = line.cells < WANTED_ENDS ? line.cells : WANTED_ENDS;
        if (line.size != want.size || line.cells != want.cells || line.traits != want.traits ||
            memcmp(ends, want_ends, noted * sizeof *ends) != 0 || cut.size != want_cut.size ||
            cut.lines != want_cut.lines)
            abort();
    }
}

/* The size picks the options, so that any CSV file is a seed. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static char *names[] = {"a", "b", "c"};
    struct buffer text = {0};
    buffer_add(&text, data, size);
    compare_scanners((struct csv_syntax){',', size % 2}, buffer_bytes(&text));

    struct input_options options = {
        .format = INPUT_CSV,
        .skip_lines = size % 7 ? -1 : 1,
        .quoted_empty_is_text = size % 3 == 0,
        .columns = {names, size % 5 ? 0 : 3},
        .nulls = {names, size % 2},
        .encoding = size % 13 ? NULL : "utf-16",
    };
    struct buffer result = transcribe_twice(buffer_bytes(&text), &options, 1 + size % 97);
    buffer_free(&result);
    buffer_free(&text);
    return 0;
}
