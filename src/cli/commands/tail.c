#include "cli/commands/tail.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/stop.h"
#include "boundary/marks.h"
#include "cli/commands/commands.h"
#include "cli/commands/reprint.h"
#include "cli/options/connection.h"
#include "cli/options/settings.h"
#include "kafka/kafka_log.h"
#include "row/key_set.h"
#include "shard/anchor.h"

enum { QUIET_MS = 200, HOLD_MS = 1000, RETRY_MS = 2000, WARNINGS = 10, LOOK_MS = 3000 };

struct tail {
    bool follows;
    struct consumer *consumer;
    struct event_reader *reader;
    struct reprint *reprint;
    uint64_t bad_records;
    struct key_set only; /* empty for all keys */
    bool has_printed;

    /* For following a topic that may be widened or replaced meanwhile. */
    struct cluster *cluster;
    const char *topic;
    const struct output_options *output;
    size_t partitions;
    struct anchor_tracker anchors;
    struct consumer *prober;
    int64_t looked_ms;
};

/* Some formats have the key only in the record. */
static bool is_wanted(struct tail *tail, const struct change *change, const struct record *record)
{
    if (!tail->only.keys.count)
        return true;
    return change->key.kind == VALUE_OBJECT ? key_set_has(&tail->only, &change->key)
                                            : key_set_has_json(&tail->only, record->key);
}

static bool take(struct tail *tail, const struct fetched *fetched, struct error *err)
{
    const struct event_headers headers = {consumer_header(tail->consumer, HEADER_EVENT_OP),
                                          consumer_header(tail->consumer, HEADER_EVENT_SNAPSHOT),
                                          consumer_header(tail->consumer, HEADER_EVENT_COLUMNS)};
    const struct record *record = &fetched->record;
    const struct change *change;

    if (tail->follows && record->value.size)
        anchor_tracker_note(
            &tail->anchors,
            &(struct topic_item){.origin = record->origin, .key = record->key, .value = record->value}, 0);
    while (!event_reader_record(tail->reader, record, &headers, &change, err)) {
        if (err->kind == ERROR_INPUT && consumer_header(tail->consumer, MARK_ATTEMPT).data) {
            error_put(err, ERROR_INPUT, "topic %s holds snapshots from `send`, and tail prints changes",
                      fetched->topic);
            return error_hint(err, "name the topic that `run` writes, which by default is --topic %s.changes",
                              fetched->topic);
        }
        if (err->kind == ERROR_INPUT) {
            if (tail->bad_records++ < WARNINGS)
                log_failure(LOG_LEVEL_WARNING, err);
            return true;
        }
        if (err->kind != ERROR_RETRY || !tail->follows)
            return false;
        log_failure(LOG_LEVEL_WARNING, err);
        if (!stop_sleep(RETRY_MS, err))
            return false;
    }
    if (!change || !is_wanted(tail, change, record))
        return true;
    tail->has_printed = true;
    return reprint_add(tail->reprint, fetched->span, fetched->record.key, change, err);
}

static bool confirm_topic(struct tail *tail, struct error *err)
{
    struct kafka_log *kafka_log = kafka_log_new(&(struct kafka_log_options){.cluster = tail->cluster});
    bool remade;

    kafka_log_lend(kafka_log, tail->prober);
    bool ok =
        anchor_tracker_confirm(&tail->anchors, kafka_log_log(kafka_log), NULL, tail->topic, &remade, err);
    kafka_log_free(kafka_log);
    if (!ok || !remade)
        return ok;
    error_put(err, ERROR_STATE, "topic %s was deleted or cut back while it was followed", tail->topic);
    return error_hint(err, "start tail again to read the new one");
}

/* It comes after a flush and a confirmation, so that no event is held and no anchor is lost. */
static bool widen(struct tail *tail, size_t partitions, struct error *err)
{
    struct span *spans = memory_new(partitions, sizeof *spans);
    for (size_t i = 0; i < partitions; i++)
        spans[i] =
            (struct span){tail->topic, (int32_t)i,
                          i < tail->partitions ? consumer_position(tail->consumer, i) : 0, SPAN_ENDLESS};
    bool ok = consumer_assign(tail->consumer, spans, partitions, err);
    free(spans);

    json_t *anchors = anchors_to_json(tail->anchors.confirmed, tail->anchors.count);
    anchor_tracker_free(&tail->anchors);
    anchor_tracker_init(&tail->anchors, partitions, anchors);
    json_decref(anchors);
    reprint_free(tail->reprint);
    tail->reprint = reprint_new(tail->output, partitions);
    tail->partitions = partitions;
    return ok;
}

/* An outage only puts the look off, since a follower outwaits those. */
static bool look_at_topic(struct tail *tail, struct error *err)
{
    int32_t partitions;
    if (clock_steady_ms() - tail->looked_ms < LOOK_MS)
        return true;
    bool ok = confirm_topic(tail, err) && topic_partitions(tail->cluster, tail->topic, &partitions, err);
    tail->looked_ms = clock_steady_ms();
    if (!ok)
        return err->kind == ERROR_RETRY;
    return (size_t)partitions <= tail->partitions || widen(tail, (size_t)partitions, err);
}

static bool read_all(struct tail *tail, struct error *err)
{
    int64_t printed_ms = clock_steady_ms();
    while (!consumer_done(tail->consumer)) {
        const struct fetched *fetched;
        if (!stop_check(err) || !consumer_next(tail->consumer, QUIET_MS, &fetched, err) ||
            (fetched && !take(tail, fetched, err)))
            return false;
        if (tail->follows && (!fetched || clock_steady_ms() - printed_ms > HOLD_MS)) {
            if (!reprint_flush(tail->reprint, err) || !look_at_topic(tail, err))
                return false;
            printed_ms = clock_steady_ms();
        }
    }
    return true;
}

static bool print_all(struct tail *tail, struct error *err)
{
    if (!read_all(tail, err)) {
        struct error later;
        reprint_flush(tail->reprint, &later);
        return false;
    }
    if (!reprint_flush(tail->reprint, err))
        return false;
    if (tail->only.keys.count && !tail->has_printed)
        log_info("no event has that key; give all of its members, under the names that events have");
    return !tail->bad_records ||
           error_set(err, ERROR_INPUT, "records that are no change events were passed over: %" PRIu64,
                     tail->bad_records);
}

bool tail_spans(const struct options *options, struct cluster *cluster, const struct span *spans,
                size_t count, struct error *err)
{
    if (!count)
        return true;
    struct registry *registry = settings_registry(options);
    struct output_options output = {0};
    struct event_reader_options input = {0};
    struct tail tail = {.follows = spans[0].end == SPAN_ENDLESS,
                        .reprint = reprint_new(&output, count),
                        .cluster = cluster,
                        .topic = spans[0].topic,
                        .output = &output,
                        .partitions = count,
                        .looked_ms = clock_steady_ms()};
    anchor_tracker_init(&tail.anchors, count, NULL);
    const struct consumer_options fetching = {(size_t)options_number(options, OPTION_MEMORY) / 8,
                                              tail.follows};
    bool ok = settings_output(options, registry, TO_STANDARD_OUTPUT, &output, err) &&
              writer_check(&output, true, true, err) && settings_input(options, registry, &input.input, err);
    memcpy((void *)input.op_names, (const void *)output.op_names, sizeof input.op_names);
    input.op_field = output.op_field;
    input.diff_field = output.diff_field;
    input.meta_fields = output.meta_fields;
    if (ok && output.format == OUTPUT_PARQUET) {
        error_put(err, ERROR_USAGE, "tail prints events as they come, and a Parquet file is written whole");
        ok = error_hint(err, "use --output-format flat or csv");
    }

    const char *key = options_text(options, OPTION_ONLY_KEY);
    ok = ok && (!key || key_set_add(&tail.only, bytes_of(key), err) || error_wrap(err, "--only-key")) &&
         event_reader_open_topic(spans[0].topic, &input, &tail.reader, err) &&
         consumer_open(cluster, &fetching, &tail.consumer, err) &&
         (!tail.follows ||
          consumer_open(cluster, &(struct consumer_options){.memory_bytes = MIB}, &tail.prober, err)) &&
         consumer_assign(tail.consumer, spans, count, err) && print_all(&tail, err);
    consumer_close(tail.consumer);
    consumer_close(tail.prober);
    anchor_tracker_free(&tail.anchors);
    event_reader_close(tail.reader);
    reprint_free(tail.reprint);
    key_set_free(&tail.only);
    registry_free(registry);
    return ok;
}

static bool tail_topic(const struct options *options, struct cluster *cluster, struct span *spans,
                       size_t count, struct error *err)
{
    const char *topic = options_text(options, OPTION_TOPIC);
    if (!count) {
        error_put(err, ERROR_USAGE, "there is no topic '%s'", topic);
        return error_hint(err, "--topic names the topic of changes, such as staff.changes");
    }
    bool follows = !options_flag(options, OPTION_ONCE);
    for (size_t i = 0; i < count; i++) {
        if (strcmp(options_text(options, OPTION_FROM), "end") == 0)
            spans[i].start = spans[i].end;
        if (follows)
            spans[i].end = SPAN_ENDLESS;
    }
    if (follows)
        log_info("following %s; stop with Ctrl-C", topic);
    return tail_spans(options, cluster, spans, count, err);
}

bool command_tail(const struct invocation *invocation, struct error *err)
{
    const struct options *options;
    struct cluster *cluster = NULL;
    struct span *spans = NULL;
    size_t count = 0;
    if (!options_flag(invocation->streams[0], OPTION_ONCE))
        stop_declare_service();
    bool ok = invocation_one_stream(invocation, &options, err) &&
              options_require(options, OPTION_TOPIC, err) && connection_cluster(options, &cluster, err) &&
              topic_spans(cluster, options_text(options, OPTION_TOPIC), &spans, &count, err) &&
              tail_topic(options, cluster, spans, count, err);
    free(spans);
    cluster_close(cluster);
    return ok;
}
