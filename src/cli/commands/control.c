#include "cli/commands/control.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "diff/report.h"

typedef void describe_function(const json_t *item, struct buffer *out);

static bool print_list(json_t *list, bool as_json, describe_function *describe, struct error *err)
{
    struct buffer out = {0};
    for (size_t i = 0; !as_json && i < json_array_size(list); i++)
        describe(json_array_get(list, i), &out);
    if (as_json) {
        json_doc_write(&out, json_incref(list));
        buffer_add_char(&out, '\n');
    }
    bool ok = file_write(STDOUT_FILENO, "standard output", buffer_bytes(&out), err);
    buffer_free(&out);
    json_decref(list);
    return ok;
}

static void add_member(struct buffer *out, const json_t *json, const char *name)
{
    text_add_printable(out, bytes_of(json_doc_get_string(json, name)));
}

static void add_shard_name(struct buffer *out, const json_t *json)
{
    add_member(out, json, "stream");
    if (json_doc_get_int64(json, "shard"))
        buffer_format(out, " shard %" PRId64, json_doc_get_int64(json, "shard"));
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

static void describe_shard(const json_t *shard, struct buffer *out)
{
    const json_t *reports = json_object_get(shard, "reports"), *later = json_object_get(shard, "later_reset");
    const char *reset = json_doc_get_string(shard, "reset");
    int64_t keys = json_doc_get_int64(shard, "keys");
    add_shard_name(out, shard);
    buffer_add_string(out, ": ");
    add_member(out, shard, "phase");
    buffer_format(out, ", seq %" PRId64 ", %" PRId64 " key%s", json_doc_get_int64(shard, "seq"), keys,
                  keys == 1 ? "" : "s");
    if (json_doc_get_int64(shard, "applied_ms")) {
        buffer_add_string(out, ", last applied ");
        add_age(out, json_doc_get_int64(shard, "applied_ms"));
    }
    if (json_is_integer(json_object_get(shard, "lag")))
        buffer_format(out, ", lag %" PRId64, json_doc_get_int64(shard, "lag"));
    if (reset && strcmp(reset, reset_names[RESET_NONE]) != 0)
        buffer_format(out, ", reset --%s pending", reset);
    if (json_is_object(later)) {
        buffer_format(out, ", reset --%s waits for", json_doc_get_string(later, "reset"));
        add_settings(out, json_object_get(later, "settings"));
    }
    buffer_add_char(out, '\n');
    for (size_t i = 0; i < json_array_size(reports); i++) {
        buffer_add_string(out, "  ");
        report_describe(json_array_get(reports, i), out);
        buffer_add_char(out, '\n');
    }
}

bool control_print_status(json_t *shards, bool as_json, struct error *err)
{
    return print_list(shards, as_json, describe_shard, err);
}

static void describe_held(const json_t *report, struct buffer *out)
{
    add_shard_name(out, report);
    buffer_add_string(out, ": snapshot ");
    report_describe(report, out);
    buffer_add_string(out, "\n  if approved: ");
    /* Approval deletes the keys that --delete-after would have spared. */
    json_t *approved = json_deep_copy(report);
    json_object_set_new(
        approved, "deleted",
        json_integer(MAX_OF(json_doc_get_int64(report, "deleted"), json_doc_get_int64(report, "absent"))));
    report_describe_counts(approved, out);
    buffer_add_char(out, '\n');
    json_decref(approved);
}

bool control_print_held(json_t *reports, bool as_json, struct error *err)
{
    if (!as_json && !json_array_size(reports))
        log_info("no snapshot is held");
    return print_list(reports, as_json, describe_held, err);
}

bool control_confirm_approval(const json_t *report, const struct options *options, struct error *err)
{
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
    return error_hint(err, "pass --yes, or name the snapshot: snapcdc approve %s",
                      json_doc_get_string(report, "snapshot"));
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
    if (!is_confirmed)
        log_info("nothing has changed: add --yes to go ahead");
    return is_confirmed;
}
