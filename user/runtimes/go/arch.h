/* What differs between processors in Go's frames. */
#pragma once

#include "go/records.h"
#include "go/table.h"
#include "unwind/unwind.h"

#define GO_LARGEST_FRAME (1 << 30)

/* Fills in the offsets of a zeroed rule, where the table gives this size for the frame. */
void go_arch_frame(int32_t size, struct rule *rule);

/* Answers by the frame pointer, which stays on the stack that the frame began on. */
bool go_arch_step_by_fp(struct step *step);

/* Adds what else a goroutine kept when it left its stack, besides `sp` and `pc`. */
void go_arch_resume(const struct go_goroutine *goroutine, struct registers *out);

/* Where the callback whose frame is at `sp`, on the thread's own stack, keeps the next one's. */
uint64_t go_arch_callback_link(uint64_t sp);

/* Where C code that was called with no change of stack keeps the caller's stack pointer. */
uint64_t go_arch_kept_sp(const struct step *step);

/*
 * Finds what the walker needs, in the code of runtime.systemstack. In a library, `current` is known
 * only once it is loaded: then `*slot` is the address of the word that will hold it.
 */
bool go_arch_find_goroutine(const struct go_table *table, uint64_t systemstack,
                            struct go_process *out, uint64_t *slot);
