#include "row/census.h"

#include <stdlib.h>

#include "base/memory.h"

enum { INT64_SURE_DIGITS = 18, MICROSECOND_DIGITS = 6, NANOSECOND_DIGITS = 9 };

struct census_column *census_find(const struct census *census, struct bytes name)
{
    const json_t *found = json_object_getn(census->index, name.data, name.size);
    return found ? census->columns[json_integer_value(found)] : NULL;
}

struct census_column *census_note(struct census *census, const struct column *column, uint64_t address,
                                  size_t slot)
{
    struct census_column *found = census_find(census, column->name);
    if (!found) {
        found = memory_new(1, sizeof *found);
        found->column.name =
            (struct bytes){memory_copy(column->name.data, column->name.size), column->name.size};
        found->first_address = UINT64_MAX;
        census->index = census->index ? census->index : json_object();
        json_object_setn_new_nocheck(census->index, column->name.data, column->name.size,
                                     json_integer((json_int_t)census->count));
        census->columns = memory_grow(census->columns, &census->capacity, census->count + 1, sizeof(void *));
        census->columns[census->count++] = found;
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

void census_see_number(struct sightings *sightings, struct bytes number)
{
    const char *point = memchr(number.data, '.', number.size);
    uint32_t before = (uint32_t)(point ? (size_t)(point - number.data) : number.size);
    uint32_t whole = before - (number.data[0] == '-');
    int64_t unused;
    sightings->whole_digits = MAX_OF(sightings->whole_digits, whole);
    if (point)
        sightings->places = MAX_OF(sightings->places, (uint32_t)number.size - before - 1);
    else if (whole > INT64_SURE_DIGITS && !text_to_int64(number, &unused))
        sightings->past_int64 = true;
}

void census_see_timestamp(struct sightings *sightings, struct bytes text)
{
    sightings->timestamps = true;
    /* Text such as "infinity" says nothing of the unit. */
    const char *point =
        text.size && text.data[text.size - 1] == 'Z' ? memchr(text.data, '.', text.size) : NULL;
    if (point)
        sightings->second_digits =
            MAX_OF(sightings->second_digits, (uint32_t)(text.data + text.size - point) - 2);
}

void census_merge(struct census *into, const struct census *from, size_t rule_count)
{
    for (size_t i = 0; i < from->count; i++) {
        const struct census_column *theirs = from->columns[i];
        struct census_column *ours =
            census_note(into, &theirs->column, theirs->first_address, theirs->first_slot);
        struct sightings *a = &ours->sightings, b = theirs->sightings;
        *a = (struct sightings){a->kinds | b.kinds,
                                MAX_OF(a->whole_digits, b.whole_digits),
                                MAX_OF(a->places, b.places),
                                a->past_int64 || b.past_int64,
                                a->timestamps || b.timestamps,
                                MAX_OF(a->second_digits, b.second_digits)};
        ours->declared_rows += theirs->declared_rows;
    }
    into->declared_rows += from->declared_rows;
    if (!into->rule_seen)
        into->rule_seen = memory_new(rule_count, sizeof *into->rule_seen);
    for (size_t i = 0; from->rule_seen && i < rule_count; i++)
        into->rule_seen[i] |= from->rule_seen[i];
}

static struct type sighted_type(const struct sightings *seen)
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

bool census_is_open(struct type type)
{
    return type.kind == TYPE_UNKNOWN || (type.kind == TYPE_NUMBER && !type.precision) ||
           (type.kind == TYPE_TIMESTAMP && !type.scale);
}

static struct type final_type(const struct census_column *column)
{
    struct type declared = column->column.type, sighted = sighted_type(&column->sightings);
    bool is_open = census_is_open(declared);
    if (is_open && sighted.kind != TYPE_UNKNOWN)
        return sighted;
    if (is_open && declared.kind == TYPE_TIMESTAMP)
        declared.scale = MICROSECOND_DIGITS;
    return type_widen(declared, sighted);
}

static int compare_appearance(const void *a, const void *b)
{
    const struct census_column *x = *(struct census_column *const *)a, *y = *(struct census_column *const *)b;
    if (x->first_address != y->first_address)
        return x->first_address < y->first_address ? -1 : 1;
    return (x->first_slot > y->first_slot) - (x->first_slot < y->first_slot);
}

void census_columns(const struct census *census, struct columns *out)
{
    struct census_column **sorted = (void *)memory_copy(census->columns, census->count * sizeof(void *));
    qsort(sorted, census->count, sizeof(void *), compare_appearance);
    for (size_t i = 0; i < census->count; i++) {
        struct column column = sorted[i]->column;
        column.type = final_type(sorted[i]);
        column.declared &= sorted[i]->declared_rows >= census->declared_rows;
        columns_add(out, &column);
    }
    free(sorted);
}

void census_free(struct census *census)
{
    for (size_t i = 0; i < census->count; i++) {
        free((char *)census->columns[i]->column.name.data);
        free((char *)census->columns[i]->column.type.avro);
        free(census->columns[i]);
    }
    free(census->columns);
    free(census->rule_seen);
    json_decref(census->index);
    *census = (struct census){0};
}
