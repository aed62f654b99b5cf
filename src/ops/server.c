#include "ops/server.h"

#include <microhttpd.h>
#include <netdb.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"

enum { CONNECTIONS_MAX = 64, IDLE_TIMEOUT_S = 10 };

struct server {
    struct MHD_Daemon *daemon;
    struct metrics *metrics;
    int64_t stuck_after_ms;
    _Atomic int64_t beat_ms;
    atomic_bool ready;
};

static unsigned answer_probe(struct buffer *body, bool good, const char *complaint)
{
    buffer_add_string(body, good ? "ok\n" : complaint);
    return good ? MHD_HTTP_OK : MHD_HTTP_SERVICE_UNAVAILABLE;
}

static unsigned route(struct server *server, const char *method, const char *path, struct buffer *body)
{
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
        return MHD_HTTP_METHOD_NOT_ALLOWED;
    if (strcmp(path, "/healthz") == 0)
        return answer_probe(body, clock_steady_ms() - server->beat_ms < server->stuck_after_ms,
                            "the worker is stuck\n");
    if (strcmp(path, "/readyz") == 0)
        return answer_probe(body, server->ready, "the worker has not joined its group\n");
    if (strcmp(path, "/metrics") == 0) {
        metrics_render(server->metrics, body);
        return MHD_HTTP_OK;
    }
    buffer_add_string(body, "there are /metrics, /healthz and /readyz\n");
    return MHD_HTTP_NOT_FOUND;
}

static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, // NOLINT(readability-non-const-parameter)
                              void **request)
{
    (void)version, (void)upload, (void)upload_size, (void)request;
    struct buffer body = {0};
    unsigned status = route(context, method, path, &body);
    struct MHD_Response *response =
        MHD_create_response_from_buffer(body.size, body.data, MHD_RESPMEM_MUST_COPY);
    buffer_free(&body);
    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
                            "text/plain; version=0.0.4; charset=utf-8");
    MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static bool resolve(const char *address, struct addrinfo **out, struct error *err)
{
    const char *colon = strrchr(address, ':');
    int64_t port = -1;
    if (!colon || !text_to_int64(bytes_of(colon + 1), &port) || port < 0 || port > UINT16_MAX) {
        error_put(err, ERROR_USAGE, "--http %s has no port from 0 to 65535", address);
        return error_hint(err, "write HOST:PORT, such as 127.0.0.1:9464, or :9464 for every interface");
    }
    size_t size = (size_t)(colon - address);
    bool bracketed = size >= 2 && address[0] == '[' && colon[-1] == ']';
    char *host = bracketed ? memory_copy(address + 1, size - 2) : memory_copy(address, size);
    /* A name such as localhost means its IPv4 address, which is the one that probes try. */
    struct addrinfo hints = {.ai_flags = AI_PASSIVE | AI_NUMERICSERV,
                             .ai_family = bracketed ? AF_INET6 : AF_INET,
                             .ai_socktype = SOCK_STREAM};
    int failure = getaddrinfo(size ? host : NULL, colon + 1, &hints, out);
    free(host);
    if (failure)
        return error_set(err, ERROR_USAGE, "--http %s: %s", address, gai_strerror(failure));
    return true;
}

/* The library could bind by itself, but would not say why it failed. */
static bool listen_on(const char *address, int *fd, struct error *err)
{
    struct addrinfo *found = NULL;
    if (!resolve(address, &found, err))
        return false;
    int on = 1;
    *fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool ok = *fd >= 0 && setsockopt(*fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
              bind(*fd, found->ai_addr, found->ai_addrlen) == 0 && listen(*fd, SOMAXCONN) == 0;
    if (!ok) {
        error_put_errno(err, "cannot listen on %s", address);
        error_put_hint(err, "give --http another address");
        if (*fd >= 0)
            close(*fd);
    }
    freeaddrinfo(found);
    return ok;
}

/* The new thread blocks every signal, so that a stop request interrupts the worker's calls. */
static struct MHD_Daemon *start_daemon(struct server *server, int fd)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    struct MHD_Daemon *daemon =
        MHD_start_daemon(MHD_USE_AUTO_INTERNAL_THREAD, 0, NULL, NULL, answer, server,
                         MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT, (unsigned)CONNECTIONS_MAX,
                         MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_TIMEOUT_S, MHD_OPTION_END);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return daemon;
}

bool server_start(const char *address, int64_t stuck_after_ms, struct server **out, struct error *err)
{
    int fd = -1;
    if (!listen_on(address, &fd, err))
        return false;
    struct server *server = memory_new(1, sizeof *server);
    server->metrics = metrics_new();
    server->stuck_after_ms = stuck_after_ms;
    server_beat(server);
    server->daemon = start_daemon(server, fd);
    if (!server->daemon) {
        server_stop(server);
        return error_set(err, ERROR_SYSTEM, "cannot start the HTTP server on %s", address);
    }
    int host_size = (int)(strrchr(address, ':') - address);
    log_info("serving /metrics, /healthz and /readyz on http://%.*s%s:%u", host_size, address,
             host_size ? "" : "0.0.0.0", server_port(server));
    *out = server;
    return true;
}

void server_stop(struct server *server)
{
    if (!server)
        return;
    if (server->daemon)
        MHD_stop_daemon(server->daemon);
    metrics_free(server->metrics);
    free(server);
}

uint16_t server_port(const struct server *server)
{
    return server ? MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_BIND_PORT)->port : 0;
}

struct metrics *server_metrics(struct server *server)
{
    return server ? server->metrics : NULL;
}

void server_beat(struct server *server)
{
    if (server)
        server->beat_ms = clock_steady_ms();
}

void server_set_ready(struct server *server, bool ready)
{
    if (server)
        server->ready = ready;
}
