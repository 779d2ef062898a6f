/* What runs in the sandbox: it answers dwell's questions from each binary's tables. */
#pragma once

#include "symbols/exchange.h"

/* Returns when dwell closes the socket, or if memory runs out. */
void parser_run(struct exchange *exchange);
