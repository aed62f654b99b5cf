#include "cli/commands/control.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "stream/scope_holds.h"

enum { KEY_FILE_BYTES = 16 * MIB };

/* Prints the text, or the JSON if there is any, and releases both. */
static bool print(struct buffer *text, json_t *json, struct error *err)
{
    if (json) {
        json_doc_write(text, json);
        buffer_add_char(text, '\n');
    }
    bool ok = file_write(STDOUT_FILENO, "standard output", buffer_bytes(text), err);
    buffer_free(text);
    return ok;
}

static void add_shard_name(struct buffer *out, const char *stream, int32_t shard)
{
    text_add_printable(out, bytes_of(stream));
    if (shard)
        buffer_format(out, " shard %" PRId32, shard);
}

static void add_age(struct buffer *out, int64_t then_ms)
{
    static const struct {
        int64_t seconds;
        const char *unit;
    } units[] = {{86400, "d"}, {3600, "h"}, {60, "m"}, {1, "s"}};
    int64_t seconds = MAX_OF(clock_wall_ms() - then_ms, 0) / 1000;
    size_t i = 0;
    while (i + 1 < COUNT_OF(units) && seconds < 2 * units[i].seconds)
        i++;
    buffer_format(out, "%" PRId64 "%s ago", seconds / units[i].seconds, units[i].unit);
}

/* Appends " --key a,b --hash md5". */
static void add_settings(struct buffer *out, json_t *settings)
{
    for (void *at = json_object_iter(settings); at; at = json_object_iter_next(settings, at)) {
        const json_t *value = json_object_iter_value(at);
        buffer_format(out, " --%s ", json_object_iter_key(at));
        text_add_printable(out, bytes_of(json_string_value(value)));
        for (size_t i = 0; i < json_array_size(value); i++) {
            buffer_add_string(out, i ? "," : "");
            text_add_printable(out, bytes_of(json_string_value(json_array_get(value, i))));
        }
    }
}

static void describe_status(const struct stream_status *status, struct buffer *out)
{
    const struct stream_meta *meta = &status->meta;
    const char *failure = stream_status_failure(status);

    add_shard_name(out, status->stream, status->shard);
    buffer_format(out, ": %s, seq %" PRIu64 ", %" PRIu64 " key%s",
                  failure ? "failed" : stream_status_phase(status), meta->seq, meta->state.count,
                  meta->state.count == 1 ? "" : "s");
    if (meta->applied_ms) {
        buffer_add_string(out, ", last applied ");
        add_age(out, meta->applied_ms);
    }
    if (scope_holds_count(meta))
        buffer_format(out, ", %zu held for some scopes", scope_holds_count(meta));
    if (status->lag >= 0)
        buffer_format(out, ", lag %" PRId64, status->lag);
    if (meta->reset != RESET_NONE)
        buffer_format(out, ", reset --%s pending", reset_names[meta->reset]);
    if (meta->awaited) {
        buffer_format(out, ", reset --%s waits for", reset_names[meta->later_reset]);
        add_settings(out, meta->awaited);
    }
    buffer_add_string(out, status->worker == WORKER_ABSENT ? ", no worker\n" : "\n");
    if (failure) {
        buffer_add_string(out, "  cause: ");
        text_add_printable(out, bytes_of(failure));
        buffer_add_char(out, '\n');
    }
    for (size_t i = 0; i < status->reports.count; i++) {
        buffer_add_string(out, "  ");
        report_describe(&status->reports.items[i], REPORT_DONE, out);
        buffer_add_char(out, '\n');
    }
}

bool control_print_status(const struct status_list *shards, const struct options *options, struct error *err)
{
    json_t *json = options_flag(options, OPTION_JSON) ? json_array() : NULL;
    struct buffer text = {0};

    for (size_t i = 0; i < shards->count; i++) {
        const struct stream_status *status = &shards->items[i];
        if (status->lost_output)
            log_warning("stream %s waits for `snapcdc reset --resync`, since topic %s has lost its events",
                        status->stream, status->lost_output);
        if (json)
            json_array_append_new(json, stream_status_to_json(status));
        else
            describe_status(status, &text);
    }
    return print(&text, json, err);
}

static void describe_held(const struct report *report, struct buffer *out)
{
    /* Approval deletes the keys that --delete-after would have spared. */
    struct report approved = *report;
    approved.counts.ops[OP_DELETED] = MAX_OF(report->counts.ops[OP_DELETED], report->absent);

    add_shard_name(out, report->stream, report->shard);
    buffer_add_string(out, ": snapshot ");
    report_describe(report, REPORT_DONE, out);
    buffer_add_string(out, report->withheld ? "\n  it cannot be approved" : "\n  if approved: ");
    if (!report->withheld)
        report_describe_counts(&approved, out);
    buffer_add_char(out, '\n');
}

bool control_print_held(const struct status_list *shards, const struct options *options, struct error *err)
{
    json_t *json = options_flag(options, OPTION_JSON) ? json_array() : NULL;
    struct buffer text = {0};

    for (size_t i = 0; i < shards->count; i++) {
        const struct stream_status *status = &shards->items[i];
        struct hold room = {0};
        const struct hold *hold;
        for (size_t at = 0; (hold = scope_holds_next(&status->meta, &status->hold, at, &room)); at++) {
            if (json)
                json_array_append_new(json, report_to_json(&hold->report));
            else
                describe_held(&hold->report, &text);
        }
    }
    if (!json && !text.size)
        log_info("no snapshot is held");
    return print(&text, json, err);
}

static bool ask_for_approval(const void *context, const struct report *report, struct error *err)
{
    const struct options *options = context;
    struct buffer text = {0};
    char answer[16] = "";
    bool is_confirmed = options_flag(options, OPTION_YES), can_ask = !is_confirmed && isatty(STDIN_FILENO);
    describe_held(report, &text);
    fprintf(stderr, "%s%s", buffer_string(&text), can_ask ? "Publish it? [y/N] " : "");
    buffer_free(&text);
    if (can_ask && fgets(answer, sizeof answer, stdin)) {
        struct bytes word = text_trim(bytes_of(answer));
        is_confirmed = text_equal_caseless(word, BYTES("y")) || text_equal_caseless(word, BYTES("yes"));
    }
    if (is_confirmed)
        return true;
    if (can_ask)
        return error_set(err, ERROR_HELD, "not approved, so the snapshot is still held");
    error_set(err, ERROR_USAGE, "there is no terminal to ask at, so the snapshot is still held");
    return error_hint(err, "pass --yes, or name the snapshot: snapcdc approve %s", report->snapshot);
}

bool control_approval(const struct invocation *invocation, struct approval *out, struct error *err)
{
    const struct strings *operands = &invocation->operands;
    *out = (struct approval){operands->count ? operands->items[0] : NULL, ask_for_approval,
                             invocation->streams[0]};
    return operands->count <= 1 || error_set(err, ERROR_USAGE, "approve takes at most one snapshot id");
}

bool control_confirm_reset(const char *stream, enum reset reset, json_t *awaited, uint64_t keys,
                           const struct options *options)
{
    static const char *const effects[] = {
        [RESET_BASELINE] = "replace the state and send nothing, so consumers will miss what has changed",
        [RESET_RESYNC] = "send every row as new, and deleted for the keys that it lacks",
        [RESET_REFILL] = "send deleted for each stored key, and then every row as new",
    };
    bool is_confirmed = options_flag(options, OPTION_YES);
    struct buffer settings = {0};
    add_settings(&settings, awaited);
    log_info("%s has %" PRIu64 " key%s; its next snapshot%s%s %s %s", stream, keys, keys == 1 ? "" : "s",
             awaited ? " with" : "", buffer_string(&settings), is_confirmed ? "will" : "would",
             effects[reset]);
    buffer_free(&settings);
    return control_is_confirmed(options);
}

bool control_is_confirmed(const struct options *options)
{
    if (!options_flag(options, OPTION_YES))
        log_info("nothing has changed: add --yes to go ahead");
    return options_flag(options, OPTION_YES);
}

bool control_check_no_plan(bool has_plan, struct error *err)
{
    if (!has_plan)
        return true;
    error_put(err, ERROR_HELD, "a snapshot is held or not all delivered, so no keys were marked");
    return error_hint(err, "approve it or let the next snapshot be applied, and then repeat this command");
}

bool control_read_keys(const struct options *options, enum reset reset, const struct stream_meta *meta,
                       struct key_set *out, struct error *err)
{
    const char *path = options_text(options, OPTION_KEYS);
    struct strings names = {0};
    struct buffer lines = {0};

    if (reset != RESET_RESYNC)
        return error_set(err, ERROR_USAGE, "--keys goes only with --resync");
    if (meta->settings)
        rules_key_names(meta->settings, &names);
    bool ok = (names.count ||
               error_set(err, ERROR_USAGE, "the stream has no keys yet, so none can be sent again")) &&
              file_load(strcmp(path, "-") == 0 ? "/dev/stdin" : path, KEY_FILE_BYTES, &lines, err) &&
              (key_set_read(out, buffer_bytes(&lines), &names, err) || error_wrap(err, "%s", path)) &&
              (out->keys.count || error_set(err, ERROR_USAGE, "%s has no keys", path));
    strings_free(&names);
    buffer_free(&lines);
    return ok;
}
