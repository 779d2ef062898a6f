// Goroutines that wait in known places, timed by their own clocks.
//
//	goroutines sites COUNT SECONDS   COUNT goroutines, each waiting in every way in turn
//	goroutines brief COUNT SECONDS   COUNT goroutines at a time, which live for 5 ms
//	goroutines idle COUNT SECONDS    COUNT are parked; each line of input gets the time of a turn
//	goroutines serve 0 SECONDS       net/http on a loopback port, which it prints
package main

import (
	"bufio"
	"context"
	"fmt"
	"math/rand"
	"net"
	"net/http"
	"os"
	"runtime/pprof"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

var clocks = map[string]*int64{}

func timed(name string) func() {
	start := time.Now()
	return func() { atomic.AddInt64(clocks[name], int64(time.Since(start))) }
}

func about(length time.Duration) time.Duration {
	return length/2 + time.Duration(rand.Int63n(int64(length)))
}

//go:noinline
func onTimer(length time.Duration) {
	defer timed("onTimer")()
	time.Sleep(length)
}

//go:noinline
func onChannel(length time.Duration) {
	defer timed("onChannel")()
	<-time.After(length)
}

//go:noinline
func onLock(length time.Duration) {
	defer timed("onLock")()
	var lock sync.Mutex
	lock.Lock()
	time.AfterFunc(length, lock.Unlock)
	lock.Lock()
}

//go:noinline
func onGroup(group *sync.WaitGroup) {
	defer timed("onGroup")()
	group.Wait()
}

//go:noinline
func onNetwork(length time.Duration) {
	defer timed("onNetwork")()
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	socket.SetDeadline(time.Now().Add(length))
	socket.ReadFrom(make([]byte, 1))
}

//go:noinline
func inSyscall(length time.Duration) {
	defer timed("inSyscall")()
	for left := syscall.NsecToTimespec(int64(length)); syscall.Nanosleep(&left, &left) != nil; {
	}
}

//go:noinline
func compute(length time.Duration) (turns int) {
	defer timed("compute")()
	for start := time.Now(); time.Since(start) < length; turns++ {
	}
	return turns
}

func worker(end time.Time, unit time.Duration) {
	for time.Now().Before(end) {
		onTimer(about(3 * unit))
		pprof.Do(context.Background(), pprof.Labels("tenant", "a&b=c", "stage", "queue"),
			func(context.Context) { onChannel(about(2 * unit)) })
		onLock(about(unit))
	}
}

func brief(group *sync.WaitGroup) {
	onChannel(time.Millisecond)
	onTimer(4 * time.Millisecond)
	group.Done()
}

func spawner(end time.Time) {
	for time.Now().Before(end) {
		var group sync.WaitGroup
		group.Add(1)
		go brief(&group)
		group.Wait()
	}
}

func serve(length time.Duration) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	fmt.Println(listener.Addr())
	go http.Serve(listener, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		onTimer(about(6 * time.Millisecond))
		onChannel(about(3 * time.Millisecond))
	}))
	time.Sleep(length)
}

func main() {
	count, _ := strconv.Atoi(os.Args[2])
	length, _ := time.ParseDuration(os.Args[3] + "s")
	for _, name := range []string{
		"onTimer", "onChannel", "onLock", "onGroup", "onNetwork", "inSyscall", "compute",
	} {
		clocks[name] = new(int64)
	}
	time.Sleep(200 * time.Millisecond)

	end := time.Now().Add(length)
	var group sync.WaitGroup
	start := func(count int, run func()) {
		group.Add(count)
		for i := 0; i < count; i++ {
			go func() { run(); group.Done() }()
		}
	}
	switch os.Args[1] {
	case "sites":
		unit := 10*time.Millisecond + time.Duration(count)*5*time.Microsecond
		start(count, func() { worker(end, unit) })
		start(1, func() { onNetwork(length) })
		start(1, func() { inSyscall(length) })
		start(1, func() {
			pprof.Do(context.Background(), pprof.Labels("stage", "sum"),
				func(context.Context) { compute(length / 3) })
		})
	case "brief":
		start(count, func() { spawner(end) })
	case "idle":
		for i := 0; i < count; i++ {
			go onTimer(time.Hour)
		}
		fmt.Println("ready")
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			fmt.Println(length.Seconds() / float64(compute(length)))
		}
	case "serve":
		serve(length)
	}
	onGroup(&group)
	for name, ns := range clocks {
		fmt.Println("time", name, atomic.LoadInt64(ns))
	}
}
