#include "monitor/http.h"

#include "base/clock.h"

#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <poll.h>
#include <string.h>

#define MAX_CONNECTIONS 64
#define CONNECTION_MEMORY (32U << 10) /* bounds a request's line and headers */
/* Whole deadlines: the library's own timeout starts again with every byte. */
#define TIME_TO_ASK_NS (3 * NS_PER_S)
#define TIME_TO_LISTEN_NS (15 * NS_PER_S)
#define REQUEST_INTERVAL_NS (10 * NS_PER_MS)
#define REQUEST_BURST 100

enum request_stage {
    STAGE_FREE,
    STAGE_ASKING,
    STAGE_HANDLING,
    STAGE_SUSPENDED,
    STAGE_ANSWERED,
};

struct http_request {
    enum request_stage stage;
    struct MHD_Connection *connection;
    int fd;
    int64_t deadline_ns;
    unsigned status;
    struct MHD_Response *response;
};

struct http {
    struct http_options options;
    struct MHD_Daemon *daemon;
    char address[NI_MAXHOST + NI_MAXSERV + 4];
    struct http_request requests[MAX_CONNECTIONS];
    int64_t refusals;
    int64_t booked_until_ns; /* each admitted request books an interval */
};

static void release(struct http_request *request)
{
    if (request->response)
        MHD_destroy_response(request->response);
    *request = (struct http_request){0};
}

/* The library sees the socket end, and closes it. */
static void hang_up(struct http *http, struct http_request *request)
{
    shutdown(request->fd, SHUT_RDWR);
    release(request);
    http->refusals++;
}

static struct http_request *find_request(struct http *http, const struct MHD_Connection *connection)
{
    for (size_t i = 0; i < MAX_CONNECTIONS; i++)
        if (http->requests[i].connection == connection)
            return &http->requests[i];
    return NULL;
}

/* The slowest asker makes way, so that idle connections can't shut a scraper out. */
static struct http_request *make_room(struct http *http)
{
    struct http_request *slowest = NULL;

    for (struct http_request *at = http->requests; at < http->requests + MAX_CONNECTIONS; at++) {
        if (at->stage == STAGE_FREE)
            return at;
        if (at->stage == STAGE_ASKING && (!slowest || at->deadline_ns < slowest->deadline_ns))
            slowest = at;
    }
    if (slowest)
        hang_up(http, slowest);
    return slowest;
}

static void on_connection(void *context, struct MHD_Connection *connection, void **unused,
                          enum MHD_ConnectionNotificationCode code)
{
    struct http *http = context;
    struct http_request *request;

    (void)unused;
    if (code != MHD_CONNECTION_NOTIFY_STARTED) {
        request = find_request(http, connection);
        if (request)
            release(request);
        return;
    }
    struct http_request fresh = {
        .stage = STAGE_ASKING,
        .connection = connection,
        .fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
        .deadline_ns = monotonic_ns() + TIME_TO_ASK_NS,
    };
    request = make_room(http);
    if (request)
        *request = fresh;
    else
        hang_up(http, &fresh);
}

static const char *header(const struct http_request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

static bool is_authorised(const struct http *http, const struct http_request *request)
{
    const struct token *token = http->options.token;
    char *password = NULL;

    if (!token || token_matches_bearer(token, header(request, MHD_HTTP_HEADER_AUTHORIZATION)))
        return true;
    char *user = MHD_basic_auth_get_username_password(request->connection, &password);
    bool matches = token_matches(token, password);
    MHD_free(user);
    MHD_free(password);
    return matches;
}

static bool has_body(const struct http_request *request)
{
    const char *length = header(request, MHD_HTTP_HEADER_CONTENT_LENGTH);

    return (length && strcmp(length, "0") != 0) ||
           header(request, MHD_HTTP_HEADER_TRANSFER_ENCODING);
}

static bool book_turn(struct http *http)
{
    int64_t now = monotonic_ns();

    if (http->booked_until_ns > now + REQUEST_BURST * REQUEST_INTERVAL_NS)
        return false;
    http->booked_until_ns = MAX(http->booked_until_ns, now) + REQUEST_INTERVAL_NS;
    return true;
}

/* The token comes first, so that strangers can't use up the turns of those who have it. */
static void dispatch(struct http *http, struct http_request *request, const char *method,
                     const char *path)
{
    if (!is_authorised(http, request)) {
        http_reply_text(request, MHD_HTTP_UNAUTHORIZED,
                        "send the token as a bearer token, or as the password of basic auth");
    } else if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 &&
               strcmp(method, MHD_HTTP_METHOD_HEAD) != 0) {
        http_reply_text(request, MHD_HTTP_METHOD_NOT_ALLOWED, "only GET and HEAD are served");
    } else if (has_body(request)) {
        http_reply_text(request, MHD_HTTP_CONTENT_TOO_LARGE, "a request can't have a body");
    } else if (!book_turn(http)) {
        http_reply_text(request, MHD_HTTP_TOO_MANY_REQUESTS, "too many requests; slow down");
    } else {
        http->options.handle(http->options.context, request, path);
        return;
    }
    http->refusals++;
}

/* Called when the headers are in, and again when a suspended connection is resumed. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  /* NOLINTNEXTLINE(readability-non-const-parameter): its type */
                                  const char *body, size_t *body_size, void **unused)
{
    struct http *http = context;
    struct http_request *request = find_request(http, connection);

    (void)version;
    (void)body;
    (void)body_size;
    (void)unused;
    if (!request)
        return MHD_NO;
    if (request->stage == STAGE_ASKING) {
        request->stage = STAGE_HANDLING;
        dispatch(http, request, method, path);
    }
    if (request->stage == STAGE_HANDLING) {
        request->stage = STAGE_SUSPENDED;
        MHD_suspend_connection(connection);
        return MHD_YES;
    }
    return request->response ? MHD_queue_response(connection, request->status, request->response)
                             : MHD_NO;
}

static bool add_headers(struct MHD_Response *response, unsigned status, const char *type)
{
    const struct {
        bool wanted;
        const char *name, *value;
    } headers[] = {
        {true, MHD_HTTP_HEADER_CONTENT_TYPE, type},
        {true, MHD_HTTP_HEADER_CONNECTION, "close"},
        {true, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store"},
        {true, MHD_HTTP_HEADER_X_CONTENT_TYPE_OPTIONS, "nosniff"},
        {status == MHD_HTTP_UNAUTHORIZED, MHD_HTTP_HEADER_WWW_AUTHENTICATE,
         "Basic realm=\"dwell\""},
        {status == MHD_HTTP_METHOD_NOT_ALLOWED, MHD_HTTP_HEADER_ALLOW, "GET, HEAD"},
        {status == MHD_HTTP_TOO_MANY_REQUESTS, MHD_HTTP_HEADER_RETRY_AFTER, "1"},
        /* With this, `go tool pprof` shows the text of an error. */
        {status >= MHD_HTTP_BAD_REQUEST, "X-Go-Pprof", "1"},
    };

    for (size_t i = 0; i < COUNT_OF(headers); i++)
        if (headers[i].wanted &&
            MHD_add_response_header(response, headers[i].name, headers[i].value) != MHD_YES)
            return false;
    return true;
}

/* Without memory for a response, the connection is closed. */
void http_reply(struct http_request *request, unsigned status, const char *type, char *body,
                size_t size)
{
    struct MHD_Response *response =
        body ? MHD_create_response_from_buffer(size, body, MHD_RESPMEM_MUST_FREE) : NULL;

    if (!response)
        free(body);
    else if (!add_headers(response, status, type))
        MHD_destroy_response(TAKE(response));
    if (request->stage == STAGE_SUSPENDED)
        MHD_resume_connection(request->connection);
    request->stage = STAGE_ANSWERED;
    request->deadline_ns = monotonic_ns() + TIME_TO_LISTEN_NS;
    request->status = status;
    request->response = response;
}

void http_reply_text(struct http_request *request, unsigned status, const char *text)
{
    char *body = NULL;
    int size = asprintf(&body, "%s\n", text);

    http_reply(request, status, "text/plain; charset=utf-8", size < 0 ? NULL : body, (size_t)size);
}

struct parameter_list {
    struct http_parameter *items;
    size_t count, room;
};

static enum MHD_Result list_parameter(void *context, enum MHD_ValueKind kind, const char *name,
                                      const char *value)
{
    struct parameter_list *list = context;

    (void)kind;
    if (*name && list->count++ < list->room)
        list->items[list->count - 1] = (struct http_parameter){name, value ?: ""};
    return MHD_YES;
}

size_t http_parameters(const struct http_request *request, struct http_parameter *out, size_t room)
{
    struct parameter_list list = {out, 0, room};

    MHD_get_connection_values(request->connection, MHD_GET_ARGUMENT_KIND, list_parameter, &list);
    return list.count;
}

int http_parameter_is_on(const struct http_parameter *parameter)
{
    const char *value = parameter->value;

    if (!*value || strcmp(value, "1") == 0 || strcasecmp(value, "true") == 0)
        return 1;
    return strcmp(value, "0") == 0 || strcasecmp(value, "false") == 0 ? 0 : -EINVAL;
}

bool http_client_has_left(const struct http_request *request)
{
    return poll(&(struct pollfd){.fd = request->fd, .events = POLLRDHUP}, 1, 0) > 0;
}

static int listen_at(const struct addrinfo *address)
{
    CLEANUP(close_p) int fd =
        socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, address->ai_addr, address->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0)
        return -errno;
    return take_fd(&fd);
}

static int open_socket(const struct http_options *options, struct error *error)
{
    struct addrinfo hints = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM}, *found;
    int status = getaddrinfo(options->host, options->port, &hints, &found), fd = -EADDRNOTAVAIL;

    if (status)
        return error_set(error, EINVAL, "can't listen on %s: %s; give an address such as 127.0.0.1",
                         options->host, gai_strerror(status));
    for (const struct addrinfo *at = found; at && fd < 0 && fd != -EADDRINUSE; at = at->ai_next)
        fd = listen_at(at);
    freeaddrinfo(found);
    if (fd < 0)
        return error_set(error, fd, "can't listen on %s port %s: %s; choose another with --listen",
                         options->host, options->port, strerror(-fd));
    return fd;
}

static void describe_socket(struct http *http, int fd)
{
    char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";
    struct sockaddr_storage address;
    socklen_t size = sizeof(address);

    if (getsockname(fd, (struct sockaddr *)&address, &size) == 0)
        getnameinfo((struct sockaddr *)&address, size, host, sizeof(host), port, sizeof(port),
                    NI_NUMERICHOST | NI_NUMERICSERV);
    (void)snprintf(http->address, sizeof(http->address), strchr(host, ':') ? "[%s]:%s" : "%s:%s",
                   host, port);
}

int http_new(const struct http_options *options, struct http **out, struct error *error)
{
    CLEANUP(http_free_p) struct http *http = calloc(1, sizeof(*http));

    if (!http)
        return -ENOMEM;
    http->options = *options;
    CLEANUP(close_p) int fd = open_socket(options, error);
    if (fd < 0)
        return fd;
    describe_socket(http, fd);
    /* At its own limit the library would leave clients waiting, so that one is never reached. */
    http->daemon = MHD_start_daemon(
        MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, on_request, http,
        MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_NOTIFY_CONNECTION, on_connection, http,
        MHD_OPTION_CONNECTION_LIMIT, 4U * MAX_CONNECTIONS, MHD_OPTION_CONNECTION_MEMORY_LIMIT,
        (size_t)CONNECTION_MEMORY, MHD_OPTION_END);
    if (!http->daemon)
        return error_set(error, EIO, "can't start the HTTP server on %s", http->address);
    (void)take_fd(&fd);
    *out = TAKE(http);
    return 0;
}

void http_free(struct http *http)
{
    if (http && http->daemon) {
        MHD_run(http->daemon); /* sends the last replies */
        MHD_stop_daemon(http->daemon);
    }
    free(http);
}

const char *http_address(const struct http *http)
{
    return http->address;
}

int http_fd(const struct http *http)
{
    return MHD_get_daemon_info(http->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
}

int64_t http_timeout_ms(struct http *http)
{
    MHD_UNSIGNED_LONG_LONG ms;

    return MHD_get_timeout(http->daemon, &ms) == MHD_YES ? (int64_t)MIN(ms, INT32_MAX) : INT32_MAX;
}

void http_run(struct http *http)
{
    int64_t now = monotonic_ns();

    MHD_run(http->daemon);
    for (struct http_request *at = http->requests; at < http->requests + MAX_CONNECTIONS; at++)
        if ((at->stage == STAGE_ASKING || at->stage == STAGE_ANSWERED) && now > at->deadline_ns)
            hang_up(http, at);
}

int64_t http_refusals(const struct http *http)
{
    return http->refusals;
}
