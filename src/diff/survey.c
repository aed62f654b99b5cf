/* What is known of a snapshot as a whole once it has been read, before any comparison. */
#include "diff/collected.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"
#include "diff/plan.h"
#include "row/watermark.h"

static void merge_trouble(struct earliest *into, const struct earliest *from)
{
    uint64_t count = into->count + from->count;
    if (from->count && (!into->count || from->address < into->address))
        *into = *from;
    into->count = count;
}

/* A marker speaks for every row, and knows types that JSON could not carry. */
static void apply_declared(struct collector *collector)
{
    struct census *census = &collector->census, *declared = &collector->declared;
    for (size_t i = 0; i < declared->count; i++) {
        struct type type = declared->columns[i]->column.type;
        struct census_column *column = census_find(census, declared->columns[i]->column.name);
        if (column && !census_is_open(type))
            column->sightings = (struct sightings){0};
        if (declared->columns[i]->column.declared)
            census->declared_rows = declared->columns[i]->declared_rows = collector->takings.rows;
    }
    census_merge(census, declared, collector->scheme.start[VERB_COUNT]);
}

void survey_end(struct collector *collector)
{
    struct takings *total = &collector->takings;
    collector->met_columns = collector->declared.count;
    for (size_t i = 0; i < collector->thread_count; i++) {
        struct gatherer *gatherer = collector->gatherers[i];
        const struct takings *part = &gatherer->takings;
        gatherer_rest(gatherer);
        collector->met_columns |= gatherer->census.count || part->rows > part->bad.count;
        census_merge(&collector->census, &gatherer->census, collector->scheme.start[VERB_COUNT]);
        total->rows += part->rows;
        total->below_watermark += part->below_watermark;
        total->digest += part->digest;
        total->lost_keys += part->lost_keys;
        merge_trouble(&total->bad, &part->bad);
        merge_trouble(&total->padded, &part->padded);
        watermark_raise(&total->highest_number, value_of(VALUE_NUMBER, buffer_bytes(&part->highest_number)));
        watermark_raise(&total->highest_time, value_of(VALUE_TEXT, buffer_bytes(&part->highest_time)));
    }
    apply_declared(collector);
}

struct tally collector_bad_rows(const struct collector *collector)
{
    return (struct tally){collector->takings.bad.count, collector->takings.digest};
}

static bool refuse_name(const struct collector *collector, const struct rule *rule, struct error *err)
{
    struct columns columns = {0};
    struct buffer names = {0};
    census_columns(&collector->census, &columns);
    for (size_t i = 0; i < columns.count && names.size < sizeof err->hint; i++)
        buffer_format(&names, "%s%s", i ? ", " : "", columns.items[i].name.data);
    error_set(err, ERROR_USAGE, "--%s names %s, but no column has that name", verb_options[rule->verb],
              rule->name.whole.data);
    if (names.size)
        error_put_hint(err, "the columns are: %.*s%s",
                       BYTES_ARGS(text_clip(buffer_bytes(&names), sizeof err->hint - 100)),
                       rule->verb != VERB_KEY ? ""
                       : columns.items[0].declared
                           ? "; if that is not the header, see --skip-lines and --columns"
                           : "; if the rows are inside one of them, see --rows-at");
    buffer_free(&names);
    columns_free(&columns);
    return false;
}

bool survey_names(const struct collector *collector, enum verb only, struct error *err)
{
    const struct scheme *scheme = &collector->scheme;
    for (size_t i = 0; collector->met_columns && i < scheme->start[VERB_COUNT]; i++) {
        const struct rule *rule = &scheme->rules[i];
        if (collector->census.rule_seen[i] || (only != VERB_COUNT && rule->verb != only))
            continue;
        if (collector->names_must_exist)
            return refuse_name(collector, rule, err);
        log_warning("%s: --%s names %s, but no column of this snapshot has that name",
                    collector->pipeline->stream, verb_options[rule->verb], rule->name.whole.data);
    }
    return true;
}

bool survey_rows(const struct collector *collector, struct error *err)
{
    const struct takings *takings = &collector->takings;
    int64_t expected = collector->pipeline->policy.expect_rows;
    if (expected >= 0 && takings->rows != (uint64_t)expected) {
        error_set(err, ERROR_INPUT, "the snapshot has %" PRIu64 " row%s, but --expect-rows says %" PRId64,
                  takings->rows, takings->rows == 1 ? "" : "s", expected);
        return error_hint(err, "nothing was published; export it again, or correct --expect-rows");
    }
    if (takings->padded.count)
        log_warning("%s%" PRIu64 " short row%s padded with nulls, starting here", takings->padded.err.message,
                    takings->padded.count, takings->padded.count == 1 ? " was" : "s were");
    if (takings->bad.count)
        log_warning("skipped %" PRIu64 " bad row%s%s; the first is %s", takings->bad.count,
                    takings->bad.count == 1 ? "" : "s",
                    takings->lost_keys ? " and will delete nothing, since a key could not be read" : "",
                    takings->bad.err.message);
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
                    const struct census_column *now)
{
    uint64_t needed = earlier->declared ? collector->census.declared_rows : 1;
    bool is_missing = collector->census.declared_rows
                          ? !now || now->declared_rows < needed
                          : !now && collector->pipeline->policy.json_loses_columns;
    return is_missing && (scheme_compares(&collector->scheme, earlier->name) ||
                          scheme_reaches(&collector->scheme, VERB_KEY, earlier->name));
}

static void compare_columns(const struct collector *collector, const struct ledger *ledger,
                            struct plan_summary *summary)
{
    struct census earlier = {0};
    bool same_settings = json_equal(ledger->settings, summary->settings);
    for (size_t i = 0; i < ledger->columns.count; i++) {
        const struct column *column = &ledger->columns.items[i];
        const struct census_column *now = census_find(&collector->census, column->name);
        census_note(&earlier, column, 0, i);
        if (!now)
            strings_add(&summary->columns_removed, column->name);
        if (same_settings && is_lost(collector, column, now))
            strings_add(&summary->columns_lost, column->name);
    }
    for (size_t i = 0; earlier.count && i < summary->columns.count; i++) {
        struct column *column = &summary->columns.items[i];
        const struct census_column *before = census_find(&earlier, column->name);
        if (!before)
            strings_add(&summary->columns_added, column->name);
        else if (is_retyped(before->column.type, column->type))
            strings_add(&summary->columns_retyped, column->name);
        else if (summary->reset == RESET_NONE)
            keep_earlier_type(&column->type, before->column.type);
    }
    census_free(&earlier);
}

static bool summarize_watermark(const struct collector *collector, struct plan_summary *summary,
                                struct error *err)
{
    const struct takings *takings = &collector->takings;
    if (takings->highest_number.size && takings->highest_time.size)
        return error_set(err, ERROR_INPUT, "the watermark column %s holds both numbers and times",
                         collector->pipeline->rules.watermark);
    struct value stored = watermark_from_json(collector->watermark);
    struct value highest = takings->highest_time.size
                               ? value_of(VALUE_TEXT, buffer_bytes(&takings->highest_time))
                               : value_of(VALUE_NUMBER, buffer_bytes(&takings->highest_number));
    const char *quote = highest.kind == VALUE_TEXT ? "\"" : "";
    if (highest.size && (stored.kind == VALUE_NULL || watermark_compare(&highest, &stored) > 0))
        summary->watermark = memory_format("%s%.*s%s", quote, BYTES_ARGS(value_bytes(&highest)), quote);
    else
        summary->watermark = memory_string(collector->watermark);
    return true;
}

bool survey_summarize(const struct collector *collector, const struct ledger *ledger,
                      struct plan_summary *summary, struct error *err)
{
    columns_copy(&summary->previous_columns, &ledger->columns);
    /* With no good row, a header may be an error page, and must not become what the next one is held to. */
    if (collector->takings.rows > collector->takings.bad.count ||
        (collector->census.count && collector->names_must_exist)) {
        census_columns(&collector->census, &summary->columns);
        compare_columns(collector, ledger, summary);
    } else {
        columns_copy(&summary->columns, &ledger->columns);
    }
    return summarize_watermark(collector, summary, err);
}
