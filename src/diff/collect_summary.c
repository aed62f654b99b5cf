/* What is known of a snapshot as a whole once it has been read, before any comparison. */
#include "diff/collect_internal.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"
#include "diff/plan.h"
#include "row/watermark.h"

static void add_failures(struct first_failure *into, const struct first_failure *from)
{
    uint64_t count = into->count + from->count;
    if (from->count && (!into->count || from->address < into->address))
        *into = *from;
    into->count = count;
}

/* The columns that a marker declares apply to every row, and have types that JSON cannot carry. */
static void apply_declared(struct collector *collector)
{
    struct schema_inference *inference = &collector->inference, *declared = &collector->declared;
    for (size_t i = 0; i < declared->count; i++) {
        struct type type = declared->columns[i]->column.type;
        struct inferred_column *column = inference_find(inference, declared->columns[i]->column.name);
        if (column && !inference_is_open(type))
            column->value_stats = (struct value_stats){0};
        if (declared->columns[i]->column.declared)
            inference->declared_rows = declared->columns[i]->declared_rows = collector->stats.rows;
    }
    inference_merge(inference, declared, collector->compiled.start[RULE_COUNT]);
}

void collector_end(struct collector *collector)
{
    struct collect_stats *total = &collector->stats;
    collector->has_columns = collector->declared.count;
    for (size_t i = 0; i < collector->thread_count; i++) {
        struct collect_thread *thread = collector->threads[i];
        const struct collect_stats *part = &thread->stats;
        collect_thread_release(thread);
        collector->has_columns |= thread->inference.count || part->rows > part->bad.count;
        inference_merge(&collector->inference, &thread->inference, collector->compiled.start[RULE_COUNT]);
        total->skimmed += part->skimmed;
        total->filtered_out += part->filtered_out;
        total->below_watermark += part->below_watermark;
        total->digest += part->digest;
        total->window_kinds |= part->window_kinds;
        total->lost_keys += part->lost_keys;
        add_failures(&total->bad, &part->bad);
        add_failures(&total->padded, &part->padded);
        watermark_raise(&total->highest_number, value_of(VALUE_NUMBER, buffer_bytes(&part->highest_number)));
        watermark_raise(&total->highest_time, value_of(VALUE_TEXT, buffer_bytes(&part->highest_time)));
    }
    total->rows = collector_rows(collector);
    apply_declared(collector);
}

struct state_checksum collector_bad_rows(const struct collector *collector)
{
    return (struct state_checksum){collector->stats.bad.count, collector->stats.digest};
}

/* If no option finds its column, the header may be a row of data, with a masked value in it. */
static bool may_list_columns(const struct collector *collector)
{
    bool may = !rules_have_masks(&collector->pipeline->rules);
    for (size_t i = 0; i < collector->compiled.start[RULE_COUNT]; i++)
        may |= collector->inference.rule_seen[i];
    return may;
}

/* Without its column, the filter would drop every row, and they would be deleted. */
static bool refuse_filter(const struct collector *collector, const struct rule *rule, struct error *err)
{
    error_set(err, collector->names_must_exist ? ERROR_USAGE : ERROR_INPUT,
              "--where names %s, but a header or schema has no column of that name", rule->name.whole.data);
    return error_hint(err,
                      "nothing was published; if the column has another name there, pass --rename OLD=%s",
                      rule->name.whole.data);
}

static bool refuse_name(const struct collector *collector, const struct rule *rule, struct error *err)
{
    struct columns columns = {0};
    struct buffer names = {0};
    inference_columns(&collector->inference, &columns);
    for (size_t i = 0; i < columns.count && names.size < sizeof err->hint; i++)
        buffer_format(&names, "%s%s", i ? ", " : "", columns.items[i].name.data);
    error_set(err, ERROR_USAGE, "--%s names %s, but no column has that name", rule_options[rule->rule_kind],
              rule->name.whole.data);
    if (names.size && may_list_columns(collector))
        error_put_hint(err, "the columns are: %.*s%s",
                       BYTES_ARGS(text_clip(buffer_bytes(&names), sizeof err->hint - 100)),
                       rule->rule_kind != RULE_KEY ? ""
                       : columns.items[0].declared
                           ? "; if that is not the header, see --skip-lines and --columns"
                           : "; if the rows are inside one of them, see --rows-at");
    buffer_free(&names);
    columns_free(&columns);
    return false;
}

bool collector_check_names(const struct collector *collector, enum rule_kind only, struct error *err)
{
    const struct compiled_rules *compiled = &collector->compiled;
    for (size_t i = 0; collector->has_columns && i < compiled->start[RULE_COUNT]; i++) {
        const struct rule *rule = &compiled->rules[i];
        bool is_seen = collector->inference.rule_seen[i], is_missed = collector->inference.rule_missed[i];
        if ((is_seen && !is_missed) || (only != RULE_COUNT && rule->rule_kind != only))
            continue;
        if (rule->rule_kind == RULE_MASK && !collector_lacks_mask(collector, rule))
            continue;
        if (collector->names_must_exist && !is_seen)
            return refuse_name(collector, rule, err);
        if (rule->rule_kind == RULE_WHERE && is_missed)
            return refuse_filter(collector, rule, err);
        if (rule->rule_kind == RULE_MASK && collector->names_must_exist)
            return collector_refuse_missing_mask(rule, err);
        if (rule->rule_kind == RULE_MASK)
            continue; /* it holds the snapshot */
        if (!collector->has_warned)
            log_warning("%s: --%s names %s, but no column of this snapshot has that name",
                        collector->pipeline->stream, rule_options[rule->rule_kind], rule->name.whole.data);
    }
    return true;
}

bool collector_check_rows(const struct collector *collector, struct error *err)
{
    const struct collect_stats *stats = &collector->stats;
    int64_t expected = collector->pipeline->policy.expect_rows;
    if (expected >= 0 && stats->rows != (uint64_t)expected) {
        error_set(err, ERROR_INPUT, "the snapshot has %" PRIu64 " row%s, but --expect-rows says %" PRId64,
                  stats->rows, stats->rows == 1 ? "" : "s", expected);
        return error_hint(err, "nothing was published; export it again, or correct --expect-rows");
    }
    if (collector->has_warned)
        return true;
    if (stats->padded.count)
        log_warning("%s%" PRIu64 " short row%s padded with nulls, starting here", stats->padded.err.message,
                    stats->padded.count, stats->padded.count == 1 ? " was" : "s were");
    if (stats->bad.count)
        log_warning("skipped %" PRIu64 " bad row%s%s; the first is %s", stats->bad.count,
                    stats->bad.count == 1 ? "" : "s",
                    stats->lost_keys ? " and will delete nothing, since a key could not be read" : "",
                    stats->bad.err.message);
    return true;
}

static bool is_found_number(struct type type)
{
    return type.kind == TYPE_INT64 || type.kind == TYPE_NUMBER;
}

/* A type found from values must not narrow because of one snapshot's values, or output schemas would flap. */
static void keep_earlier_type(struct type *type, struct type earlier)
{
    if (type->kind == TYPE_UNKNOWN || (is_found_number(*type) && is_found_number(earlier))) {
        *type = type_widen(*type, earlier);
        type->avro = memory_string(type->avro);
    }
}

static bool is_retyped(struct type a, struct type b)
{
    if (a.kind == TYPE_UNKNOWN || b.kind == TYPE_UNKNOWN || (is_found_number(a) && is_found_number(b)))
        return false;
    return a.kind != b.kind || (a.kind == TYPE_DECIMAL && (a.precision != b.precision || a.scale != b.scale));
}

static bool is_lost(const struct collector *collector, const struct column *earlier,
                    const struct inferred_column *now)
{
    uint64_t needed = earlier->declared ? collector->inference.declared_rows : 1;
    bool is_missing = collector->inference.declared_rows
                          ? !now || now->declared_rows < needed
                          : !now && collector->pipeline->policy.json_loses_columns;
    return is_missing && (compiled_rules_compares(&collector->compiled, earlier->name) ||
                          compiled_rules_reaches(&collector->compiled, RULE_KEY, earlier->name));
}

static void compare_columns(const struct collector *collector, const struct stream_meta *meta,
                            struct plan_summary *summary)
{
    struct schema_inference earlier = {0};
    bool same_settings = json_equal(meta->settings, summary->settings);
    for (size_t i = 0; i < meta->columns.count; i++) {
        const struct column *column = &meta->columns.items[i];
        const struct inferred_column *now = inference_find(&collector->inference, column->name);
        inference_note(&earlier, column, 0, i);
        if (!now)
            strings_add(&summary->columns_removed, column->name);
        if (same_settings && is_lost(collector, column, now))
            strings_add(&summary->columns_lost, column->name);
    }
    for (size_t i = 0; earlier.count && i < summary->columns.count; i++) {
        struct column *column = &summary->columns.items[i];
        const struct inferred_column *before = inference_find(&earlier, column->name);
        /* The rows that a source left out may be the ones that need the earlier type. */
        if (before && collector->unchanged.source && collector->unchanged.rows &&
            column->type.kind == TYPE_TIMESTAMP && before->column.type.kind == TYPE_TIMESTAMP)
            column->type.scale = MAX_OF(column->type.scale, before->column.type.scale);
        if (!before)
            strings_add(&summary->columns_added, column->name);
        else if (is_retyped(before->column.type, column->type))
            strings_add(&summary->columns_retyped, column->name);
        else if (summary->reset == RESET_NONE)
            keep_earlier_type(&column->type, before->column.type);
    }
    inference_free(&earlier);
}

static bool is_number(struct type type)
{
    return type.kind >= TYPE_INT32 && type.kind <= TYPE_NUMBER;
}

/* The number 7 and the text "7" are two keys, and a sheet lets each cell be either. */
static void warn_of_key_kinds(const struct collector *collector, const struct stream_meta *meta)
{
    const unsigned both = 1U << VALUE_NUMBER | 1U << VALUE_TEXT;
    FOR_EACH_RULE (rule, &collector->compiled, RULE_KEY) {
        const struct inferred_column *now = inference_find(&collector->inference, rule->name.whole);
        const struct column *was = columns_find(&meta->columns, rule->name.whole);
        if (!now || !now->column.declared)
            continue;
        unsigned kinds = now->value_stats.kinds & both;
        bool has_flipped = was && (kinds == 1U << VALUE_NUMBER ? was->type.kind == TYPE_TEXT
                                                               : kinds && is_number(was->type));
        if (kinds == both || has_flipped)
            log_warning(
                "%s: the key column %s %s numbers and text, and 7 and \"7\" are two keys; --type %s=text "
                "makes them one",
                collector->pipeline->stream, rule->name.whole.data,
                kinds == both ? "mixes" : "has changed between", rule->name.whole.data);
    }
}

static bool summarize_watermark(const struct collector *collector, struct plan_summary *summary,
                                struct error *err)
{
    const struct collect_stats *stats = &collector->stats;
    if (stats->highest_number.size && stats->highest_time.size)
        return error_set(err, ERROR_INPUT, "the watermark column %s holds both numbers and times",
                         collector->pipeline->rules.watermark);
    struct value stored = watermark_from_json(collector->watermark);
    struct value highest = stats->highest_time.size
                               ? value_of(VALUE_TEXT, buffer_bytes(&stats->highest_time))
                               : value_of(VALUE_NUMBER, buffer_bytes(&stats->highest_number));
    const char *quote = highest.kind == VALUE_TEXT ? "\"" : "";
    if (highest.size && (stored.kind == VALUE_NULL || watermark_compare(&highest, &stored) > 0))
        summary->watermark = memory_format("%s%.*s%s", quote, BYTES_ARGS(value_bytes(&highest)), quote);
    else
        summary->watermark = memory_string(collector->watermark);
    return true;
}

char *collector_fingerprint_basis(const struct collector *collector, const struct columns *columns)
{
    unsigned char *traits = memory_new(columns->count, 1);
    for (size_t i = 0; i < collector->thread_count; i++)
        column_traits_add(&collector->threads[i]->inference, columns, traits);
    char *basis =
        unchanged_next_basis(&collector->unchanged, (struct bytes){(const char *)traits, columns->count});
    free(traits);
    return basis;
}

bool collector_summarize(const struct collector *collector, const struct stream_meta *meta,
                         struct plan_summary *summary, struct error *err)
{
    columns_copy(&summary->previous_columns, &meta->columns);
    /* With no good row, a header may be an error page, and the next snapshot's columns must not be compared
     * with it. */
    if (collector->stats.rows > collector->stats.bad.count ||
        (collector->inference.count && collector->names_must_exist)) {
        inference_columns(&collector->inference, &summary->columns);
        compare_columns(collector, meta, summary);
        if (!collector->has_warned && summary->reset == RESET_NONE)
            warn_of_key_kinds(collector, meta);
    } else {
        columns_copy(&summary->columns, &meta->columns);
    }
    /* A column with a new type starts its count of digits afresh, so that may not cover the stored rows. */
    if (!summary->columns_retyped.count || !collector->unchanged.basis)
        summary->fingerprint_basis = collector_fingerprint_basis(collector, &summary->columns);
    collector_summarize_masks(collector, meta, summary);
    return summarize_watermark(collector, summary, err);
}
