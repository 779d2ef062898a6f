/*
 * The HTTP server, with its limits and authentication. It runs in the caller's poll loop, never
 * blocks, and takes one GET or HEAD a connection. A handler sees only requests that were admitted.
 */
#pragma once

#include "monitor/token.h"

#include <stdint.h>

struct http;
struct http_request;

struct http_options {
    const char *host, *port;
    const struct token *token; /* borrowed; NULL admits everyone */
    /* Calls http_reply(), now or later. The request lasts until then. */
    void (*handle)(void *context, struct http_request *request, const char *path);
    void *context;
};

int http_new(const struct http_options *options, struct http **out, struct error *error);

/* Every request must have had its reply. */
void http_free(struct http *http);
DEFINE_CLEANUP(struct http, http_free)

/* "127.0.0.1:9187", with the port that was chosen if 0 was asked for. */
const char *http_address(const struct http *http);

/* Call http_run() when the descriptor is readable, when the time is up, and once a second. */
int http_fd(const struct http *http);
int64_t http_timeout_ms(struct http *http);
void http_run(struct http *http);

/* Requests and connections that were turned away by a limit, or for want of the token. */
int64_t http_refusals(const struct http *http);

/* Both texts last as long as the request. A name alone has the value "". */
struct http_parameter {
    const char *name, *value;
};

/* Fills in at most `room` of those in the query string, and returns how many there are. */
size_t http_parameters(const struct http_request *request, struct http_parameter *out, size_t room);

/* For a parameter that is a switch: 1, 0 or -EINVAL. */
int http_parameter_is_on(const struct http_parameter *parameter);

bool http_client_has_left(const struct http_request *request);

/* Takes over `body`, which is from malloc. */
void http_reply(struct http_request *request, unsigned status, const char *type, char *body,
                size_t size);

/* Replies with a line of text. */
void http_reply_text(struct http_request *request, unsigned status, const char *text);
