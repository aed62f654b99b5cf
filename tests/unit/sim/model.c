#include "sim/model.h"

#include <inttypes.h>
#include <stdio.h>

#include "json/doc.h"

#define wrong(model, ...) error_set((model)->err, ERROR_DIFFERENT, __VA_ARGS__)

enum { NOBODY = -1 };

/* The events of one key since the last snapshot that published. */
struct seen {
    int deleted, created, changed;
    int value;
};

struct model {
    const struct sim_scenario *scenario;
    const struct sim_reset_requests *orders;
    int32_t shard;
    struct sim_coverage *coverage;
    struct error *err;

    int table[SIM_KEYS];
    uint64_t least_absent[SIM_KEYS], most_absent[SIM_KEYS]; /* they differ after a half-published snapshot */
    bool unsent[SIM_KEYS]; /* absent at a reset that may have been for a lost change topic */
    int64_t seq;

    /* A stream with no scopes has only the first. */
    struct scope {
        int newest, held;
        bool was_published;
        const char *reset; /* that another scope's snapshot has taken, and is still due here; or "" */
    } scopes[SIM_SCOPES];
    unsigned decided[SIM_SNAPSHOTS]; /* the scopes that a snapshot's reports have named, as bits */
    bool was_published[SIM_SNAPSHOTS];
    const char *reset;      /* pending, or "" */
    bool refill_unfinished; /* so a resync becomes a refill */
    bool reset_done[SIM_RESETS];
    bool reported[SIM_SNAPSHOTS];
    int64_t ends[SIM_PARTITIONS];

    struct seen seen[SIM_KEYS];
    char publishing[32]; /* the snapshot that `seen` is of, or empty */
    bool upserting;
    int dead_letters;
};

static bool is(const char *text, const char *wanted)
{
    return text && strcmp(text, wanted) == 0;
}

static bool take_event(struct model *model, const json_t *event, const struct origin *origin)
{
    const char *op = json_doc_get_string(event, "op"), *id = json_doc_get_string(event, "snapshot");
    const json_t *after = json_object_get(event, "after"), *before = json_object_get(event, "before");
    int key = (int)json_doc_get_int64(is(op, "deleted") ? json_object_get(event, "key") : after, "id");
    struct seen *seen = &model->seen[key];

    if ((*model->publishing && !is(id, model->publishing)) ||
        json_doc_get_int64(event, "seq") != model->seq + 1)
        return wrong(model, "an event of %s is out of its place", id);
    if (is(op, "deleted") && model->upserting)
        return wrong(model, "%s deletes key %d after an upsert", id, key);
    if (model->scenario->settings.keep_rows && !is(op, "new") &&
        json_doc_get_int64(before, "v") != model->table[key])
        return wrong(model, "%s has the wrong `before` for key %d", id, key);
    (void)snprintf(model->publishing, sizeof model->publishing, "%s", id);
    model->upserting = !is(op, "deleted");
    model->ends[origin->partition] = origin->offset + 1;
    model->coverage->events++;
    seen->deleted += is(op, "deleted");
    seen->created += is(op, "new");
    seen->changed += is(op, "changed");
    seen->value = (int)json_doc_get_int64(after, "v");
    return true;
}

static void take_checkpoint(struct model *model, const json_t *checkpoint)
{
    const json_t *outcomes = json_object_get(checkpoint, "outcomes");
    for (size_t i = 0; i < json_array_size(outcomes); i++) {
        const json_t *outcome = json_array_get(outcomes, i);
        for (size_t r = 0; r < model->orders->reset_count; r++) {
            if (model->reset_done[r] ||
                json_doc_get_hex64(outcome, "ticket") != model->orders->resets[r].ticket ||
                json_doc_get_string(outcome, "refusal"))
                continue;
            model->reset_done[r] = true;
            model->reset = model->orders->resets[r].reset;
            if (model->refill_unfinished && is(model->reset, "resync"))
                model->reset = "refill";
            for (int scope = 0; scope < SIM_SCOPES; scope++)
                model->scopes[scope].held = NOBODY;
        }
    }
}

static int value_of_key(const struct model *model, const struct sim_snapshot *snapshot, int key)
{
    return sim_shard_of(model->scenario, key) == model->shard ? snapshot->values[key] : SIM_ABSENT;
}

// NOLINTBEGIN(bugprone-macro-parentheses): `scope` is being declared
#define FOR_EACH_SCOPE(scope, bits)                                                                          \
    for (int scope = 0; (scope) < SIM_SCOPES; (scope)++)                                                     \
        if ((bits) >> (scope)&1)
// NOLINTEND(bugprone-macro-parentheses)

/* The scopes that a snapshot is complete for. */
static unsigned scopes_of(const struct model *model, const struct sim_snapshot *snapshot)
{
    unsigned scopes = !model->scenario->settings.scoped;
    if (snapshot->declared_scope >= 0)
        return 1U << snapshot->declared_scope;
    for (int key = 0; key < SIM_KEYS; key++)
        scopes |= (unsigned)(snapshot->values[key] > 0) << sim_scope_of(model->scenario, key);
    return scopes;
}

static unsigned scopes_named(const struct model *model, const json_t *report)
{
    const json_t *names = json_object_get(report, "scopes");
    unsigned scopes = !model->scenario->settings.scoped;
    for (size_t i = 0; i < json_array_size(names); i++)
        scopes |= 1U << (*json_doc_get_string(json_array_get(names, i), "g") - '0');
    return scopes;
}

static unsigned scopes_holding(const struct model *model, int index)
{
    unsigned scopes = 0;
    for (int scope = 0; scope < SIM_SCOPES; scope++)
        scopes |= (unsigned)(model->scopes[scope].held == index) << scope;
    return scopes;
}

static const char *reset_of(const struct model *model, int scope)
{
    return *model->reset ? model->reset : model->scopes[scope].reset;
}

static bool has_aged_out(const struct model *model, const struct sim_snapshot *snapshot, int key)
{
    return model->table[key] && model->table[key] < snapshot->since &&
           value_of_key(model, snapshot, key) == SIM_ABSENT;
}

/* Whether these scopes together do. */
static bool breaks_guard(const struct model *model, const struct sim_snapshot *snapshot, unsigned scopes)
{
    int absent = 0;
    for (int key = 0; key < SIM_KEYS; key++)
        absent += scopes >> sim_scope_of(model->scenario, key) & 1 && model->table[key] &&
                  value_of_key(model, snapshot, key) == SIM_ABSENT && !has_aged_out(model, snapshot, key);
    return model->scenario->settings.max_deletes >= 0 && absent > model->scenario->settings.max_deletes;
}

/* Each scope must break the guard by itself, or with the others that do not. */
static bool is_held_rightly(const struct model *model, const struct sim_snapshot *snapshot, unsigned scopes)
{
    unsigned others = 0;
    FOR_EACH_SCOPE (scope, scopes)
        others |= (unsigned)!breaks_guard(model, snapshot, 1U << scope) << scope;
    return scopes && (!others || breaks_guard(model, snapshot, others));
}

/* `surely` gives the events that must come, rather than those that may. */
static struct seen expect(const struct model *model, const struct sim_snapshot *snapshot, int key,
                          bool approved, bool surely)
{
    uint64_t after = model->scenario->settings.delete_after;
    uint64_t run = (surely ? model->least_absent[key] : model->most_absent[key]) + 1;
    const char *reset = reset_of(model, sim_scope_of(model->scenario, key));
    int old = model->table[key], value = value_of_key(model, snapshot, key);

    if (value == SIM_UNREADABLE || is(reset, "baseline") || has_aged_out(model, snapshot, key))
        return (struct seen){0};
    if (is(reset, "refill"))
        return (struct seen){.deleted = old != SIM_ABSENT, .created = value != SIM_ABSENT};
    if (value == SIM_ABSENT)
        return (struct seen){.deleted = old && after && (approved || run >= after)};
    if (!old || is(reset, "resync"))
        return (struct seen){.created = 1};
    return (struct seen){.changed = old != value || (!surely && model->unsent[key])};
}

static bool covers(struct seen more, struct seen less)
{
    return more.deleted >= less.deleted && more.created >= less.created && more.changed >= less.changed;
}

static bool settle_key(struct model *model, const struct sim_snapshot *snapshot, int key, bool approved,
                       bool whole)
{
    struct seen seen = model->seen[key];
    int value = value_of_key(model, snapshot, key);
    const char *reset = reset_of(model, sim_scope_of(model->scenario, key));
    bool aged_out = has_aged_out(model, snapshot, key);

    if (!covers(expect(model, snapshot, key, approved, false), seen))
        return wrong(model, "%s: key %d, %d then %d, has an event too many: %d deleted, %d new, %d changed",
                     snapshot->id, key, model->table[key], value, seen.deleted, seen.created, seen.changed);
    if (whole && !covers(seen, expect(model, snapshot, key, approved, true)))
        return wrong(model, "%s: key %d, %d then %d, lost an event", snapshot->id, key, model->table[key],
                     value);
    if ((seen.created || seen.changed) && seen.value != value)
        return wrong(model, "%s: key %d was sent as %d, not %d", snapshot->id, key, seen.value, value);

    if (seen.deleted)
        model->table[key] = SIM_ABSENT;
    if ((seen.created || seen.changed || (is(reset, "baseline") && !aged_out)) &&
        !model->scenario->settings.no_key)
        model->table[key] = value;
    bool absent = model->table[key] && value == SIM_ABSENT;
    if (seen.created || seen.changed)
        model->unsent[key] = false;
    model->unsent[key] |= absent && *reset && model->scenario->lost_output;
    model->coverage->aged_out += aged_out;
    absent &= !aged_out;
    model->most_absent[key] = absent ? model->most_absent[key] + 1 : 0;
    model->least_absent[key] = absent && whole ? model->least_absent[key] + 1 : 0;
    return true;
}

static bool settle_keys(struct model *model, int index, unsigned scopes, bool approved, bool whole)
{
    const struct sim_snapshot *snapshot = &model->scenario->snapshots[index];
    int bad_rows = 0;

    for (int key = 0; key < SIM_KEYS; key++) {
        bad_rows += value_of_key(model, snapshot, key) == SIM_UNREADABLE && !model->was_published[index];
        if (!(scopes >> sim_scope_of(model->scenario, key) & 1)) {
            if (!covers((struct seen){0}, model->seen[key]))
                return wrong(model, "%s has an event for key %d, of another scope", snapshot->id, key);
        } else if (!settle_key(model, snapshot, key, approved, whole)) {
            return false;
        }
    }
    model->was_published[index] = true;
    if (model->dead_letters > bad_rows || (whole && model->dead_letters < bad_rows))
        return wrong(model, "%s has %d dead letters for %d bad rows", snapshot->id, model->dead_letters,
                     bad_rows);
    return true;
}

static void settle_scopes(struct model *model, int index, unsigned scopes, bool whole)
{
    for (int at = 0; at < SIM_SCOPES; at++) {
        struct scope *scope = &model->scopes[at];
        if (scopes >> at & 1)
            *scope = (struct scope){index, NOBODY, true, whole ? "" : reset_of(model, at)};
        else if (whole && scope->was_published)
            scope->reset = reset_of(model, at);
    }
    model->refill_unfinished = !whole && (model->refill_unfinished || is(model->reset, "refill"));
    model->reset = whole ? "" : model->reset;
}

/* Checks the events since the last report against a snapshot that was published, wholly or in part. */
static bool settle(struct model *model, int index, const json_t *report, bool whole)
{
    const struct sim_snapshot *snapshot = &model->scenario->snapshots[index];
    unsigned scopes = scopes_named(model, report), held = scopes_holding(model, index), guarded = 0;
    bool approved = held & scopes;

    FOR_EACH_SCOPE (scope, scopes)
        guarded |= (unsigned)!*reset_of(model, scope) << scope;
    if (*model->publishing && !is(snapshot->id, model->publishing))
        return wrong(model, "events of %s came before the report of %s", model->publishing, snapshot->id);
    if (approved ? !model->orders->approved[model->shard] || held != scopes
                 : breaks_guard(model, snapshot, guarded))
        return wrong(model, "%s passed the guard with no approval", snapshot->id);
    if (json_doc_get_int64(report, "seq") != ++model->seq)
        return wrong(model, "%s does not have seq %" PRId64, snapshot->id, model->seq);
    if (!settle_keys(model, index, scopes, approved, whole))
        return false;
    for (int32_t p = 0; p < SIM_PARTITIONS && !model->scenario->lost_output; p++) {
        const char name[] = {(char)('0' + p), 0};
        if (json_doc_get_int64(json_object_get(json_object_get(report, "end_offsets"), "out"), name) !=
            model->ends[p])
            return wrong(model, "%s has the wrong end for partition %d", snapshot->id, p);
    }
    model->coverage->approved += approved;
    model->coverage->abandoned += !whole;
    model->coverage->resets += whole && *model->reset;
    model->coverage->scoped += whole && model->scenario->settings.scoped;
    settle_scopes(model, index, scopes, whole);
    memset(model->seen, 0, sizeof model->seen);
    *model->publishing = 0;
    model->upserting = false;
    model->dead_letters = 0;
    return true;
}

static bool is_newest_in(const struct model *model, int index, unsigned scopes)
{
    FOR_EACH_SCOPE (scope, scopes)
        if (index <= model->scopes[scope].newest)
            return false;
    return true;
}

static bool is_overtaken_in_all(const struct model *model, int index, unsigned scopes)
{
    FOR_EACH_SCOPE (scope, scopes)
        if (index >= model->scopes[scope].newest)
            return false;
    return scopes && model->scenario->settings.scoped;
}

static bool may_end_as(const struct model *model, int index, const char *status, unsigned scopes)
{
    const struct sim_scenario *scenario = model->scenario;
    const struct sim_snapshot *snapshot = &scenario->snapshots[index];
    enum sim_condition condition = snapshot->conditions[model->shard];
    bool last = (size_t)index + 1 == scenario->count;
    bool catching_up = scenario->settings.latest ||
                       (scenario->settings.marking == SIM_GAP && model->scopes[0].newest == NOBODY);
    bool is_more = model->decided[index] && scopes && !(model->decided[index] & scopes); /* of its scopes */

    if (is(status, "applied") && scopes_holding(model, index) & scopes)
        return true;
    if (condition == SIM_UNSEEN || scopes & ~scopes_of(model, snapshot))
        return false;
    if (is(status, "incomplete") && (scenario->expired || scenario->lost_output) && !last)
        return !model->reported[index] || is_more || scopes_holding(model, index);
    if (model->reported[index] && !is_more)
        return is(status, "skipped") &&
               (snapshot->overlapped || scenario->expired || condition == SIM_REPEAT);
    if (is(status, "applied") || is(status, "held"))
        return condition == SIM_WHOLE && is_newest_in(model, index, scopes);
    if (is(status, "rejected"))
        return condition == SIM_BROKEN;
    if (is(status, "incomplete"))
        return condition == SIM_CUT || snapshot->overlapped ||
               (scenario->expired && scenario->settings.marking >= SIM_GAP);
    if (condition == SIM_WHOLE && snapshot->overlapped && is_overtaken_in_all(model, index, scopes))
        return true;
    return condition == SIM_REPEAT || (catching_up && !last && condition != SIM_CUT &&
                                       (!scenario->settings.scoped || snapshot->declared_scope >= 0));
}

/* Attempts and repeats share an id. One with no report yet is preferred. */
static int find_subject(const struct model *model, const char *id, const char *status, unsigned scopes)
{
    int found = NOBODY;
    for (int index = 0; (size_t)index < model->scenario->count; index++)
        if (is(id, model->scenario->snapshots[index].id) && may_end_as(model, index, status, scopes) &&
            (found == NOBODY || (model->reported[found] && !model->reported[index])))
            found = index;
    return found;
}

static bool take_report(struct model *model, const json_t *report)
{
    const struct sim_scenario *scenario = model->scenario;
    const char *id = json_doc_get_string(report, "snapshot"), *status = json_doc_get_string(report, "status");
    unsigned scopes = scopes_named(model, report);
    int index = find_subject(model, id, status, scopes);

    model->coverage->applied += is(status, "applied");
    model->coverage->held += is(status, "held");
    model->coverage->rejected += is(status, "rejected");
    model->coverage->incomplete += is(status, "incomplete");
    model->coverage->skipped += is(status, "skipped");

    /* A scan that lost its first records goes by another name. */
    if (index == NOBODY)
        return (scenario->expired && scenario->settings.marking >= SIM_GAP && is(status, "incomplete")) ||
               wrong(model, "%s cannot be %s: %s", id, status, json_doc_get_string(report, "reason"));
    model->coverage->divided += model->decided[index] && scopes & ~model->decided[index];
    model->reported[index] = true;
    /* Without a plan it is decided as a whole, and its scopes may be unknown. */
    bool has_plan = is(status, "applied") || is(status, "held") ||
                    (is(status, "skipped") && scopes &&
                     scenario->snapshots[index].conditions[model->shard] == SIM_WHOLE) ||
                    strstr(json_doc_get_string(report, "reason"), "interrupted");
    model->decided[index] |= has_plan ? scopes : scopes_of(model, &scenario->snapshots[index]);
    if (is(status, "applied"))
        return settle(model, index, report, true);
    if (is(status, "incomplete") && strstr(json_doc_get_string(report, "reason"), "interrupted"))
        return settle(model, index, report, false);
    if (is(status, "held") && !is_held_rightly(model, &scenario->snapshots[index], scopes))
        return wrong(model, "%s is held for no reason", id);
    FOR_EACH_SCOPE (scope, is(status, "held") ? scopes : 0)
        model->scopes[scope].held = model->scopes[scope].newest = index;
    return true;
}

static bool take(struct model *model, const struct sim_record *record)
{
    bool checkpoint = record->topic == SIM_STATE && bytes_equal(record->item.key, BYTES("checkpoint"));
    json_t *json;

    model->dead_letters += record->topic == SIM_DEAD;
    if (record->topic != SIM_OUTPUT && record->topic != SIM_REPORTS &&
        !(checkpoint && model->orders->reset_count))
        return true;
    if (!json_doc_parse(record->item.value, ERROR_DIFFERENT, &json, model->err))
        return false;
    if (checkpoint)
        take_checkpoint(model, json);
    bool ok = checkpoint || (record->topic == SIM_OUTPUT ? take_event(model, json, &record->item.origin)
                                                         : take_report(model, json));
    json_decref(json);
    return ok;
}

/* A repeat with no rows is only markers, and cannot be told from the late ones of the original. */
static bool needs_report(const struct sim_snapshot *snapshot, int32_t shard)
{
    bool has_rows = false;
    for (int key = 0; key < SIM_KEYS; key++)
        has_rows |= snapshot->values[key] && key != snapshot->dropped_key;
    return snapshot->conditions[shard] != SIM_UNSEEN && (has_rows || !snapshot->repeat);
}

/* What a consumer gets from the change topic as it is in the end. It may lack the absent keys that
 * --delete-after still spares, since no reset sends those again; and those outside the window, or of a scope
 * that has had no snapshot since. */
static bool check_surviving_events(struct model *model)
{
    const struct sim_cluster *cluster = model->scenario->cluster;
    int table[SIM_KEYS] = {0};

    for (size_t i = 0; i < cluster->journal.count; i++) {
        const struct sim_record *record = cluster->journal.items[i];
        const struct origin *origin = &record->item.origin;
        const struct sim_records *now = &cluster->partitions[SIM_OUTPUT][origin->partition].records;
        json_t *event;
        if ((size_t)origin->offset >= now->count || now->items[origin->offset] != record)
            continue;
        if (!json_doc_parse(record->item.value, ERROR_DIFFERENT, &event, model->err))
            return false;
        table[json_doc_get_int64(json_object_get(event, "key"), "id")] =
            (int)json_doc_get_int64(json_object_get(event, "after"), "v");
        json_decref(event);
    }
    for (int key = 0; key < SIM_KEYS; key++) {
        bool may_lack = model->most_absent[key] ||
                        (model->scenario->settings.windowed && model->unsent[key]) ||
                        *reset_of(model, sim_scope_of(model->scenario, key));
        if (table[key] != model->table[key] && (table[key] || !may_lack))
            return wrong(model, "the change topic ends with %d for key %d, not %d", table[key], key,
                         model->table[key]);
    }
    return true;
}

bool sim_model_check(const struct sim_scenario *scenario, const struct sim_reset_requests *orders,
                     int32_t shard, struct sim_coverage *coverage, struct error *err)
{
    const struct sim_records *journal = &scenario->cluster->journal;
    struct model model = {scenario, orders, shard, coverage, err, .reset = ""};

    for (int scope = 0; scope < SIM_SCOPES; scope++)
        model.scopes[scope] = (struct scope){NOBODY, NOBODY, false, ""};
    for (size_t i = 0; i < journal->count; i++)
        if (journal->items[i]->writer == shard && !take(&model, journal->items[i]))
            return false;
    if (*model.publishing)
        return wrong(&model, "%s has events and no report", model.publishing);
    for (size_t i = 0; i < scenario->count && !scenario->expired; i++)
        if ((!model.reported[i] || model.decided[i] != scopes_of(&model, &scenario->snapshots[i])) &&
            needs_report(&scenario->snapshots[i], shard))
            return wrong(&model, "%s has no report for some scope", scenario->snapshots[i].id);

    /* Where there is no count, a loss casts doubt on the snapshot that follows it too. */
    if (scenario->expired && scenario->settings.marking >= SIM_GAP)
        return true;
    FOR_EACH_SCOPE (scope, scopes_of(&model, &scenario->snapshots[scenario->count - 1]))
        if ((size_t)model.scopes[scope].newest + 1 != scenario->count || model.scopes[scope].held != NOBODY)
            return wrong(&model, "the last snapshot was not applied");
    return !scenario->lost_output || check_surviving_events(&model);
}
