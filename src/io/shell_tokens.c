#include "io/shell_tokens.h"

#include <stdlib.h>

#include "base/memory.h"

enum quoting { UNQUOTED, IN_DOUBLE_QUOTES };

void shell_lexer_fail(struct shell_lexer *lexer)
{
    lexer->failed = true;
    lexer->at = lexer->text.size;
    lexer->token = (struct shell_token){SHELL_END, lexer->at, lexer->at};
}

/* '\0' at the end. */
static char peek(const struct shell_lexer *lexer)
{
    return (char)(lexer->at < lexer->text.size ? lexer->text.data[lexer->at] : '\0');
}

static bool is_one_of(char c, const char *set)
{
    return c && strchr(set, c);
}

static bool take(struct shell_lexer *lexer, const char *text)
{
    size_t size = strlen(text);
    bool found =
        size <= lexer->text.size - lexer->at && memcmp(lexer->text.data + lexer->at, text, size) == 0;
    lexer->at += found ? size : 0;
    return found;
}

static void skip_until(struct shell_lexer *lexer, char stop)
{
    while (peek(lexer) && peek(lexer) != stop)
        lexer->at++;
}

static void expect(struct shell_lexer *lexer, const char *text)
{
    if (!take(lexer, text))
        shell_lexer_fail(lexer);
}

static struct shell_lexer inner_lexer(const struct shell_lexer *lexer, struct bytes text)
{
    return (struct shell_lexer){.text = text,
                                .origins = lexer->origins,
                                .at = lexer->at,
                                .depth = lexer->depth,
                                .parse_substitution = lexer->parse_substitution,
                                .context = lexer->context};
}

static void read_dollar_substitution(struct shell_lexer *lexer)
{
    struct shell_lexer inner = inner_lexer(lexer, lexer->text);
    lexer->parse_substitution(&inner);
    lexer->at = inner.at;
    if (!bytes_equal(shell_token_text(&inner), BYTES(")")))
        shell_lexer_fail(lexer);
}

/* The shell takes one level of backslashes off the text before it parses it. */
static void read_backquotes(struct shell_lexer *lexer, enum quoting quoting)
{
    struct buffer text = {0};
    size_t *origins = NULL, capacity = 0;
    for (;; lexer->at++) {
        origins = memory_grow(origins, &capacity, text.size + 1, sizeof *origins);
        origins[text.size] = shell_origin(lexer, lexer->at);
        if (!peek(lexer) || peek(lexer) == '`')
            break;
        if (take(lexer, "\\") && !is_one_of(peek(lexer), quoting == UNQUOTED ? "$`\\" : "$`\\\""))
            lexer->at--;
        buffer_add_char(&text, peek(lexer));
    }
    struct shell_lexer inner = inner_lexer(lexer, (struct bytes){buffer_string(&text), text.size});
    inner.origins = origins;
    inner.at = 0;
    lexer->parse_substitution(&inner);
    if (inner.failed || inner.token.kind != SHELL_END || !take(lexer, "`"))
        shell_lexer_fail(lexer);
    buffer_free(&text);
    free(origins);
}

static void read_until(struct shell_lexer *lexer, const char *stops, enum quoting quoting);

/* After "$((". */
static void read_arithmetic(struct shell_lexer *lexer)
{
    for (size_t open = 2; open && !lexer->failed;) {
        read_until(lexer, "()", IN_DOUBLE_QUOTES);
        if (take(lexer, "(")) {
            open++;
        } else {
            expect(lexer, ")");
            open--;
        }
    }
}

/* Skips quotes and expansions whole, up to one of `stops` or the end. */
static void read_until(struct shell_lexer *lexer, const char *stops, enum quoting quoting)
{
    if (++lexer->depth > SHELL_MAX_DEPTH)
        shell_lexer_fail(lexer);
    while (peek(lexer) && !is_one_of(peek(lexer), stops)) {
        if (take(lexer, "\\")) {
            lexer->at += peek(lexer) != '\0';
        } else if (quoting == UNQUOTED && take(lexer, "'")) {
            skip_until(lexer, '\'');
            expect(lexer, "'");
        } else if (*stops && take(lexer, "\"")) {
            read_until(lexer, "\"", IN_DOUBLE_QUOTES);
            expect(lexer, "\"");
        } else if (take(lexer, "`")) {
            read_backquotes(lexer, quoting);
        } else if (take(lexer, "$((")) {
            read_arithmetic(lexer);
        } else if (take(lexer, "$(")) {
            read_dollar_substitution(lexer);
        } else if (take(lexer, "${")) {
            read_until(lexer, "}", quoting);
            expect(lexer, "}");
        } else if (!take(lexer, "$$")) {
            lexer->at++;
        }
    }
    lexer->depth--;
}

static void read_word(struct shell_lexer *lexer)
{
    read_until(lexer, " \t\n;&|<>()", UNQUOTED);
}

void shell_unquote(struct bytes word, struct buffer *out)
{
    for (size_t i = 0; i < word.size; i++)
        if (!is_one_of(word.data[i], "'\"\\"))
            buffer_add_char(out, word.data[i]);
}

static void read_here_document(struct shell_lexer *lexer, const struct here_document *document)
{
    struct buffer delimiter = {0};
    shell_unquote(document->delimiter, &delimiter);
    struct shell_lexer body = inner_lexer(lexer, lexer->text);
    for (bool ended = false; !ended && peek(lexer); take(lexer, "\n")) {
        size_t line = lexer->at;
        while (document->strips_tabs && take(lexer, "\t"))
            continue;
        size_t start = lexer->at;
        skip_until(lexer, '\n');
        ended = bytes_equal((struct bytes){lexer->text.data + start, lexer->at - start},
                            buffer_bytes(&delimiter));
        body.text.size = ended ? line : lexer->text.size;
    }
    if (delimiter.size == document->delimiter.size) /* a quoted one turns expansions off */
        read_until(&body, "", IN_DOUBLE_QUOTES);
    if (body.failed)
        shell_lexer_fail(lexer);
    buffer_free(&delimiter);
}

static void skip_blanks(struct shell_lexer *lexer)
{
    while (take(lexer, " ") || take(lexer, "\t") || take(lexer, "\\\n"))
        continue;
}

static bool read_redirection(struct shell_lexer *lexer)
{
    size_t start = lexer->at;
    while (is_one_of(peek(lexer), "0123456789"))
        lexer->at++;
    bool strips_tabs = take(lexer, "<<-"), is_here_document = strips_tabs || take(lexer, "<<");
    if (!is_here_document && !take(lexer, "<&") && !take(lexer, "<>") && !take(lexer, "<") &&
        !take(lexer, ">>") && !take(lexer, ">&") && !take(lexer, ">|") && !take(lexer, ">")) {
        lexer->at = start;
        return false;
    }
    skip_blanks(lexer);
    size_t target = lexer->at;
    read_word(lexer);
    if (lexer->at == target || lexer->pending_count == SHELL_MAX_HERE_DOCUMENTS)
        shell_lexer_fail(lexer);
    else if (is_here_document)
        lexer->pending[lexer->pending_count++] =
            (struct here_document){{lexer->text.data + target, lexer->at - target}, strips_tabs};
    return true;
}

static enum shell_token_kind read_token(struct shell_lexer *lexer)
{
    static const char *const operators[] = {"&&", "||", ";;", "&", "|", ";", "(", ")", "\n"};
    if (!peek(lexer))
        return SHELL_END;
    for (size_t i = 0; i < COUNT_OF(operators); i++)
        if (take(lexer, operators[i]))
            return SHELL_OPERATOR;
    if (read_redirection(lexer))
        return SHELL_REDIRECTION;
    read_word(lexer);
    return SHELL_WORD;
}

void shell_next_token(struct shell_lexer *lexer)
{
    lexer->previous_end = lexer->token.end;
    skip_blanks(lexer);
    if (peek(lexer) == '#')
        skip_until(lexer, '\n');
    size_t start = lexer->at;
    enum shell_token_kind kind = read_token(lexer);
    if (lexer->failed)
        return;
    lexer->token = (struct shell_token){kind, start, lexer->at};
    if (!bytes_equal(shell_token_text(lexer), BYTES("\n")))
        return;
    for (size_t i = 0; i < lexer->pending_count; i++)
        read_here_document(lexer, &lexer->pending[i]);
    lexer->pending_count = 0;
}
