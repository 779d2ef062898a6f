#include "runtimes/walkers.h"

#include "base/macros.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <string.h>

struct walkers {
    struct walkers_options options;
    struct ring_buffer *notes;
};

#define PLACE(name) \
    [WALKER_##name] = {offsetof(struct walked_process, name), sizeof(struct name##_process)},

static const struct {
    size_t offset, size;
} places[WALKER_END] = {WALKERS(PLACE)};

static int receive(void *context, void *record, size_t size)
{
    const struct walkers *walkers = context;
    const struct note_tag *tag = record;

    return walkers->options.receive(walkers->options.context, tag->walker, tag + 1,
                                    size - sizeof(*tag));
}

int walkers_new(const struct walkers_options *options, struct walkers **out)
{
    struct walkers *walkers = *out = calloc(1, sizeof(*walkers));

    if (!walkers)
        return -ENOMEM;
    walkers->options = *options;
    if (options->notes_fd < 0)
        return 0;
    walkers->notes = ring_buffer__new(options->notes_fd, receive, walkers, NULL);
    return walkers->notes ? 0 : -errno;
}

void walkers_free(struct walkers *walkers)
{
    if (walkers)
        ring_buffer__free(walkers->notes);
    free(walkers);
}

bool walkers_attach(struct walkers *walkers, unsigned walker, uint32_t pid, const void *settings)
{
    struct walked_process process = {0};

    (void)bpf_map_lookup_elem(walkers->options.processes_fd, &pid, &process);
    process.walkers |= 1U << walker;
    memcpy((char *)&process + places[walker].offset, settings, places[walker].size);
    return bpf_map_update_elem(walkers->options.processes_fd, &pid, &process, BPF_ANY) == 0;
}

void walkers_detach(struct walkers *walkers, uint32_t pid)
{
    bpf_map_delete_elem(walkers->options.processes_fd, &pid);
}

/* BPF adds forked children by itself, so the map is the only full list. */
void walkers_detach_ended(struct walkers *walkers)
{
    uint32_t pid, next;
    bool more = bpf_map_get_next_key(walkers->options.processes_fd, NULL, &next) == 0;

    while (more) {
        pid = next;
        more = bpf_map_get_next_key(walkers->options.processes_fd, &pid, &next) == 0;
        if (getpgid((pid_t)pid) < 0 && errno == ESRCH)
            walkers_detach(walkers, pid);
    }
}

int walkers_poll(struct walkers *walkers)
{
    return walkers->notes && ring_buffer__consume(walkers->notes) == -ENOMEM ? -ENOMEM : 0;
}
