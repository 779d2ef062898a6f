// Computes and then sleeps, and prints what its own clock says of each.
package main

import (
	"fmt"
	"syscall"
	"time"
)

var sink int

//go:noinline
func recurse(depth int) int {
	if depth < 2 {
		return depth
	}
	return recurse(depth-1) + recurse(depth-2)
}

//go:noinline
func compute(start time.Time) {
	for time.Since(start) < time.Second {
		sink += recurse(12)
	}
}

//go:noinline
func nap() {
	for left := syscall.NsecToTimespec(3e8); syscall.Nanosleep(&left, &left) != nil; {
	}
}

func main() {
	start := time.Now()
	compute(start)
	middle := time.Now()
	nap()
	fmt.Printf("time compute %d\ntime nap %d\n", middle.Sub(start), time.Since(middle))
}
