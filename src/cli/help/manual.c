/* The content is written once, against a page that sets it as roff or as Markdown.
 * In the text, `backquotes` mark what the user types. */
#include "cli/help/manual.h"

#include <ctype.h>

#include "base/error.h"
#include "ops/metrics.h"

const char manual_purpose[] =
    "snapcdc turns repeated full snapshots of a table into a stream of new, changed and deleted rows.";

struct page {
    struct buffer *out;
    bool roff;
};

static void add_roff(struct buffer *out, const char *text)
{
    bool bold = false;
    for (const char *c = text; *c; c++) {
        if ((c == text || c[-1] == '\n') && (*c == '.' || *c == '\''))
            buffer_add_string(out, "\\&");
        if (*c == '`') {
            bold = !bold;
            buffer_add_string(out, bold ? "\\fB" : "\\fR");
        } else if (*c == '-' || *c == '\\') {
            buffer_add_string(out, *c == '-' ? "\\-" : "\\e");
        } else {
            buffer_add_char(out, *c);
        }
    }
    buffer_add_char(out, '\n');
}

/* `request` goes before the text in roff; `before` and `after` go around it in Markdown. */
static void block(const struct page *page, const char *request, const char *before, const char *text,
                  const char *after)
{
    if (page->roff) {
        buffer_add_string(page->out, request);
        add_roff(page->out, text);
    } else {
        buffer_format(page->out, "\n%s%s%s\n", before, text, after);
    }
}

static void section(const struct page *page, const char *title)
{
    block(page, ".SH ", "## ", title, "");
    if (page->roff)
        for (char *c = page->out->data + page->out->size - 1 - strlen(title); *c != '\n'; c++)
            *c = (char)toupper(*c);
}

static void paragraph(const struct page *page, const char *text)
{
    block(page, "", "", text, "");
}

static void listing(const struct page *page, const char *text)
{
    block(page, ".IP\n.nf\n", "```\n", text, "\n```");
    if (page->roff)
        buffer_add_string(page->out, ".fi\n");
}

static void table(const struct page *page, const char *term, const char *meaning)
{
    if (!page->roff)
        buffer_format(page->out, "\n| %s | %s |\n|---|---|\n", term, meaning);
}

static void row(const struct page *page, const char *term, const char *meaning)
{
    if (page->roff) {
        buffer_add_string(page->out, ".TP\n");
        add_roff(page->out, term);
        add_roff(page->out, meaning);
        return;
    }
    buffer_add_string(page->out, "| ");
    text_add_expanded(page->out, term, "|", "\\|");
    buffer_add_string(page->out, " | ");
    text_add_expanded(page->out, meaning, "|", "\\|");
    buffer_add_string(page->out, " |\n");
}

/* Empties both buffers. */
static void built_row(const struct page *page, struct buffer *term, struct buffer *meaning)
{
    row(page, buffer_string(term), buffer_string(meaning));
    buffer_free(term);
    buffer_free(meaning);
}

void manual_describe(const struct option_spec *spec, struct buffer *out)
{
    buffer_add_string(out, spec->help);
    if (spec->fallback)
        buffer_format(out, " Default: %s.", spec->fallback);
}

static void add_commands(const struct page *page)
{
    section(page, "Commands");
    table(page, "Command", "Job, and an example");
    for (enum command command = 0; command < COMMAND_COUNT; command++) {
        const struct command_spec *spec = &command_specs[command];
        struct buffer term = {0}, meaning = {0};
        buffer_format(&term, "`%s%s%s`", spec->name, *spec->operands ? " " : "", spec->operands);
        /* In roff, a line that starts with a space is not joined to the one before. */
        buffer_format(&meaning, "%s%s`%s`", spec->summary, page->roff ? "\n " : " ", spec->example);
        built_row(page, &term, &meaning);
    }
}

static void add_takers(struct buffer *out, unsigned commands)
{
    if (commands == FOR_ALL)
        return;
    if ((commands & FOR_SERVICE) == FOR_SERVICE)
        commands &= ~FOR_SERVICE | FOR(RUN);
    const char *before = " (";
    for (enum command command = 0; command < COMMAND_COUNT; command++) {
        if (commands & 1U << command) {
            buffer_format(out, "%s%s", before, command_specs[command].name);
            before = ", ";
        }
    }
    buffer_add_char(out, ')');
}

static void add_options(const struct page *page)
{
    section(page, "Options");
    paragraph(page,
              "The commands that take an option follow it in brackets, unless all of them do.\n"
              "`status`, `held`, `approve`, `reset` and `check` also take every stream setting of `run`.\n"
              "A duration needs a unit (`ms`, `s`, `m`, `h` or `d`), and so does a size (`512MiB`).\n"
              "A list such as `A,B` is split at commas, and its option may be repeated.");
    for (enum option option = 0; option < OPTION_COUNT; option++) {
        const struct option_spec *spec = &option_specs[option];
        if (option == 0 || spec->group != spec[-1].group) {
            block(page, ".SS ", "### ", group_titles[spec->group], "");
            table(page, "Option", "Meaning");
        }
        struct buffer term = {0}, meaning = {0};
        if (spec->letter)
            buffer_format(&term, "`-%c`, ", spec->letter);
        buffer_format(&term, "`--%s%s%s`", spec->name, spec->value ? " " : "",
                      spec->value ? spec->value : "");
        manual_describe(spec, &meaning);
        add_takers(&meaning, spec->commands);
        built_row(page, &term, &meaning);
    }
}

static void add_sources(const struct page *page)
{
    section(page, "Config file");
    paragraph(
        page,
        "`--config` reads an INI file whose names are those of the options, without the dashes in front.\n"
        "Lines before any section are defaults for every stream, each `[stream NAME]` section is a stream,\n"
        "and `[kafka]` holds librdkafka properties. `${VAR}` stands for an environment variable.\n"
        "A command's section, such as `[apply]`, wins over the streams' sections for that command.\n"
        "An option that takes no value is `true` or `false` here.");
    listing(page, "brokers = localhost:9092\n"
                  "state = /var/lib/snapcdc\n\n"
                  "[stream staff]\n"
                  "key = id\n"
                  "ignore = updated_at\n\n"
                  "[stream prices]\n"
                  "topic = erp.prices\n"
                  "key = shop,sku\n"
                  "max-deletes = 30%\n\n"
                  "[kafka]\n"
                  "security.protocol = SASL_SSL\n"
                  "sasl.mechanism = SCRAM-SHA-512\n"
                  "sasl.username = snapcdc\n"
                  "sasl.password = ${KAFKA_PASSWORD}");

    section(page, "Environment");
    paragraph(
        page,
        "A flag wins over the environment, which wins over a stream's section, which wins over the file's\n"
        "defaults.");
    table(page, "Variable", "Meaning");
    row(page, "`SNAPCDC_NAME`",
        "The option of that name: `SNAPCDC_MAX_DELETES` is `--max-deletes`. An unknown name gets a warning.");
    row(page, "`NO_COLOR`", "Turns colour off, unless `--color` says `always`.");
    row(page, "`TMPDIR`", "Where commands that have no state directory spill to disk.");
}

static void add_secrets(const struct page *page)
{
    struct buffer text = {0};
    for (enum option option = 0; option < OPTION_COUNT; option++)
        if (option_specs[option].takes == TAKES_SECRET || option_specs[option].takes == TAKES_SECRETS)
            buffer_format(&text, "%s`--%s`", text.size ? ", " : "", option_specs[option].name);
    buffer_add_string(
        &text, "\nare never printed, and each may be given as `file:PATH`, to read its value from a file.\n"
               "Other users of a machine can see a command line, so pass a secret in a file or a variable.");
    section(page, "Secrets");
    paragraph(page, buffer_string(&text));
    buffer_free(&text);
}

static void add_exit_statuses(const struct page *page)
{
    section(page, "Exit status");
    paragraph(page, "For `run --once`, the status is that of the newest snapshot that it decided.");
    table(page, "Status", "Meaning");
    for (int status = 0; error_exit_meaning(status); status++)
        row(page, (char[]){(char)('0' + status), '\0'}, error_exit_meaning(status));
}

static void add_metrics(const struct page *page)
{
    section(page, "Metrics");
    paragraph(
        page,
        "`run --http` serves these at `/metrics`, labelled by `stream` and `shard`, for the shards that the\n"
        "worker owns. Counters start from 0 when it takes a shard. So does `capture` on a schedule.\n"
        "`apply --http` serves those that begin with `snapcdc_apply_`, labelled by `stream`.");
    table(page, "Metric", "Meaning");
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        const struct metric_spec *spec = &metric_specs[metric];
        struct buffer term = {0}, meaning = {0};
        buffer_format(&term, "`%s", spec->name);
        if (metric_label(spec))
            buffer_format(&term, "{%s}", metric_label(spec));
        buffer_add_char(&term, '`');
        buffer_format(&meaning, "%s (%s)", spec->help, metric_type(spec));
        built_row(page, &term, &meaning);
    }
}

static void add_content(const struct page *page)
{
    add_commands(page);
    add_options(page);
    add_sources(page);
    add_secrets(page);
    add_exit_statuses(page);
    add_metrics(page);
}

void manual_roff(struct buffer *out)
{
    struct page page = {out, true};
    buffer_add_string(out, ".TH SNAPCDC 1 \"\" \"snapcdc " SNAPCDC_VERSION "\" \"User Commands\"\n"
                           ".nh\n.ad l\n"
                           ".SH NAME\nsnapcdc \\- change data capture from repeated full snapshots\n"
                           ".SH SYNOPSIS\n\\fBsnapcdc\\fR \\fICOMMAND\\fR [\\fIOPTION\\fR...]\n");
    section(&page, "Description");
    paragraph(&page, manual_purpose);
    add_content(&page);
}

void manual_markdown(struct buffer *out)
{
    struct page page = {out, false};
    buffer_add_string(out, "# Reference\n");
    paragraph(
        &page,
        "This page is made from the program's own tables, by `snapcdc help reference > docs/reference.md`.");
    add_content(&page);
}
