/* What a blocked thread is waiting on, as the kernel has it. Never anything read or written. */
#pragma once

#include <linux/types.h>

#define OBJECT_TEXT_SIZE 512

enum object_type {
    OBJECT_TYPE_NONE,
    OBJECT_TYPE_FILE,      /* `text` is its path's parts, last first, each ending in a NUL */
    OBJECT_TYPE_FILE_LOCK, /* likewise */
    OBJECT_TYPE_MAPPED,    /* likewise: the file of a page fault */
    OBJECT_TYPE_ANONYMOUS, /* `text` is the kernel's name for it, such as "[eventfd]" */
    OBJECT_TYPE_PATH,      /* `text` is a path as the program gave it */
    OBJECT_TYPE_PIPE,
    OBJECT_TYPE_SOCKET, /* `text` is a Unix socket's address, without its family */
    OBJECT_TYPE_FUTEX,
    OBJECT_TYPE_CHILD,
};

struct socket_ends {
    __u8 local[16], peer[16];    /* IPv4 addresses fill the first four bytes */
    __u16 local_port, peer_port; /* the peer's is in network order */
    __u16 family, protocol;
    __u8 listening, accepted;
};

struct wait_object {
    __u32 type;
    __u32 operation; /* of a futex, or of flock or fcntl */
    __u64 number;    /* a futex's address, an inode, or a child's pid in its parent's namespace */
    __u32 device;    /* the inode's, as the kernel has it: major << 20 | minor */
    __u16 text_size;
    __u16 is_cut; /* the path's first parts are missing */
    struct socket_ends socket;
    char text[OBJECT_TEXT_SIZE];
};
