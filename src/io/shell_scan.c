/* Recursive descent over the POSIX grammar. The parser tracks which stages can give their exit status to the
 * construct in hand, so that it can record what the command then does with that status. */
#include "io/shell_scan.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"
#include "io/shell_tokens.h"

/* How the exit status of a stage affects that of the construct that is being parsed. */
enum status_effect {
    EFFECT_NONE,
    EFFECT_ON_FAILURE, /* as for `a` in `a && b` */
    EFFECT_LAST,       /* nothing runs after it */
};

struct parser {
    struct shell_scan *scan;
    size_t capacity;
    enum status_effect *effects; /* by stage */
    size_t effects_capacity;
    size_t simple_commands;
};

static struct parser *parser_of(const struct shell_lexer *lexer)
{
    return lexer->context;
}

static size_t next_stage(const struct shell_lexer *lexer)
{
    return parser_of(lexer)->scan->count;
}

/* For the stages found from `first` on. */
static void limit_effect(const struct shell_lexer *lexer, size_t first, enum status_effect most)
{
    struct parser *parser = parser_of(lexer);
    for (size_t i = first; i < parser->scan->count; i++)
        parser->effects[i] = MIN_OF(parser->effects[i], most);
}

static void mark_handled(const struct shell_lexer *lexer, size_t first)
{
    struct parser *parser = parser_of(lexer);
    for (size_t i = first; i < parser->scan->count; i++)
        parser->scan->stages[i].is_handled |= parser->effects[i] != EFFECT_NONE;
    limit_effect(lexer, first, EFFECT_NONE);
}

/* Adds the command that ends with the previous token. The stages from `first` on are inside it. */
static void add_stage(const struct shell_lexer *lexer, struct shell_stage stage, size_t first,
                      enum status_effect effect)
{
    struct parser *parser = parser_of(lexer);
    struct shell_scan *scan = parser->scan;
    for (size_t i = first; i < scan->count; i++) {
        if (parser->effects[i] == EFFECT_LAST)
            scan->stages[i].ends_stage = (int)scan->count;
        /* This stage reports the same failure, and so decides whether it is handled. */
        scan->stages[i].is_handled |= parser->effects[i] != EFFECT_NONE;
        parser->effects[i] = EFFECT_NONE;
    }
    stage.start = shell_origin(lexer, stage.start);
    stage.end = shell_origin(lexer, lexer->previous_end);
    stage.ends_stage = SHELL_NO_STAGE;
    scan->stages = memory_grow(scan->stages, &parser->capacity, scan->count + 1, sizeof stage);
    parser->effects = memory_grow(parser->effects, &parser->effects_capacity, scan->count + 1, sizeof effect);
    parser->effects[scan->count] = effect;
    scan->stages[scan->count++] = stage;
}

static bool is_at(const struct shell_lexer *lexer, const char *text)
{
    return bytes_equal(shell_token_text(lexer), bytes_of(text));
}

static bool take(struct shell_lexer *lexer, const char *text)
{
    bool found = is_at(lexer, text);
    if (found)
        shell_next_token(lexer);
    return found;
}

static void expect(struct shell_lexer *lexer, const char *text)
{
    if (!take(lexer, text))
        shell_lexer_fail(lexer);
}

static void expect_word(struct shell_lexer *lexer)
{
    if (lexer->token.kind == SHELL_WORD)
        shell_next_token(lexer);
    else
        shell_lexer_fail(lexer);
}

static void skip_newlines(struct shell_lexer *lexer)
{
    while (take(lexer, "\n"))
        continue;
}

static void parse_list(struct shell_lexer *lexer);
static bool parse_command(struct shell_lexer *lexer);

static void parse_condition(struct shell_lexer *lexer)
{
    size_t first = next_stage(lexer);
    parse_list(lexer);
    mark_handled(lexer, first);
}

static void parse_if(struct shell_lexer *lexer)
{
    do {
        parse_condition(lexer);
        expect(lexer, "then");
        parse_list(lexer);
    } while (take(lexer, "elif"));
    if (take(lexer, "else"))
        parse_list(lexer);
    expect(lexer, "fi");
}

/* A loop goes on after a failure. Its status is that of a grep only if the grep runs in every round. */
static void parse_loop_body(struct shell_lexer *lexer)
{
    struct parser *parser = parser_of(lexer);
    size_t first = next_stage(lexer), commands_before = parser->simple_commands;
    expect(lexer, "do");
    parse_list(lexer);
    if (parser->simple_commands != commands_before + 1)
        limit_effect(lexer, first, EFFECT_NONE);
    expect(lexer, "done");
}

static void parse_for(struct shell_lexer *lexer)
{
    expect_word(lexer);
    skip_newlines(lexer);
    if (take(lexer, "in"))
        while (lexer->token.kind == SHELL_WORD)
            shell_next_token(lexer);
    take(lexer, ";");
    skip_newlines(lexer);
    parse_loop_body(lexer);
}

static void parse_case(struct shell_lexer *lexer)
{
    expect_word(lexer);
    skip_newlines(lexer);
    expect(lexer, "in");
    do {
        skip_newlines(lexer);
        if (is_at(lexer, "esac"))
            break;
        take(lexer, "(");
        do
            expect_word(lexer);
        while (take(lexer, "|"));
        expect(lexer, ")");
        parse_list(lexer);
    } while (take(lexer, ";;"));
    expect(lexer, "esac");
}

static bool is_grep(struct bytes word)
{
    static const char *const names[] = {"grep",   "egrep",  "fgrep",    "rgrep", "zgrep", "zegrep", "zfgrep",
                                        "bzgrep", "xzgrep", "zstdgrep", "rg",    "ugrep", NULL};
    struct buffer path = {0};
    shell_unquote(word, &path);
    const char *slash = strrchr(buffer_string(&path), '/');
    bool found = text_find(names, bytes_of(slash ? slash + 1 : path.data)) >= 0;
    buffer_free(&path);
    return found;
}

static bool comes_before_name(struct bytes word)
{
    static const char *const prefixes[] = {"command", "env", "exec", "nice", NULL};
    return memchr(word.data, '=', word.size) || text_find(prefixes, word) >= 0;
}

/* Also a function's definition. Returns whether the command is a grep. */
static bool parse_simple_command(struct shell_lexer *lexer)
{
    struct bytes name = {0};
    size_t first = next_stage(lexer);
    if (lexer->token.kind != SHELL_WORD && lexer->token.kind != SHELL_REDIRECTION)
        shell_lexer_fail(lexer);
    for (; lexer->token.kind == SHELL_WORD || lexer->token.kind == SHELL_REDIRECTION; shell_next_token(lexer))
        if (!name.size && lexer->token.kind == SHELL_WORD && !comes_before_name(shell_token_text(lexer)))
            name = shell_token_text(lexer);
    parser_of(lexer)->simple_commands++;
    if (!take(lexer, "("))
        return is_grep(name);
    expect(lexer, ")");
    skip_newlines(lexer);
    parse_command(lexer);
    limit_effect(lexer, first, EFFECT_NONE);
    return false;
}

/* Returns whether the command is a grep. */
static bool parse_command(struct shell_lexer *lexer)
{
    bool found_grep = false;
    if (++lexer->depth > SHELL_MAX_DEPTH) {
        shell_lexer_fail(lexer);
    } else if (take(lexer, "(")) {
        parse_list(lexer);
        expect(lexer, ")");
    } else if (take(lexer, "{")) {
        parse_list(lexer);
        expect(lexer, "}");
    } else if (take(lexer, "if")) {
        parse_if(lexer);
    } else if (take(lexer, "while") || take(lexer, "until")) {
        parse_condition(lexer);
        parse_loop_body(lexer);
    } else if (take(lexer, "for")) {
        parse_for(lexer);
    } else if (take(lexer, "case")) {
        parse_case(lexer);
    } else {
        found_grep = parse_simple_command(lexer);
    }
    while (lexer->token.kind == SHELL_REDIRECTION)
        shell_next_token(lexer);
    lexer->depth--;
    return found_grep;
}

static void parse_pipeline(struct shell_lexer *lexer)
{
    size_t pipeline_first = next_stage(lexer);
    bool is_negated = take(lexer, "!");
    for (size_t number = 1;; number++) {
        size_t first = next_stage(lexer);
        struct shell_stage stage = {.start = lexer->token.start};
        stage.is_grep = parse_command(lexer);
        bool is_last = !is_at(lexer, "|");
        stage.number = is_last && number == 1 ? 0 : number;
        /* The last stage of a job is what `$!` names, so it is for `wait` to tell how it ended. */
        stage.is_handled = is_at(lexer, "&");
        if (stage.number || stage.is_grep)
            add_stage(lexer, stage, first, is_last ? EFFECT_LAST : EFFECT_NONE);
        if (!take(lexer, "|"))
            break;
        skip_newlines(lexer);
    }
    if (is_negated)
        mark_handled(lexer, pipeline_first);
}

static void parse_and_or(struct shell_lexer *lexer)
{
    size_t first = next_stage(lexer);
    for (parse_pipeline(lexer); is_at(lexer, "&&") || is_at(lexer, "||"); parse_pipeline(lexer)) {
        if (is_at(lexer, "||"))
            mark_handled(lexer, first);
        limit_effect(lexer, first, EFFECT_ON_FAILURE);
        shell_next_token(lexer);
        skip_newlines(lexer);
    }
}

static bool ends_list(const struct shell_lexer *lexer)
{
    static const char *const ends[] = {")",  "}",  ";;",   "then", "elif", "else",
                                       "fi", "do", "done", "esac", NULL};
    return lexer->token.kind == SHELL_END || text_find(ends, shell_token_text(lexer)) >= 0;
}

static void parse_list(struct shell_lexer *lexer)
{
    size_t first = next_stage(lexer);
    for (skip_newlines(lexer); !ends_list(lexer); skip_newlines(lexer)) {
        limit_effect(lexer, first, EFFECT_NONE);
        parse_and_or(lexer);
        if (is_at(lexer, "&"))
            limit_effect(lexer, first, EFFECT_NONE);
        if (!is_at(lexer, ";") && !is_at(lexer, "&") && !is_at(lexer, "\n"))
            break;
        shell_next_token(lexer);
    }
}

static void parse_substitution(struct shell_lexer *lexer)
{
    size_t first = next_stage(lexer);
    shell_next_token(lexer);
    parse_list(lexer);
    limit_effect(lexer, first, EFFECT_NONE);
}

bool shell_scan(const char *text, struct shell_scan *out)
{
    *out = (struct shell_scan){0};
    struct parser parser = {.scan = out};
    struct shell_lexer lexer = {
        .text = bytes_of(text), .parse_substitution = parse_substitution, .context = &parser};
    shell_next_token(&lexer);
    parse_list(&lexer);
    mark_handled(&lexer, 0);
    free(parser.effects);
    return !lexer.failed && lexer.token.kind == SHELL_END;
}
