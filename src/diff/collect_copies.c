/* --key-from content. Every row is collected as the first copy of its content, since only sorting brings
 * equal rows together. The second and later ones then get another item, with a key of their own. */
#include "diff/collect_internal.h"

#include "base/stop.h"
#include "diff/sorter.h"
#include "row/content_key.h"

static bool add_copy(struct bin_set *copies, const struct item *item, uint64_t copy, struct buffer *key,
                     struct error *err)
{
    struct row_ref where = {
        .address = item->address, .span = {NULL, item->span_bytes}, .window = item_window(item)};
    if (item_carried(item).size)
        where.span = item_carried(item);
    key->size = 0;
    content_key_add_copy(key, item_position(item).key, copy);
    return bin_set_add(copies, ITEM_ROW, position_of(buffer_bytes(key)), item_extra(item), where, err);
}

static bool check_names(const struct collector *collector, struct error *err)
{
    for (size_t i = 0; i < content_key_names.count; i++) {
        struct bytes name = bytes_of(content_key_names.items[i]);
        if (!inference_find(&collector->inference, name))
            continue;
        error_put(err, ERROR_USAGE, "the input has a column %s, which --key-from content needs for its key",
                  name.data);
        return error_hint(err, "pass --rename %s=NAME, or --drop %s", name.data, name.data);
    }
    return true;
}

bool collector_number_copies(struct collector *collector, struct error *err)
{
    if (!collector->pipeline->rules.key_from_content)
        return true;
    struct sorter *sorter = sorter_new(collector->bin_sets, collector->thread_count,
                                       collector->pipeline->workspace.dir, collector_sort_bytes(collector));
    struct buffer key = {0};
    const struct item *item;
    bool repeats = false, ok = check_names(collector, err);
    sorter_seek(sorter, 0, BIN_COUNT - 1);
    for (uint64_t copy = 1; ok && (ok = sorter_next(sorter, &item, &repeats, err)) && item;
         copy = repeats ? copy + 1 : 1)
        ok = stop_check(err) && (copy == 1 || item_kind(item) != ITEM_ROW ||
                                 add_copy(&collector->copies, item, copy, &key, err));
    collector->bin_sets[collector->thread_count] = &collector->copies;
    sorter_free(sorter);
    buffer_free(&key);
    return ok;
}
