#include "diff/unchanged.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/stop.h"

enum { TABLE_MEMORY_PERCENT = 80 };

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

/* Whether a row that is known to be identical needs nothing but to be counted. */
static bool identical_rows_only_count(const struct pipeline *pipeline)
{
    return pipeline->rules.key.count && !pipeline->rules.scope.count && !pipeline->rules.window &&
           !pipeline->rules.key_from_content && !pipeline->rules.watermark &&
           !rules_have_masks(&pipeline->rules) && !(pipeline->policy.emit & 1U << OP_IDENTICAL);
}

/* Takes the seed from the stream's basis, if that is still good. */
static void read_basis(struct unchanged *unchanged, const struct stream_meta *meta, size_t rule_count)
{
    struct buffer basis = {0};
    if (text_from_hex(&basis, bytes_of(meta->fingerprint_basis)) &&
        basis.size == sizeof unchanged->seed + meta->columns.count) {
        memcpy(unchanged->seed, basis.data, sizeof unchanged->seed);
        unchanged->basis = memory_string(meta->fingerprint_basis);
        missing_traits_init(&unchanged->missing, &meta->columns,
                            bytes_from(buffer_bytes(&basis), sizeof unchanged->seed), rule_count);
    }
    buffer_free(&basis);
}

void unchanged_open(struct unchanged *unchanged, const struct pipeline *pipeline,
                    const struct stream_meta *meta, struct reference *reference, size_t rule_count)
{
    *unchanged = (struct unchanged){.stored = {.memory_bytes = pipeline->workspace.memory_bytes / 4 * 3,
                                               .keys = meta->state.count,
                                               .note = json_incref(meta->source_note),
                                               .each = each_fingerprint},
                                    .state = meta->state,
                                    .seq = meta->seq};
    if (!identical_rows_only_count(pipeline))
        return;
    json_t *settings = rules_to_json(&pipeline->rules);
    if (json_equal(settings, meta->settings) && stream_meta_reset_for(meta, pipeline) == RESET_NONE)
        unchanged->reference = reference;

    /* Rows that name their snapshot are never the same twice. */
    if (pipeline->decoding_options && !pipeline->input.hidden.count) {
        struct buffer options = {0};
        digest_random(unchanged->seed, sizeof unchanged->seed);
        if (unchanged->reference)
            read_basis(unchanged, meta, rule_count);
        json_doc_write(&options, json_incref(settings));
        buffer_format(&options, "%d%s", pipeline->rules.key_in_row, pipeline->decoding_options);
        unchanged->key = fingerprint_key_new((struct bytes){unchanged->seed, sizeof unchanged->seed},
                                             buffer_bytes(&options));
        buffer_free(&options);
    }
    if (unchanged->basis)
        unchanged->table_bytes = fingerprint_table_bytes(meta->state.count, pipeline->workspace.memory_bytes /
                                                                                100 * TABLE_MEMORY_PERCENT);
    json_decref(settings);
}

void unchanged_close(struct unchanged *unchanged)
{
    json_decref((json_t *)unchanged->stored.note);
    free(unchanged->key);
    free(unchanged->basis);
    missing_traits_free(&unchanged->missing);
    fingerprint_table_free(&unchanged->table);
}

bool unchanged_begin(struct unchanged *unchanged, struct source *source, struct error *err)
{
    if (source->pushdown) {
        unchanged->source = source;
        free(unchanged->key);
        unchanged->key = NULL;
        return source->pushdown->begin(source->pushdown, unchanged->reference ? &unchanged->stored : NULL,
                                       err);
    }
    if (unchanged->table.size || !unchanged->table_bytes)
        return fingerprint_table_resume(&unchanged->table, err);
    return fingerprint_table_load_sample(&unchanged->table, unchanged->reference, unchanged->stored.keys,
                                         unchanged->table_bytes, err);
}

void unchanged_end(struct unchanged *unchanged, uint64_t skipped)
{
    unchanged->rows =
        unchanged->source && unchanged->reference ? unchanged->source->pushdown->unchanged_rows : skipped;
}

void unchanged_disable(struct unchanged *unchanged)
{
    unchanged->reference = NULL;
    unchanged->rows = unchanged->table_bytes = 0;
    fingerprint_table_free(&unchanged->table);
}

bool unchanged_seal(struct unchanged *unchanged, struct error *err)
{
    if (!unchanged->rows)
        unchanged_disable(unchanged);
    if (!unchanged->table.size)
        return true;
    if (!fingerprint_table_resume(&unchanged->table, err))
        return false;
    fingerprint_table_seal(&unchanged->table,
                           unchanged->stored.keys - MIN_OF(unchanged->stored.keys, unchanged->rows));
    return true;
}

bool unchanged_is_current(const struct unchanged *unchanged, const struct stream_meta *meta)
{
    return meta->seq == unchanged->seq && meta->state.count == unchanged->state.count &&
           meta->state.checksum == unchanged->state.checksum;
}

uint64_t unchanged_last_refreshed_digest(const struct unchanged *unchanged)
{
    uint64_t keys = unchanged->stored.keys;
    bool is_respelt = unchanged->key && unchanged->basis && keys >= SAMPLED_MIN_KEYS &&
                      unchanged->rows < keys / SAMPLE_SHARE / 2;
    return is_respelt ? UINT64_MAX / SAMPLE_SHARE : UINT64_MAX;
}

char *unchanged_next_basis(const struct unchanged *unchanged, struct bytes traits)
{
    struct buffer hex = {0};
    if (!unchanged->key || missing_traits_any(&unchanged->missing))
        return NULL;
    text_add_hex(&hex, (struct bytes){unchanged->seed, sizeof unchanged->seed});
    text_add_hex(&hex, traits);
    return buffer_string(&hex);
}
