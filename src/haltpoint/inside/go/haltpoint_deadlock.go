// Lets the runtime report a deadlock, which it does only when no timer is set and no thread is busy.

package pprof

import (
	"math"
	"strings"
	"time"
	_ "unsafe"
)

//go:linkname hpNextTimer runtime.timeSleepUntil
func hpNextTimer() int64

//go:linkname hpUsesC runtime.iscgo
var hpUsesC bool

// hpAllBlocked says whether every goroutine waits for a channel or a lock. The lock of hp must be held.
func hpAllBlocked() bool {
	for _, g := range hpGoroutines() {
		kind, _, _ := strings.Cut(strings.ReplaceAll(g.state, ".", " "), " ")
		if kind != "chan" && kind != "select" && kind != "sync" && kind != "semacquire" {
			return false
		}
	}
	return true
}

var hpNextCheck time.Duration

// hpYieldToDeadlock does not return if nothing can wake the program. C could, so the runtime never aborts with it.
func hpYieldToDeadlock() {
	now := time.Since(hp.began)
	if hpUsesC || now < hpNextCheck {
		return
	}
	hp.Lock()
	isStuck := true
	for n := 0; n < 3 && isStuck; n++ { // A timer can fire between the two looks.
		isStuck = hpNextTimer() == math.MaxInt64 && hpAllBlocked()
	}
	hp.Unlock()
	hpNextCheck = now + max(10*hpTick, min(200*(time.Since(hp.began)-now), 5*time.Second))
	if isStuck {
		hpSave("asleep")
		cpu.Lock()
		hpYieldCPU()
		cpu.Unlock()
		select {}
	}
}
