/*
 * The scribe's half of making a stack: names its frames, and interns it in the recording. Functions
 * that return an int fail only with -ENOMEM.
 */
#pragma once

#include "record/raw_stack.h"
#include "store/writer.h"

struct namer;

/* Borrows the warner. Reading the kernel's symbols takes a while. */
int namer_new(const struct warner *warner, struct namer **out);
void namer_free(struct namer *namer);

/* From now on stacks go to this recording, which is borrowed. */
void namer_begin(struct namer *namer, struct store_writer *store);

/* A hint that the stack will be named soon. Hints for many stacks in a row make that faster. */
void namer_foresee(struct namer *namer, const struct raw_stack *stack);

int namer_stack(struct namer *namer, const struct raw_stack *stack, bool waiting, uint32_t *out);

/* The part of a stack that its outermost `count` frames make. */
int namer_outer_frames(struct namer *namer, const struct raw_stack *stack, size_t count,
                       uint32_t *out);

/*
 * What made a wake-up, as ending_of() has it. With `out`, also the stack of the thread called
 * `name`, or of the interrupt that it was serving.
 */
int namer_waker(struct namer *namer, const struct raw_stack *stack, const char *name, uint32_t *out,
                enum wait_ending *ending);

/* The name of the stack's object, borrowed for as long as the stack; NULL without memory. */
const char *namer_object(struct namer *namer, const struct raw_stack *stack);

/* Tries again to name JIT code, and drops idle tables. Call each second, and at the very end. */
int namer_review(struct namer *namer, bool last_chance);
