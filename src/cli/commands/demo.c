/* A short story, played by the real commands in a scratch folder, on an in-process broker. */
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "cli/commands/commands.h"
#include "cli/commands/tail.h"
#include "cli/options/connection.h"
#include "cli/options/settings.h"
#include "kafka/mock.h"
#include "shard/topic_names.h"
#include "stream/report.h"

#define HEADER "sku,item,price,units\n"
#define STREAM "stock"
#define CHANGES STREAM ".changes"
#define SEND "send %s.csv --topic " STREAM " --key sku --id %s"
#define RUN "run --once --topic " STREAM " --key sku --keep rows --max-deletes 50%"

static const struct day {
    const char *id, *story, *csv;
} days[] = {
    {"monday", "Monday: the first export, so every row is new.",
     HEADER "A1,apples,0.60,120\nB2,bread,2.40,35\nC3,cheese,7.90,18\nD4,dates,4.25,40\nE5,eggs,3.10,60\n"},
    {"tuesday", "Tuesday: all five rows come again, and only the differences go out.",
     HEADER "A1,apples,0.60,120\nB2,bread,2.60,35\nC3,cheese,7.90,18\nE5,eggs,3.10,60\nF6,figs,5.50,25\n"},
    {"wednesday", "Wednesday: the export is cut off after one row, which looks like four deletes.",
     HEADER "A1,apples,0.60,95\n"},
    {"retry", "The export is run again, and replaces the held one. Nobody saw a false delete.",
     HEADER "A1,apples,0.60,95\nB2,bread,2.60,35\nC3,cheese,7.90,18\nE5,eggs,3.10,60\nF6,figs,5.50,25\n"},
};

enum tone { PLAIN, BOLD = 1, DIM = 2, YELLOW = 33 }; /* as a terminal numbers them */

struct demo {
    bool colour;
    struct mock *mock;
    struct invocation tail;
    struct cluster *cluster;
    struct span unseen; /* of the topic of changes */
};

static bool say(const struct demo *demo, enum tone tone, const char *before, const char *text,
                struct error *err)
{
    char *line = demo->colour && tone != PLAIN ? memory_format("\033[%dm%s%s\033[0m\n", tone, before, text)
                                               : memory_format("%s%s\n", before, text);
    bool ok = file_write(STDOUT_FILENO, "standard output", bytes_of(line), err);
    free(line);
    return ok;
}

static void add_words(struct strings *words, const char *line)
{
    for (size_t size; *line; line += size + (line[size] == ' ')) {
        size = strcspn(line, " ");
        strings_add(words, (struct bytes){line, size});
    }
}

static void build_command(const struct demo *demo, const char *line, const char *more, struct strings *words)
{
    add_words(words, line);
    add_words(words, more);
    add_words(words, "--log-level error --brokers");
    add_words(words, mock_address(demo->mock));
}

/* Shows a command and runs it, with `more` options that only the demo needs. */
static bool play(const struct demo *demo, const char *line, const char *more, struct error *err)
{
    struct strings words = {0};
    build_command(demo, line, more, &words);
    bool ok = say(demo, DIM, "$ snapcdc ", line, err) && command_execute((int)words.count, words.items, err);
    strings_free(&words);
    return ok;
}

static bool show_events(struct demo *demo, struct error *err)
{
    demo->unseen.start = demo->unseen.end;
    return topic_ends(demo->cluster, &demo->unseen, 1, err) &&
           tail_spans(demo->tail.streams[0], demo->cluster, &demo->unseen, 1, err);
}

static bool show_report(const struct demo *demo, enum tone tone, struct error *err)
{
    struct buffer text = {0};
    json_t *json = NULL;
    struct required required = {0};
    struct report report;
    bool ok = file_load("report", MIB, &text, err) && file_remove("report", err) &&
              json_doc_parse(buffer_bytes(&text), ERROR_SYSTEM, &json, err);
    report_from_json(&required, json, &report);
    ok = ok && required_check(&required, ERROR_SYSTEM, err);
    if (ok) {
        text.size = 0;
        report_describe(&report, REPORT_DONE, &text);
        ok = say(demo, tone, "", buffer_string(&text), err);
    }
    report_free(&report);
    json_decref(json);
    buffer_free(&text);
    return ok;
}

static bool play_day(struct demo *demo, const struct day *day, struct error *err)
{
    char *file = memory_format("%s.csv", day->id), *send = memory_format(SEND, day->id, day->id);
    bool ok = say(demo, BOLD, "\n", day->story, err) && file_append(file, bytes_of(day->csv), err) &&
              play(demo, send, "", err);
    free(file);
    free(send);
    if (!ok)
        return false;
    bool applied = play(demo, RUN, "--state state --report report", err);
    if (!applied && err->kind != ERROR_HELD)
        return false;
    return show_events(demo, err) && show_report(demo, applied ? PLAIN : YELLOW, err);
}

static bool create_topics(struct mock *mock, struct error *err)
{
    const char *app = option_specs[OPTION_APP].fallback;
    char *topics[] = {memory_string(STREAM), memory_string(CHANGES), topic_name_state(app, STREAM),
                      topic_name_reports(app), topic_name_commands(app)};
    bool ok = true;
    for (size_t i = 0; i < COUNT_OF(topics); i++) {
        ok = ok && mock_create_topic(mock, topics[i], 1, err);
        free(topics[i]);
    }
    return ok;
}

static bool open_changes(struct demo *demo, struct error *err)
{
    struct strings words = {0};
    build_command(demo, "--topic " CHANGES " --output-format table --color",
                  demo->colour ? "always" : "never", &words);
    demo->unseen.topic = CHANGES;
    bool ok = invocation_parse(COMMAND_TAIL, (int)words.count, words.items, &demo->tail, err) &&
              connection_cluster(demo->tail.shared, &demo->cluster, err);
    strings_free(&words);
    return ok;
}

static bool tell_story(struct demo *demo, struct error *err)
{
    if (!mock_start(&demo->mock, err) || !create_topics(demo->mock, err))
        return false;
    bool ok = open_changes(demo, err) &&
              say(demo, PLAIN, "",
                  "A shop sends its whole stock table to Kafka every night, and snapcdc publishes\n"
                  "what changed. The broker here runs inside this process.",
                  err);
    for (size_t i = 0; ok && i < COUNT_OF(days); i++)
        ok = play_day(demo, &days[i], err);
    cluster_close(demo->cluster);
    invocation_free(&demo->tail);
    return ok && say(demo, PLAIN, "\n",
                     "Try it on two files of your own: snapcdc diff OLD.csv NEW.csv --key COLUMN", err);
}

/* Settings meant for a real cluster must not reach the demo's commands. */
static void forget_settings(void)
{
    struct strings names = {0};
    for (char **entry = environ; *entry; entry++)
        if (strncmp(*entry, "SNAPCDC_", strlen("SNAPCDC_")) == 0)
            strings_add(&names, (struct bytes){*entry, strcspn(*entry, "=")});
    for (size_t i = 0; i < names.count; i++)
        unsetenv(names.items[i]);
    strings_free(&names);
}

/* The caller frees *out, the folder's absolute path, and removes it. */
static bool enter_scratch_folder(char **out, struct error *err)
{
    char name[] = "snapcdc-demo-XXXXXX";
    if (chdir(file_scratch_directory()) != 0 || !mkdtemp(name) || !(*out = realpath(name, NULL)) ||
        chdir(name) != 0)
        return error_errno(err, "cannot make a folder in %s", file_scratch_directory());
    setenv("TMPDIR", *out, 1);
    return true;
}

bool command_demo(const struct invocation *invocation, struct error *err)
{
    struct output_options output;
    if (!settings_output(invocation->shared, NULL, TO_STANDARD_OUTPUT, &output, err))
        return false;
    struct demo demo = {.colour = output.colour};
    char *folder = NULL;
    forget_settings();
    bool ok = enter_scratch_folder(&folder, err) && tell_story(&demo, err);
    mock_stop(demo.mock);
    if (folder)
        file_remove_tree(folder);
    free(folder);
    return ok;
}
