/* What a runtime adds to a snapshot. */
#pragma once

#ifndef __bpf__
#include <linux/types.h>
#endif

#define SECTION_ALIGNMENT 8

struct section_header {
    __u32 tag;  /* an enum walker */
    __u32 size; /* with this header; a multiple of SECTION_ALIGNMENT */
};
