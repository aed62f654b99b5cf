/* The XML parts of a workbook's zip archive. Only one can be open at a time. */
#pragma once

#include "codec/xml/parser.h"
#include "io/archive.h"

struct xlsx_package {
    struct archive_reader *archive;
    struct byte_stream *stream; /* that the archive is read from */
};

struct xlsx_part {
    char *name;
    struct byte_stream *stream;
    struct xml_parser *parser;
};

/* A missing part is ERROR_INPUT. The caller closes *part, even on failure. */
bool xlsx_part_open(const struct xlsx_package *package, const char *path, const struct xml_handlers *handlers,
                    void *context, struct xlsx_part *part, struct error *err);
void xlsx_part_close(struct xlsx_part *part); /* accepts a zeroed or closed part */

/* Gives all of a part to the handlers. */
bool xlsx_part_read(const struct xlsx_package *package, const char *path, const struct xml_handlers *handlers,
                    void *context, struct error *err);

static inline bool xlsx_is_named(const char *name, const char *local_name)
{
    return strcmp(xml_local_name(name), local_name) == 0;
}

/* Sets an ERROR_INPUT with no place, and returns false. */
bool xlsx_refuse_damage(const char *cause, struct error *err);
