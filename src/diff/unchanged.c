#include "diff/unchanged.h"

#include "base/stop.h"

static bool each_fingerprint(const struct stored_fingerprints *stored, fingerprint_visitor *visit,
                             void *context, struct error *err)
{
    struct reference *reference = ((const struct unchanged *)stored)->reference;
    struct cursor *cursor;
    const struct entry *entry;
    if (!reference->open(reference, &cursor, err))
        return false;
    bool ok = cursor->seek(cursor, range_in_scope(SCOPE_NONE, 0, UINT64_MAX), err);
    while (ok && (ok = cursor->next(cursor, &entry, err)) && entry)
        ok = visit(context, entry->at.key, entry->fingerprint, err) && stop_check(err);
    cursor->close(cursor);
    return ok;
}

bool unchanged_begin(struct unchanged *unchanged, struct source *source, struct error *err)
{
    if (!source->pushdown)
        return true;
    unchanged->source = source;
    unchanged->stored.each = each_fingerprint;
    return source->pushdown->begin(source->pushdown, unchanged->reference ? &unchanged->stored : NULL, err);
}

void unchanged_end(struct unchanged *unchanged, const struct source *source)
{
    if (source->pushdown && unchanged->reference)
        unchanged->rows = source->pushdown->unchanged_rows;
}
