/* Which scope each row is in, and which scopes a snapshot covers. */
#include "diff/collect_internal.h"

#include "base/memory.h"
#include "diff/scope_record.h"
#include "row/covers.h"

/* It sorts before every key, since those are JSON objects. */
#define SCOPE_ITEM_KEY BYTES("\3")

static bool add_scope_item(struct collect_thread *thread, uint64_t scope, struct bytes name,
                           struct error *err)
{
    return bin_set_add(&thread->bin_set, ITEM_SCOPE, (struct position){scope, 0, SCOPE_ITEM_KEY}, name,
                       (struct row_ref){0}, err);
}

bool collector_cover(struct collector *collector, const char *covers, struct error *err)
{
    struct bytes name;
    if (!covers_compile(&collector->compiled, covers, err))
        return false;
    struct row_encoder *encoder = row_encoder_new(&collector->compiled, NULL);
    bool ok = row_encoder_covered_scope(encoder, &name, err) || error_wrap(err, "the scope that it covers");
    if (ok)
        buffer_set(&collector->covered, name);
    row_encoder_free(encoder);
    return ok;
}

bool collector_add_covered(struct collector *collector, struct error *err)
{
    struct bytes name = buffer_bytes(&collector->covered);
    return !name.size || add_scope_item(collector->threads[0], scope_id(name), name, err);
}

bool collect_check_scope(const struct collector *collector, const struct encoded_row *encoded,
                         struct error *err)
{
    struct bytes covered = buffer_bytes(&collector->covered), own = encoded->scope;
    if (!covered.size || !own.size || bytes_equal(own, covered))
        return true;
    error_put(err, ERROR_INPUT, "the row is of scope %.*s, but the snapshot covers %.*s",
              BYTES_ARGS(text_clip(own, 200)), BYTES_ARGS(text_clip(covered, 200)));
    return error_hint(err, "check --covers");
}

uint64_t collect_scope_id(struct collect_thread *thread, struct bytes name)
{
    if (!name.size)
        return SCOPE_NONE;
    if (!bytes_equal(name, buffer_bytes(&thread->scopes.last_name))) {
        buffer_set(&thread->scopes.last_name, name);
        thread->scopes.last_id = scope_id(name);
    }
    return thread->scopes.last_id;
}

bool collect_scope(struct collect_thread *thread, struct bytes name, uint64_t *scope, struct error *err)
{
    *scope = collect_scope_id(thread, name);
    uint64_t *added = &thread->scopes.added[*scope % COUNT_OF(thread->scopes.added)];
    if (!name.size || *added == *scope || thread->collector->covered.size || thread->collector->tap.take_rows)
        return true;
    *added = *scope;
    return add_scope_item(thread, *scope, name, err);
}
