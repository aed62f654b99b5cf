#include "codec/json/split.h"

#include <stdlib.h>

#include "base/memory.h"
#include "codec/lines.h"
#include "codec/rows_path.h"
#include "json/parse.h"

/* What may come next, outside any value that is being scanned. */
enum expect {
    EXPECT_DOCUMENT,
    EXPECT_FIRST_NAME,
    EXPECT_NAME,
    EXPECT_COLON,
    EXPECT_VALUE,
    EXPECT_MEMBER_END,
    EXPECT_FIRST_ROW,
    EXPECT_ROW,
    EXPECT_ROW_END,
};

enum scanning { SCANNING_NOTHING, SCANNING_NAME, SCANNING_ROW, SCANNING_OTHER };

/* The search for the end of one value. */
struct extent {
    size_t depth;
    bool in_text, escaped;
    bool is_word; /* a number or literal, which only the byte after it ends */
};

struct json_split {
    const char *path; /* with its escapes; empty for the document itself */
    enum lone_object lone_object;
    enum expect expect;
    enum scanning scanning;
    struct extent extent;
    struct buffer partial; /* the part of a name or row that earlier pieces had */

    size_t depth;                  /* of the open objects on the way to the rows */
    size_t path_at[LIMIT_NESTING]; /* in each, how much of the path leads there */
    size_t member_at;              /* the same for the current member, or OFF_PATH */
    bool found;                    /* this document has had its array of rows */
};

static inline bool is_space(char c)
{
    return c == ' ' || c == '\t' || c == '\n' || c == '\r';
}

static bool ends_word(char c)
{
    return is_space(c) || c == ',' || c == ']' || c == '}' || c == '[' || c == '{' || c == '"' || c == ':';
}

/* Gives the place after the closing quote, or the end of the text. */
static inline size_t skip_text(struct extent *extent, struct bytes text, size_t at)
{
    at += extent->escaped;
    while (at < text.size) {
        char c = text.data[at++];
        if (c == '"') {
            extent->in_text = extent->escaped = false;
            return at;
        }
        at += c == '\\';
    }
    extent->escaped = at > text.size;
    return text.size;
}

/* True if the value ends within `text`, whose first *size bytes belong to it either way. */
static bool find_end(struct extent *extent, struct bytes text, size_t *size)
{
    struct extent now = *extent;
    size_t at = 0;
    bool ended = false;
    while (now.is_word && at < text.size && !(ended = ends_word(text.data[at])))
        at++;
    while (!ended && at < text.size) {
        if (now.in_text) {
            at = skip_text(&now, text, at);
            ended = !now.in_text && !now.depth;
            continue;
        }
        char c = text.data[at++];
        if (c == '"')
            now.in_text = true;
        else if (c == '{' || c == '[')
            now.depth++;
        else if (c == '}' || c == ']')
            ended = !--now.depth;
    }
    *extent = now;
    *size = at;
    return ended;
}

size_t json_split_measure(struct bytes text)
{
    size_t size;
    return find_end(&(struct extent){0}, text, &size) ? size : 0;
}

struct json_split *json_split_new(const char *rows_at, enum lone_object lone_object)
{
    struct json_split *self = memory_new(1, sizeof *self);
    self->path = rows_at && strcmp(rows_at, ".") != 0 ? rows_at : "";
    self->lone_object = rows_at ? LONE_OBJECT_IS_ERROR : lone_object;
    return self;
}

void json_split_free(struct json_split *split)
{
    if (split)
        buffer_free(&split->partial);
    free(split);
}

static bool take_name(struct json_split *self, struct bytes quoted, struct error *err)
{
    size_t at = self->path_at[self->depth - 1];
    if (!memchr(quoted.data, '\\', quoted.size)) {
        self->member_at = rows_path_follow(self->path, at, (struct bytes){quoted.data + 1, quoted.size - 2});
        return true;
    }
    struct json_parser *parser = json_parser_new();
    struct arena arena = {0};
    struct value name;
    bool ok = json_parse(parser, arena_copy(&arena, quoted), &arena, &name, err);
    if (ok)
        self->member_at = rows_path_follow(self->path, at, value_bytes(&name));
    arena_free(&arena);
    json_parser_free(parser);
    return ok;
}

static bool scan_value(struct json_split *self, struct bytes *rest, struct bytes *row, struct error *err)
{
    struct bytes value = {rest->data, 0};
    bool ended = find_end(&self->extent, *rest, &value.size);
    enum scanning scanning = self->scanning;
    if (scanning != SCANNING_OTHER && self->partial.size + value.size > LIMIT_ROW_BYTES) {
        lines_refuse_long_row(err);
        return error_hint(err, "if the rows are in an array inside it, name that with --rows-at");
    }
    *rest = bytes_from(*rest, value.size);
    if (scanning != SCANNING_OTHER && (!ended || self->partial.size)) {
        buffer_add_bytes(&self->partial, value);
        value = buffer_bytes(&self->partial);
    }
    if (!ended)
        return true;
    self->scanning = SCANNING_NOTHING;
    if (scanning == SCANNING_ROW)
        *row = value;
    return scanning != SCANNING_NAME || take_name(self, value, err);
}

static bool misplaced(const char *wanted, struct error *err)
{
    return error_set(err, ERROR_INPUT, "not valid JSON: expected %s", wanted);
}

static bool begin_value(struct json_split *self, char first, enum scanning scanning, enum expect then,
                        struct error *err)
{
    bool is_word = first != '"' && first != '{' && first != '[';
    if (is_word && ends_word(first))
        return misplaced("a value, as JSON allows no comma after the last", err);
    self->extent = (struct extent){.is_word = is_word};
    self->partial.size = 0;
    self->scanning = scanning;
    self->expect = then;
    return true;
}

static bool no_rows(const struct json_split *self, struct error *err)
{
    if (self->path[0]) {
        error_put(err, ERROR_INPUT, "a document has no array at %s", self->path);
        return error_hint(err, "check --rows-at, and that the source did not answer with an error");
    }
    error_put(err, ERROR_INPUT, "a document is not an array of rows");
    return error_hint(err, "if the rows are in an array inside an object, name that with --rows-at");
}

static bool then_expect(struct json_split *self, enum expect expect)
{
    self->expect = expect;
    return true;
}

/* A value that the path leads to, or through. */
static bool enter(struct json_split *self, char c, size_t path_at, struct error *err)
{
    bool arrived = !self->path[path_at];
    if (c != (arrived ? '[' : '{'))
        return no_rows(self, err);
    if (arrived && self->found)
        return error_set(err, ERROR_INPUT, "a document has %s twice", self->path);
    if (arrived) {
        self->found = true;
        return then_expect(self, EXPECT_FIRST_ROW);
    }
    if (self->depth == LIMIT_NESTING)
        return error_set(err, ERROR_INPUT, "nesting is deeper than the limit of %d levels", LIMIT_NESTING);
    self->path_at[self->depth++] = path_at;
    return then_expect(self, EXPECT_FIRST_NAME);
}

static bool leave(struct json_split *self, struct error *err)
{
    if (self->depth)
        return then_expect(self, EXPECT_MEMBER_END);
    return self->found ? then_expect(self, EXPECT_DOCUMENT) : no_rows(self, err);
}

static bool leave_object(struct json_split *self, struct error *err)
{
    self->depth--;
    return leave(self, err);
}

static bool begin_document(struct json_split *self, char c, struct error *err)
{
    self->found = false;
    if (c == '{' && self->lone_object == LONE_OBJECT_IS_ROW)
        return begin_value(self, c, SCANNING_ROW, EXPECT_DOCUMENT, err);
    if (c != '{' && c != '[' && !self->path[0] && self->lone_object == LONE_OBJECT_IS_ROW)
        return misplaced("an object or an array", err);
    return enter(self, c, 0, err);
}

static bool step(struct json_split *self, char c, struct error *err)
{
    switch (self->expect) {
    case EXPECT_DOCUMENT:
        return begin_document(self, c, err);
    case EXPECT_FIRST_NAME:
    case EXPECT_NAME:
        if (c == '}' && self->expect == EXPECT_FIRST_NAME)
            return leave_object(self, err);
        return c == '"' ? begin_value(self, c, SCANNING_NAME, EXPECT_COLON, err) : misplaced("a name", err);
    case EXPECT_COLON:
        return c == ':' ? then_expect(self, EXPECT_VALUE) : misplaced("':'", err);
    case EXPECT_VALUE:
        /* The path a.b may mean a member named "a.b", so "a" need not be an object. */
        if (self->member_at == OFF_PATH || (self->path[self->member_at] && c != '{'))
            return begin_value(self, c, SCANNING_OTHER, EXPECT_MEMBER_END, err);
        return enter(self, c, self->member_at, err);
    case EXPECT_MEMBER_END:
        if (c == '}')
            return leave_object(self, err);
        return c == ',' ? then_expect(self, EXPECT_NAME) : misplaced("',' or '}'", err);
    case EXPECT_FIRST_ROW:
    case EXPECT_ROW:
        if (c == ']' && self->expect == EXPECT_FIRST_ROW)
            return leave(self, err);
        return begin_value(self, c, SCANNING_ROW, EXPECT_ROW_END, err);
    case EXPECT_ROW_END:
        break;
    }
    if (c == ']')
        return leave(self, err);
    return c == ',' ? then_expect(self, EXPECT_ROW) : misplaced("',' or ']' after a row", err);
}

bool json_split_next(struct json_split *split, struct bytes *rest, struct bytes *row, struct error *err)
{
    *row = (struct bytes){0};
    while (rest->size && !row->data) {
        if (split->scanning != SCANNING_NOTHING) {
            if (!scan_value(split, rest, row, err))
                return false;
            continue;
        }
        if (!is_space(rest->data[0]) && !step(split, rest->data[0], err))
            return false;
        if (split->scanning == SCANNING_NOTHING)
            *rest = bytes_from(*rest, 1);
    }
    return true;
}

bool json_split_finish(const struct json_split *split, struct error *err)
{
    if (split->expect == EXPECT_DOCUMENT && split->scanning == SCANNING_NOTHING)
        return true;
    return lines_refuse_truncated(
        split->extent.in_text ? "a quote is never closed" : "a bracket is never closed", err);
}
