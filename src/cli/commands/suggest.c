#include "cli/commands/suggest.h"

#include <stdlib.h>

#include "base/memory.h"
#include "cli/options/settings.h"
#include "row/encode.h"
#include "source/files.h"

enum { SAMPLE_ROWS = 5000, SAMPLE_COLUMNS = 48, PAIR_COLUMNS = 12, SUGGESTIONS = 4 };

/* A digest for each cell of the first rows; 0 for null. */
struct sample {
    struct columns columns;
    uint64_t cells[SAMPLE_COLUMNS][SAMPLE_ROWS];
    size_t rows;
};

static void add_row(struct sample *sample, const struct row *row)
{
    struct buffer encoded = {0};
    struct arena arena = {0};
    for (size_t i = 0; i < MIN_OF(row->shape->columns.count, SAMPLE_COLUMNS); i++) {
        const struct column *column = &row->shape->columns.items[i];
        if (!sample->rows)
            columns_add(&sample->columns, column);
        const struct column *known = columns_find(&sample->columns, column->name);
        if (!known || row->cells[i].kind == VALUE_NULL || row->cells[i].kind >= VALUE_ARRAY)
            continue;
        encoded.size = 0;
        encode_value(&encoded, &row->cells[i], &arena);
        sample->cells[known - sample->columns.items][sample->rows] =
            digest_quick(buffer_bytes(&encoded), 0) | 1;
    }
    sample->rows++;
    buffer_free(&encoded);
    arena_free(&arena);
}

static void take_sample(struct source *source, struct sample *sample)
{
    struct batch batch = {.fd = -1};
    struct error unused;
    while (sample->rows < SAMPLE_ROWS && source->next(source, &batch, &unused) && batch.codec) {
        struct decoder *decoder = batch.codec->open(batch.codec);
        struct row row = {0};
        buffer_reserve(&batch.data, 0);
        decoder->start(decoder, buffer_bytes(&batch.data), batch.first);
        for (enum decoded outcome;
             sample->rows < SAMPLE_ROWS && (outcome = decoder->next(decoder, &row, &unused)) < DECODED_END;)
            if (outcome == DECODED_ROW)
                add_row(sample, &row);
        decoder->close(decoder);
        batch = (struct batch){.data = {batch.data.data, 0, batch.data.capacity}, .fd = -1};
    }
    buffer_free(&batch.data);
}

static int compare_digests(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

static bool is_unique(const struct sample *sample, size_t first, size_t second)
{
    uint64_t digests[SAMPLE_ROWS];
    for (size_t i = 0; i < sample->rows; i++)
        digests[i] = sample->cells[first][i] * 6 + sample->cells[second][i];
    qsort(digests, sample->rows, sizeof *digests, compare_digests);
    for (size_t i = 0; i < sample->rows; i++)
        if (digests[i] == (i ? digests[i - 1] : 0))
            return false;
    return true;
}

static void list_candidates(const struct sample *sample, struct buffer *out)
{
    const struct column *columns = sample->columns.items;
    size_t found = 0, pairs = MIN_OF(sample->columns.count, PAIR_COLUMNS);
    for (size_t i = 0; i < sample->columns.count && found < SUGGESTIONS; i++)
        if (is_unique(sample, i, i))
            buffer_format(out, "%s--key %s", found++ ? " or " : "", columns[i].name.data);
    for (size_t i = 0; i < pairs && !found; i++)
        for (size_t j = i + 1; j < pairs && found < SUGGESTIONS; j++)
            if (is_unique(sample, i, j))
                buffer_format(out, "%s--key %s,%s", found++ ? " or " : "", columns[i].name.data,
                              columns[j].name.data);
}

bool suggest_key(const struct invocation *invocation, const struct options *options, struct error *err)
{
    const struct command_spec *command = &command_specs[invocation->command];
    const struct strings first = {invocation->operands.items, MIN_OF(invocation->operands.count, 1)};
    struct sample *sample = memory_new(1, sizeof *sample);
    struct buffer candidates = {0};
    struct input_options input;
    struct source *source;
    if (first.count && strcmp(first.items[0], "-") != 0 && settings_input(options, NULL, &input, err) &&
        files_open(&first, &input, &source, err)) {
        take_sample(source, sample);
        source->close(source);
    }
    list_candidates(sample, &candidates);
    error_put(err, ERROR_USAGE, "%s needs --key, the columns that identify a row", command->name);
    if (candidates.size)
        error_put_hint(err, "in the first %zu row%s these look unique: %s", sample->rows,
                       sample->rows == 1 ? "" : "s", buffer_string(&candidates));
    else
        error_put_hint(err, "for example: %s", command->example);
    buffer_free(&candidates);
    columns_free(&sample->columns);
    free(sample);
    return false;
}
