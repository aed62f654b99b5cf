#include "diff/scope_result.h"

#include "base/memory.h"

/* The members that add up. Saved plans depend on their order. */
#define TOTAL(member) offsetof(struct join_totals, member)
static const size_t sums[] = {TOTAL(counts.rows),
                              TOTAL(counts.ops[OP_NEW]),
                              TOTAL(counts.ops[OP_CHANGED]),
                              TOTAL(counts.ops[OP_DELETED]),
                              TOTAL(counts.ops[OP_IDENTICAL]),
                              TOTAL(counts.duplicates),
                              TOTAL(counts.bad_rows),
                              TOTAL(counts.deletes_withheld),
                              TOTAL(stored.count),
                              TOTAL(stored.checksum),
                              TOTAL(events),
                              TOTAL(absent),
                              TOTAL(absent_digest),
                              TOTAL(marks),
                              TOTAL(aged_out),
                              TOTAL(unchanged),
                              TOTAL(unchanged_digest)};

static uint64_t *sum_at(const struct join_totals *totals, size_t index)
{
    return (uint64_t *)((char *)totals + sums[index]);
}

void join_totals_add(struct join_totals *into, const struct join_totals *from)
{
    for (size_t i = 0; i < COUNT_OF(sums); i++)
        *sum_at(into, i) += *sum_at(from, i);
    into->same_fingerprint += from->same_fingerprint;
    into->event_ops |= from->event_ops;
}

void join_totals_summarize(const struct join_totals *totals, struct plan_summary *summary)
{
    summary->counts = totals->counts;
    summary->events = totals->events;
    summary->event_ops = totals->event_ops;
    summary->stored = totals->stored.count - totals->aged_out;
    summary->absent = totals->absent;
    summary->marks = totals->marks;
}

struct plan_item scope_result_item(uint64_t scope, struct bytes name, const struct scope_result *result,
                                   struct buffer *packed)
{
    const uint64_t others[] = {
        result->totals.event_ops, result->state.count, result->state.checksum, result->marked.count,
        result->marked.checksum,  result->rows_digest, result->reset,          result->adds_mask};
    packed->size = 0;
    for (size_t i = 0; i < COUNT_OF(sums); i++)
        buffer_add_varint(packed, *sum_at(&result->totals, i));
    for (size_t i = 0; i < COUNT_OF(others); i++)
        buffer_add_varint(packed, others[i]);
    return (struct plan_item){
        .phase = PHASE_SCOPE_RESULTS, .entry.at = {scope, 0, name}, .event.after = buffer_bytes(packed)};
}

bool scope_result_from_item(const struct plan_item *item, struct scope_result *out, struct error *err)
{
    struct bytes rest = item->event.after;
    uint64_t event_ops = 0, reset = 0, adds_mask = 0;
    uint64_t *const others[] = {&event_ops,
                                &out->state.count,
                                &out->state.checksum,
                                &out->marked.count,
                                &out->marked.checksum,
                                &out->rows_digest,
                                &reset,
                                &adds_mask};
    bool ok = true;

    *out = (struct scope_result){0};
    for (size_t i = 0; i < COUNT_OF(sums); i++)
        ok = ok && bytes_take_varint(&rest, sum_at(&out->totals, i));
    for (size_t i = 0; i < COUNT_OF(others); i++)
        ok = ok && bytes_take_varint(&rest, others[i]);
    out->totals.event_ops = (unsigned)event_ops;
    out->reset = (enum reset)MIN_OF(reset, RESET_REFILL);
    out->adds_mask = adds_mask;
    return ok || error_set(err, ERROR_DAMAGED, "a plan's totals for scope %.*s are not whole",
                           BYTES_ARGS(item->entry.at.key));
}

uint64_t scope_result_digest(uint64_t scope, const struct scope_result *result, bool with_rows)
{
    return scope + result->totals.absent_digest + (with_rows ? result->rows_digest : 0);
}
