// Writes its own profiles, which have inlined frames, recursion and several sample types.
package main

import (
	"os"
	"runtime"
	"runtime/pprof"
	"strings"
	"time"
)

func double(text string) string { return strings.ToUpper(text + text) }

func grow(depth int) string {
	if depth == 0 {
		return "x"
	}
	return double(grow(depth - 1))
}

func main() {
	cpu, _ := os.Create("cpu")
	heap, _ := os.Create("alloc_space")
	pprof.StartCPUProfile(cpu)
	for start := time.Now(); time.Since(start) < 500*time.Millisecond; {
		grow(16)
	}
	pprof.StopCPUProfile()
	runtime.GC()
	pprof.WriteHeapProfile(heap)
}
