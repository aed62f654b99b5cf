#include "support.h"

#include <curl/curl.h>
#include <stdlib.h>

#include "base/memory.h"
#include "event/event.h"
#include "ops/server.h"

static bool shows(struct metrics *metrics, const char *text)
{
    struct buffer page = {0};
    metrics_render(metrics, &page);
    bool found = strstr(buffer_string(&page), text) != NULL;
    buffer_free(&page);
    return found;
}

static void series_come_and_go_with_their_shard(void **state)
{
    (void)state;
    struct metrics *metrics = metrics_new();
    struct series *first = metrics_attach(metrics, "staff", 0);
    series_set(metrics_attach(metrics, "staff", 1), METRIC_HELD, 1);
    assert_true(shows(metrics, "\nsnapcdc_held{stream=\"staff\",shard=\"0\"} 0\n"));
    metrics_detach(first);
    assert_false(shows(metrics, "shard=\"0\""));
    assert_true(shows(metrics, "\nsnapcdc_held{stream=\"staff\",shard=\"1\"} 1\n"));
    metrics_free(metrics);
}

static void count(struct series *series, enum status status)
{
    series_add_report(series,
                      &(struct report){.status = status,
                                       .counts = {.rows = 9, .ops = {[OP_NEW] = 2, [OP_IDENTICAL] = 7}},
                                       .started_ms = 1000,
                                       .finished_ms = 3050});
}

static void only_applied_snapshots_count_rows_and_time(void **state)
{
    (void)state;
    struct metrics *metrics = metrics_new();
    struct series *series = metrics_attach(metrics, "s", 0);
    count(series, STATUS_HELD);
    assert_false(shows(metrics, "snapcdc_last_applied_timestamp_seconds{"));
    count(series, STATUS_APPLIED);
    series_add(series, METRIC_EVENTS, OP_NEW, 2);
    static const char *const lines[] = {
        "snapcdc_snapshots_total{stream=\"s\",shard=\"0\",status=\"held\"} 1\n",
        "snapcdc_snapshots_total{stream=\"s\",shard=\"0\",status=\"rejected\"} 0\n",
        "snapcdc_events_total{stream=\"s\",shard=\"0\",op=\"new\"} 2\n",
        "snapcdc_events_total{stream=\"s\",shard=\"0\",op=\"identical\"} 0\n",
        "snapcdc_rows_total{stream=\"s\",shard=\"0\"} 9\n",
        "snapcdc_last_applied_timestamp_seconds{stream=\"s\",shard=\"0\"} 3.050\n",
        "snapcdc_last_snapshot_duration_seconds{stream=\"s\",shard=\"0\"} 2.050\n",
    };
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        if (!shows(metrics, lines[i]))
            fail_msg("missing: %s", lines[i]);
    metrics_free(metrics);
}

static void a_name_stays_inside_its_label(void **state)
{
    (void)state;
    struct metrics *metrics = metrics_new();
    metrics_attach(metrics, "a\"} 1\\", 0);
    metrics_attach(metrics, "b\nc\xff", 0);
    assert_true(shows(metrics, "{stream=\"a\\\"} 1\\\\\",shard=\"0\"}"));
    assert_false(shows(metrics, "b\nc"));
    assert_false(shows(metrics, "\xff"));
    metrics_free(metrics);
}

static long status_of(const struct server *server, const char *method, const char *path)
{
    char *url = memory_format("http://127.0.0.1:%u%s", server_port(server), path);
    CURL *curl = curl_easy_init();
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method);
    assert_int_equal(curl_easy_perform(curl), CURLE_OK);
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_cleanup(curl);
    free(url);
    return status;
}

static void probes_follow_the_worker(void **state)
{
    (void)state;
    struct error err = {0};
    struct server *server = NULL;
    assert_ok(server_start("127.0.0.1:0", SERVER_STUCK_AFTER_MS, &server, &err), err);
    assert_int_equal(status_of(server, "GET", "/healthz"), 200);
    assert_int_equal(status_of(server, "GET", "/readyz"), 503);
    server_set_ready(server, true);
    assert_int_equal(status_of(server, "HEAD", "/readyz"), 200);
    assert_int_equal(status_of(server, "GET", "/metrics"), 200);
    assert_int_equal(status_of(server, "GET", "/"), 404);
    assert_int_equal(status_of(server, "DELETE", "/metrics"), 405);
    server_stop(server);

    assert_ok(server_start("127.0.0.1:0", 0, &server, &err), err);
    assert_int_equal(status_of(server, "GET", "/healthz"), 503);
    server_stop(server);
}

static void a_bad_address_is_explained(void **state)
{
    (void)state;
    struct error err = {0};
    struct server *server = NULL;
    static const char *const addresses[] = {"9464", "127.0.0.1:", "127.0.0.1:65536", "127.0.0.1:http"};
    for (size_t i = 0; i < COUNT_OF(addresses); i++) {
        assert_false(server_start(addresses[i], 0, &server, &err));
        assert_error(&err, ERROR_USAGE, "HOST:PORT");
    }

    assert_ok(server_start("127.0.0.1:0", 0, &server, &err), err);
    char *taken = memory_format("127.0.0.1:%u", server_port(server));
    struct server *second = NULL;
    assert_false(server_start(taken, 0, &second, &err));
    assert_error(&err, ERROR_SYSTEM, "in use");
    free(taken);
    server_stop(server);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(series_come_and_go_with_their_shard),
        cmocka_unit_test(only_applied_snapshots_count_rows_and_time),
        cmocka_unit_test(a_name_stays_inside_its_label),
        cmocka_unit_test(probes_follow_the_worker),
        cmocka_unit_test(a_bad_address_is_explained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
