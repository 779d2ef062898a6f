#include "symbols/parser.h"

#include "base/child.h"
#include "base/clock.h"
#include "base/map.h"
#include "symbols/jit.h"
#include "symbols/module.h"
#include "symbols/names.h"

#include <errno.h>
#include <malloc.h>
#include <sys/time.h>

/* Tables are kept while they fit the budget, since some take 100 ms to load. */
#define BUDGET (24 << 20)
#define MAX_LOADED 256
#define IDLE_NS (10 * NS_PER_S)
/* Past this, tables go even if they were used a moment ago. */
#define HARD_LIMIT (128 << 20)
#define DEMANGLE_CPU_US 50000

struct loaded_binary {
    struct binary *binary; /* as dwell described it */
    /* One or the other, by the binary's kind. */
    struct module *module;
    struct jit *jit;
    size_t memory;
    int64_t used_ns;
    bool warned;
};

static struct {
    struct exchange *exchange;
    struct map loaded; /* by binary id */
    size_t memory, freed;
    bool leave_mangled;
    struct answer answer;
} parser;

static int send_request(const struct parser_request *request)
{
    size_t size = offsetof(struct parser_request, text) + strlen(request->text);

    if (write(CHILD_SOCKET, request, size) < 0)
        _exit(EXIT_FAILURE);
    return request->kind == REQUEST_DONE ? 0 : child_receive_fd(CHILD_SOCKET);
}

/* A short name can take exponential time. The timer then ends this process, and dwell sees why. */
static bool guard_demangler(bool starting)
{
    if (parser.leave_mangled)
        return false;
    parser.exchange->demangling = starting;
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = starting * DEMANGLE_CPU_US},
              NULL);
    return true;
}

static void set_memory(struct loaded_binary *entry, size_t memory)
{
    parser.freed += entry->memory - MIN(memory, entry->memory);
    parser.memory += memory - entry->memory;
    entry->memory = memory;
}

static void unload(uint32_t id)
{
    struct loaded_binary *entry = map_get(&parser.loaded, &id);

    if (!entry)
        return;
    set_memory(entry, 0);
    module_free(entry->module);
    jit_free(entry->jit);
    binary_unref(entry->binary);
    map_remove(&parser.loaded, &id);
}

static void forget_parsed(size_t memory, int64_t spared_ns)
{
    map_each (struct loaded_binary, entry, &parser.loaded) {
        if (parser.memory > memory && entry->module && entry->used_ns < spared_ns) {
            module_forget(entry->module);
            set_memory(entry, module_memory(entry->module));
        }
    }
}

/* Unloads the least recently used tables, but none used at or after `spared_ns`. */
static void shrink(size_t memory, int64_t spared_ns)
{
    if (parser.memory > memory)
        forget_parsed(memory, spared_ns);
    while (parser.memory > memory || parser.loaded.len > MAX_LOADED) {
        struct loaded_binary *oldest = NULL;

        map_each (struct loaded_binary, entry, &parser.loaded)
            if (entry->used_ns < (oldest ? oldest->used_ns : spared_ns))
                oldest = entry;
        if (!oldest)
            return;
        unload(oldest->binary->id);
    }
}

static void expire(void)
{
    shrink(BUDGET, monotonic_ns() - IDLE_NS);
    map_each (struct loaded_binary, entry, &parser.loaded) {
        if (entry->module)
            module_rest(entry->module);
        else
            jit_look_again(entry->jit);
    }
    if (parser.freed > BUDGET / 8)
        malloc_trim(0);
    parser.freed = 0;
}

static struct binary *ask_for_binary(uint32_t id)
{
    int fd = send_request(&(struct parser_request){.kind = REQUEST_BINARY});
    const typeof(parser.exchange->binary) *described = &parser.exchange->binary;
    struct binary *binary = binary_new(described->kind, described->path);

    if (binary) {
        binary->base = described->base;
        binary->id = id;
        binary->fd = MAX(fd, -1);
        binary->pid = described->pid;
        binary->inner_pid = described->inner_pid;
        binary->build_id_size = described->id.size;
        memcpy(binary->build_id, described->id.bytes, BUILD_ID_MAX);
    }
    return binary;
}

static struct loaded_binary *load(uint32_t id)
{
    bool added;
    struct loaded_binary *entry = map_put(&parser.loaded, &id, &added);

    if (!entry || (added && !(entry->binary = ask_for_binary(id))))
        return NULL;
    entry->used_ns = monotonic_ns();
    if (added && entry->binary->kind == BINARY_ANONYMOUS)
        entry->jit = jit_new(entry->binary);
    else if (added)
        entry->module = module_new(entry->binary);
    return entry->module || entry->jit ? entry : NULL;
}

static void warn_once(struct loaded_binary *entry, const char *trouble)
{
    if (!trouble || entry->warned)
        return;

    struct parser_request request = {.kind = REQUEST_WARNING};
    (void)snprintf(request.text, sizeof(request.text), "%s", trouble);
    (void)send_request(&request);
    entry->warned = true;
}

/* Every source cuts a name to fit, so one that fills its room is taken to have been longer. */
static void mark_cut_names(struct answer *answer)
{
    for (size_t i = 0; i < answer->resolution->count; i++)
        if (strlen(answer->names[i]) == TEXT_MAX - 1)
            memcpy(answer->names[i] + TEXT_MAX - sizeof(ELLIPSIS), ELLIPSIS, sizeof(ELLIPSIS));
}

static int name(const struct question *question, struct answer *answer)
{
    struct loaded_binary *entry = load(question->binary_id);
    int err;

    if (!entry)
        return -ENOMEM;
    parser.leave_mangled = question->kind == QUESTION_MANGLED_NAME;
    if (entry->jit) {
        err = jit_find(entry->jit, question->address, question->taken_ns, answer->names[0]);
        warn_once(entry, jit_trouble(entry->jit));
        set_memory(entry, jit_memory(entry->jit));
    } else if (question->of_variable) {
        err = module_name_variable(entry->module, question->function_start, question->address,
                                   answer->names[0]);
    } else {
        err = module_describe(entry->module, question->address, question->function_start, answer);
        warn_once(entry, module_trouble(entry->module));
        set_memory(entry, module_memory(entry->module));
    }
    mark_cut_names(answer);
    shrink(HARD_LIMIT, entry->used_ns);
    return err;
}

void parser_run(struct exchange *exchange)
{
    static struct resolution resolution;
    uint32_t count;

    parser.exchange = exchange;
    parser.loaded = MAP_OF(uint32_t, struct loaded_binary);
    parser.answer.resolution = &resolution;
    exchange_request = send_request;
    name_guard = guard_demangler;
    while (read(CHILD_SOCKET, &count, sizeof(count)) == sizeof(count)) {
        for (uint32_t i = 0, size = 0; i < count && size < EXCHANGE_ENOUGH; i++) {
            const struct question *question = &exchange->questions[i];

            answer_frame(&parser.answer, 0);
            if (question->kind == QUESTION_FORGET)
                unload(question->binary_id);
            else if (question->kind == QUESTION_EXPIRE)
                expire();
            else if (name(question, &parser.answer) < 0)
                return;
            size += exchange_pack(&resolution, exchange->answers + size);
            /* dwell reads them once this process has sent a message, or ended. */
            atomic_store_explicit(&exchange->size, size, memory_order_release);
            atomic_store_explicit(&exchange->answered, i + 1, memory_order_release);
        }
        (void)send_request(&(struct parser_request){.kind = REQUEST_DONE});
    }
}
