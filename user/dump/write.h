/* A dump as text, or as JSON; docs/dump.md describes both. They return 0 or -ENOMEM. */
#pragma once

#include "dump/dump.h"

int dump_write_text(const struct dump *dump, size_t most_threads, FILE *out);
int dump_write_json(const struct dump *dump, FILE *out);

/* For a profile with view.tasks: how many tasks had each stack, on average. */
int dump_write_tasks(const struct profile *profile, size_t most_stacks, bool as_json, FILE *out);
