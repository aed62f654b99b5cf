#include "codec/xlsx/part.h"

#include <stdlib.h>

#include "base/memory.h"

bool xlsx_refuse_damage(const char *cause, struct error *err)
{
    error_put(err, ERROR_INPUT, "the workbook is damaged: %s", cause);
    return error_hint(err, "export it again, or open and save it in a spreadsheet program");
}

bool xlsx_part_open(const struct xlsx_package *package, const char *path, const struct xml_handlers *handlers,
                    void *context, struct xlsx_part *part, struct error *err)
{
    bool found;
    *part = (struct xlsx_part){.name = memory_format("%s:%s", package->stream->name, path)};
    if (!archive_reader_find(package->archive, path, &found, err))
        return false;
    if (!found)
        return xlsx_refuse_damage("this part is missing", err) || error_wrap(err, "%s", part->name);
    part->stream = archive_reader_stream(package->archive, part->name);
    if (!byte_stream_transcode_marked(&part->stream, err) || !xml_transcode(&part->stream, err))
        return false;
    part->parser = xml_parser_new(part->stream, handlers, context);
    return true;
}

void xlsx_part_close(struct xlsx_part *part)
{
    xml_parser_free(part->parser);
    byte_stream_close(part->stream);
    free(part->name);
    *part = (struct xlsx_part){0};
}

bool xlsx_part_read(const struct xlsx_package *package, const char *path, const struct xml_handlers *handlers,
                    void *context, struct error *err)
{
    struct xlsx_part part;
    bool ok = xlsx_part_open(package, path, handlers, context, &part, err), ended = false;
    while (ok && !ended)
        ok = xml_parser_run(part.parser, &ended, err);
    xlsx_part_close(&part);
    return ok;
}
