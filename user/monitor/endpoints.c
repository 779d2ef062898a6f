#include "monitor/endpoints.h"

#include "base/child.h"
#include "base/clock.h"
#include "base/text.h"
#include "export/export.h"
#include "export/viewers.h"

#include <dirent.h>
#include <errno.h>
#include <malloc.h>
#include <microhttpd.h>
#include <string.h>

#define DEFAULT_SECONDS 30 /* as in Go */
#define MOST_SECONDS 600
/* Nothing else is served, and no file is rotated, while a profile is read. */
#define LONGEST_PAST_NS (3600 * NS_PER_S)
#define MAX_PARAMETERS 32

struct body {
    FILE *stream;
    char *bytes;
    size_t size;
};

static int body_open(struct body *body)
{
    body->stream = open_memstream(&body->bytes, &body->size);
    return body->stream ? 0 : -ENOMEM;
}

static void send_error(struct http_request *request, int result, const struct error *error)
{
    char text[sizeof(error->text)];

    http_reply_text(request,
                    result == -EINVAL || result == -ERANGE ? MHD_HTTP_BAD_REQUEST
                                                           : MHD_HTTP_SERVICE_UNAVAILABLE,
                    text_clean(text, sizeof(text), error_text(error, result), sizeof(text)));
}

/* Sends the body, or the error if `result` is one. */
static void body_send(struct body *body, struct http_request *request, const char *type, int result,
                      const struct error *error)
{
    if (body->stream) {
        bool failed = ferror(body->stream);
        if ((fclose(body->stream) != 0 || failed) && result == 0)
            result = -ENOMEM;
    }
    if (result == 0) {
        http_reply(request, MHD_HTTP_OK, type, body->bytes, body->size);
        return;
    }
    free(body->bytes);
    send_error(request, result, error);
}

static double open_files(void)
{
    DIR *folder = opendir("/proc/self/fd");
    int count = -1; /* the folder's own */

    if (!folder)
        return 0;
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

static void write_own_metrics(const struct endpoints *endpoints, FILE *out)
{
    struct monitor_status status;

    monitor_status(endpoints->monitor, &status);
    const struct {
        const char *name, *type, *help;
        double value;
    } metrics[] = {
        {"dwell_recording", "gauge", "1 while dwell records, and 0 while its disk is full.",
         status.recording},
        {"dwell_recorded_seconds_total", "counter", "Time that the counters cover.",
         (double)counters_recorded_ns(endpoints->counters) / NS_PER_S},
        {"dwell_interruptions_total", "counter", "Times that a full disk stopped the recording.",
         (double)status.interruptions},
        {"dwell_samples_total", "counter", "Samples taken.", (double)status.samples},
        {"dwell_folder_bytes", "gauge", "Size of the monitor's recordings.", (double)status.bytes},
        {"dwell_folder_files", "gauge", "Number of the monitor's recordings.",
         (double)status.files},
        {"dwell_http_refusals_total", "counter", "Requests and connections turned away.",
         (double)http_refusals(endpoints->http)},
        {"process_cpu_seconds_total", "counter", "CPU time of dwell's own processes.",
         (double)own_cpu_ns() / NS_PER_S},
        {"process_resident_memory_bytes", "gauge", "Resident memory of dwell's own processes.",
         (double)own_resident_bytes()},
        {"process_open_fds", "gauge", "Files that dwell has open.", open_files()},
    };

    for (size_t i = 0; i < COUNT_OF(metrics); i++) {
        metric_write_header(out, metrics[i].name, metrics[i].type, metrics[i].help);
        (void)fprintf(out, "%s %.15g\n", metrics[i].name, metrics[i].value);
    }
}

static void send_metrics(struct endpoints *endpoints, struct http_request *request)
{
    struct error error = {0};
    struct body body = {0};
    int result = monitor_count(endpoints->monitor, &error);

    if (result == 0)
        result = body_open(&body);
    if (result == 0) {
        counters_write(endpoints->counters, body.stream);
        write_own_metrics(endpoints, body.stream);
    }
    body_send(&body, request, "text/plain; version=0.0.4; charset=utf-8", result, &error);
}

struct profile_query {
    struct http_parameter of_view[MAX_PARAMETERS];
    size_t count;
    int64_t seconds; /* 0 if they were not given */
    bool threads, is_past;

    /* While it is answered. */
    struct monitor *monitor;
    const struct profile_request *waited; /* NULL for a past window */
    FILE *out;
};

static int read_query(const struct http_request *request, struct profile_query *query,
                      struct error *error)
{
    size_t count = http_parameters(request, query->of_view, MAX_PARAMETERS);

    if (count > MAX_PARAMETERS)
        return error_set(error, EINVAL, "there are more than %d parameters", MAX_PARAMETERS);
    for (size_t i = 0; i < count; i++) {
        struct http_parameter parameter = query->of_view[i];
        char *end;

        if (strcmp(parameter.name, "seconds") == 0) {
            query->seconds = strtol(parameter.value, &end, 10);
            if (*end || query->seconds < 1 || query->seconds > MOST_SECONDS)
                return error_set(error, EINVAL, "seconds is a whole number from 1 to 600");
        } else if (strcmp(parameter.name, "threads") == 0) {
            query->threads = http_parameter_is_on(&parameter);
            if (http_parameter_is_on(&parameter) < 0)
                return error_set(error, EINVAL, "threads takes 1 or 0");
        } else {
            query->is_past |=
                strcmp(parameter.name, "from") == 0 || strcmp(parameter.name, "to") == 0;
            query->of_view[query->count++] = parameter;
        }
    }
    if (query->seconds && query->is_past)
        return error_set(error, EINVAL, "give seconds, or from and to, but not both");
    return 0;
}

static int write_profile(struct view *view, void *context, struct error *error)
{
    CLEANUP(profile_free_p) struct profile *profile = NULL;
    const struct profile_query *query = context;
    const struct profile_request *waited = query->waited;

    view->may_be_empty = view->timeline = view->call_sites = view->stacks_only = true;
    view->longest_ns = LONGEST_PAST_NS;
    return (waited ? monitor_load(query->monitor, waited->from_ns, waited->to_ns, view, &profile,
                                  error)
                   : monitor_load_past(query->monitor, view, &profile, error))
               ?: export_pprof(profile, &(struct export_options){.merge_threads = !query->threads},
                               query->out, error);
}

static void send_profile(struct endpoints *endpoints, struct http_request *request,
                         const struct profile_request *waited)
{
    struct profile_query query = {.monitor = endpoints->monitor, .waited = waited};
    struct error error = {0};
    struct body body = {0};
    int result = read_query(request, &query, &error) ?: body_open(&body);

    query.out = body.stream;
    if (result == 0)
        result = endpoints->with_view(query.of_view, query.count, write_profile, &query, &error);
    body_send(&body, request, "application/octet-stream", result, &error);
    /* Or the longest window would set the size of the heap for good. */
    malloc_trim(0);
}

static int accept_view(struct view *view, void *context, struct error *error)
{
    (void)view, (void)context, (void)error;
    return 0;
}

static void start_profile(struct endpoints *endpoints, struct http_request *request)
{
    struct profile_query query = {0};
    struct monitor_status status;
    struct error error = {0};
    int result = read_query(request, &query, &error)
                     ?: endpoints->with_view(query.of_view, query.count, accept_view, NULL, &error);
    int64_t seconds = query.seconds ?: DEFAULT_SECONDS;

    if (result < 0) {
        send_error(request, result, &error);
        return;
    }
    if (query.is_past) {
        send_profile(endpoints, request, NULL);
        return;
    }
    monitor_status(endpoints->monitor, &status);
    for (size_t i = 0; i < ENDPOINTS_MAX_WAITING; i++) {
        struct profile_request *slot = &endpoints->waiting[i];

        if (slot->request && http_client_has_left(slot->request))
            http_reply_text(TAKE(slot->request), MHD_HTTP_BAD_REQUEST, "the client has left");
        if (!slot->request) {
            *slot =
                (struct profile_request){request, status.now_ns, status.now_ns + seconds * NS_PER_S,
                                         status.interruptions, status.date_jumps};
            return;
        }
    }
    http_reply_text(request, MHD_HTTP_TOO_MANY_REQUESTS, "too many profiles are being taken");
}

void endpoints_handle(void *context, struct http_request *request, const char *path)
{
    if (strcmp(path, "/metrics") == 0)
        send_metrics(context, request);
    else if (strcmp(path, "/debug/pprof/profile") == 0)
        start_profile(context, request);
    else
        http_reply_text(request, MHD_HTTP_NOT_FOUND,
                        "dwell serves /metrics and /debug/pprof/profile?seconds=N");
}

void endpoints_tend(struct endpoints *endpoints)
{
    for (size_t i = 0; i < ENDPOINTS_MAX_WAITING; i++) {
        struct profile_request *slot = &endpoints->waiting[i];
        struct monitor_status status;

        if (!slot->request)
            continue;
        /* Until then, a wait that outlasts the profile may not have been recorded. */
        int64_t whole_at_ns = slot->to_ns + ONGOING_AFTER_NS;
        monitor_status(endpoints->monitor, &status);
        if (!status.recording || status.interruptions != slot->interruptions)
            http_reply_text(TAKE(slot->request), MHD_HTTP_SERVICE_UNAVAILABLE,
                            "dwell can't record, because its disk is full");
        else if (status.date_jumps != slot->date_jumps)
            http_reply_text(TAKE(slot->request), MHD_HTTP_SERVICE_UNAVAILABLE,
                            "the date was set, or the machine slept, meanwhile; ask again");
        else if (status.now_ns >= whole_at_ns &&
                 monitor_committed_ns(endpoints->monitor) >= whole_at_ns)
            send_profile(endpoints, TAKE(slot->request), slot);
    }
}

void endpoints_dismiss(struct endpoints *endpoints)
{
    for (size_t i = 0; i < ENDPOINTS_MAX_WAITING; i++)
        if (endpoints->waiting[i].request)
            http_reply_text(TAKE(endpoints->waiting[i].request), MHD_HTTP_SERVICE_UNAVAILABLE,
                            "the monitor has stopped");
}
