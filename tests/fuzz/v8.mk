# The target for what is read from Node's memory.

FUZZ_RUNS_v8 := 5000
FUZZ_FLAGS_v8 := -max_len=256
