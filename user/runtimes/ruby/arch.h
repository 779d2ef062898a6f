/* What differs between processors in Ruby's threads and compiled code. */
#pragma once

#include "ruby/records.h"
#include "unwind/unwind.h"

/*
 * These read offsets that change within a version out of the code of small exported functions,
 * and leave them 0 if it isn't as expected. The first is for rb_during_gc.
 */
void ruby_arch_find_collecting(const struct elf_file *file, uint64_t function,
                               struct ruby_layout *layout);
/* For rb_gc_count. Returns `heap_count`, given `vm_heap`. */
uint32_t ruby_arch_find_count(const struct elf_file *file, uint64_t function, uint32_t vm_heap);
/* For ruby_thread_has_gvl_p. Returns `thread_blocking`. */
uint32_t ruby_arch_find_blocking(const struct elf_file *file, uint64_t function);

/* The futex that the thread is waiting on, or 0. */
uint64_t ruby_arch_awaited_futex(const struct snapshot *snapshot);

/* Answers for a frame of compiled code, as if its return address were at `slot` on the stack. */
void ruby_arch_leave_jit(struct step *step, uint64_t slot);
