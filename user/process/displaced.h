/*
 * Code that is not where its file says: a library inside an archive, or a program's text that was
 * copied to other memory at the same address, as is done to get huge pages.
 */
#pragma once

#include "process/image.h"

/* Gives such regions of a watched image their true files. Mostly does nothing. 0 or -ENOMEM. */
int displaced_find(struct image *image, struct files *files);
