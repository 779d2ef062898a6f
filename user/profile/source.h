/* Reads one recording into a profile, and counts its samples. */
#pragma once

#include "profile/tables.h"

struct source *source_new(struct profile *profile);
void source_free(struct source *source);
DEFINE_CLEANUP(struct source, source_free)
int source_read(struct source *source, struct store_reader *reader);
