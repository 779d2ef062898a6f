/* What the name after -o means, for every command that exports. "-" is standard output. */
#pragma once

#include "export/export.h"

/*
 * `given` is from -f, or NULL. It decides for a lone output; among several, only for those whose
 * names don't. A stream gets text. Returns NULL if nothing decides.
 */
const struct format *output_format(const char *path, const char *given, bool alone);

/* Where it will show, or -1 for a file. */
int output_fd(const char *path);

/* The options, fitted to that place. */
struct export_options output_options(const struct export_options *given, int fd);

bool output_is_file(const char *path, const char *file);

/* A reader that leaves early, or a file too large, must not cost the other outputs. */
void output_survive_failures(void);
