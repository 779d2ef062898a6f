/*
 * Opens the files that the parser asks for, with dwell's privileges. The parser may have been
 * subverted, so this is where it is decided what it may read: ELF files, and the process's own
 * lists of JIT code.
 */
#pragma once

#include "symbols/debuginfod.h"
#include "symbols/exchange.h"

/* A descriptor that the caller owns, or a negative errno. */
int supply_file(const struct binary *binary, const struct parser_request *request,
                struct debuginfod *servers, const struct warner *warner);
