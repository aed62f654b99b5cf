#include "codec/xlsx/workbook.h"

#include <stdlib.h>

#include "base/memory.h"

enum { MOST_LIST_BYTES = 8 * 1024 * 1024 };

/* A link from one part to another. */
struct relationship {
    const char *id;
    const char *type; /* the last word of its URI, which the strict and transitional formats share */
    const char *path;
};

struct relationships_reader {
    struct workbook *workbook;
    struct bytes folder; /* that targets are relative to, with its slash */
};

static bool keep(struct workbook *workbook, const char *text, const char **out, struct error *err)
{
    if (!text)
        return xlsx_refuse_damage("an attribute is missing", err);
    *out = arena_copy(&workbook->arena, bytes_of(text)).data;
    workbook->arena_bytes += strlen(text) + sizeof(struct relationship);
    return workbook->arena_bytes <= MOST_LIST_BYTES ||
           error_set(err, ERROR_INPUT, "the list of sheets is over the limit of 8 MiB");
}

static const char *after_last_slash(const char *text)
{
    const char *slash = text ? strrchr(text, '/') : NULL;
    return slash ? slash + 1 : text;
}

static char *resolve(struct bytes folder, const char *target)
{
    if (*target == '/')
        return memory_string(target + 1);
    for (; strncmp(target, "./", 2) == 0 || strncmp(target, "../", 3) == 0;
         target = strchr(target, '/') + 1) {
        if (target[1] != '.' || !folder.size)
            continue;
        const char *slash = memrchr(folder.data, '/', folder.size - 1);
        folder.size = slash ? (size_t)(slash + 1 - folder.data) : 0;
    }
    return memory_format("%.*s%s", BYTES_ARGS(folder), target);
}

static bool on_relationship(void *context, const char *name, const char **attributes, struct error *err)
{
    const struct relationships_reader *self = context;
    struct workbook *workbook = self->workbook;
    const char *target = xml_attribute(attributes, "Target");
    if (!xlsx_is_named(name, "Relationship") || !target)
        return true;
    workbook->relationships = memory_grow(workbook->relationships, &workbook->relationship_capacity,
                                          workbook->relationship_count + 1, sizeof *workbook->relationships);
    struct relationship *link = &workbook->relationships[workbook->relationship_count++];
    char *path = resolve(self->folder, target);
    bool ok = keep(workbook, xml_attribute(attributes, "Id"), &link->id, err) &&
              keep(workbook, after_last_slash(xml_attribute(attributes, "Type")), &link->type, err) &&
              keep(workbook, path, &link->path, err);
    free(path);
    return ok;
}

/* Replaces the list with the relationships of that part, or of the package for "". */
static bool read_relationships(struct workbook *workbook, const char *part, struct error *err)
{
    static const struct xml_handlers handlers = {on_relationship, NULL, NULL};
    const char *file = after_last_slash(part);
    struct relationships_reader reader = {workbook, {part, (size_t)(file - part)}};
    char *path = memory_format("%.*s_rels/%s.rels", BYTES_ARGS(reader.folder), file);
    workbook->relationship_count = 0;
    bool ok = xlsx_part_read(&workbook->package, path, &handlers, &reader, err);
    free(path);
    return ok;
}

static const char *path_of_type(const struct workbook *workbook, const char *type)
{
    for (size_t i = 0; i < workbook->relationship_count; i++)
        if (strcmp(workbook->relationships[i].type, type) == 0)
            return workbook->relationships[i].path;
    return NULL;
}

static bool on_workbook_element(void *context, const char *name, const char **attributes, struct error *err)
{
    struct workbook *workbook = context;
    if (xlsx_is_named(name, "workbookPr") && xml_is_true(xml_attribute(attributes, "date1904")))
        workbook->date_system = DATES_FROM_1904;
    if (!xlsx_is_named(name, "sheet"))
        return true;
    workbook->sheets = memory_grow(workbook->sheets, &workbook->sheet_capacity, workbook->sheet_count + 1,
                                   sizeof *workbook->sheets);
    struct workbook_sheet *sheet = &workbook->sheets[workbook->sheet_count++];
    return keep(workbook, xml_attribute(attributes, "name"), &sheet->name, err) &&
           keep(workbook, xml_attribute(attributes, "id"), &sheet->relationship, err);
}

bool workbook_read(struct xlsx_package package, struct workbook *out, struct error *err)
{
    static const struct xml_handlers handlers = {on_workbook_element, NULL, NULL};
    *out = (struct workbook){.package = package};
    bool has_root;
    if (!archive_reader_find(package.archive, "_rels/.rels", &has_root, err) ||
        (has_root && !read_relationships(out, "", err)))
        return false;
    const char *path = path_of_type(out, "officeDocument");
    path = path ? path : "xl/workbook.xml";
    if (!xlsx_part_read(&package, path, &handlers, out, err) || !read_relationships(out, path, err))
        return false;
    if (!out->sheet_count)
        return xlsx_refuse_damage("it has no sheet", err) || error_wrap(err, "%s", package.stream->name);

    /* Some writers list shared strings and, having none, leave that part out. */
    const char *strings = path_of_type(out, "sharedStrings"), *styles = path_of_type(out, "styles");
    bool has_strings = false;
    return (!strings || archive_reader_find(package.archive, strings, &has_strings, err)) &&
           (!has_strings || shared_strings_read(&package, strings, &out->strings, err)) &&
           (!styles || xlsx_styles_read(&package, styles, &out->styles, err));
}

bool workbook_sheet_path(const struct workbook *workbook, const struct workbook_sheet *sheet,
                         const char **path, struct error *err)
{
    /* Excel lists the macro modules of a converted file as sheets that have no part. */
    *path = NULL;
    if (!*sheet->relationship)
        return true;
    for (size_t i = 0; i < workbook->relationship_count; i++) {
        const struct relationship *link = &workbook->relationships[i];
        if (strcmp(link->id, sheet->relationship) == 0) {
            *path = strcmp(link->type, "worksheet") == 0 ? link->path : NULL;
            return true;
        }
    }
    xlsx_refuse_damage("the sheet is listed, but is missing", err);
    return error_wrap(err, "%s sheet %s", workbook->package.stream->name, sheet->name);
}

void workbook_free(struct workbook *workbook)
{
    free(workbook->sheets);
    free(workbook->relationships);
    shared_strings_free(&workbook->strings);
    buffer_free(&workbook->styles);
    arena_free(&workbook->arena);
    *workbook = (struct workbook){0};
}
