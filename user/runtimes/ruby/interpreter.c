#include "ruby/interpreter.h"

#include "base/text.h"
#include "ruby/arch.h"
#include "ruby/layout.h"

#include <errno.h>
#include <stdio.h>

/* Only the first thread's searches count, and they fail only while Ruby starts or ends. */
#define MAX_SEARCHES 1000

static const struct vm_landmark landmarks[] = {
    {"rb_vm_exec", VM_ROLE_LOOP, false},
    {"vm_exec", VM_ROLE_LOOP, false},
    {"rb_parser_compile_", VM_ROLE_SHOWN, true},
    {"rb_ruby_parser_compile_", VM_ROLE_SHOWN, true},
    {"ruby_yyparse", VM_ROLE_SHOWN, false},
    {"rb_iseq_compile_node", VM_ROLE_SHOWN, false},
    {"pm_parse", VM_ROLE_SHOWN, false},
    {"pm_iseq_compile_node", VM_ROLE_SHOWN, false},
    {"rb_yjit_compile_iseq", VM_ROLE_SHOWN, false},
    {"_ZN4yjit4core15branch_stub_hit", VM_ROLE_SHOWN, true},
    {"_ZN4yjit4core14entry_stub_hit", VM_ROLE_SHOWN, true},
    {"branch_stub_hit", VM_ROLE_SHOWN, false},
    {0},
};

DEFINE_CLEANUP(struct ruby_interpreter, ruby_interpreter_free)

int ruby_interpreter_new(const struct candidate *candidate, void **out)
{
    const struct elf_file *file = &candidate->elf;
    uint64_t version_at = elf_symbols_find(&candidate->exports, "ruby_api_version");
    uint64_t during_gc = elf_symbols_find(&candidate->exports, "rb_during_gc");
    uint64_t gc_count = elf_symbols_find(&candidate->exports, "rb_gc_count");
    uint64_t has_gvl = elf_symbols_find(&candidate->exports, "ruby_thread_has_gvl_p");
    const Elf64_Shdr *data = elf_sections_find(&candidate->sections, ".data");
    struct ruby_layout layout;
    int32_t version[2];
    char text[TEXT_MAX];

    if (!version_at || !during_gc ||
        elf_file_read_loaded(file, version_at, version, sizeof(version)) != sizeof(version))
        return 0;
    if (!data || !ruby_layout_find(version[0], version[1],
                                   has_gvl ? ruby_arch_find_blocking(file, has_gvl) : 0, &layout)) {
        (void)snprintf(text, sizeof(text), "Ruby %d.%d%s", version[0], version[1],
                       data ? "" : " without section headers");
        candidate_refuse(candidate, text, "Ruby 3.1 to 4.0");
        return 0;
    }
    ruby_arch_find_collecting(file, during_gc, &layout);
    if (gc_count)
        layout.heap_count = ruby_arch_find_count(file, gc_count, layout.vm_heap);

    CLEANUP(ruby_interpreter_free_p) struct ruby_interpreter *interpreter =
        calloc(1, sizeof(*interpreter));
    if (!interpreter || vm_landmarks_find(&interpreter->landmarks, candidate, landmarks) < 0 ||
        !(interpreter->path =
              strdup(text_clean(text, sizeof(text), candidate->binary->path, TEXT_MAX))))
        return -ENOMEM;
    interpreter->data = data->sh_addr;
    interpreter->data_size = data->sh_size;
    interpreter->process = (struct ruby_process){
        .low = interpreter->landmarks.low,
        .high = interpreter->landmarks.high,
        .layout = layout,
        .searches_left = MAX_SEARCHES,
    };
    *out = TAKE(interpreter);
    return 0;
}

void ruby_interpreter_free(void *opaque)
{
    struct ruby_interpreter *interpreter = opaque;

    if (!interpreter)
        return;
    array_free(&interpreter->landmarks.ranges);
    free(interpreter->path);
    free(interpreter);
}
