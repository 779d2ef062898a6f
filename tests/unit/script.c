#include "script.h"

#include <fcntl.h>
#include <ftw.h>
#include <string.h>

static char folder[] = "/tmp/dwell-unit-XXXXXX";
static bool has_folder;
static ARRAY(char *) texts;
static ARRAY(struct profile *) profiles;

static char *keep(char *text)
{
    cr_assert(text && array_add(&texts, text) == 0);
    return text;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

void script_clean_up(void)
{
    array_each (text, &texts)
        free(*text);
    array_each (profile, &profiles)
        profile_free(*profile);
    array_free(&texts);
    array_free(&profiles);
    if (has_folder)
        nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

const char *script_path(const char *name)
{
    char *path = NULL;

    cr_assert(has_folder || mkdtemp(folder));
    has_folder = true;
    cr_assert(asprintf(&path, "%s/%s", folder, name) > 0);
    return keep(path);
}

struct script script_start(const char *name, int64_t started_unix_ns)
{
    struct script script = {.path = script_path(name)};
    struct error error = {""};
    int fd = open(script.path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

    cr_assert(fd >= 0 && close(fd) == 0);
    cr_assert_eq(store_writer_new(script.path, name, &script.writer, &error), 0, "%s", error.text);
    store_set_number(script.writer, META_STARTED, started_unix_ns);
    store_set_number(script.writer, META_FREQUENCY, 100);
    return script;
}

uint32_t script_thread(struct script *script, uint32_t pid, const char *process, uint32_t tid,
                       const char *name)
{
    uint32_t id =
        store_put_process(script->writer, &(struct process_row){.pid = pid, .name = process});

    return store_put_thread(script->writer, &(struct thread_row){0, id, tid, name, "", 0});
}

static uint32_t add_frame(struct script *script, uint32_t parent, char *text)
{
    struct function_row function = {.name = text};
    struct module_row module = {.path = "/bin/app", .remedy = "install app-dbgsym"};
    char *line = strrchr(text, ':'), *file = strchr(text, '@'), *kernel = strstr(text, "_[k]");
    uint32_t number = line ? (uint32_t)strtoul(line + 1, NULL, 10) : 0;

    if (number)
        *line = '\0';
    if (file) {
        *file = '\0';
        function.kind = FUNCTION_SCRIPT;
        function.file = file + 1;
        function.first_line = 1;
    } else if (kernel) {
        *kernel = '\0';
        function.kind = FUNCTION_KERNEL;
    } else if (*text == '[' || *text == '<') {
        function.kind = FUNCTION_MARKER;
    } else {
        function.flags = *text == '?' ? FUNCTION_UNNAMED : 0;
        function.module = store_intern_module(script->writer, &module);
    }
    struct stack_row row = {0, parent, store_intern_function(script->writer, &function), number};
    return store_intern_stack(script->writer, &row);
}

uint32_t script_stack(struct script *script, const char *frames)
{
    CLEANUP(free_p) char *copy = strdup(frames);
    uint32_t stack = 0;

    for (char *rest = copy; rest && *rest;)
        stack = add_frame(script, stack, strsep(&rest, ";"));
    return stack;
}

void script_spend(struct script *script, uint32_t thread, enum thread_state state, int64_t ns,
                  const char *frames)
{
    struct ledger_row slice = {thread, script->ends[thread], .switches = 1};

    slice.ns[state] = ns;
    store_add_ledger(script->writer, &slice);
    store_add_sample(script->writer, &(struct sample_row){thread, state, slice.start_ns, ns,
                                                          state == STATE_CPU ? 0 : SAMPLE_MEASURED,
                                                          .stack = script_stack(script, frames)});
    script->ends[thread] += ns;
    script->end = MAX(script->end, script->ends[thread]);
}

void script_commit(struct script *script, int64_t duration_ns)
{
    struct error error = {""};

    script->end = duration_ns;
    cr_assert_eq(store_commit(script->writer, duration_ns, &error), 0, "%s", error.text);
}

const char *script_finish(struct script *script)
{
    struct error error = {""};

    cr_assert_eq(store_finish(script->writer, script->end, &error), 0, "%s", error.text);
    store_writer_free(TAKE(script->writer));
    return script->path;
}

const struct profile *script_load(const char *path, struct view view)
{
    struct profile *profile = NULL;
    struct error error = {""};

    cr_assert_eq(profile_load(&path, 1, &view, &profile, &error), 0, "%s", error.text);
    cr_assert_eq(array_add(&profiles, profile), 0);
    return profile;
}

const char *script_refusal(const char *path, struct view view, int code)
{
    struct profile *profile = NULL;
    struct error error = {""};
    int result = profile_load(&path, 1, &view, &profile, &error);

    cr_assert_eq(result, code, "got %d: %s", result, error.text);
    cr_assert_null(profile);
    return keep(strdup(error.text));
}

const char *script_export(const struct profile *profile, const char *format,
                          struct export_options options, size_t *size)
{
    struct error error = {""};
    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);

    cr_assert_eq(format_named(format)->write(profile, &options, out, &error), 0, "%s", error.text);
    cr_assert_eq(fclose(out), 0);
    if (size)
        *size = length;
    return keep(text);
}

static int compare_lines(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

const char *script_stacks(const char *path, struct view view)
{
    size_t size;
    char *rest = keep(strdup(
        script_export(script_load(path, view), "collapsed", (struct export_options){0}, &size)));
    char *sorted = keep(calloc(1, size + 1)), *at = sorted;
    ARRAY(const char *) lines = {0};

    while (rest && *rest)
        cr_assert_eq(array_add(&lines, strsep(&rest, "\n")), 0);
    array_sort(&lines, compare_lines);
    array_each (line, &lines)
        at = stpcpy(stpcpy(at, *line), "\n");
    array_free(&lines);
    return sorted;
}

bool script_warns(const struct profile *profile, const char *words)
{
    array_each (remark, &profile->quality.remarks)
        if (remark->warning && strstr(remark->text, words))
            return true;
    return false;
}
