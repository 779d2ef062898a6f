#include "capture/broker.h"

#include "base/child.h"
#include "capture/listeners.h"
#include "capture/privileges.h"

#include <pthread.h>
#include <sys/resource.h>

static struct child broker;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* from a request to its answer */

static void serve(void)
{
    struct event_request request;
    struct error ignored;

    /* Whatever refuses this will refuse dwell's own drop too, which says so and stops. */
    (void)privileges_keep_only(NEED_EVENTS, &ignored);
    while (read(CHILD_SOCKET, &request, sizeof(request)) == sizeof(request) &&
           child_send_fd(CHILD_SOCKET, event_open(&request)))
        continue;
}

int broker_start(struct error *error)
{
    /* Asked now, both processes have the same answer. */
    (void)listeners_are_kept_apart();
    /* The reader waits for it. */
    int result = child_start(&broker, "dwell", PRIO_MIN, serve);

    return result < 0
               ? error_system(error, result, "can't start the process that opens perf events")
               : 0;
}

void broker_stop(void)
{
    child_stop(&broker);
}

int broker_open(const struct event_request *request)
{
    if (!broker.pid)
        return event_open(request);

    pthread_mutex_lock(&lock);
    int result = child_ask_for_fd(broker.fd, request, sizeof(*request));
    pthread_mutex_unlock(&lock);
    return result;
}
