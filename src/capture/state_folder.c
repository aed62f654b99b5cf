#include "capture/state_folder.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/stop.h"
#include "capture/folder_health.h"
#include "state/datafile.h"
#include "stream/scope_holds.h"

enum { NOTE_VERSION = 1, REPORTS_KEPT = HOLD_REPLACED_KEPT + 1, LOCK_RETRY_MS = 10 };

/* Marks the last stored report before a reset that dropped a hold. */
#define BEFORE_RESET "before_reset"

static const char *const file_names[] = {"plan",    "draft",  "draft.held", "held",
                                         "reports", "unread", "service"};

static void name_files(const char *dir, struct capture_state *state)
{
    *state = (struct capture_state){.dir = memory_string(dir)};
    for (size_t i = 0; i < CAPTURE_FILE_COUNT; i++)
        state->paths[i] = memory_format("%s/%s", dir, file_names[i]);
}

static bool read_note(struct capture_state *state, struct error *err)
{
    json_t *note = NULL;
    if (!store_note(state->store).size)
        return true;
    bool ok = json_doc_parse(store_note(state->store), ERROR_DAMAGED, &note, err);
    if (ok && json_doc_get_int64(note, "version") > NOTE_VERSION) {
        ok = error_set(err, ERROR_STATE, "it is too new for this snapcdc");
        error_put_hint(err, "use the release that wrote it, or a later one");
    }
    ok = ok && stream_meta_from_json(json_object_get(note, "ledger"), &state->meta, err);
    state->is_cache = json_object_get(note, NOTE_STATE_OFFSET) != NULL;
    json_decref(note);
    return ok || error_wrap(err, "the state in %s", state->dir);
}

bool capture_state_open(const char *dir, enum store_mode mode, struct capture_state *state, struct error *err)
{
    name_files(dir, state);
    state->has_service = file_exists(state->paths[CAPTURE_SERVICE]);
    if (!store_open(dir, mode, &state->store, err) || !read_note(state, err))
        return false;
    if (mode == STORE_READ)
        return true;
    if (state->is_cache)
        return error_set(err, ERROR_USAGE,
                         "%s is a cache of `snapcdc run`, whose state is in Kafka; give --brokers", dir);
    unlink(state->paths[CAPTURE_DRAFT]);
    unlink(state->paths[CAPTURE_HELD_DRAFT]);
    return true;
}

void capture_state_close(struct capture_state *state)
{
    store_close(state->store);
    stream_meta_free(&state->meta);
    hold_clear(&state->hold);
    for (size_t i = 0; i < CAPTURE_FILE_COUNT; i++)
        free(state->paths[i]);
    free(state->dir);
    *state = (struct capture_state){0};
}

bool capture_state_await(const char *dir, enum store_mode mode, struct capture_state *state,
                         struct error *err)
{
    for (bool is_first = true; !capture_state_open(dir, mode, state, err); is_first = false) {
        if (err->kind != ERROR_LOCKED || !state->has_service || !stop_sleep(LOCK_RETRY_MS, err))
            return false;
        if (is_first)
            log_info("waiting for a poll of %s to end", capture_state_stream(dir));
        capture_state_close(state);
    }
    return true;
}

/* Takes `json`. The file may be read without the lock, so it is replaced in one step. It only adds to what
 * people see, so a failure is ignored. */
static void save_json(const char *path, json_t *json)
{
    char *draft = memory_format("%s.new", path);
    if (json_dump_file(json, draft, JSON_COMPACT) != 0 || rename(draft, path) != 0) {
        log_debug("cannot write %s", path);
        unlink(draft);
    }
    json_decref(json);
    free(draft);
}

void capture_state_set_service(struct capture_state *state, bool is_service)
{
    if (is_service)
        save_json(state->paths[CAPTURE_SERVICE], stream_meta_to_json(&state->meta));
    else if (state->has_service)
        unlink(state->paths[CAPTURE_SERVICE]);
    state->has_service = is_service;
}

/* After ERROR_LOCKED, which it leaves in *err if there is no copy to read. */
static bool read_service_copy(struct capture_state *state, struct error *err)
{
    json_t *json = err->kind == ERROR_LOCKED
                       ? json_load_file(state->paths[CAPTURE_SERVICE], JSON_ALLOW_NUL, NULL)
                       : NULL;
    bool ok = json && stream_meta_from_json(json, &state->meta, err);
    json_decref(json);
    return ok;
}

char *capture_state_held_path(const struct capture_state *state, uint64_t hold_id)
{
    return memory_format("%s.%" PRIu64, state->paths[CAPTURE_HELD], hold_id);
}

static void remove_ended_holds(const struct capture_state *state)
{
    const struct bytes prefix = BYTES("held.");
    DIR *dir = opendir(state->dir);
    int64_t id;

    if (!dir)
        return;
    for (const struct dirent *entry; (entry = readdir(dir));) {
        struct bytes name = bytes_of(entry->d_name);
        if (text_starts_with(name, prefix) && text_to_int64(bytes_from(name, prefix.size), &id) &&
            !scope_holds_has(&state->meta, (uint64_t)id))
            unlinkat(dirfd(dir), entry->d_name, 0);
    }
    closedir(dir);
}

bool capture_state_commit(struct capture_state *state, struct error *err)
{
    struct buffer note = {0};
    json_doc_write(
        &note, json_pack("{s:i,s:o}", "version", NOTE_VERSION, "ledger", stream_meta_to_json(&state->meta)));
    bool ok = store_commit(state->store, buffer_bytes(&note), err);
    if (ok)
        remove_ended_holds(state);
    buffer_free(&note);
    if (ok && state->has_service)
        capture_state_set_service(state, true);
    return ok;
}

bool capture_state_verify(struct capture_state *state, struct error *err)
{
    struct state_checksum found;
    if (!store_checksum(state->store, &found, err))
        return false;
    return (found.count == state->meta.state.count && found.checksum == state->meta.state.checksum) ||
           datafile_damaged(state->dir, "its keys do not add up to its checksum", err);
}

bool capture_state_verify_folder(const char *dir, struct error *err)
{
    struct capture_state state;
    struct plan *plan = NULL;
    bool is_open = capture_state_open(dir, STORE_READ, &state, err);
    bool ok = is_open && capture_state_verify(&state, err) &&
              (!file_exists(state.paths[CAPTURE_PLAN]) || plan_load(state.paths[CAPTURE_PLAN], &plan, err));
    if (ok)
        log_info("%s is whole: %" PRIu64 " key%s, seq %" PRIu64 ", checksum %016" PRIx64,
                 capture_state_stream(dir), state.meta.state.count, state.meta.state.count == 1 ? "" : "s",
                 state.meta.seq, state.meta.state.checksum);
    else if (is_open && err->kind == ERROR_DAMAGED)
        err->kind = ERROR_DIFFERENT;
    plan_free(plan);
    capture_state_close(&state);
    return ok;
}

/* The file is a JSON array, oldest first. It only adds to what people see, so failures are ignored. */
static json_t *load_reports(const struct capture_state *state)
{
    json_t *reports = json_load_file(state->paths[CAPTURE_REPORTS], 0, NULL);
    if (json_is_array(reports))
        return reports;
    json_decref(reports);
    return json_array();
}

void capture_state_add_report(const struct capture_state *state, const struct report *report)
{
    json_t *reports = load_reports(state);
    struct report brief;
    report_copy_brief(&brief, report);
    json_array_append_new(reports, report_to_json(&brief));
    report_free(&brief);
    while (json_array_size(reports) > REPORTS_KEPT)
        json_array_remove(reports, 0);
    save_json(state->paths[CAPTURE_REPORTS], reports);
}

/* Leaves out any that is not whole. */
static void read_reports(const json_t *reports, size_t first, size_t limit, struct report_list *out)
{
    for (size_t i = first; i < json_array_size(reports); i++) {
        struct required required = {0};
        struct report report;
        report_from_json(&required, json_array_get(reports, i), &report);
        if (!required.missing)
            report_list_push(out, &report, limit);
        report_free(&report);
    }
}

/* They are the held reports since the last snapshot was applied and the last reset, but for its own. */
static void find_replaced(struct capture_state *state, const struct plan_summary *held)
{
    json_t *reports = load_reports(state);
    struct report_list list = {0};
    const struct report *previous = NULL;
    size_t first = json_array_size(reports);

    while (first && !json_object_get(json_array_get(reports, first - 1), BEFORE_RESET))
        first--;
    read_reports(reports, first, REPORTS_KEPT, &list);
    for (size_t i = 0; i < list.count; i++) {
        if (list.items[i].status != STATUS_HELD || list.items[i].seq + 1 != held->seq)
            continue;
        if (previous)
            hold_add_replaced(&state->hold, previous->snapshot, previous->absent_digest);
        previous = &list.items[i];
    }
    /* A crash can come between saving a held plan and its report. */
    if (previous && strcmp(previous->snapshot, held->snapshot) != 0)
        hold_add_replaced(&state->hold, previous->snapshot, previous->absent_digest);
    report_list_free(&list);
    json_decref(reports);
}

static void set_hold(struct capture_state *state, const struct plan_summary *summary)
{
    struct error cause;
    error_put(&cause, ERROR_HELD, "%s", summary->held_reason ? summary->held_reason : "");
    report_init(&state->hold.report, &(struct report_facts){.stream = summary->stream,
                                                            .snapshot = summary->snapshot,
                                                            .status = STATUS_HELD,
                                                            .cause = &cause,
                                                            .meta = &state->meta,
                                                            .summary = summary,
                                                            .started_ms = summary->held_ms,
                                                            .finished_ms = summary->held_ms});
    state->hold.time = summary->time;
    find_replaced(state, summary);
}

bool capture_state_load_hold(struct capture_state *state, struct plan **out, struct error *err)
{
    struct plan *plan = NULL;

    hold_clear(&state->hold);
    if (file_exists(state->paths[CAPTURE_HELD]) && !plan_load(state->paths[CAPTURE_HELD], &plan, err))
        return error_hint(err, "none of them was published; capture the snapshot again");
    if (plan && plan_summary(plan)->seq > state->meta.seq)
        set_hold(state, plan_summary(plan));
    if (out && hold_is_set(&state->hold))
        *out = plan;
    else
        plan_free(plan);
    return true;
}

bool capture_state_load_scope_hold(struct capture_state *state, size_t index, struct plan **plan,
                                   struct error *err)
{
    scope_holds_load(&state->meta, index, &state->hold);
    char *path = capture_state_held_path(state, state->hold.scopes.id);
    bool ok = plan_load(path, plan, err) ||
              error_hint(err, "none of them was published; capture the snapshot again");
    free(path);
    return ok;
}

bool capture_state_drop_hold(struct capture_state *state, struct error *err)
{
    if (!file_exists(state->paths[CAPTURE_HELD]))
        return true;
    json_t *reports = load_reports(state);
    json_object_set_new(json_array_get(reports, json_array_size(reports) - 1), BEFORE_RESET, json_true());
    save_json(state->paths[CAPTURE_REPORTS], reports);
    return file_remove(state->paths[CAPTURE_HELD], err);
}

bool capture_state_status(const char *dir, struct stream_status *out, struct error *err)
{
    struct capture_state state;
    bool ok = (capture_state_open(dir, STORE_READ, &state, err) || read_service_copy(&state, err)) &&
              capture_state_load_hold(&state, NULL, err);
    if (ok) {
        json_t *reports = load_reports(&state);
        *out = (struct stream_status){.stream = memory_string(capture_state_stream(dir)),
                                      .is_local = true,
                                      .has_started = state.meta.seq > 0,
                                      .is_publishing = file_exists(state.paths[CAPTURE_PLAN]),
                                      .lag = -1,
                                      .hold = state.hold};
        state.hold = (struct hold){0};
        stream_meta_copy(&out->meta, &state.meta);
        read_reports(reports, 0, STATUS_REPORTS_KEPT, &out->reports);
        folder_health_read(dir, state.has_service, out);
        json_decref(reports);
    }
    capture_state_close(&state);
    return ok;
}

const char *capture_state_stream(const char *dir)
{
    return strrchr(dir, '/') + 1;
}

bool capture_state_replace(const char *dir, const char *from_dir, struct error *err)
{
    struct capture_state state;
    name_files(dir, &state);
    bool ok = store_replace(dir, from_dir, state.paths, CAPTURE_FILE_COUNT, err);
    if (ok)
        remove_ended_holds(&state);
    capture_state_close(&state);
    return ok;
}
