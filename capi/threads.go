package main

// #include "runtime.h"
import "C"

import (
	"runtime"
	"sync"

	"gotensor/pkg/tensor"
)

// A thread needs one of Go's GOMAXPROCS processors to enter Go at all. Were they all taken by a large operation, a
// call as small as t[1] would wait 10 to 20 ms for Go to preempt one, with the GIL held. So there is one for each
// worker and for each thread that calls us. Idle ones cost little, but changing their number stops the world, so the
// share for callers only grows, and by doubling.

const (
	fewestCallers = 4
	mostCallers   = 64 // the garbage collector starts threads in proportion
)

var processors = struct {
	sync.Mutex
	forCallers int
}{forCallers: fewestCallers}

//export gotensorMakeRoomFor
func gotensorMakeRoomFor(callers C.int) {
	processors.Lock()
	defer processors.Unlock()
	for processors.forCallers < min(int(callers), mostCallers) {
		processors.forCallers *= 2
	}
	helpers := tensor.NumThreads() - 1 // an operation's first thread is its caller
	runtime.GOMAXPROCS(helpers + processors.forCallers)
}

func setNumThreads(f *frame) {
	f.check(tensor.SetNumThreads(f.int("the number")))
	gotensorMakeRoomFor(0)
}
