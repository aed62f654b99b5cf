#include "row/schema_inference.h"

#include <stdlib.h>

#include "base/memory.h"

enum { INT64_SURE_DIGITS = 18, MICROSECOND_DIGITS = 6, NANOSECOND_DIGITS = 9 };

struct inferred_column *inference_find(const struct schema_inference *inference, struct bytes name)
{
    const size_t *found = hash_map_find(&inference->index, name);
    return found ? inference->columns[*found] : NULL;
}

struct inferred_column *inference_note(struct schema_inference *inference, const struct column *column,
                                       uint64_t address, size_t slot)
{
    struct inferred_column *found = inference_find(inference, column->name);
    if (!found) {
        found = memory_new(1, sizeof *found);
        found->column.name =
            (struct bytes){memory_copy(column->name.data, column->name.size), column->name.size};
        found->first_address = UINT64_MAX;
        hash_map_add(&inference->index, column->name, inference->count);
        inference->columns =
            memory_grow(inference->columns, &inference->capacity, inference->count + 1, sizeof(void *));
        inference->columns[inference->count++] = found;
    }
    struct type wide = type_widen(found->column.type, column->type);
    wide.avro = memory_string(wide.avro);
    free((char *)found->column.type.avro);
    found->column.type = wide;
    found->column.declared |= column->declared;
    if (address < found->first_address) {
        found->first_address = address;
        found->first_slot = slot;
    }
    return found;
}

void inference_see_number(struct value_stats *value_stats, struct bytes number)
{
    const char *point = memchr(number.data, '.', number.size);
    uint32_t before = (uint32_t)(point ? (size_t)(point - number.data) : number.size);
    uint32_t whole = before - (number.data[0] == '-');
    int64_t unused;
    value_stats->whole_digits = MAX_OF(value_stats->whole_digits, whole);
    if (point)
        value_stats->places = MAX_OF(value_stats->places, (uint32_t)number.size - before - 1);
    else if (whole > INT64_SURE_DIGITS && !text_to_int64(number, &unused))
        value_stats->past_int64 = true;
}

void inference_see_timestamp(struct value_stats *value_stats, struct bytes text)
{
    value_stats->timestamps = true;
    /* Text such as "infinity" says nothing of the unit. */
    const char *point =
        text.size && text.data[text.size - 1] == 'Z' ? memchr(text.data, '.', text.size) : NULL;
    if (point)
        value_stats->second_digits =
            MAX_OF(value_stats->second_digits, (uint32_t)(text.data + text.size - point) - 2);
}

void inference_track_rules(struct schema_inference *inference, size_t rule_count)
{
    if (inference->rule_seen)
        return;
    inference->rule_seen = memory_new(rule_count, sizeof *inference->rule_seen);
    inference->rule_missed = memory_new(rule_count, sizeof *inference->rule_missed);
}

void inference_merge(struct schema_inference *into, const struct schema_inference *from, size_t rule_count)
{
    for (size_t i = 0; i < from->count; i++) {
        const struct inferred_column *theirs = from->columns[i];
        struct inferred_column *ours =
            inference_note(into, &theirs->column, theirs->first_address, theirs->first_slot);
        struct value_stats *a = &ours->value_stats, b = theirs->value_stats;
        *a = (struct value_stats){a->kinds | b.kinds,
                                  MAX_OF(a->whole_digits, b.whole_digits),
                                  MAX_OF(a->places, b.places),
                                  a->past_int64 || b.past_int64,
                                  a->timestamps || b.timestamps,
                                  MAX_OF(a->second_digits, b.second_digits)};
        ours->declared_rows += theirs->declared_rows;
    }
    into->declared_rows += from->declared_rows;
    inference_track_rules(into, rule_count);
    for (size_t i = 0; from->rule_seen && i < rule_count; i++) {
        into->rule_seen[i] |= from->rule_seen[i];
        into->rule_missed[i] |= from->rule_missed[i];
    }
}

static struct type inferred_type(const struct value_stats *seen)
{
    unsigned kinds = seen->kinds & ~(1U << VALUE_NULL);
    if (seen->timestamps)
        return (struct type){.kind = TYPE_TIMESTAMP,
                             .scale = seen->second_digits > MICROSECOND_DIGITS ? NANOSECOND_DIGITS
                                                                               : MICROSECOND_DIGITS};
    if (!kinds)
        return (struct type){.kind = TYPE_UNKNOWN};
    if (kinds == 1U << VALUE_TEXT)
        return (struct type){.kind = TYPE_TEXT};
    if (!(kinds & ~(1U << VALUE_FALSE | 1U << VALUE_TRUE)))
        return (struct type){.kind = TYPE_BOOLEAN};
    if (kinds != 1U << VALUE_NUMBER)
        return (struct type){.kind = TYPE_JSON};
    if (!seen->places && !seen->past_int64)
        return (struct type){.kind = TYPE_INT64};
    return (struct type){.kind = TYPE_NUMBER,
                         .precision = (int32_t)(seen->whole_digits + seen->places),
                         .scale = (int32_t)seen->places};
}

bool inference_is_open(struct type type)
{
    return type.kind == TYPE_UNKNOWN || (type.kind == TYPE_NUMBER && !type.precision) ||
           (type.kind == TYPE_TIMESTAMP && !type.scale);
}

static struct type final_type(const struct inferred_column *column)
{
    struct type declared = column->column.type, inferred = inferred_type(&column->value_stats);
    bool is_open = inference_is_open(declared);
    if (is_open && declared.kind == TYPE_NUMBER && declared.scale) {
        int32_t places = MAX_OF((int32_t)column->value_stats.places, declared.scale);
        return (struct type){.kind = TYPE_NUMBER,
                             .precision = (int32_t)column->value_stats.whole_digits + places,
                             .scale = places};
    }
    if (is_open && inferred.kind != TYPE_UNKNOWN)
        return inferred;
    if (is_open && declared.kind == TYPE_TIMESTAMP)
        declared.scale = MICROSECOND_DIGITS;
    return type_widen(declared, inferred);
}

static int compare_appearance(const void *a, const void *b)
{
    const struct inferred_column *x = *(struct inferred_column *const *)a,
                                 *y = *(struct inferred_column *const *)b;
    if (x->first_address != y->first_address)
        return x->first_address < y->first_address ? -1 : 1;
    return (x->first_slot > y->first_slot) - (x->first_slot < y->first_slot);
}

void inference_columns(const struct schema_inference *inference, struct columns *out)
{
    struct inferred_column **sorted =
        (void *)memory_copy(inference->columns, inference->count * sizeof(void *));
    qsort(sorted, inference->count, sizeof(void *), compare_appearance);
    for (size_t i = 0; i < inference->count; i++) {
        struct column column = sorted[i]->column;
        column.type = final_type(sorted[i]);
        column.declared &= sorted[i]->declared_rows >= inference->declared_rows;
        columns_add(out, &column);
    }
    free(sorted);
}

void inference_forget_columns(struct schema_inference *inference)
{
    struct schema_inference kept = {.rule_seen = inference->rule_seen, .rule_missed = inference->rule_missed};
    inference->rule_seen = inference->rule_missed = NULL;
    inference_free(inference);
    *inference = kept;
}

void inference_free(struct schema_inference *inference)
{
    for (size_t i = 0; i < inference->count; i++) {
        free((char *)inference->columns[i]->column.name.data);
        free((char *)inference->columns[i]->column.type.avro);
        free(inference->columns[i]);
    }
    free(inference->columns);
    free(inference->rule_seen);
    free(inference->rule_missed);
    hash_map_free(&inference->index);
    *inference = (struct schema_inference){0};
}
