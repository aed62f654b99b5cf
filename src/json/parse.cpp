/* On-Demand validates only what it is asked for, so this walk visits everything. It takes
 * scalars as raw tokens: most texts and numbers then need no copy, and no number is rounded. */
#define SIMDJSON_EXCEPTIONS 0
#include <simdjson.h>

#include <algorithm>

extern "C" {
#include "base/memory.h"
#include "json/number.h"
#include "json/parse.h"
}

namespace ondemand = simdjson::ondemand;
using simdjson::error_code;

#define TRY(call)                                                                                            \
    do {                                                                                                     \
        if (error_code code = (call); simdjson_unlikely(code))                                               \
            return code;                                                                                     \
    } while (0)

/* A stack that, unlike a vector, grows in place and runs out of memory as the C code does. */
template <typename Item> struct stack {
    Item *items = nullptr;
    size_t count = 0, capacity = 0;

    stack() = default;
    stack(const stack &) = delete;
    stack &operator=(const stack &) = delete;

    ~stack()
    {
        free(items);
    }

    simdjson_really_inline void push(const Item &item)
    {
        if (simdjson_unlikely(count == capacity))
            items = static_cast<Item *>(memory_grow(items, &capacity, count + 1, sizeof(Item)));
        items[count++] = item;
    }

    /* Moves everything from `first` on to the arena. */
    const Item *pop(size_t first, struct arena *arena)
    {
        auto *moved = static_cast<Item *>(arena_alloc(arena, (count - first) * sizeof(Item)));
        /* Millions of items go a piece at a time, so that they are never all in memory twice. */
        for (const size_t piece = MIB / sizeof(Item); simdjson_unlikely(count - first > piece);) {
            capacity = count -= piece;
            std::copy(items + count, items + count + piece, moved + (count - first));
            items = static_cast<Item *>(memory_resize(items, capacity, sizeof(Item)));
        }
        std::copy(items + first, items + count, moved);
        count = first;
        return moved;
    }
};

struct json_parser {
    ondemand::parser parser;
    unsigned max_depth = LIMIT_NESTING;
    stack<value> items;    /* of the arrays that are open */
    stack<member> members; /* of the objects that are open */
    stack<uint32_t> flawed;
    stack<bytes> names;

    /* Of the current document. */
    struct arena *arena = nullptr;
    bool has_escapes = false;
    size_t number_bytes = 0;
    size_t repeats = 0;
    bytes repeated = {};
};

static inline bool is_space(char c)
{
    return c == ' ' || c == '\t' || c == '\n' || c == '\r';
}

static simdjson_really_inline const char *before_space(const char *end)
{
    while (simdjson_unlikely(is_space(end[-1])))
        end--;
    return end;
}

static error_code unescape(json_parser *self, bytes *text)
{
    if (!memchr(text->data, '\\', text->size))
        return simdjson::SUCCESS;
    auto *to = static_cast<uint8_t *>(arena_alloc(self->arena, text->size));
    ondemand::raw_json_string raw(reinterpret_cast<const uint8_t *>(text->data));
    std::string_view plain;
    TRY(self->parser.unescape(raw, to).get(plain));
    *text = {plain.data(), plain.size()};
    return simdjson::SUCCESS;
}

/* `end` is the start of the token after the string. */
static simdjson_really_inline error_code read_text(json_parser *self, const char *start, const char *end,
                                                   bytes *out)
{
    *out = {start, static_cast<size_t>(before_space(end) - 1 - start)};
    return self->has_escapes ? unescape(self, out) : simdjson::SUCCESS;
}

/* Anything but a string, an array or an object. */
static simdjson_really_inline error_code read_atom(json_parser *self, bytes token, value *out)
{
    if (token.data[0] <= '9') {
        if (!number_from_json(token, self->arena, out))
            return simdjson::NUMBER_ERROR;
        /* 1e400 grows eighty-fold. */
        self->number_bytes += out->size;
        return self->number_bytes > LIMIT_ROW_BYTES ? simdjson::CAPACITY : simdjson::SUCCESS;
    }
    std::string_view word(token.data, token.size);
    *out = {};
    if (word == "true")
        out->kind = VALUE_TRUE;
    else if (word == "false")
        out->kind = VALUE_FALSE;
    else if (word != "null")
        return simdjson::T_ATOM_ERROR;
    return simdjson::SUCCESS;
}

static error_code read_nested(json_parser *self, ondemand::value from, char bracket, unsigned depth,
                              value *out);

static simdjson_really_inline error_code read_value(json_parser *self, ondemand::value &from, unsigned depth,
                                                    value *out)
{
    std::string_view token = from.raw_json_token();
    const char *start = token.data(), *end = start + token.size();
    if (*start == '"') {
        bytes text;
        TRY(from.get_raw_json_string().error());
        TRY(read_text(self, start + 1, end, &text));
        *out = value_of(VALUE_TEXT, text);
        return simdjson::SUCCESS;
    }
    if (*start == '{' || *start == '[')
        return read_nested(self, from, *start, depth + 1, out);
    return read_atom(self, {start, static_cast<size_t>(before_space(end) - start)}, out);
}

static simdjson_really_inline error_code read_members(json_parser *self, ondemand::object &object,
                                                      unsigned depth)
{
    for (auto next : object) {
        TRY(next.error());
        ondemand::field &field = next.value_unsafe();
        const char *colon = before_space(field.value().raw_json_token().data()) - 1;
        member read;
        TRY(read_text(self, field.key().raw(), colon, &read.name));
        size_t repeats = self->repeats;
        TRY(read_value(self, field.value(), depth, &read.value));
        if (simdjson_unlikely(self->repeats != repeats) && depth == 1)
            self->flawed.push(static_cast<uint32_t>(self->members.count));
        self->members.push(read);
    }
    return simdjson::SUCCESS;
}

static void note_repeats(json_parser *self, const value *object)
{
    stack<bytes> &names = self->names;
    names.count = 0;
    for (uint32_t i = 0; i < object->size; i++)
        names.push(object->members[i].name);
    std::sort(names.items, names.items + names.count,
              [](bytes a, bytes b) { return a.size != b.size ? a.size < b.size : bytes_compare(a, b) < 0; });
    const bytes *twin = std::adjacent_find(names.items, names.items + names.count, bytes_equal);
    if (twin != names.items + names.count) {
        self->repeats++;
        self->repeated = *twin;
    }
}

static error_code read_object(json_parser *self, ondemand::object &object, unsigned depth, value *out)
{
    size_t first = self->members.count;
    TRY(read_members(self, object, depth));
    out->kind = VALUE_OBJECT;
    out->size = static_cast<uint32_t>(self->members.count - first);
    out->members = self->members.pop(first, self->arena);
    note_repeats(self, out);
    return simdjson::SUCCESS;
}

static error_code read_array(json_parser *self, ondemand::array &array, unsigned depth, value *out)
{
    size_t first = self->items.count;
    for (auto next : array) {
        TRY(next.error());
        value item;
        TRY(read_value(self, next.value_unsafe(), depth, &item));
        self->items.push(item);
    }
    out->kind = VALUE_ARRAY;
    out->size = static_cast<uint32_t>(self->items.count - first);
    out->items = self->items.pop(first, self->arena);
    return simdjson::SUCCESS;
}

/* `from` is a value or a whole document. */
template <typename From>
static error_code read_container(json_parser *self, From &from, char bracket, unsigned depth, value *out)
{
    if (bracket == '{') {
        ondemand::object object;
        TRY(from.get_object().get(object));
        return read_object(self, object, depth, out);
    }
    ondemand::array array;
    TRY(from.get_array().get(array));
    return read_array(self, array, depth, out);
}

static error_code read_nested(json_parser *self, ondemand::value from, char bracket, unsigned depth,
                              value *out)
{
    if (depth > self->max_depth)
        return simdjson::DEPTH_ERROR;
    TRY(read_container(self, from, bracket, depth, out));
    /* If that took the last token, On-Demand would look for the outer bracket past the end of the text. */
    return from.current_location().error();
}

static bytes trimmed(bytes text)
{
    while (text.size && is_space(text.data[text.size - 1]))
        text.size--;
    while (text.size && is_space(text.data[0]))
        text = {text.data + 1, text.size - 1};
    return text;
}

static simdjson_really_inline error_code begin(json_parser *self, bytes text, struct arena *arena,
                                               ondemand::document *document)
{
    if (!text.size)
        return simdjson::EMPTY;
    self->arena = arena;
    self->has_escapes = memchr(text.data, '\\', text.size) != nullptr;
    self->number_bytes = self->repeats = self->items.count = self->members.count = 0;
    self->flawed.count = 0;
    if (text.size > self->parser.capacity())
        TRY(self->parser.allocate(text.size + text.size / 4 + 4096));
    return self->parser.iterate(text.data, text.size, text.size + simdjson::SIMDJSON_PADDING).get(*document);
}

static simdjson_really_inline error_code finish(ondemand::document &document)
{
    return document.current_location().error() ? simdjson::SUCCESS : simdjson::TRAILING_CONTENT;
}

static error_code read_lone_text(json_parser *self, ondemand::document &document, bytes text, value *out)
{
    TRY(document.get_raw_json_string().error());
    TRY(finish(document));
    TRY(read_text(self, text.data + 1, text.data + text.size, &text));
    *out = value_of(VALUE_TEXT, text);
    return simdjson::SUCCESS;
}

static error_code read_document(json_parser *self, bytes text, struct arena *arena, value *out)
{
    ondemand::document document;
    TRY(begin(self, text, arena, &document));
    if (text.data[0] == '"')
        return read_lone_text(self, document, text, out);
    if (text.data[0] != '{' && text.data[0] != '[')
        return read_atom(self, text, out);
    TRY(read_container(self, document, text.data[0], 1, out));
    return finish(document);
}

static error_code read_row(json_parser *self, bytes text, struct arena *arena)
{
    ondemand::document document;
    ondemand::object object;
    TRY(begin(self, text, arena, &document));
    TRY(document.get_object().get(object));
    TRY(read_members(self, object, 1));
    return finish(document);
}

static const char *describe(error_code code)
{
    switch (code) {
    case simdjson::EMPTY:
        return "there is no value";
    case simdjson::UNCLOSED_STRING:
        return "a string has no closing quote";
    case simdjson::UNESCAPED_CHARS:
        return "a string holds a control character that is not escaped";
    case simdjson::STRING_ERROR:
        return "a string has a bad escape, or half of a surrogate pair";
    case simdjson::NUMBER_ERROR:
        return "a value is missing, or is a malformed number";
    case simdjson::T_ATOM_ERROR:
        return "a value is missing, or is a word other than true, false and null";
    case simdjson::TRAILING_CONTENT:
        return "more follows the value";
    case simdjson::INCOMPLETE_ARRAY_OR_OBJECT:
    case simdjson::OUT_OF_BOUNDS:
        return "it does not end with its closing bracket";
    default:
        return "a comma, colon, quote or bracket is missing or misplaced";
    }
}

static bool refuse(error_code code, struct error *err)
{
    switch (code) {
    case simdjson::MEMALLOC:
        return error_set(err, ERROR_SYSTEM, "out of memory");
    case simdjson::DEPTH_ERROR:
        return error_set(err, ERROR_INPUT, "nesting is deeper than the limit of %d levels", LIMIT_NESTING);
    case simdjson::CAPACITY:
        return error_set(err, ERROR_INPUT,
                         "its numbers, written out, are over the limit of 16 MiB for a row");
    case simdjson::UTF8_ERROR:
        error_put(err, ERROR_INPUT, "the text is not UTF-8");
        return error_hint(err, "name a file's encoding with --encoding, such as --encoding windows-1252");
    default:
        return error_set(err, ERROR_INPUT, "not valid JSON: %s", describe(code));
    }
}

json_parser *json_parser_new(void)
{
    return new json_parser;
}

void json_parser_free(json_parser *parser)
{
    delete parser;
}

void json_parser_allow_wrapping(json_parser *parser, unsigned levels)
{
    parser->max_depth = LIMIT_NESTING + levels;
}

bool json_parse(json_parser *parser, bytes text, struct arena *arena, value *out, struct error *err)
{
    if (error_code code = read_document(parser, trimmed(text), arena, out))
        return refuse(code, err);
    if (!parser->repeats)
        return true;
    return error_set(err, ERROR_INPUT, "the member \"%.*s\" is repeated", BYTES_ARGS(parser->repeated));
}

bool json_parse_object(json_parser *parser, bytes text, struct arena *arena, json_members *out,
                       struct error *err)
{
    text = trimmed(text);
    if (text.size && text.data[0] != '{')
        return error_set(err, ERROR_INPUT, "not a JSON object");
    if (error_code code = read_row(parser, text, arena))
        return refuse(code, err);
    *out = {parser->members.items, parser->members.count, parser->flawed.items, parser->flawed.count,
            parser->repeated};
    return true;
}

bool json_valid_utf8(bytes text)
{
    return !text.size || simdjson::validate_utf8(text.data, text.size);
}
