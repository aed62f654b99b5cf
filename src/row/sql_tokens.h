/* The tokens of an SQL expression, as SQLite would cut it, and what their neighbours say of a column's use.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/text.h"

enum sql_token_kind { SQL_END, SQL_NAME, SQL_STRING, SQL_NUMBER, SQL_OPERATOR };

struct sql_token {
    enum sql_token_kind kind;
    struct bytes text; /* as written */
    struct bytes name; /* SQL_NAME: without quotes, with the parts of a.b joined; terminated */
    bool is_quoted;
    const struct sql_token *parenthesis; /* the innermost "(" that is open here, or NULL */
    size_t column;                       /* for the caller to number columns from 1; 0 at first */
};

/* Several SQL_END tokens lie on either side, so that neighbours can be read without a bounds check. */
struct sql_tokens {
    struct sql_token *items;
    size_t count;
};

/* Leaves out comments. Anything that could end the expression or add a parameter is ERROR_USAGE. The result
 * borrows from the text and the arena. */
bool sql_tokenize(const char *text, struct arena *arena, struct sql_tokens *out, struct error *err);

/* Whether it is an operator or an unquoted word, and one of `words`, which spaces separate. */
bool sql_token_is(const struct sql_token *token, const char *words);

/* Whether a column here is wanted as text: it is compared with text, matched against a pattern, joined
 * with ||, or is an argument of a function that does not hand it back unchanged. */
bool sql_token_wants_text(const struct sql_token *column);
