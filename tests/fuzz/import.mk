# The target for other profilers' files.

FUZZ_USES_import := store import $(PPROF_CODE).c
FUZZ_RUNS_import := 800
FUZZ_FLAGS_import := -max_len=1024
