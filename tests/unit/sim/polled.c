#include "sim/polled.h"

#include <stdio.h>

#include "base/file.h"
#include "base/memory.h"
#include "shard/command_record.h"
#include "shard/inspect.h"
#include "shard/shard.h"
#include "source/records.h"
#include "support.h"

#define wrong(err, ...) error_set(err, ERROR_DIFFERENT, __VA_ARGS__)

enum { MACHINES = 2, STEPS = 14, EVERY_MS = 1000, MOST_READINGS = 512, TIME_IN_ID_BYTES = 20 };

struct machine {
    struct sim_client client; /* first, to be cast */
    struct shard *shard;      /* NULL while it is not running */
    struct polled_simulation *simulation;
    struct poll_options poll;
    char dir[256], held_path[280];
    bool stepping;
};

/* The table as one poll saw it. */
struct table_reading {
    char id[TIME_IN_ID_BYTES]; /* how the snapshot's id begins */
    int values[SIM_KEYS];
};

struct polled_simulation {
    const struct sim_trial *trial;
    struct sim_totals *totals;
    struct sim_cluster cluster;
    struct pipeline pipeline;
    struct schedule schedule;
    size_t transaction_keys;
    struct machine machines[MACHINES];
    struct sim_client operator;

    int table[SIM_KEYS];
    struct table_reading readings[MOST_READINGS];
    size_t reading_count;
    uint64_t calls, fault_in;
    bool calm; /* no more faults, and no more changes */
    struct error failure;
};

struct table_source {
    struct source source; /* first, to be cast */
    struct machine *machine;
    const struct table_reading *reading;
    struct records *records;
    int next_key;
};

static uint64_t roll(struct polled_simulation *simulation, uint64_t bound)
{
    return random_below(&simulation->cluster.random, bound);
}

static bool on_call(void *context, struct topic_log *client, bool waiting);

/* The simulation moves on between two rows, so a worker can also die or freeze in the middle of reading. */
static bool next_rows(struct source *source, struct batch *batch, struct error *err)
{
    struct table_source *self = (struct table_source *)source;
    struct polled_simulation *simulation = self->machine->simulation;
    char row[64];

    self->machine->client.dead |= !on_call(simulation, &self->machine->client.log, false);
    if (self->machine->client.dead ||
        (!simulation->calm && !simulation->trial->crash_at && !roll(simulation, 40)))
        return error_set(err, ERROR_RETRY, "the connection was lost");
    for (int count = 0; count < 4 && self->next_key < SIM_KEYS; self->next_key++) {
        int value = self->reading->values[self->next_key];
        if (value == SIM_ABSENT)
            continue;
        (void)snprintf(row, sizeof row, "{\"id\":%d,\"v\":%d}", self->next_key, value);
        records_add(self->records, &(struct record){.value = bytes_of(row)}, batch);
        count++;
    }
    return true;
}

static void close_table(struct source *source)
{
    records_close(((struct table_source *)source)->records);
    free(source);
}

static bool open_table(void *context, const struct input_options *input, struct source **out,
                       struct error *err)
{
    struct machine *machine = context;
    struct polled_simulation *simulation = machine->simulation;
    struct table_source *self = memory_new(1, sizeof *self);
    char *id = poll_snapshot_id(simulation->cluster.now_ms++);

    assert_true(simulation->reading_count < MOST_READINGS);
    struct table_reading *reading = &simulation->readings[simulation->reading_count++];
    memcpy(reading->id, id, sizeof reading->id);
    memcpy(reading->values, simulation->table, sizeof reading->values);
    free(id);
    *self = (struct table_source){{.next = next_rows, .close = close_table}, machine, reading, NULL, 0};
    *out = &self->source;
    return records_open("table", input, &self->records, err);
}

static void stop(struct machine *machine)
{
    shard_free(machine->shard);
    machine->shard = NULL;
}

static void start(struct polled_simulation *simulation, struct machine *machine)
{
    machine->poll =
        (struct poll_options){.open = open_table, .context = machine, .schedule = &simulation->schedule};
    sim_client_init(&machine->client, &simulation->cluster, 0);
    machine->shard = shard_new(&(struct shard_options){.app = "app",
                                                       .poll = &machine->poll,
                                                       .held_path = machine->held_path,
                                                       .state_dir = machine->dir,
                                                       .pipeline = &simulation->pipeline,
                                                       .transaction_keys = simulation->transaction_keys},
                               &machine->client.log);
}

static void step(struct polled_simulation *simulation, struct machine *machine)
{
    enum shard_progress progress;
    struct error err;

    if (!machine->shard)
        start(simulation, machine);
    shard_wake(machine->shard);
    machine->stepping = true;
    bool ok = shard_step(machine->shard, 0, &progress, &err) &&
              shard_park(machine->shard, roll(simulation, 4) ? PARK_OPEN : PARK_CLOSED, &err);
    machine->stepping = false;
    if (!ok && err.kind != ERROR_RETRY && err.kind != ERROR_FENCED && simulation->failure.kind == ERROR_NONE)
        simulation->failure = err;
    if (machine->client.dead && (simulation->trial->crash_at || roll(simulation, 2)))
        stop(machine);
    if (!machine->shard &&
        (simulation->trial->crash_at ? simulation->trial->lose_disk : !roll(simulation, 2))) {
        file_remove_tree(machine->dir);
        simulation->totals->lost_disks++;
    }
    machine->client.dead = false;
    if (roll(simulation, 2))
        sim_land_commits(&simulation->cluster);
}

static void change_table(struct polled_simulation *simulation)
{
    for (uint64_t count = roll(simulation, SIM_KEYS); count > 0; count--)
        simulation->table[roll(simulation, SIM_KEYS)] =
            roll(simulation, 3) ? 1 + (int)roll(simulation, 3) : SIM_ABSENT;
}

/* The worker freezes, the other polls a newer table for a while, and then it wakes. */
static void freeze(struct polled_simulation *simulation, const struct machine *frozen)
{
    struct machine *other = &simulation->machines[frozen == simulation->machines];
    if (other->stepping)
        return;
    simulation->totals->zombies++;
    stop(other);
    for (uint64_t steps = 1 + roll(simulation, 2); steps > 0; steps--) {
        change_table(simulation);
        simulation->cluster.now_ms += EVERY_MS;
        step(simulation, other);
    }
}

static bool on_call(void *context, struct topic_log *client, bool waiting)
{
    struct polled_simulation *simulation = context;

    simulation->cluster.now_ms += waiting ? EVERY_MS / 2 : 1;
    if (simulation->calm || client == &simulation->operator.log)
        return true;
    simulation->totals->calls++;
    if (simulation->trial->crash_at ? ++simulation->calls != simulation->trial->crash_at
                                    : roll(simulation, simulation->fault_in))
        return true;
    uint64_t fault = simulation->trial->crash_at ? 0 : roll(simulation, 6);
    if (fault == 3)
        sim_compact(&simulation->cluster, false);
    if (fault > 3)
        freeze(simulation, (struct machine *)client);
    simulation->totals->crashes += fault < 3;
    return fault >= 3;
}

static void approve_if_held(struct polled_simulation *simulation)
{
    struct stream_status status;
    struct buffer command = {0};
    struct error err;

    if (!inspect_status(&simulation->operator.log, &(struct shard_address){.app = "app", .stream = "t"},
                        &status, &err)) {
        simulation->failure = err;
        return;
    }
    if (hold_is_set(&status.hold)) {
        command_record_approve(&status, &status.hold, &command);
        sim_append(&simulation->cluster, SIM_COMMANDS, 0, &(struct message){.value = buffer_bytes(&command)});
        simulation->totals->coverage.approved++;
    }
    buffer_free(&command);
    stream_status_free(&status);
}

/* Once the faults have ended, one poll must mend whatever they cost, or be held and then approved. The step
 * before it is for a worker that has yet to learn that it was fenced. */
static void live(struct polled_simulation *simulation)
{
    size_t owner = 0;
    for (int steps = 0; steps < STEPS + 3; steps++) {
        simulation->calm = steps >= STEPS;
        if (!simulation->calm)
            change_table(simulation);
        if (!simulation->calm && !roll(simulation, 6))
            stop(&simulation->machines[owner++ % MACHINES]);
        if (simulation->calm || !roll(simulation, 3))
            approve_if_held(simulation);
        simulation->cluster.now_ms += simulation->calm || roll(simulation, 4) ? EVERY_MS : 0;
        step(simulation, &simulation->machines[owner % MACHINES]);
    }
}

/* What a consumer holds, and the newest reading that it has had events of. */
struct consumer_view {
    int table[SIM_KEYS];
    const struct table_reading *reading;
    int64_t events; /* that no report has counted yet */
};

static bool move_to_reading(const struct polled_simulation *simulation, struct consumer_view *view,
                            const char *id, struct error *err)
{
    while (view->reading < simulation->readings + simulation->reading_count &&
           strncmp(view->reading->id, id, TIME_IN_ID_BYTES) != 0)
        view->reading++;
    return view->reading < simulation->readings + simulation->reading_count ||
           wrong(err, "%s is published after a later reading", id);
}

static bool check_event(const struct polled_simulation *simulation, struct consumer_view *view,
                        const json_t *event, struct error *err)
{
    const char *op = json_doc_get_string(event, "op"), *id = json_doc_get_string(event, "snapshot");
    int key = (int)json_doc_get_int64(json_object_get(event, "key"), "id");
    int value = (int)json_doc_get_int64(json_object_get(event, "after"), "v"), old = view->table[key];

    if (!move_to_reading(simulation, view, id, err))
        return false;
    if (value != view->reading->values[key])
        return wrong(err, "%s invents a change of key %d", id, key);
    if (value == old || strcmp(op, value == SIM_ABSENT ? "deleted"
                                   : old == SIM_ABSENT ? "new"
                                                       : "changed") != 0)
        return wrong(err, "%s has a doubled or misnamed `%s` of key %d", id, op, key);
    view->table[key] = value;
    view->events++;
    simulation->totals->coverage.events++;
    return true;
}

static bool check_report(const struct polled_simulation *simulation, struct consumer_view *view,
                         const json_t *report, struct error *err)
{
    const char *status = json_doc_get_string(report, "status"), *id = json_doc_get_string(report, "snapshot");
    struct sim_coverage *coverage = &simulation->totals->coverage;
    bool is_applied = strcmp(status, "applied") == 0, is_incomplete = strcmp(status, "incomplete") == 0;
    int64_t counted = json_doc_get_int64(report, "new") + json_doc_get_int64(report, "changed") +
                      json_doc_get_int64(report, "deleted");

    coverage->applied += is_applied;
    coverage->abandoned += is_incomplete;
    coverage->held += strcmp(status, "held") == 0;
    coverage->rejected += strcmp(status, "failed") == 0;
    if (view->events != (is_applied || is_incomplete ? counted : 0))
        return wrong(err, "the report of %s miscounts its events", id);
    view->events = 0;
    return !is_applied || (move_to_reading(simulation, view, id, err) &&
                           (memcmp(view->table, view->reading->values, sizeof view->table) == 0 ||
                            wrong(err, "%s is applied, but a change is lost", id)));
}

static bool check_journal(const struct polled_simulation *simulation, struct error *err)
{
    struct consumer_view view = {.reading = simulation->readings};
    bool ok = true;
    for (size_t i = 0; ok && i < simulation->cluster.journal.count; i++) {
        const struct sim_record *record = simulation->cluster.journal.items[i];
        json_t *json = NULL;
        if (record->topic == SIM_OUTPUT || record->topic == SIM_REPORTS)
            ok = json_doc_parse(record->item.value, ERROR_DIFFERENT, &json, err) &&
                 (record->topic == SIM_OUTPUT ? check_event : check_report)(simulation, &view, json, err);
        json_decref(json);
    }
    return ok && (memcmp(view.table, simulation->table, sizeof view.table) == 0 ||
                  wrong(err, "the consumer does not end with the table"));
}

static void configure(struct polled_simulation *simulation, const char *dir)
{
    static const size_t widths[SIM_TOPIC_COUNT] = {0, 2, 1, 1, 1, 1};
    memcpy(simulation->cluster.widths, widths, sizeof widths);
    simulation->schedule.every_ms = EVERY_MS;
    simulation->fault_in = 20 + roll(simulation, 60);
    simulation->transaction_keys = 1 + roll(simulation, 4);
    simulation->pipeline = (struct pipeline){
        .stream = "t",
        .rules = {.hash = DIGEST_XXH128, .keep = roll(simulation, 2) ? KEEP_ROWS : KEEP_HASH},
        .policy = {.delete_after = 1,
                   .expect_rows = -1,
                   .emit = 1U << OP_NEW | 1U << OP_CHANGED | 1U << OP_DELETED},
        .output = {.format = OUTPUT_JSON, .topic = "out", .op_field = "_op"},
        .workspace = {.dir = dir, .memory_bytes = 16 * MIB, .threads = 1}};
    simulation->pipeline.policy.max_deletes =
        (struct limit){roll(simulation, 2) ? LIMIT_IS_OFF : LIMIT_IS_COUNT, 1};
    strings_add(&simulation->pipeline.rules.key, BYTES("id"));
    for (size_t i = 0; i < MACHINES; i++) {
        struct machine *machine = &simulation->machines[i];
        machine->simulation = simulation;
        (void)snprintf(machine->dir, sizeof machine->dir, "%s/%zu", dir, i);
        (void)snprintf(machine->held_path, sizeof machine->held_path, "%s/%zu/held.plan", dir, i);
    }
    sim_client_init(&simulation->operator, & simulation->cluster, 0);
}

bool sim_run_polled(const struct sim_trial *trial, const char *dir, struct sim_totals *totals,
                    struct error *err)
{
    struct polled_simulation simulation = {.trial = trial, .totals = totals};

    simulation.cluster = (struct sim_cluster){.random = trial->seed,
                                              .flaw = trial->flaw,
                                              .now_ms = 1000000,
                                              .on_call = on_call,
                                              .context = &simulation};
    configure(&simulation, dir);
    live(&simulation);
    *err = simulation.failure;
    bool ok = err->kind == ERROR_NONE && check_journal(&simulation, err);
    for (size_t i = 0; i < MACHINES; i++) {
        stop(&simulation.machines[i]);
        file_remove_tree(simulation.machines[i].dir);
    }
    strings_free(&simulation.pipeline.rules.key);
    sim_cluster_free(&simulation.cluster);
    return ok;
}
