// Go calls C, which calls Go, which calls C again. It is a program, and also a library for Python.
package main

/*
#cgo CFLAGS: -O1 -fomit-frame-pointer
#cgo LDFLAGS: -pthread
void c_work(void);
void c_calls_back(void);
void c_starts_thread(void);
long c_cpu_ms(void);
*/
import "C"

import (
	"os"
	"strconv"
)

var sink int

//go:noinline
func spin() {
	total := sink
	for i := 0; i < 1000000; i++ {
		total ^= total>>3*i + 1
	}
	sink = total
}

// It outgrows a new goroutine's stack, which therefore moves while C is waiting.
//
//go:noinline
func bigFrame() int {
	var room [4000]int
	room[sink&1023] = 1
	spin()
	C.c_work()
	return room[sink&2047]
}

//export Callback
func Callback() {
	sink += bigFrame()
}

//go:noinline
func callC(done chan bool) {
	C.c_work()
	C.c_calls_back()
	done <- true
}

func main() {
	milliseconds, _ := strconv.Atoi(os.Args[1])
	done := make(chan bool)
	for int(C.c_cpu_ms()) < milliseconds {
		go callC(done)
		<-done
		C.c_starts_thread()
	}
}
