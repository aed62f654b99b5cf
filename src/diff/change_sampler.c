#include "diff/change_sampler.h"

#include "base/hints.h"

enum { FIRST_OFFERS = 16, LATER_OFFERS_APART = 512, MANY_NEEDED = 5 };

/* Damage is left for the merge to find. */
void change_sampler_begin(struct change_sampler *sampler, struct reference *store, unsigned ops)
{
    struct error ignored;
    sampler->ops = ops;
    if (store && !store->open(store, &sampler->cursor, &ignored))
        sampler->cursor = NULL;
}

void change_sampler_end(struct change_sampler *sampler)
{
    if (sampler->cursor)
        sampler->cursor->close(sampler->cursor);
    sampler->cursor = NULL;
}

OUT_OF_LINE static enum op look_up(struct cursor *cursor, struct position at, struct bytes hash)
{
    struct error ignored;
    const struct entry *entry;
    if (!cursor->seek(cursor, range_in_scope(at.scope, at.digest, at.digest), &ignored) ||
        !cursor->next(cursor, &entry, &ignored) || !entry)
        return OP_NEW;
    return bytes_equal(entry->hash, hash) ? OP_IDENTICAL : OP_CHANGED;
}

bool change_sampler_expects_many(struct change_sampler *sampler, struct position at, struct bytes hash)
{
    if (sampler->cursor && (++sampler->offers <= FIRST_OFFERS || sampler->offers % LATER_OFFERS_APART == 0))
        sampler->needed = (uint16_t)((unsigned)sampler->needed << 1 |
                                     (sampler->ops >> look_up(sampler->cursor, at, hash) & 1));
    return __builtin_popcount(sampler->needed) >= MANY_NEEDED;
}
