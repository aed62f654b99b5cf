#include "sim/simulation.h"

#include <stdio.h>

#include "base/file.h"
#include "base/memory.h"
#include "shard/command_record.h"
#include "shard/inspect.h"
#include "shard/shard.h"
#include "stream/scope_holds.h"
#include "support.h"

enum {
    MACHINES = 2,
    STEP_LIMIT = 20000,
    CALL_LIMIT = 2000000,
};

/* One shard on one machine. */
struct worker {
    struct sim_client client; /* first, to be cast */
    struct shard *shard;      /* NULL while it is not running */
    char dir[256];
    bool stepping;
};

struct simulation {
    const struct sim_trial *trial;
    struct sim_totals *totals;
    struct sim_cluster cluster;
    struct sim_scenario scenario;
    struct sim_reset_requests orders;
    struct pipeline pipeline;
    struct worker workers[SIM_PARTITIONS][MACHINES];
    size_t owners[SIM_PARTITIONS];
    struct sim_client operator;

    uint64_t calls, exposed_calls, steps;
    uint64_t pace;     /* producers write at one call in this many */
    uint64_t fault_in; /* and a fault comes at one in this many */
    bool calm;         /* no more faults */
    struct error failure;
};

static uint64_t roll(struct simulation *simulation, uint64_t bound)
{
    return random_below(&simulation->cluster.random, bound);
}

static void configure(struct simulation *simulation, const char *dir)
{
    const struct sim_settings *settings = &simulation->scenario.settings;
    struct pipeline *pipeline = &simulation->pipeline;

    *pipeline = (struct pipeline){
        .stream = "t",
        .rules = {.hash = DIGEST_XXH128, .keep = settings->keep_rows ? KEEP_ROWS : KEEP_HASH},
        .policy = {.max_deletes = {settings->max_deletes < 0 ? LIMIT_IS_OFF : LIMIT_IS_COUNT,
                                   settings->max_deletes},
                   .skip_bad_rows = settings->skip_bad_rows,
                   .dead_letter = settings->skip_bad_rows ? "dead" : NULL,
                   .delete_after = settings->delete_after,
                   .expect_rows = -1,
                   .emit = 1U << OP_NEW | 1U << OP_CHANGED | 1U << OP_DELETED},
        .output = {.format = OUTPUT_JSON, .topic = "out", .op_field = "_op"},
        .workspace = {.dir = dir, .memory_bytes = 16 * MIB, .threads = 1}};
    if (!settings->no_key)
        strings_add(&pipeline->rules.key, BYTES("id"));
    if (settings->scoped) {
        strings_add(&pipeline->rules.key, BYTES("g"));
        strings_add(&pipeline->rules.scope, BYTES("g"));
    }
    pipeline->rules.window = settings->windowed ? "v" : NULL;
    strings_add(&pipeline->rules.types, BYTES("v=number"));

    const size_t widths[SIM_TOPIC_COUNT] = {settings->partitions, 2, 1, settings->shards, 1, 1};
    memcpy(simulation->cluster.widths, widths, sizeof widths);
    for (size_t shard = 0; shard < settings->shards; shard++)
        for (size_t machine = 0; machine < MACHINES; machine++)
            (void)snprintf(simulation->workers[shard][machine].dir, sizeof simulation->workers[0][0].dir,
                           "%s/%zu-%zu", dir, shard, machine);
}

static void start(struct simulation *simulation, struct worker *worker, int32_t shard, bool once)
{
    const struct sim_settings *settings = &simulation->scenario.settings;
    enum sim_marking marking = settings->marking;
    struct shard_options options = {.app = "app",
                                    .topic = "in",
                                    .shard = shard,
                                    .state_dir = worker->dir,
                                    .pipeline = &simulation->pipeline,
                                    .boundary = {.kind = marking < SIM_MESSAGE
                                                             ? BOUNDARY_COUNT
                                                             : BOUNDARY_MESSAGE + (marking - SIM_MESSAGE),
                                                 .gap_ms = marking == SIM_GAP ? SIM_GAP_MS : 0,
                                                 .timeout_ms = SIM_TIMEOUT_MS,
                                                 .id_field = marking == SIM_FIELDS ? "at" : NULL,
                                                 .rows_field = marking == SIM_FIELDS ? "n" : NULL,
                                                 .latest = settings->latest,
                                                 .by_partition = marking == SIM_BY_PARTITION,
                                                 .once = once || marking == SIM_DRAIN},
                                    .transaction_keys = settings->transaction_keys,
                                    .buffer_bytes = settings->buffer_bytes};
    struct error err;

    assert_ok(shard_check(&simulation->pipeline, &options.boundary, &err), err);
    sim_client_init(&worker->client, &simulation->cluster, shard);
    worker->shard = shard_new(&options, &worker->client.log);
}

static void stop(struct worker *worker)
{
    shard_free(worker->shard);
    worker->shard = NULL;
}

static bool is_over(const struct simulation *simulation)
{
    return simulation->failure.kind != ERROR_NONE;
}

/* A first drain takes whatever the topic has, by definition. */
static void expire(struct simulation *simulation)
{
    struct sim_scenario *scenario = &simulation->scenario;
    if (scenario->settings.retention && (scenario->settings.marking != SIM_DRAIN || scenario->current > 1))
        sim_scenario_expire(scenario);
}

static void change_topics(struct simulation *simulation)
{
    uint64_t how = roll(simulation, 4);
    if (how == 0) {
        sim_remake(&simulation->cluster, SIM_COMMANDS, 1);
        simulation->totals->remade_topics++;
    } else if (how == 1) {
        simulation->totals->widened_topics += sim_scenario_widen_input(&simulation->scenario);
        simulation->cluster.widths[SIM_OUTPUT] = SIM_PARTITIONS;
    } else {
        simulation->totals->remade_topics += sim_scenario_remake_input(&simulation->scenario);
    }
}

/* Only between transactions: one that is large enough could make the new topic as long as the old. */
static void lose_output(struct simulation *simulation)
{
    if (!simulation->scenario.settings.loses_output || simulation->scenario.lost_output ||
        simulation->cluster.transactions[0].count)
        return;
    sim_remake(&simulation->cluster, SIM_OUTPUT, 1 + roll(simulation, SIM_PARTITIONS));
    simulation->scenario.lost_output = true;
}

static void send_command(struct simulation *simulation, struct buffer *command)
{
    sim_append(&simulation->cluster, SIM_COMMANDS, 0, &(struct message){.value = buffer_bytes(command)});
    buffer_free(command);
}

static void send_reset(struct simulation *simulation, const struct stream_status *status, enum reset reset)
{
    struct sim_reset_requests *orders = &simulation->orders;
    struct buffer command = {0};

    assert_true(orders->reset_count < SIM_RESETS);
    uint64_t ticket = command_record_reset(status, reset, NULL, &command);
    orders->resets[orders->reset_count++] = (struct sim_reset_request){ticket, reset_names[reset]};
    send_command(simulation, &command);
}

/* False if the simulation has failed. */
static bool look(struct simulation *simulation, int32_t shard, struct stream_status *status)
{
    struct error err;

    simulation->operator.shard = shard;
    if (inspect_status(&simulation->operator.log, &(struct shard_address){"app", "t", "in", shard}, status,
                       &err))
        return true;
    simulation->failure = is_over(simulation) ? simulation->failure : err;
    return false;
}

/* The operator follows the error's advice, though not always before the worker tries again. */
static void answer_lost_output(struct simulation *simulation)
{
    struct stream_status status;
    if (!roll(simulation, 2) || !look(simulation, 0, &status))
        return;
    send_reset(simulation, &status, RESET_RESYNC);
    simulation->totals->lost_outputs++;
    stream_status_free(&status);
}

/* After a failure the process either goes on, as after a broker's outage, or dies, perhaps with its disk. */
static void recover(struct simulation *simulation, struct worker *worker, const struct error *err)
{
    bool killed = worker->client.dead;
    if (err->kind == ERROR_STATE && simulation->scenario.lost_output && strstr(err->hint, "reset --resync"))
        answer_lost_output(simulation);
    else if (err->kind != ERROR_RETRY && err->kind != ERROR_FENCED && !is_over(simulation))
        simulation->failure = *err;
    if (killed && (simulation->trial->crash_at || roll(simulation, 2)))
        stop(worker);
    if (killed && !worker->shard &&
        (simulation->trial->crash_at ? simulation->trial->lose_disk : !roll(simulation, 3))) {
        file_remove_tree(worker->dir);
        simulation->totals->lost_disks++;
    }
    worker->client.dead = false;
    for (uint64_t outage = killed && !simulation->trial->crash_at ? roll(simulation, 8) : 0; outage > 0;
         outage--)
        expire(simulation);
    if (roll(simulation, 2))
        sim_land_commits(&simulation->cluster);
}

static enum shard_progress step(struct simulation *simulation, int32_t shard, size_t machine, bool once)
{
    struct worker *worker = &simulation->workers[shard][machine];
    enum shard_progress progress;
    struct error err;

    if (++simulation->steps > STEP_LIMIT && !is_over(simulation))
        error_put(&simulation->failure, ERROR_DIFFERENT, "the run does not end");
    if (!worker->shard)
        start(simulation, worker, shard, once);
    worker->stepping = true;
    bool ok = shard_step(worker->shard, 0, &progress, &err) &&
              (roll(simulation, 6) || shard_park(worker->shard, PARK_OPEN, &err));
    worker->stepping = false;
    if (!ok)
        recover(simulation, worker, &err);
    else if (progress == SHARD_DONE)
        stop(worker);
    return ok ? progress : SHARD_BUSY;
}

/* The worker freezes in the middle of a call, another takes its shard for a while, and then it wakes. */
static void usurp(struct simulation *simulation, struct worker *frozen)
{
    int32_t shard = frozen->client.shard;
    size_t other = frozen == &simulation->workers[shard][0];
    if (simulation->workers[shard][other].stepping)
        return;
    simulation->totals->zombies++;
    stop(&simulation->workers[shard][other]);
    for (uint64_t steps = 1 + roll(simulation, 6); steps-- > 0 && !is_over(simulation);)
        step(simulation, shard, other, false);
    if (roll(simulation, 2))
        simulation->owners[shard] = other;
}

static void pass_time(struct simulation *simulation, bool waiting)
{
    bool drains = simulation->scenario.settings.marking == SIM_DRAIN;
    bool wrote = !drains && (waiting || !roll(simulation, simulation->pace)) &&
                 sim_scenario_advance(&simulation->scenario);
    if (waiting && !wrote)
        simulation->cluster.now_ms += 700;
}

/* Looks at a shard from afar, and approves what is held or else perhaps resets it. */
static void operate(struct simulation *simulation, int32_t shard)
{
    const struct sim_settings *settings = &simulation->scenario.settings;
    struct sim_reset_requests *orders = &simulation->orders;
    struct buffer command = {0};
    struct stream_status status;

    if (!look(simulation, shard, &status))
        return;
    if (!simulation->calm && settings->resets && orders->reset_count < SIM_IDLE_RESETS &&
        roll(simulation, 3) && simulation->scenario.current < simulation->scenario.released) {
        /* The model cannot tell how far a baseline got, since it sends nothing. */
        bool may_lose = settings->retention || settings->loses_input || settings->loses_output;
        send_reset(simulation, &status, RESET_REFILL - (enum reset)roll(simulation, may_lose ? 2 : 3));
    } else {
        struct hold room = {0};
        const struct hold *hold;
        for (size_t i = 0; (hold = scope_holds_next(&status.meta, &status.hold, i, &room)); i++) {
            if (i && !simulation->calm && roll(simulation, 2))
                continue;
            command_record_approve(&status, hold, &command);
            orders->approved[shard] = true;
            send_command(simulation, &command);
        }
    }
    stream_status_free(&status);
}

static bool on_call(void *context, struct topic_log *client, bool waiting)
{
    struct simulation *simulation = context;
    const struct sim_settings *settings = &simulation->scenario.settings;

    if (++simulation->calls > CALL_LIMIT && !is_over(simulation))
        error_put(&simulation->failure, ERROR_DIFFERENT, "a step does not end");
    pass_time(simulation, waiting);
    if (is_over(simulation) || simulation->calm || client == &simulation->operator.log)
        return !is_over(simulation);
    simulation->totals->calls++;
    if (simulation->trial->crash_at ? ++simulation->exposed_calls != simulation->trial->crash_at
                                    : roll(simulation, simulation->fault_in))
        return true;

    uint64_t fault = simulation->trial->crash_at ? 0 : roll(simulation, 14);
    if (fault == 5)
        usurp(simulation, (struct worker *)client);
    if (fault == 6)
        sim_compact(&simulation->cluster, false);
    if (fault == 7)
        expire(simulation);
    if (fault >= 11)
        change_topics(simulation);
    else if (fault >= 8 && (settings->max_deletes >= 0 || settings->resets))
        operate(simulation, ((struct sim_client *)client)->shard);
    simulation->totals->crashes += fault < 5;
    return fault >= 5;
}

/* Like `run --once` on each shard, again and again until it gets to the end. */
static void run_to_end(struct simulation *simulation)
{
    for (int32_t shard = 0; shard < (int32_t)simulation->scenario.settings.shards; shard++) {
        for (size_t machine = 0; machine < MACHINES; machine++)
            stop(&simulation->workers[shard][machine]);
        size_t machine = simulation->owners[shard];
        while (!is_over(simulation) && step(simulation, shard, machine, true) != SHARD_DONE)
            continue;
    }
}

static void live_a_little(struct simulation *simulation)
{
    const struct sim_settings *settings = &simulation->scenario.settings;
    int32_t shard = (int32_t)roll(simulation, settings->shards);
    uint64_t chance = roll(simulation, 30);

    if (chance < 3 && (settings->max_deletes >= 0 || settings->resets))
        operate(simulation, shard);
    if (chance == 3)
        sim_compact(&simulation->cluster, true);
    for (uint64_t backlog = chance == 4 ? roll(simulation, 60) : 0; backlog > 0; backlog--)
        sim_scenario_advance(&simulation->scenario);
    if (chance == 5 && simulation->workers[shard][simulation->owners[shard]].shard)
        shard_wake(simulation->workers[shard][simulation->owners[shard]].shard);
    if (chance == 6)
        change_topics(simulation);
    if (chance >= 7 && chance < 12)
        lose_output(simulation);
    if (settings->marking != SIM_DRAIN)
        step(simulation, shard, simulation->owners[shard], !roll(simulation, 4));
}

static void send_released(struct simulation *simulation)
{
    while (sim_scenario_advance(&simulation->scenario))
        continue;
}

/* All but the last snapshot meet faults. The last must then mend whatever they cost. */
static void live(struct simulation *simulation)
{
    struct sim_scenario *scenario = &simulation->scenario;
    while (scenario->settings.marking == SIM_DRAIN && scenario->released + 1 < scenario->count) {
        scenario->released++;
        live_a_little(simulation);
        send_released(simulation);
        run_to_end(simulation);
    }
    scenario->released = scenario->count - 1;
    while (!is_over(simulation) && scenario->current < scenario->released)
        live_a_little(simulation);
    if (roll(simulation, 2))
        run_to_end(simulation);

    simulation->calm = true;
    scenario->released = scenario->count;
    send_released(simulation);
    /* Snapshots of other scopes do not end one that its producer gave up. */
    simulation->cluster.now_ms += scenario->settings.scoped ? SIM_TIMEOUT_MS : 0;
    run_to_end(simulation);
    if (scenario->settings.max_deletes < 0 || is_over(simulation))
        return;
    for (int32_t shard = 0; shard < (int32_t)scenario->settings.shards; shard++)
        operate(simulation, shard);
    run_to_end(simulation);
}

bool sim_run(const struct sim_trial *trial, const char *dir, struct sim_totals *totals, struct error *err)
{
    struct simulation simulation = {.trial = trial, .totals = totals};

    simulation.cluster = (struct sim_cluster){.random = trial->seed,
                                              .flaw = trial->flaw,
                                              .now_ms = 1000000,
                                              .on_call = on_call,
                                              .context = &simulation};
    sim_scenario_init(&simulation.scenario, &simulation.cluster);
    simulation.pace = 1 + roll(&simulation, 12);
    simulation.fault_in = 30 + roll(&simulation, 120);
    configure(&simulation, dir);
    sim_client_init(&simulation.operator, & simulation.cluster, 0);
    live(&simulation);

    *err = simulation.failure;
    bool ok = !is_over(&simulation);
    for (int32_t shard = 0; shard < (int32_t)simulation.scenario.settings.shards; shard++) {
        ok = ok && sim_model_check(&simulation.scenario, &simulation.orders, shard, &totals->coverage, err);
        for (size_t machine = 0; machine < MACHINES; machine++) {
            stop(&simulation.workers[shard][machine]);
            file_remove_tree(simulation.workers[shard][machine].dir);
        }
    }
    strings_free(&simulation.pipeline.rules.key);
    strings_free(&simulation.pipeline.rules.scope);
    strings_free(&simulation.pipeline.rules.types);
    sim_cluster_free(&simulation.cluster);
    return ok;
}
