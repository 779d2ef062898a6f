/* What differs between processors in V8's frames. */
#pragma once

#include "process/elf_file.h"
#include "unwind/unwind.h"

/* How far the code at some address has got with its frame. */
struct v8_frame_state {
    enum v8_frame_stage {
        V8_FRAME_WHOLE,    /* the frame pointer is its own */
        V8_FRAME_SAVED,    /* the caller's, and then the return address, are `place` bytes up */
        V8_FRAME_NONE,     /* the return address is `place` bytes up the stack */
        V8_FRAME_REGISTER, /* it is in register `place` */
        V8_FRAME_ADRIFT,   /* it is somewhere under the caller's frame */
    } stage;
    uint32_t place;
    bool is_certain; /* otherwise the frame may be whole after all */
    /* It has made room for its context and closure, but older ones still lie there. */
    bool is_unfilled;
    uint16_t rise; /* what else it will pop, if it is whole or returns by a register */
};

/* What a call says of the code that makes it. */
enum v8_call_meaning {
    V8_CALL_SAYS_NOTHING,
    V8_CALL_NEEDS_FRAME,
    V8_CALL_MAKES_FRAME,
};

#define V8_NEWEST_RETURNS 2

extern const unsigned v8_arch_stack_unit; /* what the stack pointer is a multiple of */
extern const unsigned v8_arch_exit_size;  /* of each call to the deoptimiser in optimised code */

/* The registers with a closure as it is entered, and with a bytecode handler's array and offset. */
extern const unsigned v8_arch_closure, v8_arch_bytecode, v8_arch_bytecode_offset;

/* Reads the code in `file`, or in `memory` if that is NULL. */
struct v8_frame_state v8_arch_frame_state(const struct elf_file *file, struct memory *memory,
                                          uint64_t pc, enum v8_call_meaning calls);

/* What holds the return address while a function's frame is being made, the earliest first. */
void v8_arch_newest_returns(const struct step *step, uint64_t out[V8_NEWEST_RETURNS]);

/* Adds the registers that C++ had when it entered JavaScript with the frame at `fp`. */
void v8_arch_leave_entry(struct step *step, uint64_t fp);
