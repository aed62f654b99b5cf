#include "apply/failed.h"

#include <stdlib.h>
#include <unistd.h>

#include "apply/destination.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/stop.h"
#include "json/parse.h"
#include "json/write.h"

enum { RETRY_PASSES = 8 };

static void free_page(struct failed_page *page)
{
    strings_free(&page->ids);
    strings_free(&page->events);
    strings_free(&page->errors);
    *page = (struct failed_page){0};
}

/* Replaces a page with the one after it. An empty page is followed by the first, and follows the last. */
static bool next_page(struct target *target, struct failed_page *page, struct error *err)
{
    char *after_id = memory_string(page->ids.count ? page->ids.items[page->ids.count - 1] : "");
    free_page(page);
    bool ok = stop_check(err) && target->calls->read_failed(target, after_id, page, err);
    free(after_id);
    return ok;
}

static bool read_page(const struct failed_page *page, struct edits *edits, struct error *err)
{
    struct json_parser *parser = json_parser_new();
    struct arena arena = {0};
    struct buffer id = {0};
    bool ok = true;
    json_parser_allow_wrapping(parser, EVENT_WRAPPING);
    for (size_t i = 0; ok && i < page->ids.count; i++) {
        struct value event;
        arena_reset(&arena);
        id.size = 0;
        ok = text_from_hex(&id, bytes_of(page->ids.items[i])) && id.size == EDIT_ID_BYTES &&
             json_parse(parser, arena_copy(&arena, bytes_of(page->events.items[i])), &arena, &event, err) &&
             edits_add_failed(edits, bytes_of(page->events.items[i]), &event, id.data);
        if (!ok) {
            error_put(err, ERROR_STATE, "the row of snapcdc_failed with the id %s is unreadable",
                      page->ids.items[i]);
            error_put_hint(err, "mend or delete it");
        }
    }
    buffer_free(&id);
    arena_free(&arena);
    json_parser_free(parser);
    return ok;
}

static bool retry_page(struct target *target, const struct failed_page *page, struct edits *edits,
                       struct retry_counts *counts, struct error *err)
{
    bool ok = read_page(page, edits, err);
    edits_sort(edits);
    ok = ok && target->calls->commit(target, edits, (struct input_position){0}, err);
    for (size_t i = 0; ok && i < edits->count; i++)
        if (!edits->items[i].refusal)
            ++*(edits->items[i].op == OP_DELETED ? &counts->deleted : &counts->written);
    edits_clear(edits);
    return ok;
}

/* One refused row may be in the way of another, as with a unique column, so passes go on while any row gets
 * in. */
bool failed_retry(struct target *target, struct edits *edits, struct retry_counts *counts, struct error *err)
{
    struct failed_page page = {0};
    int64_t before = INT64_MAX;
    bool ok = target->calls->count_failed(target, &counts->left, err);
    for (int pass = 0; ok && counts->left && counts->left < before && pass < RETRY_PASSES; pass++) {
        before = counts->left;
        while (ok && (ok = next_page(target, &page, err)) && page.ids.count)
            ok = retry_page(target, &page, edits, counts, err);
        ok = ok && target->calls->count_failed(target, &counts->left, err);
    }
    free_page(&page);
    return ok;
}

static bool print_target(struct target *target, struct error *err)
{
    struct failed_page page = {0};
    struct buffer out = {0};
    bool ok = true;
    while (ok && (ok = next_page(target, &page, err)) && page.ids.count) {
        out.size = 0;
        for (size_t i = 0; i < page.ids.count; i++) {
            const char *event = page.events.items[i];
            if (!target->is_endpoint) {
                buffer_add_string(&out, "{\"table\":");
                json_write_text(&out, bytes_of(target->name));
            }
            buffer_add_string(&out, target->is_endpoint ? "{\"error\":" : ",\"error\":");
            json_write_text(&out, bytes_of(page.errors.items[i]));
            buffer_format(&out, ",%s\n", *event ? event + 1 : "}");
        }
        ok = file_write(STDOUT_FILENO, "standard output", buffer_bytes(&out), err);
    }
    free_page(&page);
    buffer_free(&out);
    return ok;
}

bool failed_print(const struct apply_options *options, struct error *err)
{
    struct destination *destination = NULL;
    struct strings names = {0};
    if (!destination_new(options, APPLY_READ, &destination, err))
        return false;
    bool ok =
        destination->calls->connect(destination, err) && destination->calls->list(destination, &names, err);
    if (ok && !names.count) {
        error_put(err, ERROR_USAGE, "nothing has been applied to a %s named %s", destination->noun,
                  destination->pattern);
        ok = error_hint(err, "give --to and --table as they were given to apply");
    }
    for (size_t i = 0; ok && i < names.count; i++) {
        struct target *target = NULL;
        ok = destination->calls->open(destination, names.items[i], &target, err) && print_target(target, err);
        if (target)
            target->calls->close(target);
    }
    strings_free(&names);
    destination->calls->close(destination);
    return ok;
}
