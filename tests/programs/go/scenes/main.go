// Spends CPU time in each of the places where Go's runtime changes stacks: scenes MS SCENE....
package main

import (
	"os"
	"runtime"
	"sort"
	"strconv"
	"syscall"
	"time"

	"example.org/helper"
)

var sink int
var kept []*[64]int

func mix(total, i int) int {
	return total ^ total>>3*i // the line of mix
}

//go:noinline
func spin() {
	total := sink
	for i := 0; i < 200000; i++ {
		total = mix(total+1, i) // the call of mix
	}
	sink = total
}

// Each call has a frame of its own, so that the goroutine's stack has to grow.
//
//go:noinline
func descend(depth int, leaf func()) int {
	var room [32]int
	room[depth%32] = depth
	if depth == 0 {
		leaf()
		return 0
	}
	return descend(depth-1, leaf) + room[sink&31]
}

//go:noinline
func allocate() {
	kept = kept[:0]
	for i := 0; i < 20000; i++ {
		kept = append(kept, new([64]int))
	}
}

//go:noinline
func readClock() {
	for i := 0; i < 20000; i++ {
		sink += time.Now().Nanosecond()
	}
}

//go:noinline
func grow() {
	done := make(chan int)
	go func() { done <- descend(100, func() {}) }()
	<-done
}

// Go's handler for SIGPROF walks the stack, and so takes a good share of the scene's time.
// Any other is over so soon that a recording may hold no sample of it.
//
//go:noinline
func signalSelf() {
	descend(50, func() { syscall.Tgkill(syscall.Getpid(), syscall.Gettid(), syscall.SIGPROF) })
}

//go:noinline
func useLibraries() {
	numbers := helper.Shuffled(20000)
	sort.Ints(numbers)
	spin()
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

//go:noinline
func repeat(scene func(), count int, length time.Duration) {
	for end := cpuTime() + length; cpuTime() < end; {
		for i := 0; i < count; i++ {
			scene()
		}
	}
}

func main() {
	milliseconds, _ := strconv.Atoi(os.Args[1])
	length := time.Duration(milliseconds) * time.Millisecond
	for _, name := range os.Args[2:] {
		switch name {
		case "spin":
			repeat(spin, 1, length)
		case "deep":
			descend(1000, func() { repeat(spin, 1, length) })
		case "allocate":
			repeat(allocate, 1, length)
		case "clock":
			repeat(readClock, 1, length)
		case "grow":
			repeat(grow, 100, length)
		case "signal":
			runtime.LockOSThread()
			runtime.SetCPUProfileRate(1)
			repeat(signalSelf, 100, length)
			runtime.SetCPUProfileRate(0)
			runtime.UnlockOSThread()
		case "libraries":
			repeat(useLibraries, 1, length)
		}
	}
}
