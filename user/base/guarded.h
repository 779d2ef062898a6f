/*
 * Calls on a target's file, whose server may have stopped answering. Each is as its namesake, and
 * can also fail with ETIMEDOUT. Only what might wait becomes an errand (see base/errand.h).
 */
#pragma once

#include <sys/stat.h>
#include <sys/types.h>
#include <sys/vfs.h>

/* Reads less than `size` only at the end of the file. */
ssize_t guarded_pread(int fd, void *out, size_t size, off_t offset);
int guarded_fstat(int fd, struct stat *out);
int guarded_fstatfs(int fd, struct statfs *out);

/* Does nothing with a negative descriptor. For CLEANUP too. */
void guarded_close_p(const int *fd);
