#include "sim/scenario.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "support.h"

static int roll(struct sim_scenario *scenario, int bound)
{
    return (int)random_below(&scenario->cluster->random, (uint64_t)bound);
}

static bool has_markers(const struct sim_settings *settings)
{
    return settings->marking <= SIM_BY_PARTITION;
}

static bool is_counted(const struct sim_settings *settings)
{
    return settings->marking <= SIM_FIELDS;
}

static bool marks_everywhere(const struct sim_settings *settings)
{
    return settings->marking == SIM_ALL_MARKERS || settings->marking == SIM_BY_PARTITION;
}

static void choose_settings(struct sim_scenario *scenario)
{
    struct sim_settings *settings = &scenario->settings;
    settings->marking = (enum sim_marking)(roll(scenario, SIM_MARKING_COUNT + 2) % SIM_MARKING_COUNT);
    settings->partitions = 1 + (size_t)roll(scenario, SIM_PARTITIONS);
    settings->shards = settings->marking == SIM_BY_PARTITION ? settings->partitions : 1;
    settings->no_key = settings->marking != SIM_BY_PARTITION && !roll(scenario, 10);
    settings->delete_after =
        settings->no_key ? 1 : (uint64_t)roll(scenario, 6) / 2 + (uint64_t)(roll(scenario, 4) > 0);
    settings->max_deletes =
        !settings->no_key && settings->delete_after && roll(scenario, 2) ? 1 + roll(scenario, 4) : -1;
    settings->latest = !roll(scenario, 6);
    settings->keep_rows = !settings->no_key && roll(scenario, 2);
    settings->skip_bad_rows = !roll(scenario, 4);
    settings->retention = !roll(scenario, 4);
    settings->loses_input = !roll(scenario, 4);
    settings->repeats = !settings->retention && !settings->loses_input && marks_everywhere(settings);
    settings->resets = !settings->no_key && !settings->skip_bad_rows && !roll(scenario, 3);
    settings->loses_output =
        !settings->no_key && !settings->skip_bad_rows && settings->shards == 1 && roll(scenario, 2);
    bool takes_parts = !settings->no_key && (has_markers(settings) || settings->marking == SIM_MESSAGE);
    settings->scoped = takes_parts && roll(scenario, 2);
    settings->windowed = takes_parts && !roll(scenario, 3);
    settings->transaction_keys = 1 + (size_t)roll(scenario, 8);
    settings->buffer_bytes = roll(scenario, 3) ? (size_t)1 << roll(scenario, 13) : 0;
}

int32_t sim_shard_of(const struct sim_scenario *scenario, int key)
{
    char text[32];
    if (scenario->settings.scoped)
        (void)snprintf(text, sizeof text, "{\"id\":%d,\"g\":%d}", key, sim_scope_of(scenario, key));
    else
        (void)snprintf(text, sizeof text, "{\"id\":%d}", key);
    return sim_partition_of(bytes_of(text), (int32_t)scenario->settings.shards);
}

/* Few values, so that rows often revert. Key 0 stays wherever an empty table would send nothing. */
static void evolve(struct sim_scenario *scenario, int *table)
{
    bool purge = !roll(scenario, 6);
    for (int key = 0; key < SIM_KEYS; key++) {
        if (purge && roll(scenario, 5))
            table[key] = SIM_ABSENT;
        else if (!roll(scenario, 3))
            table[key] = roll(scenario, 4);
    }
    if (!has_markers(&scenario->settings) && scenario->settings.marking != SIM_MESSAGE && !table[0])
        table[0] = 1;
}

/* Leaves the snapshot with the rows of some scopes, and of its window. */
static void take_part(struct sim_scenario *scenario, struct sim_snapshot *snapshot)
{
    const struct sim_settings *settings = &scenario->settings;
    bool declares = settings->scoped && (settings->marking == SIM_BY_PARTITION || roll(scenario, 2));

    snapshot->declared_scope = declares ? roll(scenario, SIM_SCOPES) : -1;
    snapshot->omits_scope = declares && roll(scenario, 2);
    snapshot->since = settings->windowed ? roll(scenario, 4) : 0;
    int scopes = declares           ? 1 << snapshot->declared_scope
                 : settings->scoped ? roll(scenario, 1 << SIM_SCOPES)
                                    : 1;
    /* A second roll makes most snapshots have several. */
    if (settings->scoped && !declares)
        scopes |= roll(scenario, 1 << SIM_SCOPES);
    for (int key = 0; key < SIM_KEYS; key++)
        if (!(scopes >> sim_scope_of(scenario, key) & 1) || snapshot->values[key] < snapshot->since)
            snapshot->values[key] = SIM_ABSENT;
}

static void set_conditions(struct sim_snapshot *snapshot, enum sim_condition condition)
{
    for (size_t shard = 0; shard < SIM_PARTITIONS; shard++)
        snapshot->conditions[shard] = condition;
}

/* Returns whether no shard can apply it, so that its id is free for another attempt. */
static bool spoil(struct sim_scenario *scenario, struct sim_snapshot *snapshot)
{
    const struct sim_settings *settings = &scenario->settings;
    int key = 1 + roll(scenario, SIM_KEYS - 1), how = roll(scenario, 9);
    enum sim_condition *condition = &snapshot->conditions[sim_shard_of(scenario, key)];

    if (how == 0 &&
        (snapshot->declared_scope < 0 || snapshot->declared_scope == sim_scope_of(scenario, key))) {
        snapshot->values[key] = SIM_UNREADABLE;
        *condition = settings->skip_bad_rows ? SIM_WHOLE : SIM_BROKEN;
    } else if (how == 1 && is_counted(settings) && snapshot->values[key]) {
        snapshot->dropped_key = key;
        *condition = SIM_CUT;
        return settings->shards == 1;
    } else if (how == 2 && has_markers(settings)) {
        snapshot->abandoned = true;
        set_conditions(snapshot, SIM_UNSEEN);
        for (key = 0; key < SIM_KEYS; key++)
            if (snapshot->values[key])
                snapshot->conditions[sim_shard_of(scenario, key)] = SIM_CUT;
        return true;
    }
    return false;
}

void sim_scenario_init(struct sim_scenario *scenario, struct sim_cluster *cluster)
{
    const struct sim_settings *settings = &scenario->settings;
    int table[SIM_KEYS] = {0};
    bool retry = false;

    *scenario = (struct sim_scenario){.cluster = cluster};
    choose_settings(scenario);
    scenario->count = 3 + (size_t)roll(scenario, SIM_SNAPSHOTS - 2);
    for (int key = 0; key < SIM_KEYS; key++)
        table[key] = roll(scenario, 4);
    for (size_t i = 0; i < scenario->count; i++) {
        struct sim_snapshot *snapshot = &scenario->snapshots[i];
        const struct sim_snapshot *earlier = &scenario->snapshots[roll(scenario, (int)MAX_OF(i, 1))];
        bool last = i + 1 == scenario->count, follows_overlap = i && snapshot[-1].overlapped;

        if (i && !last && settings->repeats && !earlier->abandoned && !earlier->overlapped &&
            !follows_overlap && !roll(scenario, 8)) {
            *snapshot = *earlier;
            snapshot->repeat = true;
            set_conditions(snapshot, SIM_REPEAT);
            retry = false;
            continue;
        }
        evolve(scenario, table);
        *snapshot = (struct sim_snapshot){.attempt = (int)i, .dropped_key = -1};
        (void)snprintf(snapshot->id, sizeof snapshot->id, "s%zu", i);
        if (retry && !last && !follows_overlap && !settings->retention && !settings->loses_input &&
            roll(scenario, 2))
            memcpy(snapshot->id, snapshot[-1].id, sizeof snapshot->id);
        memcpy(snapshot->values, table, sizeof table);
        take_part(scenario, snapshot);
        set_conditions(snapshot, SIM_WHOLE);
        retry = !last && spoil(scenario, snapshot);
        snapshot->overlapped = i + 2 < scenario->count && is_counted(settings) && settings->shards == 1 &&
                               !follows_overlap && !roll(scenario, 5);
    }
}

static int count_rows(const struct sim_snapshot *snapshot)
{
    int rows = 0;
    for (int key = 0; key < SIM_KEYS; key++)
        rows += snapshot->values[key] != SIM_ABSENT;
    return rows;
}

static void write_row(const struct sim_scenario *scenario, const struct sim_snapshot *snapshot, int key,
                      struct buffer *out)
{
    buffer_format(out, "{\"id\":%d,\"v\":", key);
    if (snapshot->values[key] == SIM_UNREADABLE)
        buffer_add_string(out, "\"many\"");
    else
        buffer_format(out, "%d", snapshot->values[key]);
    if (scenario->settings.scoped && !snapshot->omits_scope)
        buffer_format(out, ",\"g\":%d", sim_scope_of(scenario, key));
    if (scenario->settings.marking == SIM_FIELDS)
        buffer_format(out, ",\"at\":\"%s\",\"n\":%d", snapshot->id, count_rows(snapshot));
    buffer_add_char(out, '}');
}

/* The header names are spelt out, since producers in other languages depend on them. */
static void produce(struct sim_scenario *scenario, const struct sim_snapshot *snapshot, int32_t partition,
                    struct bytes value)
{
    char attempt[16], rows[16], partition_rows[16], covers[16], since[16];
    (void)snprintf(attempt, sizeof attempt, "%d", snapshot->attempt);
    (void)snprintf(rows, sizeof rows, "%d", count_rows(snapshot));
    (void)snprintf(partition_rows, sizeof partition_rows, "%d", snapshot->partition_rows[partition]);
    (void)snprintf(covers, sizeof covers, "{\"g\":%d}", snapshot->declared_scope);
    (void)snprintf(since, sizeof since, "%d", snapshot->since);
    struct message_header headers[6] = {{"snapcdc.attempt", bytes_of(attempt)},
                                        {"snapcdc.snapshot", bytes_of(snapshot->id)},
                                        {"snapcdc.rows", bytes_of(rows)},
                                        {"snapcdc.partition.rows", bytes_of(partition_rows)}};
    size_t count = scenario->settings.marking == SIM_FIELDS ? 1 : 2;
    if (!value.data)
        count = marks_everywhere(&scenario->settings) ? 4 : 3;
    /* Some producers tell the scope only at the end. */
    bool is_last = !value.data || scenario->settings.marking == SIM_MESSAGE;
    if (snapshot->declared_scope >= 0 && (is_last || snapshot->attempt % 2))
        headers[count++] = (struct message_header){"snapcdc.covers", bytes_of(covers)};
    if (scenario->settings.windowed && is_last)
        headers[count++] =
            (struct message_header){"snapcdc.since", bytes_of(snapshot->since ? since : "all")};
    sim_append(scenario->cluster, SIM_INPUT, partition,
               &(struct message){.value = value, .headers = headers, .header_count = count});
}

static void send_table(struct sim_scenario *scenario, struct sim_snapshot *snapshot)
{
    struct buffer table = {0};
    buffer_add_char(&table, '[');
    for (int key = 0; key < SIM_KEYS; key++) {
        if (snapshot->values[key] && table.size > 1)
            buffer_add_char(&table, ',');
        if (snapshot->values[key])
            write_row(scenario, snapshot, key, &table);
    }
    buffer_add_char(&table, ']');
    produce(scenario, snapshot, roll(scenario, (int)scenario->settings.partitions), buffer_bytes(&table));
    buffer_free(&table);
    snapshot->sent = true;
}

static bool send_row(struct sim_scenario *scenario, struct sim_snapshot *snapshot)
{
    for (int key; (key = snapshot->next_key) < SIM_KEYS;) {
        snapshot->next_key++;
        if (!snapshot->values[key])
            continue;
        int32_t partition = scenario->settings.marking == SIM_BY_PARTITION
                                ? sim_shard_of(scenario, key)
                                : roll(scenario, (int)scenario->settings.partitions);
        snapshot->partition_rows[partition]++;
        if (key == snapshot->dropped_key)
            continue;
        struct buffer row = {0};
        write_row(scenario, snapshot, key, &row);
        produce(scenario, snapshot, partition, buffer_bytes(&row));
        buffer_free(&row);
        return true;
    }
    return false;
}

static void send_next(struct sim_scenario *scenario, struct sim_snapshot *snapshot)
{
    const struct sim_settings *settings = &scenario->settings;
    int markers = marks_everywhere(settings) ? (int)settings->partitions : has_markers(settings);

    /* Timestamps tie only where the log gives the order. */
    if (!snapshot->begun)
        scenario->cluster->now_ms +=
            !marks_everywhere(settings) || snapshot != scenario->snapshots + scenario->current ||
            (scenario->current && (snapshot[-1].abandoned || snapshot[-1].overlapped));
    else if (!roll(scenario, 8))
        scenario->cluster->now_ms++;
    if (!snapshot->begun && settings->marking >= SIM_GAP)
        (void)snprintf(snapshot->id, sizeof snapshot->id, "%s-%" PRId64,
                       settings->marking == SIM_GAP ? "gap" : "drain", scenario->cluster->now_ms);
    snapshot->begun = true;
    if (settings->marking == SIM_MESSAGE)
        send_table(scenario, snapshot);
    else if (send_row(scenario, snapshot))
        return;
    else if (snapshot->abandoned || snapshot->markers == markers)
        snapshot->sent = true;
    else
        produce(scenario, snapshot, (snapshot->markers++ + snapshot->attempt) % (int)settings->partitions,
                (struct bytes){0});
}

bool sim_scenario_advance(struct sim_scenario *scenario)
{
    struct sim_snapshot *snapshot = &scenario->snapshots[scenario->current];
    if (scenario->current >= scenario->released)
        return false;
    if (snapshot->begun && snapshot->overlapped && !snapshot[1].sent && roll(scenario, 4))
        send_next(scenario, snapshot + 1);
    else
        send_next(scenario, snapshot);
    if (!snapshot->sent)
        return true;

    while (scenario->current < scenario->count && scenario->snapshots[scenario->current].sent)
        scenario->current++;
    if (scenario->current < scenario->count && scenario->snapshots[scenario->current].begun)
        return true;
    for (size_t p = 0; p < scenario->settings.partitions; p++)
        scenario->expirable[p] = (int64_t)scenario->cluster->partitions[SIM_INPUT][p].records.count;
    if (scenario->settings.marking == SIM_GAP)
        scenario->cluster->now_ms += SIM_GAP_MS + roll(scenario, 2) * 1500;
    else if (!roll(scenario, 4))
        scenario->cluster->now_ms += roll(scenario, 2 * SIM_TIMEOUT_MS);
    return true;
}

void sim_scenario_expire(struct sim_scenario *scenario)
{
    int p = roll(scenario, (int)scenario->settings.partitions);
    struct sim_partition *partition = &scenario->cluster->partitions[SIM_INPUT][p];
    if (partition->start >= scenario->expirable[p])
        return;
    partition->start += 1 + roll(scenario, (int)(scenario->expirable[p] - partition->start));
    scenario->expired = true;
}

static bool is_between_snapshots(const struct sim_scenario *scenario)
{
    return scenario->current < scenario->count && !scenario->snapshots[scenario->current].begun;
}

bool sim_scenario_remake_input(struct sim_scenario *scenario)
{
    struct sim_settings *settings = &scenario->settings;
    bool between = is_between_snapshots(scenario);
    const struct sim_snapshot *snapshot =
        &scenario->snapshots[MIN_OF(scenario->current, scenario->count - 1)];

    /* In the middle of a snapshot, only a count shows that its start is gone. */
    if (!settings->loses_input || (settings->marking == SIM_DRAIN && scenario->current < 2) ||
        (!between && (!is_counted(settings) || snapshot->markers || snapshot->overlapped ||
                      (scenario->current && snapshot[-1].overlapped))))
        return false;
    if (between && settings->marking != SIM_BY_PARTITION)
        settings->partitions = 1 + (size_t)roll(scenario, SIM_PARTITIONS);
    sim_remake(scenario->cluster, SIM_INPUT, settings->partitions);
    memset(scenario->expirable, 0, sizeof scenario->expirable);
    scenario->expired = true;
    return true;
}

/* A repeat's rows in a new partition would count for an original that still waits, and make it incomplete. */
bool sim_scenario_widen_input(struct sim_scenario *scenario)
{
    struct sim_settings *settings = &scenario->settings;
    if (!is_between_snapshots(scenario) || settings->marking == SIM_BY_PARTITION || settings->repeats ||
        settings->partitions == SIM_PARTITIONS)
        return false;
    scenario->cluster->widths[SIM_INPUT] = ++settings->partitions;
    return true;
}
