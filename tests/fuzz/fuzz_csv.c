/* The CSV reader must give one result wherever batches are cut, and whichever scanner runs. */
#include "../unit/transcript.h"
#include "base/log.h"
#include "codec/csv/dialect.h"

enum { WANTED_ENDS = 40 };

static void compare_scanners(struct csv_syntax syntax, struct bytes text)
{
    static const struct csv_dialect no_dialect;
    uint32_t want_ends[WANTED_ENDS + CSV_SPARE_ENDS], ends[WANTED_ENDS + CSV_SPARE_ENDS];
    struct csv_line want = csv_scanner(0)->split(syntax, text, want_ends, WANTED_ENDS);
    struct whole_rows want_whole = csv_scanner(0)->find_whole_rows(syntax, text);
    /* The last is the scanner of dialects, given one that adds nothing. */
    for (size_t rank = 1; csv_scanner(rank - 1); rank++) {
        syntax.dialect = csv_scanner(rank) ? NULL : &no_dialect;
        const struct csv_scanner *scanner = syntax.dialect ? csv_scanner_for(syntax) : csv_scanner(rank);
        struct csv_line line = scanner->split(syntax, text, ends, WANTED_ENDS);
        struct whole_rows whole = scanner->find_whole_rows(syntax, text);
        size_t noted = line.cells < WANTED_ENDS ? line.cells : WANTED_ENDS;
        if (line.size != want.size || line.cells != want.cells || line.traits != want.traits ||
            memcmp(ends, want_ends, noted * sizeof *ends) != 0 || whole.size != want_whole.size ||
            whole.lines != want_whole.lines)
            abort();
    }
}

/* The size picks the options, so that any CSV file is a seed. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static char *names[] = {"a", "b", "c"};
    struct buffer text = {0};
    buffer_add(&text, data, size);
    const char quote = "\"\"\"\"\"\"\"\"\"'"[size % 11];
    log_configure(LOG_LEVEL_ERROR, LOG_PLAIN);
    compare_scanners((struct csv_syntax){',', size % 2, quote, NULL}, buffer_bytes(&text));

    struct input_options options = {
        .format = INPUT_CSV,
        .skip_lines = size % 7 ? -1 : 1,
        .quoted_empty_is_text = size % 3 == 0,
        .columns = {names, size % 5 ? 0 : 3},
        .nulls = {names, size % 2},
        .encoding = size % 13 ? NULL : "utf-16",
        .quote_given = quote != '"',
        .quote = quote,
        .escape = size % 17 < 5 ? '\\' : '\0',
        .delimiter = size % 19 < 3 ? "||" : NULL,
        .comment = size % 23 < 5 ? "#" : NULL,
        .footer_lines = size % 29 < 6 ? 1 + (int64_t)size % 2 : 0,
        .footer_counts_rows = size % 29 < 2,
    };
    struct buffer result = transcribe_twice(buffer_bytes(&text), &options, 1 + size % 97);
    buffer_free(&result);
    buffer_free(&text);
    return 0;
}
