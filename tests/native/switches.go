// Spends its time wherever Go changes stacks: in C and back again, on the system stack, growing
// stacks, in signal handlers, on channels and on the network.
package main

/*
#include <pthread.h>
void goCallback(int);
static volatile long sink;
__attribute__((noinline, weak)) void crunch(void) { for (int i = 0; i < 300000; i++) sink += i; }
__attribute__((noinline, weak)) void call_back(int depth) { goCallback(depth); sink++; }
__attribute__((weak)) void *c_thread(void *unused) { for (int i = 0; i < 20; i++) call_back(0); return 0; }
static void run_c_thread(void) { pthread_t t; pthread_create(&t, 0, c_thread, 0); pthread_join(t, 0); }
*/
import "C"

import (
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

var sink int

//go:noinline
func spin() {
	for i := 0; i < 200000; i++ {
		sink += i
	}
}

//export goCallback
func goCallback(depth C.int) {
	if depth > 0 {
		C.call_back(depth - 1)
	} else {
		spin()
		C.crunch()
	}
}

//go:noinline
func grow(depth int) int {
	var room [64]int
	if depth > 0 {
		room[depth%64] = grow(depth - 1)
	}
	return room[sink%64&63]
}

func callC()       { C.crunch() }
func nested()      { C.call_back(1) }
func fromCThread() { C.run_c_thread() }
func onSystemStack() {
	for i := 0; i < 500; i++ {
		runtime.Callers(0, make([]uintptr, 16))
	}
}

func readsClock() {
	for i := 0; i < 5000; i++ {
		sink += time.Now().Nanosecond()
	}
}

func grows() {
	done := make(chan int)
	go func() { done <- grow(300) }()
	<-done
}

func signalled() {
	for i := 0; i < 100; i++ {
		syscall.Tgkill(os.Getpid(), syscall.Gettid(), syscall.SIGURG)
	}
}

func talks() {
	listener, _ := net.Listen("tcp", "127.0.0.1:0")
	defer listener.Close()
	go func() {
		peer, _ := listener.Accept()
		io.Copy(peer, peer)
		peer.Close()
	}()
	connection, _ := net.Dial("tcp", listener.Addr().String())
	defer connection.Close()
	for i, word := 0, make([]byte, 64); i < 50; i++ {
		connection.Write(word)
		io.ReadFull(connection, word)
	}
}

func cpu() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func main() {
	each, _ := strconv.Atoi(os.Args[1])
	names := []string{"callC", "nested", "fromCThread", "onSystemStack", "readsClock", "grows", "signalled", "talks"}
	for i, part := range []func(){callC, nested, fromCThread, onSystemStack, readsClock, grows, signalled, talks} {
		start := cpu()
		for cpu()-start < time.Duration(each)*time.Millisecond {
			part()
		}
		fmt.Println("time", names[i], int64(cpu()-start))
	}
}
