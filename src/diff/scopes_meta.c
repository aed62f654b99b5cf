#include "diff/scopes_meta.h"

#include "json/required.h"

enum { ABANDONED_KEPT = 100 };

void scopes_meta_free(struct scopes_meta *scopes)
{
    json_decref(scopes->abandoned);
    json_decref(scopes->holds);
    *scopes = (struct scopes_meta){0};
}

struct scopes_meta scopes_meta_copy(const struct scopes_meta *scopes)
{
    json_incref(scopes->abandoned);
    json_incref(scopes->holds);
    return *scopes;
}

json_t *scopes_meta_to_json(const struct scopes_meta *scopes)
{
    if (!scopes->is_used)
        return NULL;
    return json_pack("{ss sI sb sI sO* sb sO* sI}", "reset", reset_names[scopes->reset], "reset_seq",
                     (json_int_t)scopes->reset_seq, "forgets_spared", scopes->forgets_spared, "untimed_seq",
                     (json_int_t)scopes->untimed_seq, "abandoned", scopes->abandoned, "must_sweep",
                     scopes->must_sweep, "holds", scopes->holds, "last_hold",
                     (json_int_t)scopes->last_hold_id);
}

bool scopes_meta_from_json(const json_t *json, struct scopes_meta *out, struct error *err)
{
    struct required required = {0};

    *out = (struct scopes_meta){0};
    if (!json)
        return true;
    struct scopes_meta read = {.is_used = true,
                               .reset = (enum reset)required_choice(&required, json, "reset", reset_names),
                               .reset_seq = required_count(&required, json, "reset_seq"),
                               .forgets_spared = json_is_true(json_object_get(json, "forgets_spared")),
                               .untimed_seq = required_count(&required, json, "untimed_seq"),
                               .abandoned = json_object_get(json, "abandoned"),
                               .must_sweep = json_is_true(json_object_get(json, "must_sweep")),
                               .holds = json_object_get(json, "holds"),
                               .last_hold_id = required_count(&required, json, "last_hold")};
    if (!required_check(&required, ERROR_DAMAGED, err))
        return error_wrap(err, "the state's record of its scopes is not whole");
    *out = scopes_meta_copy(&read);
    return true;
}

void scopes_meta_drop_holds(struct scopes_meta *scopes)
{
    json_decref(scopes->holds);
    scopes->holds = NULL;
}

void scopes_meta_abandon(struct scopes_meta *scopes, uint64_t seq)
{
    json_t *seqs = json_array();
    json_array_extend(seqs, scopes->abandoned);
    json_array_append_new(seqs, json_integer((json_int_t)seq));
    if (json_array_size(seqs) > ABANDONED_KEPT)
        json_array_remove(seqs, 0);
    json_decref(scopes->abandoned);
    scopes->abandoned = seqs;
}

static uint64_t abandoned_at(const struct scopes_meta *scopes, size_t index)
{
    return (uint64_t)json_integer_value(json_array_get(scopes->abandoned, index));
}

bool scopes_meta_was_abandoned(const struct scopes_meta *scopes, uint64_t seq)
{
    for (size_t i = 0; i < json_array_size(scopes->abandoned); i++)
        if (abandoned_at(scopes, i) == seq)
            return true;
    return false;
}

bool scopes_meta_is_exact(const struct scopes_meta *scopes, uint64_t seq)
{
    size_t count = json_array_size(scopes->abandoned);
    /* A sweep removes the records before the entries. */
    if (!seq)
        return !count;
    return !scopes_meta_was_abandoned(scopes, seq) &&
           (count < ABANDONED_KEPT || seq > abandoned_at(scopes, 0));
}
