# The target for what is read from a JVM's memory.

FUZZ_RUNS_hotspot := 5000
FUZZ_FLAGS_hotspot := -max_len=256
