/* What a monitor serves: /metrics for Prometheus, and /debug/pprof/profile. */
#pragma once

#include "monitor/http.h"
#include "monitor/monitor.h"

#define ENDPOINTS_MAX_WAITING 8

/* Makes a view of a query's parameters, and returns what `use` does. A mistake is -EINVAL. */
typedef int view_parser(const struct http_parameter *parameters, size_t count,
                        int (*use)(struct view *view, void *context, struct error *error),
                        void *context, struct error *error);

/* The caller sets the first four, and zeroes the rest. */
struct endpoints {
    struct monitor *monitor;
    struct counters *counters;
    struct http *http;
    view_parser *with_view;

    struct profile_request {
        struct http_request *request; /* NULL in a free slot */
        int64_t from_ns, to_ns, interruptions, date_jumps;
    } waiting[ENDPOINTS_MAX_WAITING];
};

/* An http handler, whose context is a struct endpoints. */
void endpoints_handle(void *context, struct http_request *request, const char *path);

/* Sends the profiles whose time has been committed. Call it after monitor_tend(). */
void endpoints_tend(struct endpoints *endpoints);

/* Tells those who still wait that the monitor has stopped. */
void endpoints_dismiss(struct endpoints *endpoints);
