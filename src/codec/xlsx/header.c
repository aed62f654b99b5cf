#include "codec/xlsx/header.h"

#include "base/memory.h"
#include "codec/column_names.h"

static struct bytes name_of(const struct value *value)
{
    if (value->kind == VALUE_TRUE || value->kind == VALUE_FALSE)
        return bytes_of(value->kind == VALUE_TRUE ? "TRUE" : "FALSE");
    return text_trim(value_bytes(value));
}

static const struct queued_row *skip_titles(const struct queued_row *sample)
{
    const struct queued_row *at = sample;
    for (size_t titles = 0; at && titles <= MOST_TITLE_ROWS; at = at->next, titles++)
        if (at->row.filled > 1)
            return at;
    return sample;
}

static uint32_t first_used_column(const struct queued_row *rows)
{
    uint32_t first = rows ? LIMIT_COLUMNS : 0;
    for (; rows; rows = rows->next)
        first = MIN_OF(first, rows->row.columns[0]);
    return first;
}

static bool take_names(const struct sheet_row *row, struct sheet_header *out, struct error *err)
{
    for (size_t i = 0; i < row->count; i++) {
        struct bytes name = name_of(&row->values[i]);
        if (row->values[i].kind == VALUE_NULL)
            return error_set(err, ERROR_INPUT, "header cell %s: " UNCOMPUTED_CAUSE,
                             sheet_column_letters(row->columns[i]).text);
        if (!name.size)
            continue;
        while (out->first_column + out->columns.count < row->columns[i])
            column_names_add(&out->columns, BYTES(""), TYPE_UNKNOWN);
        column_names_add(&out->columns, name, TYPE_UNKNOWN);
    }
    return column_names_check_header(&out->columns, err);
}

bool sheet_header_find(const struct queued_row *sample, const struct input_options *options,
                       struct sheet_header *out, struct error *err)
{
    *out = (struct sheet_header){0};
    if (options->columns.count) {
        /* The names start at column A, unless the rows are too wide for that and have a margin. */
        uint32_t width = 0;
        for (const struct queued_row *at = sample; at; at = at->next)
            width = MAX_OF(width, at->row.columns[at->row.count - 1] + 1);
        if (width > options->columns.count)
            out->first_column = first_used_column(sample);
        return column_names_take("--columns", &options->columns, TYPE_UNKNOWN, &out->columns, err);
    }
    if (!sample)
        return true;
    const struct queued_row *header = options->skip_lines < 0 ? skip_titles(sample) : sample;
    out->first_column = first_used_column(header);
    out->row_number = header->row.number;
    return take_names(&header->row, out, err);
}

bool sheet_header_repeats(const struct sheet_header *header, const struct sheet_row *row)
{
    if (!header->row_number || row->count != header->columns.count || row->count < 2)
        return false;
    for (size_t i = 0; i < row->count; i++)
        if (!bytes_equal(name_of(&row->values[i]), header->columns.items[i].name))
            return false;
    return true;
}
