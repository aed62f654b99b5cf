#include "source/unsupported.h"

#include <strings.h>

#include "base/memory.h"
#include "base/text.h"
#include "json/parse.h"

#define SAVE_AS "save it as xlsx or CSV"
#define EXPORT "export its table as CSV, JSON or Parquet"
#define NO_TABLE "ask for the table as CSV or xlsx"
#define WEB_PAGE "check that the source did not answer with an error or a login page"
#define SIGNATURE(offset, text) offset, text, sizeof(text) - 1

/* Text seldom has more kinds of control character than this. */
enum { MOST_TEXT_CONTROLS = 12 };

static const struct {
    size_t offset;
    const char *magic;
    size_t size;
    const char *what, *remedy;
} signatures[] = {
    {SIGNATURE(0, "\xd0\xcf\x11\xe0"),
     "an xls workbook, a workbook with a password, or another old Office file",
     "save it as xlsx with no password, or as CSV"},
    {SIGNATURE(0, "7z\xbc\xaf"), "a 7z archive", "read it with --exec '7z e -so FILE'"},
    {SIGNATURE(0, "Rar!\x1a"), "a RAR archive", "read it with --exec 'unrar p -inul FILE'"},
    {SIGNATURE(0, "PK\7\10"), "one piece of a split zip archive", "join the pieces with `zip -s 0`"},
    {SIGNATURE(0, "\x04\x22\x4d\x18"), "compressed with LZ4", "read it with --exec 'lz4 -dc FILE'"},
    {SIGNATURE(0, "LZIP\1"), "compressed with lzip", "read it with --exec 'lzip -dc FILE'"},
    {SIGNATURE(0, "\x5d\0\0"), "compressed with LZMA", "read it with --exec 'xz -dc FILE'"},
    {SIGNATURE(0, "\x1f\x9d"), "a .Z file from compress", "read it with --exec 'gzip -dc FILE'"},
    {SIGNATURE(4, "sNaPpY"), "compressed with Snappy", "decompress it first"},
    {SIGNATURE(0, "SQLite format 3\0"), "an SQLite database given as a plain file",
     "read it as sqlite:FILE, with --source and --source-table"},
    {SIGNATURE(8, "DUCK\x40\0"), "a DuckDB database", EXPORT},
    {SIGNATURE(0, "\0\1\0\0Standard "), "an Access database", EXPORT},
    {SIGNATURE(0, "PGDMP\1"), "a pg_dump archive", "restore it, and read the table with --source"},
    {SIGNATURE(0, "ARROW1\0"), "an Arrow IPC (Feather) file", EXPORT},
    {SIGNATURE(0, "\xff\xff\xff\xff"), "an Arrow IPC stream", EXPORT},
    {SIGNATURE(0, "\x89HDF"), "an HDF5 file", EXPORT},
    {SIGNATURE(0, "$FL2@"), "an SPSS file", EXPORT},
    {SIGNATURE(0, "<stata_dta>"), "a Stata file", EXPORT},
    {SIGNATURE(12, "\xc2\xea\x81\x60"), "a SAS file", EXPORT},
    {SIGNATURE(0, "%PDF-"), "a PDF document", NO_TABLE},
    {SIGNATURE(0, "{\\rtf"), "an RTF document", NO_TABLE},
    {SIGNATURE(0, "\x89PNG"), "a PNG image", NO_TABLE},
    {SIGNATURE(0, "\xff\xd8\xff"), "a JPEG image", NO_TABLE},
    {SIGNATURE(0, "-----BEGIN PGP"), "a PGP message", "read it with --exec 'gpg -d FILE'"},
};

static bool refuse(const char *name, const char *what, const char *remedy, struct error *err)
{
    error_put(err, ERROR_INPUT, "%s is %s, which is not supported", name, what);
    return error_hint(err, "%s", remedy);
}

bool unsupported_check_start(const char *name, struct bytes start, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(signatures); i++)
        if (start.size > signatures[i].offset &&
            text_starts_with(bytes_from(start, signatures[i].offset),
                             (struct bytes){signatures[i].magic, signatures[i].size}))
            return refuse(name, signatures[i].what, signatures[i].remedy, err);
    /* A header may start with these letters too, but has no NUL. */
    if (text_starts_with(start, BYTES("ORC")) && memchr(start.data, '\0', MIN_OF(start.size, 64)))
        return refuse(name, "an ORC file", EXPORT, err);
    return true;
}

bool unsupported_check_text(const char *name, struct bytes start, struct error *err)
{
    uint32_t controls = 0;
    for (size_t i = 0; i < start.size; i++)
        controls |= (unsigned char)start.data[i] < ' ' ? 1U << start.data[i] : 0;
    /* UTF-16 with no byte-order mark is valid UTF-8, with a NUL beside every letter. */
    if (start.size >= 4 && ((!start.data[0] && !start.data[2]) || (!start.data[1] && !start.data[3])) &&
        (start.data[0] || start.data[1] || start.data[3])) {
        error_put(err, ERROR_INPUT, "%s is not UTF-8 text", name);
        return error_hint(err, "name its encoding with --encoding, such as utf-16le or utf-16be");
    }
    if (start.size && (!start.data[0] || (__builtin_popcount(controls) > MOST_TEXT_CONTROLS &&
                                          !json_valid_utf8(text_clip(start, start.size - 1)))))
        return refuse(name, "binary data of an unknown format", EXPORT, err);
    return true;
}

static bool has_text(struct bytes text, const char *wanted)
{
    for (size_t at = 0, size = strlen(wanted); at + size <= text.size; at++)
        if (strncasecmp(text.data + at, wanted, size) == 0)
            return true;
    return false;
}

static bool starts_with_tag(struct bytes text, const char *tag)
{
    return has_text((struct bytes){text.data, MIN_OF(text.size, strlen(tag))}, tag);
}

bool unsupported_check_markup(const char *name, struct bytes start, const char *rows_at, struct error *err)
{
    static const struct {
        const char *sign, *root, *what, *remedy;
    } documents[] = {
        {"<!doctype html", "html", "an HTML page", WEB_PAGE},
        {"<html", "html", "an HTML page", WEB_PAGE},
        {"</td>", "table", "an HTML table", SAVE_AS},
        {"urn:schemas-microsoft-com:office:spreadsheet", "Workbook", "an Excel 2003 XML spreadsheet",
         SAVE_AS},
        {"<office:document", "office:document", "a flat OpenDocument file", SAVE_AS},
    };
    start = text_trim(start);
    for (size_t i = 0; i < COUNT_OF(documents); i++) {
        const char *sign = documents[i].sign;
        bool found = rows_at ? starts_with_tag(start, sign) : has_text(start, sign);
        if (found && !(rows_at && starts_with_tag(bytes_of(rows_at), documents[i].root)))
            return refuse(name, documents[i].what, documents[i].remedy, err);
    }
    return true;
}

bool unsupported_check_member(const char *name, const char *path, struct error *err)
{
    static const struct {
        const char *path, *what, *remedy;
    } members[] = {
        {"xl/workbook.bin", "an xlsb workbook", SAVE_AS},
        {"mimetype", "an OpenDocument file, such as ods", SAVE_AS},
        {"Index/Document.iwa", "an Apple Numbers document", SAVE_AS},
        {"word/document.xml", "a Word document", NO_TABLE},
        {"ppt/presentation.xml", "a PowerPoint presentation", NO_TABLE},
    };
    for (size_t i = 0; i < COUNT_OF(members); i++)
        if (strcmp(path, members[i].path) == 0)
            return refuse(name, members[i].what, members[i].remedy, err);
    return true;
}
