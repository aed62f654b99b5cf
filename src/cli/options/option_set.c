#include "cli/options/option_set.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"
#include "row/calendar.h"
#include "row/convert.h"
#include "row/name.h"

struct unit {
    const char *name;
    int64_t factor;
};

static const struct unit durations[] = {{"ms", 1},      {"s", 1000},     {"m", 60000},
                                        {"h", 3600000}, {"d", 86400000}, {0}};

static const struct unit sizes[] = {{"KiB", 1L << 10},  {"Ki", 1L << 10},
                                    {"K", 1L << 10},    {"KB", 1000},
                                    {"B", 1},           {"MiB", 1L << 20},
                                    {"Mi", 1L << 20},   {"M", 1L << 20},
                                    {"MB", 1000000},    {"GiB", 1L << 30},
                                    {"Gi", 1L << 30},   {"G", 1L << 30},
                                    {"GB", 1000000000}, {0}};

/* Takes digits, perhaps with a fraction, from the front. */
static bool take_amount(struct bytes *text, double *amount)
{
    char digits[24] = "", *end;
    size_t size = 0;
    for (; size < MIN_OF(text->size, sizeof digits - 1) && strchr("0123456789.", text->data[size]); size++)
        digits[size] = text->data[size];
    *amount = strtod(digits, &end);
    *text = text_trim(bytes_from(*text, size));
    return size && !*end;
}

static bool read_quantity(struct bytes text, const struct unit *units, int64_t *out)
{
    double amount;
    if (!take_amount(&text, &amount))
        return false;
    for (; units->name; units++) {
        double product = amount * (double)units->factor;
        if (text_equal_caseless(text, bytes_of(units->name)) && product < 1e17) {
            *out = (int64_t)(product + 0.5);
            return true;
        }
    }
    return false;
}

bool option_set_read_limit(struct bytes text, double *amount, bool *is_percent)
{
    if (!take_amount(&text, amount))
        return false;
    *is_percent = bytes_equal(text, BYTES("%"));
    return *is_percent || (!text.size && *amount < 1e18 && *amount == (double)(int64_t)*amount);
}

static bool read_choice(const char *words, struct bytes text, int64_t *out)
{
    for (*out = 0;; ++*out) {
        struct bytes word = {words, strcspn(words, "|")};
        if (text_equal_caseless(word, text))
            return true;
        if (!words[word.size])
            return false;
        words += word.size + 1;
    }
}

static bool read_flag(struct bytes text, int64_t *out)
{
    bool known = read_choice("false|true|no|yes|off|on|0|1", text, out);
    *out %= 2;
    return known;
}

/* A date is its midnight, and a time with no zone is UTC. */
static bool read_time(struct bytes text, int64_t *out)
{
    struct arena arena = {0};
    struct buffer full = {0};
    struct error unused;
    buffer_format(&full, "%.*s%s", BYTES_ARGS(text), text.size == strlen("2026-03-01") ? "T00:00:00Z" : "");
    struct value value = value_of(VALUE_TEXT, buffer_bytes(&full));
    bool ok = text.size &&
              convert_value(&value, TYPE_TIMESTAMP, &(struct convert_options){0}, NULL, &arena, &unused) &&
              value.kind == VALUE_TEXT;
    if (ok) {
        struct bytes canonical = value_bytes(&value);
        const char *point = memchr(canonical.data, '.', canonical.size);
        canonical.size -= canonical.data[canonical.size - 1] == 'Z';
        if (point) {
            canonical.size = MIN_OF(canonical.size, (size_t)(point - canonical.data) + strlen(".123"));
            while (canonical.data[canonical.size - 1] == '0')
                canonical.size--;
            canonical.size -= canonical.data[canonical.size - 1] == '.';
        }
        ok = calendar_number((struct type){.kind = TYPE_LOCAL_TIMESTAMP, .scale = 3}, canonical, out);
    }
    buffer_free(&full);
    arena_free(&arena);
    return ok;
}

/* Returns what was expected instead, or NULL. */
static const char *check_value(const struct option_spec *spec, struct bytes text, int64_t *number)
{
    double amount;
    bool is_percent;
    switch (spec->takes) {
    case TAKES_FLAG:
        return read_flag(text, number) ? NULL : "true or false";
    case TAKES_CHOICE:
        return read_choice(spec->value, text, number) ? NULL : spec->value;
    case TAKES_COUNT:
        return text_to_int64(text, number) && *number >= 0 ? NULL : "a whole number, 0 or more";
    case TAKES_DURATION:
        return read_quantity(text, durations, number) ? NULL : "a duration with a unit: ms, s, m, h or d";
    case TAKES_SIZE:
        return read_quantity(text, sizes, number) ? NULL : "a size with a unit, such as 512MiB or 2GiB";
    case TAKES_TIME:
        return read_time(text, number) ? NULL : "a time such as 2026-03-01 or 2026-03-01T06:00:00Z";
    case TAKES_LIMIT:
        return option_set_read_limit(text, &amount, &is_percent)
                   ? NULL
                   : "a count or a percentage, such as 500 or 5%";
    default:
        return NULL;
    }
}

static bool add_secret(struct strings *values, struct bytes text, struct error *err)
{
    struct bytes path = text, prefix;
    if (!bytes_take(&path, strlen("file:"), &prefix) || !bytes_equal(prefix, BYTES("file:"))) {
        strings_add(values, text);
        return true;
    }
    struct buffer content = {0};
    char *name = memory_copy(path.data, path.size);
    bool ok = file_load(name, 64 * KIB, &content, err);
    if (ok)
        strings_add(values, text_trim(buffer_bytes(&content)));
    buffer_free(&content);
    free(name);
    return ok;
}

/* A comma in a date's format, as in `day=date:%b %d, %Y`, does not end the item unless COL= follows it. */
static void add_types(struct bytes text, struct strings *out)
{
    struct buffer escaped = {0};
    bool in_format = false;
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == ',' && in_format && text.data[i - 1] != '\\') {
            struct bytes rest = bytes_from(text, i + 1);
            const char *comma = memchr(rest.data, ',', rest.size);
            rest.size = comma ? (size_t)(comma - rest.data) : rest.size;
            in_format = rest.size && !memchr(rest.data, '=', rest.size);
            buffer_add_string(&escaped, in_format ? "\\" : "");
        }
        in_format |= text_starts_with(bytes_from(text, i), BYTES("=date:")) ||
                     text_starts_with(bytes_from(text, i), BYTES("=timestamp:"));
        buffer_add_char(&escaped, text.data[i]);
    }
    name_split_list(buffer_bytes(&escaped), out);
    buffer_free(&escaped);
}

bool option_set_set(struct option_set *set, enum option option, struct bytes text, struct error *err)
{
    const struct option_spec *spec = &option_specs[option];
    struct setting *setting = &set->settings[option];
    const char *expected = check_value(spec, text, &setting->number);
    if (expected)
        return error_set(err, ERROR_USAGE, "--%s takes %s, not '%.*s'", spec->name, expected,
                         BYTES_ARGS(text));
    if (spec->takes == TAKES_PROPERTY && !memchr(text.data, '=', text.size))
        return error_set(err, ERROR_USAGE, "--%s is written %s", spec->name, spec->value);
    if (spec->takes != TAKES_LIST && spec->takes != TAKES_REPEATED && spec->takes != TAKES_PROPERTY &&
        spec->takes != TAKES_SECRETS)
        strings_free(&setting->values);
    setting->given = true;
    if (spec->takes == TAKES_SECRET || spec->takes == TAKES_SECRETS)
        return add_secret(&setting->values, text, err);
    if (option == OPTION_TYPE)
        add_types(text, &setting->values);
    else if (spec->takes == TAKES_LIST)
        name_split_list(text, &setting->values);
    else
        strings_add(&setting->values, text);
    return true;
}

void option_set_free(struct option_set *set)
{
    for (size_t i = 0; i < OPTION_COUNT; i++)
        strings_free(&set->settings[i].values);
}

/* Appends the nearest options' names, at most three, and none if all are far. */
static void add_nearest(struct bytes name, unsigned commands, struct buffer *out)
{
    size_t least = MAX_OF(name.size / 3, 2), count = 0;
    for (const struct option_spec *spec = option_specs; spec < option_specs + OPTION_COUNT; spec++) {
        struct bytes known = bytes_of(spec->name);
        bool is_part = name.size > 3 && memmem(known.data, known.size, name.data, name.size);
        size_t distance = MIN_OF(text_distance(name, known), is_part ? 2 : SIZE_MAX);
        if (!(spec->commands & commands) || distance > least)
            continue;
        if (distance < least)
            out->size = count = 0;
        least = distance;
        if (count++ < 3)
            buffer_format(out, "%s--%s", out->size ? " or " : "", spec->name);
    }
}

bool option_set_find_option(struct bytes name, unsigned commands, enum option *out, struct error *err)
{
    name = text_clip(name, 60);
    for (enum option option = 0; option < OPTION_COUNT; option++) {
        if (bytes_equal(bytes_of(option_specs[option].name), name)) {
            *out = option;
            return true;
        }
    }
    struct buffer nearest = {0};
    add_nearest(name, commands, &nearest);
    error_set(err, ERROR_USAGE, "unknown option --%.*s", BYTES_ARGS(name));
    if (nearest.size)
        error_hint(err, "the nearest is %s", buffer_string(&nearest));
    else
        error_hint(err, "a command's --help lists its options");
    buffer_free(&nearest);
    return false;
}
