#include "symbols/jit.h"

#include "base/clock.h"
#include "base/error.h"
#include "symbols/exchange.h"
#include "symbols/jit_format.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

/* So that a large file that is written anew again and again can't take all of dwell's time. */
#define SLOW_LOOK_NS (250 * NS_PER_MS)
#define PAUSE_FACTOR 20

struct jit_source {
    const struct jit_format *format;
    const char *path;
    enum request_kind request;
    struct jit_log log;
    struct stat seen;   /* the file when it was last read */
    uint64_t tail_hash; /* of the last bytes consumed */
    bool refused;
};

struct jit {
    const struct binary *binary;
    char map_path[32];
    struct jit_source sources[2];
    int64_t looked_ns, paused_until_ns;
    unsigned slow_looks;
    bool look_again, ended;
    struct error trouble;
};

struct jit *jit_new(const struct binary *binary)
{
    struct jit *jit = calloc(1, sizeof(*jit));

    if (!jit)
        return NULL;
    jit->binary = binary;
    jit->look_again = true;
    (void)snprintf(jit->map_path, sizeof(jit->map_path), "/tmp/perf-%u.map", binary->inner_pid);
    jit->sources[0] = (struct jit_source){
        .format = &jitdump_format, .path = binary->path, .request = REQUEST_JITDUMP};
    jit->sources[1] = (struct jit_source){
        .format = &perf_map_format, .path = jit->map_path, .request = REQUEST_PERF_MAP};
    for (size_t i = 0; i < COUNT_OF(jit->sources); i++) {
        jit->sources[i].log.fd = -1;
        code_history_init(&jit->sources[i].log.history);
    }
    return jit;
}

void jit_free(struct jit *jit)
{
    for (size_t i = 0; jit && i < COUNT_OF(jit->sources); i++) {
        close_p(&jit->sources[i].log.fd);
        code_history_free(&jit->sources[i].log.history);
    }
    free(jit);
}

static void complain(struct jit *jit, const struct jit_source *source, const char *cause)
{
    if (!jit->trouble.text[0])
        (void)error_set(&jit->trouble, EINVAL, "can't use the %s %s of process %u: %s",
                        source->format->title, source->path, jit->binary->pid, cause);
}

/* Switches to the file now at the path, if it will do. One that was deleted stays in use. */
static void reopen(struct jit *jit, struct jit_source *source)
{
    int fd = exchange_request(&(struct parser_request){.kind = source->request});

    if (fd == -EINVAL || fd == -EISDIR)
        complain(jit, source, "it is not a regular file");
    else if (fd == -EACCES || fd == -ELOOP)
        complain(jit, source, strerror(-fd));
    else if (fd == -EPERM)
        complain(jit, source, "it belongs to another user");
    if (fd < 0)
        return;
    close_p(&source->log.fd);
    source->log.fd = fd;
}

static uint64_t hash_tail(const struct jit_log *log)
{
    char tail[256];
    size_t size = MIN(sizeof(tail), log->consumed);

    if (pread(log->fd, tail, size, (off_t)(log->consumed - size)) != (ssize_t)size)
        return 0;
    return hash_bytes(tail, size);
}

static void start_over(struct jit_source *source)
{
    code_history_free(&source->log.history);
    source->log.consumed = 0;
}

static int catch_up(struct jit *jit, struct jit_source *source)
{
    struct stat now;
    bool same_file;
    int err;

    if (source->log.fd < 0 || file_status(source->log.fd, &now) < 0)
        return 0;
    same_file = now.st_ino == source->seen.st_ino && now.st_dev == source->seen.st_dev;

    bool changed = !same_file || now.st_size != source->seen.st_size ||
                   memcmp(&now.st_mtim, &source->seen.st_mtim, sizeof(now.st_mtim)) != 0;
    if (!changed && source->log.finished == jit->ended)
        return 0;
    /* A JVM writes its whole map anew each time; others only append. */
    if (changed && (!same_file || now.st_size <= source->seen.st_size ||
                    (!source->refused && hash_tail(&source->log) != source->tail_hash))) {
        start_over(source);
        source->refused = false;
    }
    source->seen = now;
    source->log.finished = jit->ended;
    if (source->refused)
        return 0;
    if (changed)
        source->log.not_before_ns = jit->looked_ns;
    err = (uint64_t)now.st_size > source->format->max_size
              ? -EFBIG
              : source->format->read_records(&source->log, now.st_size);
    source->tail_hash = hash_tail(&source->log);
    if (err == 0 || err == -ENOMEM)
        return err;
    /* The part that can't be read may have replaced any of the code in the part that can. */
    start_over(source);
    source->refused = true;
    complain(jit, source, err == -EFBIG ? "it is beyond dwell's size limits" : "it is damaged");
    return 0;
}

static int look(struct jit *jit)
{
    int64_t now = monotonic_ns(), cost = -clock_ns(CLOCK_THREAD_CPUTIME_ID);

    if (now < jit->paused_until_ns)
        return 0;
    for (size_t i = 0; i < COUNT_OF(jit->sources); i++) {
        if (!jit->sources[i].path[0])
            continue;
        reopen(jit, &jit->sources[i]);
        if (catch_up(jit, &jit->sources[i]) < 0)
            return -ENOMEM;
    }
    cost += clock_ns(CLOCK_THREAD_CPUTIME_ID);
    if (cost > SLOW_LOOK_NS && ++jit->slow_looks > 2)
        jit->paused_until_ns = now + PAUSE_FACTOR * cost;
    jit->looked_ns = now;
    jit->look_again = false;
    return 0;
}

int jit_find(struct jit *jit, uint64_t address, int64_t time_ns, char name[TEXT_MAX])
{
    if ((jit->look_again || time_ns >= jit->looked_ns) && look(jit) < 0)
        return -ENOMEM;
    for (size_t i = 0; i < COUNT_OF(jit->sources); i++) {
        const struct jit_source *source = &jit->sources[i];
        const struct code_entry *entry = code_history_find(&source->log.history, address, time_ns);

        if (entry && source->format->read_name(&source->log, entry, name))
            return 0;
    }
    name[0] = '\0';
    return 0;
}

void jit_look_again(struct jit *jit)
{
    jit->look_again = true;
}

void jit_end(struct jit *jit)
{
    jit->look_again |= !jit->ended;
    jit->ended = true;
}

const char *jit_trouble(const struct jit *jit)
{
    return jit->trouble.text[0] ? jit->trouble.text : NULL;
}

size_t jit_memory(const struct jit *jit)
{
    return sizeof(*jit) + code_history_memory(&jit->sources[0].log.history) +
           code_history_memory(&jit->sources[1].log.history);
}
