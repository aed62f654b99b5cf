#include "sim/story.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "support.h"

static int roll(struct sim_story *story, int bound)
{
    return (int)random_below(&story->cluster->random, (uint64_t)bound);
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

static void choose_settings(struct sim_story *story)
{
    struct sim_settings *settings = &story->settings;
    settings->marking = (enum sim_marking)(roll(story, SIM_MARKING_COUNT + 2) % SIM_MARKING_COUNT);
    settings->partitions = 1 + (size_t)roll(story, SIM_PARTITIONS);
    settings->shards = settings->marking == SIM_BY_PARTITION ? settings->partitions : 1;
    settings->no_key = settings->marking != SIM_BY_PARTITION && !roll(story, 10);
    settings->delete_after =
        settings->no_key ? 1 : (uint64_t)roll(story, 6) / 2 + (uint64_t)(roll(story, 4) > 0);
    settings->max_deletes =
        !settings->no_key && settings->delete_after && roll(story, 2) ? 1 + roll(story, 4) : -1;
    settings->latest = !roll(story, 6);
    settings->keep_rows = !settings->no_key && roll(story, 2);
    settings->skip_bad_rows = !roll(story, 4);
    settings->retention = !roll(story, 4);
    settings->loses_input = !roll(story, 4);
    settings->repeats = !settings->retention && !settings->loses_input && marks_everywhere(settings);
    settings->resets = !settings->no_key && !settings->skip_bad_rows && !roll(story, 3);
    settings->loses_output =
        !settings->no_key && !settings->skip_bad_rows && settings->shards == 1 && roll(story, 2);
    bool takes_parts = !settings->no_key && (has_markers(settings) || settings->marking == SIM_MESSAGE);
    settings->scoped = takes_parts && roll(story, 2);
    settings->windowed = takes_parts && !roll(story, 3);
    settings->transaction_keys = 1 + (size_t)roll(story, 8);
    settings->buffer_bytes = roll(story, 3) ? (size_t)1 << roll(story, 13) : 0;
}

int32_t sim_shard_of(const struct sim_story *story, int key)
{
    char text[32];
    if (story->settings.scoped)
        (void)snprintf(text, sizeof text, "{\"id\":%d,\"g\":%d}", key, sim_scope_of(story, key));
    else
        (void)snprintf(text, sizeof text, "{\"id\":%d}", key);
    return sim_partition_of(bytes_of(text), (int32_t)story->settings.shards);
}

/* Few values, so that rows often revert. Key 0 stays wherever an empty table would send nothing. */
static void evolve(struct sim_story *story, int *table)
{
    bool purge = !roll(story, 6);
    for (int key = 0; key < SIM_KEYS; key++) {
        if (purge && roll(story, 5))
            table[key] = SIM_ABSENT;
        else if (!roll(story, 3))
            table[key] = roll(story, 4);
    }
    if (!has_markers(&story->settings) && story->settings.marking != SIM_MESSAGE && !table[0])
        table[0] = 1;
}

/* Leaves the snapshot with the rows of some scopes, and of its window. */
static void take_part(struct sim_story *story, struct sim_snapshot *snapshot)
{
    const struct sim_settings *settings = &story->settings;
    bool declares = settings->scoped && (settings->marking == SIM_BY_PARTITION || roll(story, 2));

    snapshot->declared_scope = declares ? roll(story, SIM_SCOPES) : -1;
    snapshot->omits_scope = declares && roll(story, 2);
    snapshot->since = settings->windowed ? roll(story, 4) : 0;
    int scopes = declares           ? 1 << snapshot->declared_scope
                 : settings->scoped ? roll(story, 1 << SIM_SCOPES)
                                    : 1;
    /* A second roll makes most snapshots have several. */
    if (settings->scoped && !declares)
        scopes |= roll(story, 1 << SIM_SCOPES);
    for (int key = 0; key < SIM_KEYS; key++)
        if (!(scopes >> sim_scope_of(story, key) & 1) || snapshot->values[key] < snapshot->since)
            snapshot->values[key] = SIM_ABSENT;
}

static void set_conditions(struct sim_snapshot *snapshot, enum sim_condition condition)
{
    for (size_t shard = 0; shard < SIM_PARTITIONS; shard++)
        snapshot->conditions[shard] = condition;
}

/* Returns whether no shard can apply it, so that its id is free for another attempt. */
static bool spoil(struct sim_story *story, struct sim_snapshot *snapshot)
{
    const struct sim_settings *settings = &story->settings;
    int key = 1 + roll(story, SIM_KEYS - 1), how = roll(story, 9);
    enum sim_condition *condition = &snapshot->conditions[sim_shard_of(story, key)];

    if (how == 0 && (snapshot->declared_scope < 0 || snapshot->declared_scope == sim_scope_of(story, key))) {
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
                snapshot->conditions[sim_shard_of(story, key)] = SIM_CUT;
        return true;
    }
    return false;
}

void sim_story_init(struct sim_story *story, struct sim_cluster *cluster)
{
    const struct sim_settings *settings = &story->settings;
    int table[SIM_KEYS] = {0};
    bool retry = false;

    *story = (struct sim_story){.cluster = cluster};
    choose_settings(story);
    story->count = 3 + (size_t)roll(story, SIM_SNAPSHOTS - 2);
    for (int key = 0; key < SIM_KEYS; key++)
        table[key] = roll(story, 4);
    for (size_t i = 0; i < story->count; i++) {
        struct sim_snapshot *snapshot = &story->snapshots[i];
        const struct sim_snapshot *earlier = &story->snapshots[roll(story, (int)MAX_OF(i, 1))];
        bool last = i + 1 == story->count, follows_overlap = i && snapshot[-1].overlapped;

        if (i && !last && settings->repeats && !earlier->abandoned && !earlier->overlapped &&
            !follows_overlap && !roll(story, 8)) {
            *snapshot = *earlier;
            snapshot->repeat = true;
            set_conditions(snapshot, SIM_REPEAT);
            retry = false;
            continue;
        }
        evolve(story, table);
        *snapshot = (struct sim_snapshot){.attempt = (int)i, .dropped_key = -1};
        (void)snprintf(snapshot->id, sizeof snapshot->id, "s%zu", i);
        if (retry && !last && !follows_overlap && !settings->retention && !settings->loses_input &&
            roll(story, 2))
            memcpy(snapshot->id, snapshot[-1].id, sizeof snapshot->id);
        memcpy(snapshot->values, table, sizeof table);
        take_part(story, snapshot);
        set_conditions(snapshot, SIM_WHOLE);
        retry = !last && spoil(story, snapshot);
        snapshot->overlapped = i + 2 < story->count && is_counted(settings) && settings->shards == 1 &&
                               !follows_overlap && !roll(story, 5);
    }
}

static int count_rows(const struct sim_snapshot *snapshot)
{
    int rows = 0;
    for (int key = 0; key < SIM_KEYS; key++)
        rows += snapshot->values[key] != SIM_ABSENT;
    return rows;
}

static void write_row(const struct sim_story *story, const struct sim_snapshot *snapshot, int key,
                      struct buffer *out)
{
    buffer_format(out, "{\"id\":%d,\"v\":", key);
    if (snapshot->values[key] == SIM_UNREADABLE)
        buffer_add_string(out, "\"many\"");
    else
        buffer_format(out, "%d", snapshot->values[key]);
    if (story->settings.scoped && !snapshot->omits_scope)
        buffer_format(out, ",\"g\":%d", sim_scope_of(story, key));
    if (story->settings.marking == SIM_FIELDS)
        buffer_format(out, ",\"at\":\"%s\",\"n\":%d", snapshot->id, count_rows(snapshot));
    buffer_add_char(out, '}');
}

/* The header names are spelt out, since producers in other languages depend on them. */
static void produce(struct sim_story *story, const struct sim_snapshot *snapshot, int32_t partition,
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
    size_t count = story->settings.marking == SIM_FIELDS ? 1 : 2;
    if (!value.data)
        count = marks_everywhere(&story->settings) ? 4 : 3;
    /* Some producers tell the scope only at the end. */
    bool is_last = !value.data || story->settings.marking == SIM_MESSAGE;
    if (snapshot->declared_scope >= 0 && (is_last || snapshot->attempt % 2))
        headers[count++] = (struct message_header){"snapcdc.covers", bytes_of(covers)};
    if (story->settings.windowed && is_last)
        headers[count++] =
            (struct message_header){"snapcdc.since", bytes_of(snapshot->since ? since : "all")};
    sim_append(story->cluster, SIM_INPUT, partition,
               &(struct message){.value = value, .headers = headers, .header_count = count});
}

static void send_table(struct sim_story *story, struct sim_snapshot *snapshot)
{
    struct buffer table = {0};
    buffer_add_char(&table, '[');
    for (int key = 0; key < SIM_KEYS; key++) {
        if (snapshot->values[key] && table.size > 1)
            buffer_add_char(&table, ',');
        if (snapshot->values[key])
            write_row(story, snapshot, key, &table);
    }
    buffer_add_char(&table, ']');
    produce(story, snapshot, roll(story, (int)story->settings.partitions), buffer_bytes(&table));
    buffer_free(&table);
    snapshot->sent = true;
}

static bool send_row(struct sim_story *story, struct sim_snapshot *snapshot)
{
    for (int key; (key = snapshot->next_key) < SIM_KEYS;) {
        snapshot->next_key++;
        if (!snapshot->values[key])
            continue;
        int32_t partition = story->settings.marking == SIM_BY_PARTITION
                                ? sim_shard_of(story, key)
                                : roll(story, (int)story->settings.partitions);
        snapshot->partition_rows[partition]++;
        if (key == snapshot->dropped_key)
            continue;
        struct buffer row = {0};
        write_row(story, snapshot, key, &row);
        produce(story, snapshot, partition, buffer_bytes(&row));
        buffer_free(&row);
        return true;
    }
    return false;
}

static void send_next(struct sim_story *story, struct sim_snapshot *snapshot)
{
    const struct sim_settings *settings = &story->settings;
    int markers = marks_everywhere(settings) ? (int)settings->partitions : has_markers(settings);

    /* Timestamps tie only where the log gives the order. */
    if (!snapshot->begun)
        story->cluster->now_ms += !marks_everywhere(settings) ||
                                  snapshot != story->snapshots + story->current ||
                                  (story->current && (snapshot[-1].abandoned || snapshot[-1].overlapped));
    else if (!roll(story, 8))
        story->cluster->now_ms++;
    if (!snapshot->begun && settings->marking >= SIM_GAP)
        (void)snprintf(snapshot->id, sizeof snapshot->id, "%s-%" PRId64,
                       settings->marking == SIM_GAP ? "gap" : "drain", story->cluster->now_ms);
    snapshot->begun = true;
    if (settings->marking == SIM_MESSAGE)
        send_table(story, snapshot);
    else if (send_row(story, snapshot))
        return;
    else if (snapshot->abandoned || snapshot->markers == markers)
        snapshot->sent = true;
    else
        produce(story, snapshot, (snapshot->markers++ + snapshot->attempt) % (int)settings->partitions,
                (struct bytes){0});
}

bool sim_story_advance(struct sim_story *story)
{
    struct sim_snapshot *snapshot = &story->snapshots[story->current];
    if (story->current >= story->released)
        return false;
    if (snapshot->begun && snapshot->overlapped && !snapshot[1].sent && roll(story, 4))
        send_next(story, snapshot + 1);
    else
        send_next(story, snapshot);
    if (!snapshot->sent)
        return true;

    while (story->current < story->count && story->snapshots[story->current].sent)
        story->current++;
    if (story->current < story->count && story->snapshots[story->current].begun)
        return true;
    for (size_t p = 0; p < story->settings.partitions; p++)
        story->expirable[p] = (int64_t)story->cluster->partitions[SIM_INPUT][p].records.count;
    if (story->settings.marking == SIM_GAP)
        story->cluster->now_ms += SIM_GAP_MS + roll(story, 2) * 1500;
    else if (!roll(story, 4))
        story->cluster->now_ms += roll(story, 2 * SIM_TIMEOUT_MS);
    return true;
}

void sim_story_expire(struct sim_story *story)
{
    int p = roll(story, (int)story->settings.partitions);
    struct sim_partition *partition = &story->cluster->partitions[SIM_INPUT][p];
    if (partition->start >= story->expirable[p])
        return;
    partition->start += 1 + roll(story, (int)(story->expirable[p] - partition->start));
    story->expired = true;
}

static bool is_between_snapshots(const struct sim_story *story)
{
    return story->current < story->count && !story->snapshots[story->current].begun;
}

bool sim_story_remake_input(struct sim_story *story)
{
    struct sim_settings *settings = &story->settings;
    bool between = is_between_snapshots(story);
    const struct sim_snapshot *snapshot = &story->snapshots[MIN_OF(story->current, story->count - 1)];

    /* In the middle of a snapshot, only a count shows that its start is gone. */
    if (!settings->loses_input || (settings->marking == SIM_DRAIN && story->current < 2) ||
        (!between && (!is_counted(settings) || snapshot->markers || snapshot->overlapped ||
                      (story->current && snapshot[-1].overlapped))))
        return false;
    if (between && settings->marking != SIM_BY_PARTITION)
        settings->partitions = 1 + (size_t)roll(story, SIM_PARTITIONS);
    sim_remake(story->cluster, SIM_INPUT, settings->partitions);
    memset(story->expirable, 0, sizeof story->expirable);
    story->expired = true;
    return true;
}

/* A repeat's rows in a new partition would count for an original that still waits, and make it incomplete. */
bool sim_story_widen_input(struct sim_story *story)
{
    struct sim_settings *settings = &story->settings;
    if (!is_between_snapshots(story) || settings->marking == SIM_BY_PARTITION || settings->repeats ||
        settings->partitions == SIM_PARTITIONS)
        return false;
    story->cluster->widths[SIM_INPUT] = ++settings->partitions;
    return true;
}
