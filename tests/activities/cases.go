// Has the collector run for a second of CPU time, and prints that time. Then it rests.
package main

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"
)

type node struct{ next *node }

var kept [500000]*node

func cpuTime() int64 {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return usage.Utime.Nano() + usage.Stime.Nano()
}

func main() {
	debug.SetGCPercent(-1)
	for i := range kept {
		kept[i] = &node{&node{}}
	}
	start := cpuTime()
	for cpuTime()-start < 1e9 {
		runtime.GC()
	}
	fmt.Println("time gc", cpuTime()-start)
	time.Sleep(time.Second)
}
