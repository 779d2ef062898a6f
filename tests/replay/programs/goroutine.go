// Waits in a goroutine, under a closure and a recursion. The truth is runtime.Callers'.
package main

import (
	"fmt"
	"runtime"
	"syscall"
)

//go:noinline
func tellAndWait() {
	runtime.LockOSThread()
	callers := make([]uintptr, 32)
	fmt.Println("...")
	for _, pc := range callers[:runtime.Callers(2, callers)] {
		fmt.Printf("%#x\n", pc)
	}
	fmt.Println("complete\nready", syscall.Gettid())
	syscall.Read(0, make([]byte, 1))
}

//go:noinline
func descend(depth int, then func()) {
	if depth > 0 {
		descend(depth-1, then)
	} else {
		then()
	}
}

func main() {
	done := make(chan bool)
	go func() {
		descend(3, tellAndWait)
		close(done)
	}()
	<-done
}
