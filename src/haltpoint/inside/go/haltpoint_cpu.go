// Adds up the runtime's CPU samples. It has one profiler, which is handed over while the program asks for it.

package pprof

import (
	"fmt"
	"io"
	"runtime"
	"sync"
	"time"
	"unsafe"
)

const hpMostStacks = 20000

type hpComputing struct {
	stack   string
	samples uint64
	seconds float64
}

var hpSamples = struct {
	sync.Mutex
	rate    float64
	byStack map[string]*hpComputing
}{rate: 100, byStack: map[string]*hpComputing{}}

// Set while the profiler is ours. The lock of cpu guards it.
var hpDrained *sync.WaitGroup

// hpTakeCPU and hpYieldCPU are called with the lock of cpu held, also by StartCPUProfile and StopCPUProfile.
func hpTakeCPU() {
	if hp.what == "time" && hpDrained == nil && !cpu.profiling {
		hpDrained = new(sync.WaitGroup)
		hpDrained.Add(1)
		runtime.SetCPUProfileRate(100)
		go hpRead()
	}
}

func hpYieldCPU() {
	if hpDrained != nil {
		runtime.SetCPUProfileRate(0)
		hpDrained.Wait()
		hpDrained = nil
	}
}

//go:linkname hpRead runtime.haltpointRead
func hpRead() {
	defer hpDrained.Done()
	for {
		data, _, isOver := readProfile()
		hpCount(data)
		if isOver {
			return
		}
		if runtime.GOOS == "darwin" || runtime.GOOS == "ios" {
			time.Sleep(hpTick) // Reading does not block there.
		}
	}
}

// hpCount takes records of a length, a time, a count and a stack. One without a stack gives the rate.
func hpCount(data []uint64) {
	hpSamples.Lock()
	defer hpSamples.Unlock()
	for ; hp.what == "time" && len(data) >= 3 && data[0] >= 3 && data[0] <= uint64(len(data)); data = data[data[0]:] {
		count, stack := data[2], data[3:data[0]]
		if len(stack) == 0 {
			hpSamples.rate = float64(max(count, 1))
			continue
		}
		if len(hpSamples.byStack) >= hpMostStacks && hpSamples.byStack[hpKey(stack)] == nil {
			stack = stack[:min(len(stack), 6)]
		}
		found := hpSamples.byStack[hpKey(stack)]
		if found == nil {
			counters := make([]uintptr, len(stack))
			for n, each := range stack {
				counters[n] = uintptr(each)
			}
			found = &hpComputing{stack: hpStack(counters)}
			hpSamples.byStack[hpKey(stack)] = found
		}
		found.samples += count
		found.seconds += float64(count) / hpSamples.rate
	}
}

func hpKey(stack []uint64) string {
	return string(unsafe.Slice((*byte)(unsafe.Pointer(&stack[0])), 8*len(stack)))
}

func hpWriteCPU(out io.Writer) {
	cpu.Lock()
	hpYieldCPU() // The runtime holds samples back until its profiler stops.
	hpTakeCPU()
	if cpu.profiling {
		fmt.Fprint(out, "lent\t\t\n")
	}
	cpu.Unlock()
	hpSamples.Lock()
	defer hpSamples.Unlock()
	for _, each := range hpSamples.byStack {
		if each.stack != "" && each.samples > 0 {
			fmt.Fprintf(out, "cpu\t\t%f %d%s\n", each.seconds, each.samples, each.stack)
		}
	}
}
