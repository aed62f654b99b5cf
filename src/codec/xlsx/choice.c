#include "codec/xlsx/choice.h"

#include "base/text.h"
#include "codec/xlsx/sheet.h"

/* Opening a sheet takes a pass over the zip directory. */
enum { MOST_SHEETS_TRIED = 256, LIST_BYTES = 400 };

static bool list_sheets(const struct workbook *workbook, struct error *err)
{
    struct buffer list = {0};
    for (size_t i = 0; i < workbook->sheet_count && list.size <= LIST_BYTES; i++)
        buffer_format(&list, "%s'%s'", i ? ", " : "", workbook->sheets[i].name);
    error_put_hint(err, "pass --sheet with one of %.*s%s",
                   BYTES_ARGS(text_clip(buffer_bytes(&list), LIST_BYTES)),
                   list.size > LIST_BYTES ? "..." : "");
    buffer_free(&list);
    return false;
}

static bool has_data(struct workbook *workbook, const struct workbook_sheet *sheet, bool *out,
                     struct error *err)
{
    const char *path;
    struct sheet_reader *reader = NULL;
    struct sheet_row row = {0};
    bool ok = workbook_sheet_path(workbook, sheet, &path, err) &&
              (!path || (sheet_open(workbook, path, &reader, err) && sheet_next(reader, &row, err)));
    *out = row.number;
    sheet_close(reader);
    sheet_row_free(&row);
    return ok;
}

static bool find_named(const struct workbook *workbook, const char *wanted, const struct workbook_sheet **out,
                       struct error *err)
{
    for (size_t i = 0; i < workbook->sheet_count; i++) {
        const char *name = workbook->sheets[i].name;
        if (strcmp(name, wanted) == 0 ||
            (!*out && text_equal_caseless(text_trim(bytes_of(name)), text_trim(bytes_of(wanted)))))
            *out = &workbook->sheets[i];
    }
    return *out ||
           error_set(err, ERROR_INPUT, "%s has no sheet '%s'", workbook->package.stream->name, wanted) ||
           list_sheets(workbook, err);
}

bool xlsx_choose_sheet(struct workbook *workbook, const char *wanted, const struct workbook_sheet **out,
                       struct error *err)
{
    const char *name = workbook->package.stream->name;
    *out = NULL;
    if (wanted)
        return find_named(workbook, wanted, out, err);
    if (workbook->sheet_count > MOST_SHEETS_TRIED)
        return error_set(err, ERROR_INPUT, "%s has %zu sheets, and needs --sheet", name,
                         workbook->sheet_count) ||
               list_sheets(workbook, err);
    for (size_t i = 0; i < workbook->sheet_count; i++) {
        bool found = true;
        if (workbook->sheet_count > 1 && !has_data(workbook, &workbook->sheets[i], &found, err))
            return false;
        if (found && *out)
            return error_set(err, ERROR_INPUT, "%s has data in several sheets, and needs --sheet", name) ||
                   list_sheets(workbook, err);
        if (found)
            *out = &workbook->sheets[i];
    }
    return true;
}
