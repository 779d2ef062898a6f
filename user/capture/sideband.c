#include "capture/sideband.h"

#include "base/array.h"
#include "base/clock.h"
#include "capture/broker.h"
#include "capture/listeners.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>

#define HEADER_PAGE_SIZE ((size_t)getpagesize())
#define BUFFER_SIZE ((size_t)256 * 1024) /* some 200 execs of a program with a few libraries */
#define RECORD_MAX (PATH_MAX + 256)

struct mmap_record {
    uint32_t pid, tid;
    uint64_t start, size, offset;
    union {
        struct {
            uint32_t major, minor;
            uint64_t inode, generation;
        };
        struct {
            uint8_t build_id_size, reserved[3];
            uint8_t build_id[20];
        };
    };
    uint32_t protection, flags;
    char path[];
};

/* Every record ends with its time. */
struct sideband_record {
    struct perf_event_header header;
    union {
        struct mmap_record mmap;
        struct {
            uint32_t pid, tid;
        } comm;
        struct {
            uint32_t pid, parent_pid, tid, parent_tid;
        } task;
        char bytes[RECORD_MAX];
    };
};

struct buffer {
    int cpu; /* -1 once it has been replaced: it is drained once more and closed */
    int fd;
    struct perf_event_mmap_page *page;
    uint64_t head, tail;
    int64_t next_ns; /* of the record at the tail */
    int64_t last_ns; /* of the record before it */
    bool check_loss;
    uint64_t lost; /* reported so far */
};

struct sideband {
    int epoll_fd;
    ARRAY(struct buffer) buffers;
    ARRAY(struct buffer *) busy; /* during a drain, those with something to report */
};

int sideband_new(struct sideband **out, struct error *error)
{
    struct sideband *sideband = calloc(1, sizeof(*sideband));

    if (!sideband)
        return -ENOMEM;
    sideband->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (sideband->epoll_fd < 0) {
        int code = error_system(error, errno, "can't wait for process events");
        free(sideband);
        return code;
    }
    *out = sideband;
    return 0;
}

static void buffer_close(struct buffer *buffer)
{
    munmap(buffer->page, HEADER_PAGE_SIZE + BUFFER_SIZE);
    close(buffer->fd);
}

void sideband_free(struct sideband *sideband)
{
    if (!sideband)
        return;
    array_each (buffer, &sideband->buffers)
        buffer_close(buffer);
    array_free(&sideband->buffers);
    array_free(&sideband->busy);
    close(sideband->epoll_fd);
    free(sideband);
}

int sideband_add_cpu(struct sideband *sideband, int cpu, struct error *error)
{
    size_t count = sideband->buffers.len + 1;
    struct epoll_event readable = {.events = EPOLLIN};

    if (array_reserve(&sideband->buffers, count) < 0 || array_reserve(&sideband->busy, count) < 0)
        return -ENOMEM;

    CLEANUP(close_p) int fd = broker_open(&(struct event_request){EVENT_SIDEBAND, cpu, 0});
    if (fd < 0 || epoll_ctl(sideband->epoll_fd, EPOLL_CTL_ADD, fd, &readable) < 0)
        return error_system(error, fd < 0 ? fd : errno, "can't follow process events on CPU %d",
                            cpu);

    void *page =
        mmap(NULL, HEADER_PAGE_SIZE + BUFFER_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (page == MAP_FAILED)
        return error_system(error, errno,
                            "can't map the process events of CPU %d (see `ulimit -l`)", cpu);

    array_each (buffer, &sideband->buffers) {
        if (buffer->cpu == cpu)
            buffer->cpu = -1;
    }
    sideband->buffers.items[sideband->buffers.len++] =
        (struct buffer){.cpu = cpu, .fd = take_fd(&fd), .page = page, .last_ns = monotonic_ns()};
    return 0;
}

int sideband_fd(const struct sideband *sideband)
{
    return sideband->epoll_fd;
}

/* A loss follows the last record that fitted. */
static void buffer_peek(struct buffer *buffer)
{
    struct perf_event_header header;

    if (buffer->tail == buffer->head) {
        buffer->next_ns = buffer->check_loss ? buffer->last_ns : INT64_MAX;
        return;
    }
    event_ring_copy(buffer->page, buffer->tail, &header, sizeof(header));
    event_ring_copy(buffer->page, buffer->tail + header.size - sizeof(int64_t), &buffer->next_ns,
                    sizeof(int64_t));
    if (header.type == PERF_RECORD_LOST)
        buffer->next_ns = buffer->last_ns;
}

/*
 * The kernel writes its own notice of a loss only with that CPU's next event, which may be long
 * in coming. So its counter is read instead, whenever the buffer has been nearly full.
 */
static bool take_loss(struct buffer *buffer, struct sideband_event *event)
{
    struct {
        uint64_t value, lost;
    } counts;

    if (read(buffer->fd, &counts, sizeof(counts)) != sizeof(counts) || counts.lost <= buffer->lost)
        return false;
    event->kind = SIDEBAND_LOST;
    event->lost = counts.lost - buffer->lost;
    buffer->lost = counts.lost;
    return true;
}

static void decode_mmap(const struct sideband_record *record, struct sideband_event *event)
{
    const struct mmap_record *mapped = &record->mmap;

    event->kind = SIDEBAND_MMAP;
    event->pid = mapped->pid;
    event->tid = mapped->tid;
    event->start = mapped->start;
    event->size = mapped->size;
    event->offset = mapped->offset;
    event->path = mapped->path;
    /* Where dwell hasn't asked for one, the mark is left over from another listener's record. */
    if ((record->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) && listeners_are_kept_apart()) {
        event->build_id_size = MIN(mapped->build_id_size, sizeof(event->build_id));
        memcpy(event->build_id, mapped->build_id, event->build_id_size);
    } else {
        event->major = mapped->major;
        event->minor = mapped->minor;
        event->inode = mapped->inode;
    }
}

static bool decode(const struct sideband_record *record, struct sideband_event *event)
{
    switch (record->header.type) {
    case PERF_RECORD_MMAP2:
        decode_mmap(record, event);
        break;
    case PERF_RECORD_COMM:
        if (!(record->header.misc & PERF_RECORD_MISC_COMM_EXEC))
            return false;
        event->kind = SIDEBAND_EXEC;
        event->pid = record->comm.pid;
        event->tid = record->comm.tid;
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        event->kind = record->header.type == PERF_RECORD_FORK ? SIDEBAND_FORK : SIDEBAND_EXIT;
        event->pid = record->task.pid;
        event->tid = record->task.tid;
        event->parent_pid = record->task.parent_pid;
        break;
    default:
        return false;
    }
    /* 0 is a task of another PID namespace, and -1 one that has given up its id. */
    return (int32_t)event->pid > 0;
}

/* Consumes what buffer_peek() saw. Returns whether it made an event, which borrows `record`. */
static bool buffer_take(struct buffer *buffer, struct sideband_record *record,
                        struct sideband_event *event)
{
    *event = (struct sideband_event){.time_ns = buffer->next_ns};
    if (buffer->tail == buffer->head) {
        buffer->check_loss = false;
        return take_loss(buffer, event);
    }
    event_ring_copy(buffer->page, buffer->tail, &record->header, sizeof(record->header));
    event_ring_copy(buffer->page, buffer->tail, record, MIN(record->header.size, sizeof(*record)));
    buffer->tail += record->header.size;
    buffer->last_ns = event->time_ns;
    __atomic_store_n(&buffer->page->data_tail, buffer->tail, __ATOMIC_RELEASE);
    return record->header.type == PERF_RECORD_LOST ? take_loss(buffer, event)
                                                   : decode(record, event);
}

static void gather_busy(struct sideband *sideband)
{
    sideband->busy.len = 0;
    for (size_t i = sideband->buffers.len; i-- > 0;) {
        struct buffer *buffer = &sideband->buffers.items[i];

        buffer->head = __atomic_load_n(&buffer->page->data_head, __ATOMIC_ACQUIRE);
        if (buffer->cpu < 0 && buffer->head == buffer->tail && !buffer->check_loss) {
            buffer_close(buffer);
            *buffer = sideband->buffers.items[--sideband->buffers.len];
        }
    }
    array_each (buffer, &sideband->buffers) {
        buffer->check_loss |= buffer->head - buffer->tail > BUFFER_SIZE / 2;
        buffer_peek(buffer);
        if (buffer->next_ns != INT64_MAX)
            sideband->busy.items[sideband->busy.len++] = buffer;
    }
}

int sideband_drain(struct sideband *sideband,
                   int (*handle)(void *context, const struct sideband_event *event), void *context,
                   int64_t *complete_ns)
{
    /* Later events wait, since what led to one may be in a buffer that was looked at before it. */
    int64_t now = monotonic_ns();
    struct sideband_event event;
    struct sideband_record record;

    gather_busy(sideband);
    for (;;) {
        struct buffer *oldest = NULL;

        array_each (buffer, &sideband->busy) {
            if (!oldest || (*buffer)->next_ns < oldest->next_ns)
                oldest = *buffer;
        }
        if (!oldest || oldest->next_ns > now)
            break;

        int code = buffer_take(oldest, &record, &event) ? handle(context, &event) : 0;
        if (code < 0)
            return code;
        buffer_peek(oldest);
    }
    *complete_ns = now;
    return 0;
}
