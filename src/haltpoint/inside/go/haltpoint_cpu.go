// Adds up the runtime's CPU samples. It has one profiler, which is handed over while the program asks for it.

package pprof

import (
	"fmt"
	"io"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"
	"unsafe"
)

const hpMostStacks = 50000

type hpComputing struct {
	samples uint64
	seconds float64
}

var hpSamples = struct {
	sync.Mutex
	rate    float64
	byStack map[string]hpComputing
}{rate: 100, byStack: map[string]hpComputing{}}

// The runtime's 1 MB buffer of samples would use up a small heap's room, and have it collected more often.
// These pages, which are never touched, give that room back.
var hpRoom []byte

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
		if len(hpSamples.byStack) >= hpMostStacks && hpSamples.byStack[hpKey(stack)].samples == 0 {
			stack = stack[:min(len(stack), 6)] // Few stacks differ in so few frames.
		}
		found := hpSamples.byStack[hpKey(stack)]
		hpSamples.byStack[strings.Clone(hpKey(stack))] = hpComputing{found.samples + count, found.seconds + float64(count)/hpSamples.rate}
	}
}

func hpKey(stack []uint64) string {
	return unsafe.String((*byte)(unsafe.Pointer(&stack[0])), 8*len(stack))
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
	isNamed, row := map[uint64]bool{}, []byte(nil)
	for key, each := range hpSamples.byStack {
		row = row[:0]
		for ; key != ""; key = key[8:] {
			var counter uint64
			copy((*[8]byte)(unsafe.Pointer(&counter))[:], key)
			row = append(strconv.AppendUint(row, counter, 16), ' ')
			if !isNamed[counter] {
				isNamed[counter] = true
				frame, _ := runtime.CallersFrames([]uintptr{uintptr(counter)}).Next() // An inlined call has its own counter.
				fmt.Fprintf(out, "frame\t%x\t\t%s\t%s\t%d\n", counter, frame.Function, frame.File, frame.Line)
			}
		}
		fmt.Fprintf(out, "cpu\t%s\t%f %d\n", row, each.seconds, each.samples)
	}
}
