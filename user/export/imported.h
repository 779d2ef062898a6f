/* The summary and the JSON of another profiler's file, which has little of what dwell's own show.
 */
#pragma once

#include "export/export.h"

export_function export_imported_text, export_imported_json;
