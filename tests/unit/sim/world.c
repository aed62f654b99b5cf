#include "sim/world.h"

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

struct world {
    const struct sim_trial *trial;
    struct sim_totals *totals;
    struct sim_cluster cluster;
    struct sim_story story;
    struct sim_orders orders;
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

static uint64_t roll(struct world *world, uint64_t bound)
{
    return random_below(&world->cluster.random, bound);
}

static void configure(struct world *world, const char *dir)
{
    const struct sim_settings *settings = &world->story.settings;
    struct pipeline *pipeline = &world->pipeline;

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
    memcpy(world->cluster.widths, widths, sizeof widths);
    for (size_t shard = 0; shard < settings->shards; shard++)
        for (size_t machine = 0; machine < MACHINES; machine++)
            (void)snprintf(world->workers[shard][machine].dir, sizeof world->workers[0][0].dir, "%s/%zu-%zu",
                           dir, shard, machine);
}

static void start(struct world *world, struct worker *worker, int32_t shard, bool once)
{
    const struct sim_settings *settings = &world->story.settings;
    enum sim_marking marking = settings->marking;
    struct shard_options options = {.app = "app",
                                    .topic = "in",
                                    .shard = shard,
                                    .state_dir = worker->dir,
                                    .pipeline = &world->pipeline,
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

    assert_ok(shard_check(&world->pipeline, &options.boundary, &err), err);
    sim_client_init(&worker->client, &world->cluster, shard);
    worker->shard = shard_new(&options, &worker->client.log);
}

static void stop(struct worker *worker)
{
    shard_free(worker->shard);
    worker->shard = NULL;
}

static bool is_over(const struct world *world)
{
    return world->failure.kind != ERROR_NONE;
}

/* A first drain takes whatever the topic has, by definition. */
static void expire(struct world *world)
{
    struct sim_story *story = &world->story;
    if (story->settings.retention && (story->settings.marking != SIM_DRAIN || story->current > 1))
        sim_story_expire(story);
}

static void change_topics(struct world *world)
{
    uint64_t how = roll(world, 4);
    if (how == 0) {
        sim_remake(&world->cluster, SIM_COMMANDS, 1);
        world->totals->remade_topics++;
    } else if (how == 1) {
        world->totals->widened_topics += sim_story_widen_input(&world->story);
        world->cluster.widths[SIM_OUTPUT] = SIM_PARTITIONS;
    } else {
        world->totals->remade_topics += sim_story_remake_input(&world->story);
    }
}

/* Only between transactions: one that is large enough could make the new topic as long as the old. */
static void lose_output(struct world *world)
{
    if (!world->story.settings.loses_output || world->story.lost_output ||
        world->cluster.transactions[0].count)
        return;
    sim_remake(&world->cluster, SIM_OUTPUT, 1 + roll(world, SIM_PARTITIONS));
    world->story.lost_output = true;
}

static void send_command(struct world *world, struct buffer *command)
{
    sim_append(&world->cluster, SIM_COMMANDS, 0, &(struct message){.value = buffer_bytes(command)});
    buffer_free(command);
}

static void send_reset(struct world *world, const struct stream_status *status, enum reset reset)
{
    struct sim_orders *orders = &world->orders;
    struct buffer command = {0};

    assert_true(orders->reset_count < SIM_RESETS);
    uint64_t ticket = command_record_reset(status, reset, NULL, &command);
    orders->resets[orders->reset_count++] = (struct sim_order){ticket, reset_names[reset]};
    send_command(world, &command);
}

/* False if the world has failed. */
static bool look(struct world *world, int32_t shard, struct stream_status *status)
{
    struct error err;

    world->operator.shard = shard;
    if (inspect_status(&world->operator.log, &(struct shard_address){"app", "t", "in", shard}, status, &err))
        return true;
    world->failure = is_over(world) ? world->failure : err;
    return false;
}

/* The operator follows the error's advice, though not always before the worker tries again. */
static void answer_lost_output(struct world *world)
{
    struct stream_status status;
    if (!roll(world, 2) || !look(world, 0, &status))
        return;
    send_reset(world, &status, RESET_RESYNC);
    world->totals->lost_outputs++;
    stream_status_free(&status);
}

/* After a failure the process either goes on, as after a broker's outage, or dies, perhaps with its disk. */
static void recover(struct world *world, struct worker *worker, const struct error *err)
{
    bool killed = worker->client.dead;
    if (err->kind == ERROR_STATE && world->story.lost_output && strstr(err->hint, "reset --resync"))
        answer_lost_output(world);
    else if (err->kind != ERROR_RETRY && err->kind != ERROR_FENCED && !is_over(world))
        world->failure = *err;
    if (killed && (world->trial->crash_at || roll(world, 2)))
        stop(worker);
    if (killed && !worker->shard && (world->trial->crash_at ? world->trial->lose_disk : !roll(world, 3))) {
        file_remove_tree(worker->dir);
        world->totals->lost_disks++;
    }
    worker->client.dead = false;
    for (uint64_t outage = killed && !world->trial->crash_at ? roll(world, 8) : 0; outage > 0; outage--)
        expire(world);
    if (roll(world, 2))
        sim_land_commits(&world->cluster);
}

static enum shard_progress step(struct world *world, int32_t shard, size_t machine, bool once)
{
    struct worker *worker = &world->workers[shard][machine];
    enum shard_progress progress;
    struct error err;

    if (++world->steps > STEP_LIMIT && !is_over(world))
        error_put(&world->failure, ERROR_DIFFERENT, "the run does not end");
    if (!worker->shard)
        start(world, worker, shard, once);
    worker->stepping = true;
    bool ok = shard_step(worker->shard, 0, &progress, &err) &&
              (roll(world, 6) || shard_park(worker->shard, PARK_OPEN, &err));
    worker->stepping = false;
    if (!ok)
        recover(world, worker, &err);
    else if (progress == SHARD_DONE)
        stop(worker);
    return ok ? progress : SHARD_BUSY;
}

/* The worker freezes in the middle of a call, another takes its shard for a while, and then it wakes. */
static void usurp(struct world *world, struct worker *frozen)
{
    int32_t shard = frozen->client.shard;
    size_t other = frozen == &world->workers[shard][0];
    if (world->workers[shard][other].stepping)
        return;
    world->totals->zombies++;
    stop(&world->workers[shard][other]);
    for (uint64_t steps = 1 + roll(world, 6); steps-- > 0 && !is_over(world);)
        step(world, shard, other, false);
    if (roll(world, 2))
        world->owners[shard] = other;
}

static void pass_time(struct world *world, bool waiting)
{
    bool drains = world->story.settings.marking == SIM_DRAIN;
    bool wrote = !drains && (waiting || !roll(world, world->pace)) && sim_story_advance(&world->story);
    if (waiting && !wrote)
        world->cluster.now_ms += 700;
}

/* Looks at a shard from afar, and approves what is held or else perhaps resets it. */
static void operate(struct world *world, int32_t shard)
{
    const struct sim_settings *settings = &world->story.settings;
    struct sim_orders *orders = &world->orders;
    struct buffer command = {0};
    struct stream_status status;

    if (!look(world, shard, &status))
        return;
    if (!world->calm && settings->resets && orders->reset_count < SIM_IDLE_RESETS && roll(world, 3) &&
        world->story.current < world->story.released) {
        /* The model cannot tell how far a baseline got, since it sends nothing. */
        bool may_lose = settings->retention || settings->loses_input || settings->loses_output;
        send_reset(world, &status, RESET_REFILL - (enum reset)roll(world, may_lose ? 2 : 3));
    } else {
        struct hold room = {0};
        const struct hold *hold;
        for (size_t i = 0; (hold = scope_holds_next(&status.meta, &status.hold, i, &room)); i++) {
            if (i && !world->calm && roll(world, 2))
                continue;
            command_record_approve(&status, hold, &command);
            orders->approved[shard] = true;
            send_command(world, &command);
        }
    }
    stream_status_free(&status);
}

static bool on_call(void *context, struct topic_log *client, bool waiting)
{
    struct world *world = context;
    const struct sim_settings *settings = &world->story.settings;

    if (++world->calls > CALL_LIMIT && !is_over(world))
        error_put(&world->failure, ERROR_DIFFERENT, "a step does not end");
    pass_time(world, waiting);
    if (is_over(world) || world->calm || client == &world->operator.log)
        return !is_over(world);
    world->totals->calls++;
    if (world->trial->crash_at ? ++world->exposed_calls != world->trial->crash_at
                               : roll(world, world->fault_in))
        return true;

    uint64_t fault = world->trial->crash_at ? 0 : roll(world, 14);
    if (fault == 5)
        usurp(world, (struct worker *)client);
    if (fault == 6)
        sim_compact(&world->cluster, false);
    if (fault == 7)
        expire(world);
    if (fault >= 11)
        change_topics(world);
    else if (fault >= 8 && (settings->max_deletes >= 0 || settings->resets))
        operate(world, ((struct sim_client *)client)->shard);
    world->totals->crashes += fault < 5;
    return fault >= 5;
}

/* Like `run --once` on each shard, again and again until it gets to the end. */
static void run_to_end(struct world *world)
{
    for (int32_t shard = 0; shard < (int32_t)world->story.settings.shards; shard++) {
        for (size_t machine = 0; machine < MACHINES; machine++)
            stop(&world->workers[shard][machine]);
        size_t machine = world->owners[shard];
        while (!is_over(world) && step(world, shard, machine, true) != SHARD_DONE)
            continue;
    }
}

static void live_a_little(struct world *world)
{
    const struct sim_settings *settings = &world->story.settings;
    int32_t shard = (int32_t)roll(world, settings->shards);
    uint64_t chance = roll(world, 30);

    if (chance < 3 && (settings->max_deletes >= 0 || settings->resets))
        operate(world, shard);
    if (chance == 3)
        sim_compact(&world->cluster, true);
    for (uint64_t backlog = chance == 4 ? roll(world, 60) : 0; backlog > 0; backlog--)
        sim_story_advance(&world->story);
    if (chance == 5 && world->workers[shard][world->owners[shard]].shard)
        shard_wake(world->workers[shard][world->owners[shard]].shard);
    if (chance == 6)
        change_topics(world);
    if (chance >= 7 && chance < 12)
        lose_output(world);
    if (settings->marking != SIM_DRAIN)
        step(world, shard, world->owners[shard], !roll(world, 4));
}

static void send_released(struct world *world)
{
    while (sim_story_advance(&world->story))
        continue;
}

/* All but the last snapshot meet faults. The last must then mend whatever they cost. */
static void live(struct world *world)
{
    struct sim_story *story = &world->story;
    while (story->settings.marking == SIM_DRAIN && story->released + 1 < story->count) {
        story->released++;
        live_a_little(world);
        send_released(world);
        run_to_end(world);
    }
    story->released = story->count - 1;
    while (!is_over(world) && story->current < story->released)
        live_a_little(world);
    if (roll(world, 2))
        run_to_end(world);

    world->calm = true;
    story->released = story->count;
    send_released(world);
    /* Snapshots of other scopes do not end one that its producer gave up. */
    world->cluster.now_ms += story->settings.scoped ? SIM_TIMEOUT_MS : 0;
    run_to_end(world);
    if (story->settings.max_deletes < 0 || is_over(world))
        return;
    for (int32_t shard = 0; shard < (int32_t)story->settings.shards; shard++)
        operate(world, shard);
    run_to_end(world);
}

bool sim_run(const struct sim_trial *trial, const char *dir, struct sim_totals *totals, struct error *err)
{
    struct world world = {.trial = trial, .totals = totals};

    world.cluster = (struct sim_cluster){
        .random = trial->seed, .flaw = trial->flaw, .now_ms = 1000000, .on_call = on_call, .context = &world};
    sim_story_init(&world.story, &world.cluster);
    world.pace = 1 + roll(&world, 12);
    world.fault_in = 30 + roll(&world, 120);
    configure(&world, dir);
    sim_client_init(&world.operator, & world.cluster, 0);
    live(&world);

    *err = world.failure;
    bool ok = !is_over(&world);
    for (int32_t shard = 0; shard < (int32_t)world.story.settings.shards; shard++) {
        ok = ok && sim_model_check(&world.story, &world.orders, shard, &totals->coverage, err);
        for (size_t machine = 0; machine < MACHINES; machine++) {
            stop(&world.workers[shard][machine]);
            file_remove_tree(world.workers[shard][machine].dir);
        }
    }
    strings_free(&world.pipeline.rules.key);
    strings_free(&world.pipeline.rules.scope);
    strings_free(&world.pipeline.rules.types);
    sim_cluster_free(&world.cluster);
    return ok;
}
