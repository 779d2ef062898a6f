#include "python/codes.h"

#include "base/clock.h"
#include "base/map.h"
#include "python/absent.h"

#include <errno.h>

#define CODE_LIFE_NS (INT64_C(2) << PYTHON_PERIOD_SHIFT)
/* A target can make code objects without end. Past this, new ones are unnamed for a while. */
#define MAX_CODES_SIZE (32 << 20)
/* Names are sent before their snapshot, but may queue behind another CPU's unfinished record. */
#define NAMES_PATIENCE_NS (200 * NS_PER_US)
/* Of each second, the time that may go on reading code objects from a disk or swap. */
#define ABSENT_BUDGET_NS (100 * NS_PER_MS)

struct known_code {
    int64_t used_ns;
    struct script_function *code;
    uint64_t lacks_lines_at; /* as in its record */
};

struct python_codes {
    struct walkers *walkers;
    struct memory *memory;
    struct map known; /* by id */
    size_t size;
    int64_t expiry_ns;
    int64_t absent_spent_ns; /* since the last expiry */
};

struct python_codes *python_codes_new(struct walkers *walkers)
{
    struct python_codes *codes = calloc(1, sizeof(*codes));

    if (!codes || !(codes->memory = memory_new())) {
        free(codes);
        return NULL;
    }
    codes->walkers = walkers;
    codes->known = MAP_OF(uint64_t, struct known_code);
    return codes;
}

void python_codes_free(struct python_codes *codes)
{
    if (!codes)
        return;
    python_codes_expire(codes, INT64_MAX);
    map_free(&codes->known);
    memory_free(codes->memory);
    free(codes);
}

/* Takes over the reference. */
static int keep_code(struct python_codes *codes, struct script_function *code,
                     uint64_t lacks_lines_at)
{
    struct known_code *known = map_put(&codes->known, &code->id, NULL);

    if (!known) {
        script_function_unref(code);
        return -ENOMEM;
    }
    *known = (struct known_code){monotonic_ns(), code, lacks_lines_at};
    codes->size += script_function_size(code);
    return 0;
}

int python_codes_receive(struct python_codes *codes, const void *record, size_t size)
{
    const struct python_code_record *header = record;
    struct known_code *known = map_get(&codes->known, &header->id);
    struct script_function *code;

    if (known)
        known->used_ns = monotonic_ns();
    if (known || codes->size > MAX_CODES_SIZE)
        return 0;
    int status = python_code_new(record, size, &code);
    if (status < 0)
        return status == -ENOMEM ? status : 0;
    return keep_code(codes, code, header->lacks_lines_at);
}

/* Leaves `*out` as it is if the object can't be read, or has another name by now. */
static int read_absent_code(struct python_codes *codes, const struct python_code_search *search,
                            uint64_t address, struct script_function **out)
{
    int64_t start_ns = monotonic_ns();
    struct script_function *code;

    if (codes->absent_spent_ns > ABSENT_BUDGET_NS || codes->size > MAX_CODES_SIZE)
        return 0;
    memory_begin(codes->memory, search->snapshot->pid);
    int status = python_absent_read(codes->memory, search->process, address, &code);
    codes->absent_spent_ns += monotonic_ns() - start_ns;
    if (!code)
        return status;

    struct known_code *known = map_get(&codes->known, &code->id);
    if (*out && strcmp(code->name, (*out)->name) != 0) {
        script_function_unref(code);
    } else if (known) {
        script_function_unref(code);
        known->used_ns = start_ns;
        *out = known->code;
    } else if ((status = keep_code(codes, code, 0)) == 0) {
        *out = code;
    }
    return status;
}

int python_codes_find(struct python_codes *codes, struct python_code_search *search, uint64_t code,
                      struct script_function **out)
{
    uint64_t id = code | PYTHON_CODE_SENT;
    struct known_code *known;

    *out = NULL;
    if (code & PYTHON_CODE_ABSENT)
        return read_absent_code(codes, search, code ^ PYTHON_CODE_ABSENT, out);
    while (!(known = map_get(&codes->known, &id)) && code & PYTHON_CODE_SENT) {
        if (!search->deadline_ns)
            search->deadline_ns = monotonic_ns() + NAMES_PATIENCE_NS;
        else if (monotonic_ns() > search->deadline_ns)
            break;
        if (walkers_poll(codes->walkers) < 0)
            return -ENOMEM;
    }
    if (!known)
        return 0;
    known->used_ns = MAX(known->used_ns, search->snapshot->taken_ns);
    *out = known->code;
    return known->lacks_lines_at ? read_absent_code(codes, search, known->lacks_lines_at, out) : 0;
}

static bool drop_code_if_stale(void *value, void *context)
{
    struct python_codes *codes = context;
    struct known_code *known = value;

    if (known->used_ns >= codes->expiry_ns - CODE_LIFE_NS)
        return false;
    codes->size -= script_function_size(known->code);
    script_function_unref(known->code);
    return true;
}

void python_codes_expire(struct python_codes *codes, int64_t time_ns)
{
    codes->expiry_ns = time_ns;
    codes->absent_spent_ns = 0;
    map_remove_if(&codes->known, drop_code_if_stale, codes);
}
