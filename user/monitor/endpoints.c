#include "monitor/endpoints.h"

#include "base/child.h"
#include "base/clock.h"
#include "export/export.h"
#include "export/viewers.h"

#include <dirent.h>
#include <errno.h>
#include <microhttpd.h>
#include <string.h>

#define DEFAULT_SECONDS 30 /* as in Go */
#define MOST_SECONDS 600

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
    http_reply_text(request, MHD_HTTP_SERVICE_UNAVAILABLE, error_text(error, result));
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

static void send_profile(struct endpoints *endpoints, struct profile_request *waiting)
{
    CLEANUP(profile_free_p) struct profile *profile = NULL;
    struct error error = {0};
    struct body body = {0};
    int result =
        monitor_load(endpoints->monitor, waiting->from_ns, waiting->to_ns, &profile, &error);

    if (result == 0)
        result = body_open(&body);
    if (result == 0)
        result = export_pprof(profile, &(struct export_options){0}, body.stream, &error);
    body_send(&body, TAKE(waiting->request), "application/octet-stream", result, &error);
}

/* 0 for a bad value. */
static int64_t seconds_asked(const struct http_request *request)
{
    const char *text = http_argument(request, "seconds");
    char *end;

    if (!text)
        return DEFAULT_SECONDS;
    long seconds = strtol(text, &end, 10);
    return *end || seconds < 0 || seconds > MOST_SECONDS ? 0 : seconds;
}

static void start_profile(struct endpoints *endpoints, struct http_request *request)
{
    int64_t seconds = seconds_asked(request);
    struct monitor_status status;

    if (!seconds) {
        http_reply_text(request, MHD_HTTP_BAD_REQUEST, "seconds is a whole number from 1 to 600");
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
            send_profile(endpoints, slot);
    }
}

void endpoints_dismiss(struct endpoints *endpoints)
{
    for (size_t i = 0; i < ENDPOINTS_MAX_WAITING; i++)
        if (endpoints->waiting[i].request)
            http_reply_text(TAKE(endpoints->waiting[i].request), MHD_HTTP_SERVICE_UNAVAILABLE,
                            "the monitor has stopped");
}
