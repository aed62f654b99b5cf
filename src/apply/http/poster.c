/* A transfer takes a range of the events, and keeps it until it has a final answer. So while the endpoint
 * fails, no more than --concurrency bodies are tried. A refused range is put back as two halves. */
#include "apply/http/poster.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "apply/http/request.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/stop.h"

enum {
    FIRST_PAUSE_MS = 100,
    LONGEST_PAUSE_MS = 30000,
    LONGEST_LIMITED_PAUSE_MS = 2000,
    WARN_EVERY_MS = 60000
};

struct range {
    size_t start, count;
};

struct transfer {
    struct request request;
    struct range range; /* empty while it is idle */
    size_t id_slot;
    bool has_id, in_flight;
    int64_t pause_ms, not_before_ms;
};

struct poster {
    const struct endpoint *endpoint;
    struct request_ids *ids;
    CURLM *multi;
    struct transfer *transfers;
    size_t transfer_count;
    double next_start_ms;     /* by --rate and Retry-After */
    int64_t failing_since_ms; /* with no final answer since; -1 if nothing has failed */
    int64_t warn_after_ms;

    /* The batch. */
    struct edits *edits;
    size_t *events; /* indexes of the edits to send */
    size_t event_count, event_capacity;
    size_t taken, settled; /* of the events */
    struct range *halves;
    size_t half_count, half_capacity;
};

struct poster *poster_new(const struct endpoint *endpoint, struct request_ids *ids)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
    size_t count = endpoint->options->endpoint.concurrency;
    struct poster *poster = memory_new(1, sizeof *poster);
    *poster = (struct poster){.endpoint = endpoint,
                              .ids = ids,
                              .multi = memory_checked(curl_multi_init()),
                              .transfers = memory_new(count, sizeof *poster->transfers),
                              .transfer_count = count,
                              .failing_since_ms = -1};
    curl_multi_setopt(poster->multi, CURLMOPT_MAXCONNECTS, (long)count);
    for (size_t i = 0; i < count; i++)
        request_init(endpoint, &poster->transfers[i].request);
    return poster;
}

void poster_free(struct poster *poster)
{
    if (!poster)
        return;
    for (size_t i = 0; i < poster->transfer_count; i++) {
        if (poster->transfers[i].in_flight)
            curl_multi_remove_handle(poster->multi, poster->transfers[i].request.curl);
        request_free(&poster->transfers[i].request);
    }
    curl_multi_cleanup(poster->multi);
    free(poster->transfers);
    free(poster->events);
    free(poster->halves);
    free(poster);
    curl_global_cleanup();
}

static struct edit *edit_at(const struct poster *poster, size_t event)
{
    return &poster->edits->items[poster->events[event]];
}

/* Gives an idle transfer the next range and its body, if there is one. */
static void take_range(struct poster *poster, struct transfer *transfer)
{
    struct range range = {poster->taken, MIN_OF(poster->event_count - poster->taken,
                                                poster->endpoint->options->endpoint.batch_size)};
    if (poster->half_count)
        range = poster->halves[--poster->half_count];
    else
        poster->taken += range.count;
    transfer->range = range;
    transfer->pause_ms = transfer->not_before_ms = 0;
    struct buffer *body = &transfer->request.body;
    body->size = 0;
    for (size_t i = 0; i < range.count; i++) {
        buffer_add_char(body, i ? ',' : '[');
        buffer_add_bytes(body, edit_at(poster, range.start + i)->json);
    }
    buffer_add_char(body, ']');
}

static bool start(struct poster *poster, struct transfer *transfer, int64_t now_ms, struct error *err)
{
    if (!transfer->has_id &&
        !request_ids_take(poster->ids, buffer_bytes(&transfer->request.body), &transfer->id_slot, err))
        return false;
    transfer->has_id = transfer->in_flight = true;
    request_prepare(&transfer->request,
                    (struct bytes){poster->ids->slots[transfer->id_slot].id, REQUEST_ID_BYTES});

    /* The clock counts whole milliseconds, so a start that is less late than that is on time. */
    poster->next_start_ms = fmax(poster->next_start_ms, (double)(now_ms - 1)) + poster->endpoint->interval_ms;
    CURLMcode code = curl_multi_add_handle(poster->multi, transfer->request.curl);
    return code == CURLM_OK || error_set(err, ERROR_SYSTEM, "libcurl: %s", curl_multi_strerror(code));
}

/* Starts the transfers that are due, earliest events first, and shortens *wait_ms to when the next one is. */
static bool start_due(struct poster *poster, int64_t *wait_ms, struct error *err)
{
    for (;;) {
        int64_t now_ms = clock_steady_ms();
        struct transfer *first = NULL;
        for (struct transfer *transfer = poster->transfers;
             transfer < poster->transfers + poster->transfer_count; transfer++) {
            if (!transfer->range.count)
                take_range(poster, transfer);
            if (!transfer->range.count || transfer->in_flight)
                continue;
            int64_t due_ms = MAX_OF(transfer->not_before_ms, (int64_t)ceil(poster->next_start_ms));
            if (due_ms > now_ms)
                *wait_ms = MIN_OF(*wait_ms, due_ms - now_ms);
            else if (!first || transfer->range.start < first->range.start)
                first = transfer;
        }
        if (!first)
            return true;
        if (!start(poster, first, now_ms, err))
            return false;
    }
}

/* `refusal` is NULL if the range was accepted. */
static void settle(struct poster *poster, struct transfer *transfer, const char *refusal)
{
    struct range range = transfer->range;
    transfer->range.count = 0;
    poster->failing_since_ms = -1;
    if (refusal && range.count > 1) {
        size_t half = range.count / 2;
        poster->halves =
            memory_grow(poster->halves, &poster->half_capacity, poster->half_count + 2, sizeof range);
        poster->halves[poster->half_count++] = (struct range){range.start + half, range.count - half};
        poster->halves[poster->half_count++] = (struct range){range.start, half};
        return;
    }
    if (refusal)
        edit_at(poster, range.start)->refusal = arena_copy(&poster->edits->arena, bytes_of(refusal)).data;
    poster->settled += range.count;
}

/* Sets the time of the next try. False if there is to be none, and *err then keeps its reason. */
static bool postpone(struct poster *poster, struct transfer *transfer, struct error *err)
{
    const struct apply_options *options = poster->endpoint->options;
    int64_t now_ms = clock_steady_ms(), asked_ms = request_retry_after_ms(&transfer->request);
    bool is_limited = options->retry_limit_ms >= 0;
    if (poster->failing_since_ms < 0)
        poster->failing_since_ms = now_ms;
    if (err->kind == ERROR_USAGE || (is_limited && err->kind != ERROR_RETRY))
        return false;
    if (is_limited && asked_ms > options->endpoint.retry_after_limit_ms)
        return error_hint(err,
                          "nothing is lost: it asks for a pause of %" PRId64
                          " s; run the command again after that, or raise --broker-timeout",
                          asked_ms / 1000);
    if (is_limited && now_ms - poster->failing_since_ms >= options->retry_limit_ms)
        return error_hint(err, "nothing is lost: run the command again, or raise --broker-timeout");
    if (now_ms >= poster->warn_after_ms) {
        log_warning("waiting for the endpoint: %s", err->message);
        poster->warn_after_ms = now_ms + WARN_EVERY_MS;
    }

    /* A random part keeps clients that failed together from returning together. */
    uint8_t random = 0;
    digest_random(&random, sizeof random);
    int64_t longest_ms = is_limited ? LONGEST_LIMITED_PAUSE_MS : LONGEST_PAUSE_MS;
    transfer->pause_ms = MIN_OF(MAX_OF(2 * transfer->pause_ms, FIRST_PAUSE_MS), longest_ms);
    transfer->not_before_ms = now_ms + transfer->pause_ms + transfer->pause_ms * random / 1024;
    if (asked_ms)
        poster->next_start_ms = fmax(poster->next_start_ms, (double)(now_ms + asked_ms + 1));
    return true;
}

static bool finish(struct poster *poster, CURL *curl, CURLcode code, struct error *err)
{
    struct transfer *transfer = poster->transfers;
    while (transfer->request.curl != curl)
        transfer++;
    curl_multi_remove_handle(poster->multi, curl);
    transfer->in_flight = false;
    struct error reason;
    enum outcome outcome = request_outcome(&transfer->request, code, &reason);
    transfer->has_id = outcome == OUTCOME_UNAVAILABLE;
    if (!transfer->has_id && !request_ids_release(poster->ids, transfer->id_slot, err))
        return false;
    if (outcome == OUTCOME_ACCEPTED || outcome == OUTCOME_REFUSED) {
        settle(poster, transfer, outcome == OUTCOME_REFUSED ? reason.message : NULL);
        return true;
    }
    *err = reason;
    return postpone(poster, transfer, err);
}

/* Moves every transfer on as far as it can go now, and waits for the network unless one has finished. */
static bool step(struct poster *poster, struct error *err)
{
    int64_t wait_ms = STOP_CHECK_MS;
    int count = 0;
    if (!stop_check(err) || !start_due(poster, &wait_ms, err))
        return false;
    CURLMcode code = curl_multi_perform(poster->multi, &count);
    for (const CURLMsg *message; (message = curl_multi_info_read(poster->multi, &count)); wait_ms = 0)
        if (!finish(poster, message->easy_handle, message->data.result, err))
            return false;
    if (code == CURLM_OK && wait_ms)
        code = curl_multi_poll(poster->multi, NULL, 0, (int)wait_ms, NULL);
    return code == CURLM_OK || error_set(err, ERROR_SYSTEM, "libcurl: %s", curl_multi_strerror(code));
}

bool poster_post(struct poster *poster, struct edits *edits, struct error *err)
{
    poster->edits = edits;
    poster->events = memory_grow(poster->events, &poster->event_capacity, edits->count + 1, sizeof(size_t));
    poster->event_count = poster->taken = poster->settled = 0;
    for (size_t i = 0; i < edits->count; i++)
        if (edits->items[i].order != ORDER_STALE)
            poster->events[poster->event_count++] = i;
    while (poster->settled < poster->event_count)
        if (!step(poster, err))
            return false;
    return true;
}
