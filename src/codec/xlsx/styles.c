#include "codec/xlsx/styles.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "base/memory.h"
#include "base/text.h"

enum { FORMAT_IDS = 65536 };

/* ECMA-376 part 1, section 18.8.30. Those from 27 to 36 and from 50 on are East Asian and Thai. */
static const struct {
    unsigned char first, last, style;
} built_in[] = {
    {14, 17, STYLE_DATE}, {18, 21, STYLE_TIME},    {22, 22, STYLE_DATE_TIME}, {27, 31, STYLE_DATE},
    {32, 35, STYLE_TIME}, {36, 36, STYLE_DATE},    {45, 45, STYLE_TIME},      {46, 46, STYLE_ELAPSED},
    {47, 47, STYLE_TIME}, {50, 58, STYLE_DATE},    {71, 74, STYLE_DATE},      {75, 76, STYLE_TIME},
    {78, 78, STYLE_TIME}, {79, 79, STYLE_ELAPSED}, {77, 77, STYLE_DATE_TIME}, {80, 80, STYLE_TIME},
    {81, 81, STYLE_DATE},
};

struct styles_reader {
    struct buffer *out;
    bool in_formats, in_cell_styles; /* other lists have elements of the same names */
    char by_format[FORMAT_IDS];
};

/* The size of what starts there and is shown as it is, or is a colour, a condition or a locale. */
static size_t literal_size(const char *at)
{
    if (*at == '"' || *at == '[') {
        const char *end = strchr(at + 1, *at == '[' ? ']' : '"');
        return end ? (size_t)(end + 1 - at) : strlen(at);
    }
    if (strchr("\\_*", *at) && at[1])
        return 2;
    return strncasecmp(at, "AM/PM", 5) == 0 ? 5 : 0;
}

static enum number_style style_of_format(const char *code)
{
    bool has_day = false, has_clock = false, has_m = false;
    for (const char *at = code; *at && *at != ';'; at++) {
        size_t units = *at == '[' ? strspn(at + 1, "hHmMsS") : 0, literal = literal_size(at);
        if (units && at[1 + units] == ']')
            return STYLE_ELAPSED;
        if (literal) {
            at += literal - 1;
            continue;
        }
        int letter = tolower((unsigned char)*at);
        if (letter == '#' || letter == '?' || (letter == '0' && !has_clock) ||
            strncasecmp(at, "General", 7) == 0)
            return STYLE_NUMBER;
        has_day |= letter == 'y' || letter == 'd';
        has_clock |= letter == 'h' || letter == 's';
        has_m |= letter == 'm';
    }
    /* Beside hours or seconds, m is the minute. */
    if (has_clock)
        return has_day ? STYLE_DATE_TIME : STYLE_TIME;
    return has_day || has_m ? STYLE_DATE : STYLE_NUMBER;
}

static void note_list(struct styles_reader *self, const char *name, bool is_start)
{
    if (xlsx_is_named(name, "numFmts"))
        self->in_formats = is_start;
    if (xlsx_is_named(name, "cellXfs"))
        self->in_cell_styles = is_start;
}

static bool on_start(void *context, const char *name, const char **attributes, struct error *err)
{
    (void)err;
    struct styles_reader *self = context;
    note_list(self, name, true);
    const char *code = xml_attribute(attributes, "formatCode");
    int64_t id;
    bool has_id =
        text_to_int64(bytes_of(xml_attribute(attributes, "numFmtId")), &id) && id >= 0 && id < FORMAT_IDS;
    if (self->in_formats && has_id && code)
        self->by_format[id] = (char)style_of_format(code);
    if (self->in_cell_styles && xlsx_is_named(name, "xf"))
        buffer_add_char(self->out, self->by_format[has_id ? id : 0]);
    return true;
}

static bool on_end(void *context, const char *name, struct error *err)
{
    (void)err;
    note_list(context, name, false);
    return true;
}

bool xlsx_styles_read(const struct xlsx_package *package, const char *path, struct buffer *out,
                      struct error *err)
{
    static const struct xml_handlers handlers = {on_start, on_end, NULL};
    struct styles_reader *reader = memory_new(1, sizeof *reader);
    reader->out = out;
    for (size_t i = 0; i < COUNT_OF(built_in); i++)
        memset(reader->by_format + built_in[i].first, built_in[i].style,
               built_in[i].last - built_in[i].first + 1U);
    bool ok = xlsx_part_read(package, path, &handlers, reader, err);
    free(reader);
    return ok;
}
