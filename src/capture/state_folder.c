#include "capture/state_folder.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "state/datafile.h"

enum { NOTE_VERSION = 1, REPORTS_KEPT = 50 };

static const char *const file_names[] = {"plan", "draft", "held", "reports", "unread"};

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
    if (!store_open(dir, mode, &state->store, err) || !read_note(state, err))
        return false;
    if (mode == STORE_READ)
        return true;
    if (state->is_cache)
        return error_set(err, ERROR_USAGE,
                         "%s is a cache of `snapcdc run`, whose state is in Kafka; give --brokers", dir);
    unlink(state->paths[CAPTURE_DRAFT]);
    return true;
}

void capture_state_close(struct capture_state *state)
{
    store_close(state->store);
    stream_meta_free(&state->meta);
    for (size_t i = 0; i < CAPTURE_FILE_COUNT; i++)
        free(state->paths[i]);
    free(state->dir);
    *state = (struct capture_state){0};
}

bool capture_state_commit(struct capture_state *state, struct error *err)
{
    struct buffer note = {0};
    json_doc_write(
        &note, json_pack("{s:i,s:o}", "version", NOTE_VERSION, "ledger", stream_meta_to_json(&state->meta)));
    bool ok = store_commit(state->store, buffer_bytes(&note), err);
    buffer_free(&note);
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

bool capture_state_held(const struct capture_state *state, struct plan **plan, struct error *err)
{
    *plan = NULL;
    if (!file_exists(state->paths[CAPTURE_HELD]))
        return true;
    if (!plan_load(state->paths[CAPTURE_HELD], plan, err))
        return error_hint(err, "none of them was published; capture the snapshot again");
    if (plan_summary(*plan)->seq <= state->meta.seq) {
        plan_free(*plan);
        *plan = NULL;
    }
    return true;
}

json_t *capture_state_held_report(const struct capture_state *state, const struct plan *plan)
{
    const struct plan_summary *summary = plan_summary(plan);
    struct error cause;
    error_put(&cause, ERROR_HELD, "%s", summary->held_reason ? summary->held_reason : "");
    return report_to_json(&(struct report){.stream = summary->stream,
                                           .snapshot = summary->snapshot,
                                           .status = STATUS_HELD,
                                           .cause = &cause,
                                           .meta = &state->meta,
                                           .summary = summary,
                                           .started_ms = summary->held_ms,
                                           .finished_ms = summary->held_ms});
}

json_t *capture_state_reports(const struct capture_state *state)
{
    json_t *reports = json_load_file(state->paths[CAPTURE_REPORTS], 0, NULL);
    if (json_is_array(reports))
        return reports;
    json_decref(reports);
    return json_array();
}

void capture_state_add_report(const struct capture_state *state, const json_t *report)
{
    json_t *reports = capture_state_reports(state), *brief = json_deep_copy(report);
    json_object_set_new(brief, "schema", json_array());
    json_array_append_new(reports, brief);
    while (json_array_size(reports) > REPORTS_KEPT)
        json_array_remove(reports, 0);
    if (json_dump_file(reports, state->paths[CAPTURE_REPORTS], JSON_COMPACT) != 0)
        log_debug("cannot write %s", state->paths[CAPTURE_REPORTS]);
    json_decref(reports);
}

bool capture_state_replace(const char *dir, const char *from_dir, struct error *err)
{
    struct capture_state state;
    name_files(dir, &state);
    bool ok = store_replace(dir, from_dir, state.paths, CAPTURE_FILE_COUNT, err);
    capture_state_close(&state);
    return ok;
}
