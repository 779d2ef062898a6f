/* What users call Node's processes and worker threads. */
#include "v8/guest.h"

#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>

#define MAX_WORKERS 4096
#define WORKER_WORDS 96
#define MAX_FRAME_SIZE 4096
#define MAX_STACK_SIZE (1UL << 30)

/*
 * Some fields of node::worker::Worker. Their offset changes from release to release, but they stay
 * together, and the stack's limit shows where they are.
 */
struct worker_fields {
    uint64_t id, stack_limit;
    uint64_t name, name_size; /* of a std::string */
};

static bool takes_value(const char *option)
{
    static const char *const options[] = {"-r",          "--require",    "--import",
                                          "--loader",    "--env-file",   "-C",
                                          "--title",     "--conditions", "--experimental-loader",
                                          "--input-type"};

    for (size_t i = 0; i < COUNT_OF(options); i++)
        if (strcmp(option, options[i]) == 0)
            return true;
    return false;
}

void v8_process_title(const char *name, const char *arguments, char *out, size_t size)
{
    char copy[TEXT_MAX], *rest = copy, *word;

    (void)snprintf(copy, sizeof(copy), "%s", arguments);

    /* From Node 24, the kernel's name for the process is that of its first thread. */
    const char *program = text_basename(strsep(&rest, ARGUMENT_SEPARATOR));
    if ((strcmp(program, "node") != 0 && strcmp(program, "nodejs") != 0) ||
        (strcmp(name, program) != 0 && !text_ends_with(name, "MainThread")))
        return;
    while ((word = strsep(&rest, ARGUMENT_SEPARATOR)) && *word == '-') {
        if (word[1] == 'e' || word[1] == 'p' || text_starts_with(word, "--eval") ||
            text_starts_with(word, "--print"))
            rest = NULL;
        else if (takes_value(word))
            strsep(&rest, ARGUMENT_SEPARATOR);
    }
    (void)snprintf(out, size, "%s%s%s", program, word ? " " : "", word ? text_basename(word) : "");
}

static bool read_worker(struct memory *memory, uint64_t address, uint64_t sp, char *title)
{
    uint64_t words[WORKER_WORDS];
    struct worker_fields fields;

    if (address % V8_WORD || address - sp < MAX_STACK_SIZE / 1024 || address >> 48 ||
        address < UINT16_MAX || !memory_read(memory, address, words, sizeof(words)))
        return false;
    for (size_t i = 0; i + sizeof(fields) / V8_WORD <= WORKER_WORDS; i++) {
        memcpy(&fields, words + i, sizeof(fields));
        if (!fields.id || fields.id > UINT32_MAX || sp - fields.stack_limit > MAX_STACK_SIZE ||
            !fields.name || fields.name_size >= TEXT_MAX ||
            strlen(memory_text(memory, fields.name, title, V8_TITLE_MAX)) !=
                MIN(fields.name_size, V8_TITLE_MAX - 1))
            continue;
        if (!*title || strcmp(title, "WorkerThread") == 0)
            (void)snprintf(title, V8_TITLE_MAX, "worker %" PRIu64, fields.id);
        return true;
    }
    *title = '\0';
    return false;
}

void v8_thread_title(void *self, const struct snapshot *snapshot, char *out, size_t size)
{
    struct v8_guest *guest = self;
    const struct native_frame *run = &guest->worker_run;

    if (!run->cfa)
        return;
    if (guest->workers.len > MAX_WORKERS)
        map_clear(&guest->workers);

    struct v8_worker *worker = map_put(&guest->workers, &snapshot->tid, NULL);
    if (!worker)
        return;
    /* Worker::Run() keeps its object's address somewhere in its frame. */
    for (uint64_t at = run->sp;
         worker->sp != run->sp && at < run->cfa && at - run->sp < MAX_FRAME_SIZE; at += V8_WORD)
        if (read_worker(guest->heap.memory, snapshot_word(snapshot, at), run->sp, worker->title))
            break;
    worker->sp = run->sp;
    text_clean(out, size, worker->title, sizeof(worker->title));
}
