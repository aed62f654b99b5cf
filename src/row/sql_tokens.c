#include "row/sql_tokens.h"

#include <ctype.h>

enum { END_TOKENS = 4 };

#define TEXT_FUNCTIONS "lower upper trim ltrim rtrim substr substring replace printf format strftime hex char"
#define COMPARISONS "= == != <> < <= > >= is"

static bool is_word_byte(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '$' || (unsigned char)c >= 0x80;
}

static bool starts_name(char c)
{
    return c && (strchr("\"`[", c) || (is_word_byte(c) && !isdigit((unsigned char)c) && c != '$'));
}

static const char *skip_blanks(const char *at)
{
    for (;;) {
        at += strspn(at, " \t\r\n\f");
        const char *end = strncmp(at, "--", 2) == 0 ? "\n" : strncmp(at, "/*", 2) == 0 ? "*/" : NULL;
        if (!end)
            return at;
        const char *found = strstr(at + 2, end);
        at = found ? found + strlen(end) : at + strlen(at);
    }
}

/* Appends what is between the quotes, and returns what follows them, or NULL if they are not closed. */
static const char *read_quoted(const char *at, struct buffer *content)
{
    const char close = (char)(*at == '[' ? ']' : *at);
    for (at++; *at; at++) {
        if (*at == close && (close == ']' || *++at != close))
            return at + (close == ']');
        buffer_add_char(content, *at);
    }
    return NULL;
}

static const char *read_name(const char *at, struct sql_token *token, struct buffer *name)
{
    for (;; at++) {
        if (is_word_byte(*at)) {
            while (is_word_byte(*at))
                buffer_add_char(name, *at++);
        } else {
            token->is_quoted = true;
            at = read_quoted(at, name);
        }
        if (!at || *at != '.' || !starts_name(at[1]))
            return at;
        buffer_add_char(name, '.');
    }
}

static const char *read_number(const char *at)
{
    while (is_word_byte(*at) || *at == '.')
        at += tolower((unsigned char)at[0]) == 'e' && (at[1] == '+' || at[1] == '-') ? 2 : 1;
    return at;
}

static const char *read_operator(const char *at)
{
    static const char *const longer[] = {"->>", "->", "||", "<=", ">=", "<>", "!=", "==", "<<", ">>"};
    for (size_t i = 0; i < sizeof longer / sizeof *longer; i++)
        if (strncmp(at, longer[i], strlen(longer[i])) == 0)
            return at + strlen(longer[i]);
    return at + 1;
}

/* Returns what follows the token, or NULL if a quote is not closed. */
static const char *read_token(const char *at, struct sql_token *token, struct arena *arena)
{
    struct buffer content = {0};
    const char *end, *quote = at + (tolower((unsigned char)*at) == 'x');
    if (*quote == '\'') {
        token->kind = SQL_STRING;
        end = read_quoted(quote, &content);
    } else if (starts_name(*at)) {
        token->kind = SQL_NAME;
        end = read_name(at, token, &content);
    } else if (isdigit((unsigned char)at[*at == '.'])) {
        token->kind = SQL_NUMBER;
        end = read_number(at);
    } else {
        token->kind = SQL_OPERATOR;
        end = read_operator(at);
    }
    token->text = (struct bytes){at, end ? (size_t)(end - at) : 0};
    token->name = arena_copy(arena, buffer_bytes(&content));
    buffer_free(&content);
    return end;
}

bool sql_tokenize(const char *text, struct arena *arena, struct sql_tokens *out, struct error *err)
{
    size_t bytes = (strlen(text) + 2 * (size_t)END_TOKENS) * sizeof *out->items;
    struct sql_token *room = memset(arena_alloc(arena, bytes), 0, bytes);
    const struct sql_token *open = NULL;
    *out = (struct sql_tokens){.items = room + END_TOKENS};
    for (const char *at = skip_blanks(text); *at; at = skip_blanks(at)) {
        struct sql_token *token = &out->items[out->count++];
        if (strchr(";?:@$#", *at) || (*at == ')' && !open))
            return error_set(err, ERROR_USAGE, "%c cannot stand there in an expression", *at);
        if (!(at = read_token(at, token, arena)))
            return error_set(err, ERROR_USAGE, "a quote is not closed");
        token->parenthesis = open;
        if (sql_token_is(token, "("))
            open = token;
        else if (open && sql_token_is(token, ")"))
            open = open->parenthesis;
    }
    if (open)
        return error_set(err, ERROR_USAGE, "a parenthesis is not closed");
    return out->count || error_set(err, ERROR_USAGE, "the expression is empty");
}

bool sql_token_is(const struct sql_token *token, const char *words)
{
    for (size_t size; token->kind != SQL_END && *words; words += size + (words[size] == ' ')) {
        size = strcspn(words, " ");
        if (text_equal_caseless(token->text, (struct bytes){words, size}))
            return true;
    }
    return false;
}

/* Whether quoted text, or a call that gives text, starts or ends with this token. */
static bool is_text(const struct sql_token *token)
{
    if (sql_token_is(token, ")"))
        token = token->parenthesis - 1;
    return token->kind == SQL_STRING || (sql_token_is(token, TEXT_FUNCTIONS) && sql_token_is(token + 1, "("));
}

static bool is_compared_with_text(const struct sql_token *first, const struct sql_token *last)
{
    const struct sql_token *next = last + 1, *previous = first - 1;
    if (sql_token_is(next, "collate"))
        return true;
    while (sql_token_is(next, COMPARISONS " not distinct from in between when ("))
        next++;
    while (sql_token_is(previous, COMPARISONS " not distinct from between"))
        previous--;
    /* In `CASE ... THEN x WHEN 'a'`, the text is not compared with x. */
    bool is_result = sql_token_is(first - 1, "then") && sql_token_is(last + 1, "when");
    return (next > last + 1 && is_text(next) && !is_result) || (previous < first - 1 && is_text(previous));
}

static bool wants_text(const struct sql_token *first, const struct sql_token *last)
{
    const struct sql_token *next = last + 1 + sql_token_is(last + 1, "not"), *open = first->parenthesis;
    if (sql_token_is(next, "like glob || -> ->>") || sql_token_is(first - 1, "like glob ||") ||
        is_compared_with_text(first, last))
        return true;
    if (!open || !sql_token_is(first - 1, "( ,") || !sql_token_is(last + 1, ") , as"))
        return false;
    const struct sql_token *function = open - 1, *close = last + 1;
    if (sql_token_is(function, "in"))
        return is_text(function - 1 - sql_token_is(function - 1, "not"));
    bool is_call =
        function->kind == SQL_NAME && !sql_token_is(function, "and or not when then else case between is");
    if (is_call && !sql_token_is(function, "coalesce ifnull nullif iif max min"))
        return true;
    /* The value comes back out of the parentheses unchanged, so their use decides. */
    while (close->parenthesis != open || !sql_token_is(close, ")"))
        close++;
    return wants_text(is_call ? function : open, close);
}

bool sql_token_wants_text(const struct sql_token *column)
{
    return wants_text(column, column);
}
