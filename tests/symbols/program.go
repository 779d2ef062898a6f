// Spends about half a second in a method.
package main

import (
	"os"
	"runtime"
	"strconv"
	"syscall"
)

type Grid struct{ total uint64 }

func step(total uint64) uint64 {
	return total*total + 3
}

//go:noinline
func (grid *Grid) Fill() {
	for i := 0; i < 400000000; i++ {
		grid.total = step(grid.total)
	}
}

func threadCPU() int64 {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_THREAD, &usage); err != nil {
		panic(err)
	}
	return usage.Utime.Nano() + usage.Stime.Nano()
}

func main() {
	runtime.LockOSThread()
	grid := Grid{uint64(len(os.Args))}
	start := threadCPU()
	grid.Fill()
	os.Stdout.WriteString("time hot " + strconv.FormatInt(threadCPU()-start, 10) + "\n")
}
