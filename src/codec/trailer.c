#include "codec/trailer.h"

#include <ctype.h>
#include <strings.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"

static bool has_byte(struct bytes text, int (*is_wanted)(int))
{
    for (size_t i = 0; i < text.size; i++)
        if (is_wanted((unsigned char)text.data[i]))
            return true;
    return false;
}

static bool starts_with_keyword(struct bytes cell)
{
    static const struct {
        const char *word;
        bool may_go_on; /* with other words, as in "Total sales" */
    } keywords[] = {
        {"total", true},        {"totals", true},    {"grand total", true}, {"subtotal", true},
        {"trailer", true},      {"end of", true},    {"trl", false},        {"footer", false},
        {"record count", true}, {"row count", true}, {"eof", false},        {"sum", false},
        {"summe", false},       {"gesamt", false},   {"count", false},
    };
    for (size_t i = 0; i < COUNT_OF(keywords); i++) {
        size_t size = strlen(keywords[i].word);
        if (cell.size < size || strncasecmp(cell.data, keywords[i].word, size) != 0)
            continue;
        struct bytes rest = bytes_from(cell, size);
        if (keywords[i].may_go_on && rest.size)
            rest.size = 1;
        if (!has_byte(rest, isalpha))
            return true;
    }
    return false;
}

bool trailer_is_likely(const struct value *cells, size_t count, size_t columns)
{
    struct bytes first = {0};
    size_t filled = 0;
    for (size_t i = 0; i < count; i++) {
        struct bytes cell = text_trim(value_bytes(&cells[i]));
        if (cell.size && !filled++)
            first = cell;
    }
    /* Such as "(3 rows)" or "File Creation Time: 0314202418:01"; and a line such as "-----". */
    bool is_sentence = has_byte(first, isspace) && has_byte(first, isdigit) && has_byte(first, isalpha);
    bool is_rule = first.size > 2 && ispunct((unsigned char)first.data[0]) && !has_byte(first, isalnum);
    return starts_with_keyword(first) || (columns > 1 && filled == 1 && (is_sentence || is_rule));
}

void trailer_warn(const char *name)
{
    log_warning("%s: the last row looks like a total or a trailer, and is read as data; pass --skip-footer 1 "
                "to leave it out, or --skip-footer 0 if it is data",
                name);
}
