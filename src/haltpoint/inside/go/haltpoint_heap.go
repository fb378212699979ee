// Measures what is in use after a collection, at evenly spaced times. Their number stays bounded.

package pprof

import (
	"fmt"
	"io"
	"runtime"
	"runtime/metrics"
	"strings"
	"time"
)

const hpMostSnapshots = 16

type hpAmount struct{ bytes, count int64 }

// A stack that allocates, or with waits set one that starts goroutines.
type hpOwner struct{ stack, waits string }

type hpSnapshot struct {
	at   time.Duration
	held map[hpOwner]hpAmount
}

var hpHeap = struct {
	every     time.Duration
	peak      int64
	snapshots []hpSnapshot
	stacks    map[[32]uintptr]string
}{every: hpTick, stacks: map[[32]uintptr]string{}}

func hpMetric(name string) int64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}

// hpSampleHeap says whether it took a snapshot.
func hpSampleHeap(now time.Duration) bool {
	if now < time.Duration(len(hpHeap.snapshots)+1)*hpHeap.every {
		return false
	}
	taken := hpMeasure(now)
	hpHeap.snapshots = append(hpHeap.snapshots, taken)
	// Where collecting is slow, the snapshots thin out sooner.
	for cost := time.Since(hp.began) - now; len(hpHeap.snapshots) >= hpMostSnapshots || hpHeap.every < min(3*cost, now/4); {
		var kept []hpSnapshot
		for n := 1; n < len(hpHeap.snapshots); n += 2 {
			kept = append(kept, hpHeap.snapshots[n])
		}
		hpHeap.snapshots, hpHeap.every = kept, 2*hpHeap.every
	}
	return true
}

func hpMeasure(now time.Duration) hpSnapshot {
	runtime.GC()
	var records []runtime.MemProfileRecord
	size, fits := runtime.MemProfile(nil, false)
	for !fits {
		records = make([]runtime.MemProfileRecord, size+50)
		size, fits = runtime.MemProfile(records, false)
	}
	held, total := map[hpOwner]hpAmount{}, int64(0)
	add := func(owner hpOwner, bytes, count int64) {
		held[owner] = hpAmount{held[owner].bytes + bytes, held[owner].count + count}
		total += bytes
	}
	for _, record := range records[:size] {
		stack, isKnown := hpHeap.stacks[record.Stack0]
		if !isKnown {
			stack = hpStack(record.Stack())
			hpHeap.stacks[record.Stack0] = stack
		}
		if count, bytes := scaleHeapSample(record.InUseObjects(), record.InUseBytes(), int64(runtime.MemProfileRate)); stack != "" {
			add(hpOwner{stack: stack}, bytes, count)
		}
	}
	all := hpGoroutines()
	each := min(hpMetric("/memory/classes/heap/stacks:bytes")/int64(len(all)+1), 8<<10)
	for _, g := range all {
		if g.creator != "" && !strings.HasPrefix(g.state, "run") {
			add(hpOwner{hpFrames(g.creator), g.state + strings.ReplaceAll(hpFrames(g.calls), "\t", "\x1f")}, each, 1)
		}
	}
	hpHeap.peak = max(hpHeap.peak, total)
	return hpSnapshot{now, held}
}

func hpWriteHeap(out io.Writer, now time.Duration, measures bool) {
	snapshots := hpHeap.snapshots[:len(hpHeap.snapshots):len(hpHeap.snapshots)]
	if measures {
		runtime.GC() // A sync.Pool lets go only at the second collection.
		snapshots = append(snapshots, hpMeasure(now))
	}
	fmt.Fprintf(out, "peak\t\t%d\n", hpHeap.peak)
	owners := map[hpOwner]bool{}
	for _, snapshot := range snapshots {
		fmt.Fprintf(out, "at\t\t%f\n", snapshot.at.Seconds())
		for owner := range snapshot.held {
			owners[owner] = true
		}
	}
	for owner := range owners {
		fmt.Fprintf(out, "held\t%s\t", owner.waits)
		for _, snapshot := range snapshots {
			fmt.Fprintf(out, "%d %d ", snapshot.held[owner].bytes, snapshot.held[owner].count)
		}
		fmt.Fprintln(out, owner.stack)
	}
}
