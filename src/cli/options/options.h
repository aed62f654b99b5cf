/* The options in force: flags, then the environment, then a stream's section of
 * the config file, then its shared defaults, then the table's. The section of the command, such as [apply],
 * comes before the stream's. Values are checked against the table when they are parsed, so reading one
 * cannot fail. */
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "cli/options/tables.h"
#include "io/process.h"

/* One stream's. An option that the command does not take has its default. */
struct options;

struct invocation {
    enum command command;
    struct strings operands;
    struct options **streams; /* those that --stream picks, or all in the file; at least one */
    size_t stream_count;
    struct options *shared; /* with no stream's section: for what belongs to the whole process */
    struct sources *sources;
};

/* `args` are the words after the command's name. The caller frees *out, even on failure. */
bool invocation_parse(enum command command, int count, char *const *args, struct invocation *out,
                      struct error *err);
void invocation_free(struct invocation *invocation);

/* Parses the same words again, and so reads the config file and every secret's file afresh. It leaves the
 * log's settings alone. The caller frees *out, even on failure. */
bool invocation_reread(const struct invocation *invocation, struct invocation *out, struct error *err);

/* Sets the log's level and style, as invocation_parse() does. */
void invocation_configure_log(const struct invocation *invocation);

/* For commands that work on one stream: ERROR_USAGE if several are picked. */
bool invocation_one_stream(const struct invocation *invocation, const struct options **out,
                           struct error *err);

enum command options_for_command(const struct options *options);

/* On the command line. */
bool invocation_has_flag(const struct invocation *invocation, enum option option);

#define DEFAULT_STREAM "default"

/* The stream's name, which is fit for a topic or a file name; NULL if nothing names one. */
const char *options_stream(const struct options *options);

/* ERROR_USAGE unless the name is so fit. */
bool options_check_stream(const char *name, struct error *err);

/* From anywhere but the table. */
bool options_given(const struct options *options, enum option option);

/* Whether two streams were given the same for an option, whatever the program has overridden since. */
bool options_agree(const struct options *a, const struct options *b, enum option option);

/* The same for every option, but for those of the log and --tables, which only chooses streams. */
bool options_equal(const struct options *a, const struct options *b);

/* Of two options that exclude each other, the one from the source that wins. ERROR_USAGE if neither does. */
bool options_choose(const struct options *options, enum option one, enum option other, enum option *out,
                    struct error *err);

/* NULL if there is none. OPTION_TOPIC and OPTION_REPORT have {stream} filled in, and the first falls back on
 * the stream's name. */
const char *options_text(const struct options *options, enum option option);

/* Whether its text is this word, in any letter case. */
bool options_is(const struct options *options, enum option option, const char *word);

bool options_flag(const struct options *options, enum option option);

/* The index of a choice, a count, milliseconds or bytes; -1 if there is none. */
int64_t options_number(const struct options *options, enum option option);

/* Never NULL. OPTION_KAFKA_PROPERTY gives PROP=VALUE from [kafka], the -F file, the environment
 * and -X, in that order, so that the last of a name counts. */
const struct strings *options_list(const struct options *options, enum option option);

/* A shell command, with --pipefail. Its text is NULL if there is none. */
struct shell_command options_command(const struct options *options, enum option option);

/* ERROR_USAGE, saying how to give it, if options_text() would be NULL. */
bool options_require(const struct options *options, enum option option, struct error *err);

/* Appends "name = value" lines for the settings in force, with secrets hidden. */
void options_describe(const struct options *options, struct buffer *out);

/* A stream's options, with changes of the program's own on top. The caller frees the result before the
 * invocation. `parent` outlives it, and passes on its name and table but none of its overrides. */
struct options *options_derive(const struct options *parent);
void options_free(struct options *options); /* accepts NULL */

/* Each of these is for derived options. */

/* Names the stream. If it had no section of the config file, it takes the one of that name. */
bool options_name_stream(struct options *options, const char *name, struct error *err);

/* As a flag would, but above the flags. A second value for a list adds to the first. */
bool options_override(struct options *options, enum option option, struct bytes text, struct error *err);

/* Replaces a list by a copy of these items, as they are. */
void options_override_list(struct options *options, enum option option, const struct strings *items);

/* Takes back whatever was given for an option. */
void options_withdraw(struct options *options, enum option option);

/* The table that the stream reads, once it has been looked up; or NULL. It is borrowed. */
struct source_table;
const struct source_table *options_table(const struct options *options);
void options_set_table(struct options *options, const struct source_table *table);
