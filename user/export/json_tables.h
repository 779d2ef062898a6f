/* The summary's tables, as JSON. */
#pragma once

#include "base/json_writer.h"
#include "export/export.h"

/* Writes their keys into an open object. Returns 0 or -ENOMEM. */
int json_tables(yajl_gen json, const struct profile *profile, const struct export_options *options);
