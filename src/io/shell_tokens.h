/* The tokens of a POSIX shell command. Private to shell_scan.c. */
#pragma once

#include "base/buffer.h"

enum { SHELL_MAX_HERE_DOCUMENTS = 16 /* that begin on one line */, SHELL_MAX_DEPTH = 100 };

enum shell_token_kind {
    SHELL_END,
    SHELL_WORD,
    SHELL_REDIRECTION, /* with its target */
    SHELL_OPERATOR,    /* a newline is one */
};

struct shell_token {
    enum shell_token_kind kind;
    size_t start, end;
};

struct here_document {
    struct bytes delimiter; /* as written, with any quotes */
    bool strips_tabs;
};

struct shell_lexer {
    struct bytes text;
    const size_t *origins; /* between backquotes, where each byte is in the whole command; otherwise NULL */
    size_t at;
    struct shell_token token;
    size_t previous_end; /* of the token before */
    bool failed;         /* after which every token is SHELL_END */
    int depth;
    struct here_document pending[SHELL_MAX_HERE_DOCUMENTS];
    size_t pending_count;

    /* Parses the commands of a substitution, and stops with the token after them. */
    void (*parse_substitution)(struct shell_lexer *lexer);
    void *context;
};

void shell_next_token(struct shell_lexer *lexer);
void shell_lexer_fail(struct shell_lexer *lexer);

static inline struct bytes shell_token_text(const struct shell_lexer *lexer)
{
    return (struct bytes){lexer->text.data + lexer->token.start, lexer->token.end - lexer->token.start};
}

/* An offset in the lexer's text, as one in the whole command. */
static inline size_t shell_origin(const struct shell_lexer *lexer, size_t offset)
{
    return lexer->origins ? lexer->origins[offset] : offset;
}

/* Appends a word without its quotes and backslashes. */
void shell_unquote(struct bytes word, struct buffer *out);
