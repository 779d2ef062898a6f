/* Adds up the ledger within the window, and estimates the part of each slice that it cuts. */
#pragma once

#include "profile/tables.h"

int source_take_ledger(void *context, const struct ledger_row *row);
int source_take_ongoing_ledger(struct source *source, const struct ongoing_row *row);
void source_note_wait(struct source *source, const struct source_thread *thread,
                      const struct sample_row *row);
/* Counts a slice as it is, whatever the window. */
int source_count_slice(struct source *source, struct source_thread *thread,
                       const struct ledger_row *row);
int source_settle_cuts(struct source *source);
