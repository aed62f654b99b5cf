/* Finds the pipeline stages in the text of a POSIX shell command, and what becomes of their exit statuses.
 *
 * It follows the grammar only as far as that needs: the shell still parses and runs the command. Text that
 * is parsed later, by `eval`, `trap`, `sh -c` or as a script, is not looked into. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { SHELL_NO_STAGE = -1 };

/* A stage of a pipeline, or a grep outside one. */
struct shell_stage {
    size_t start, end; /* offsets in the text */
    size_t number;     /* in its pipeline, from 1; 0 outside one */
    bool is_grep;      /* so status 1 means that nothing matched */
    bool
        is_handled; /* its status is tested, as by `||` or `if`, or is that of a stage or the whole command */
    int ends_stage; /* the enclosing stage in which nothing runs after it, or SHELL_NO_STAGE */
};

struct shell_scan {
    struct shell_stage *stages; /* an inner one comes before the one around it */
    size_t count;
};

/* False if the text is not a POSIX shell command. The caller frees out->stages either way. */
bool shell_scan(const char *text, struct shell_scan *out);
