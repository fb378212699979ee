// Profiles the process and keeps a report of it in a file. A build's overlay adds these files to runtime/pprof.
//
// A row of the report is a kind, a text, a list of numbers and a stack, with tabs between them.
// A stack is each frame's function, file and line, innermost first. A CPU sample's text names rows of frames.

package pprof

import (
	"bufio"
	"fmt"
	"internal/runtime/exithook"
	"os"
	"runtime"
	"strings"
	"sync"
	"time"
	_ "unsafe"
)

const hpTick = 20 * time.Millisecond

var hp struct {
	sync.Mutex
	what, folder string
	began        time.Time
}

func init() {
	hp.what, hp.folder, _ = strings.Cut(os.Getenv("_HALTPOINT_GO"), ":")
	if hp.folder == "" {
		return
	}
	os.Unsetenv("_HALTPOINT_GO")
	hp.began = time.Now()
	if hp.what == "memory" {
		runtime.MemProfileRate = 16 << 10
	} else {
		hpRoom = make([]byte, 2<<20)
	}
	hpSave("running")
	exithook.Add(exithook.Hook{F: func() { hpSave("ended") }, RunOnFailure: true})
	go hpWatch()
}

// HaltpointLeavesMain is deferred in main, because a panic runs no exit hook.
func HaltpointLeavesMain() {
	var caller [1]uintptr
	runtime.Callers(2, caller[:])
	if frame, _ := runtime.CallersFrames(caller[:]).Next(); hp.folder != "" && frame.Function == "runtime.gopanic" {
		hpSave("ended")
	}
}

// The runtime leaves a goroutine with such a name out of counts and dumps, so leak checks do not see it.
//
//go:linkname hpWatch runtime.haltpointWatch
func hpWatch() {
	asked, isAnswered := hp.folder+"/asked", false
	var nextSample, nextSave, lastCost time.Duration
	for {
		time.Sleep(hpTick)
		if _, err := os.Stat(asked); err == nil && !isAnswered {
			isAnswered = true
			hpSave("asked")
		}
		hpYieldToDeadlock()
		now, isDue := time.Since(hp.began), false
		hp.Lock()
		if hp.what == "memory" {
			isDue = hpSampleHeap(now)
		} else if now >= nextSample {
			hpSampleWaits(now, false)
			cost := time.Since(hp.began) - now // One slow sample is more likely a busy machine.
			nextSample, lastCost = now+min(50*min(cost, lastCost), 5*time.Second), cost
		}
		hp.Unlock()
		if now = time.Since(hp.began); isDue || hp.what == "time" && now >= nextSave {
			hpSave("running")
			nextSave = now + max(min(now/2+5*hpTick, time.Second), min(20*(time.Since(hp.began)-now), 5*time.Second))
		}
	}
}

var hpLastState = "running"

func hpSave(state string) {
	hp.Lock()
	defer hp.Unlock()
	if state == "running" && hpLastState != state {
		return
	}
	hpLastState = state
	name := fmt.Sprintf("%s/%d", hp.folder, os.Getpid())
	file, err := os.Create(name + ".draft")
	if err != nil {
		return
	}
	out := bufio.NewWriterSize(file, 32<<10)
	now := time.Since(hp.began)
	fmt.Fprintf(out, "state\t%s\t%f\n", state, now.Seconds())
	if state == "asked" && hpAllBlocked() {
		fmt.Fprint(out, "blocked\t\t\n")
	}
	if hp.what == "memory" {
		hpWriteHeap(out, now, state != "running")
	} else {
		if state != "running" {
			hpSampleWaits(now, state == "ended")
		}
		hpWriteCPU(out)
		hpWriteWaits(out)
	}
	if err = out.Flush(); file.Close() == nil && err == nil {
		os.Rename(name+".draft", name+".report")
	}
}

// hpStack names the frames, inlined ones too. It is empty for the profiler's own work.
func hpStack(counters []uintptr) string {
	var text strings.Builder
	for frames, more := runtime.CallersFrames(counters), true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if strings.Contains(frame.File, "/runtime/pprof/haltpoint_") {
			return ""
		}
		fmt.Fprintf(&text, "\t%s\t%s\t%d", frame.Function, frame.File, frame.Line)
	}
	return text.String()
}
