// Reads the runtime's dump of goroutines, and decides which of them keep the program waiting.

package pprof

import (
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"time"
	"unsafe"
)

// Its texts lie in hpDump, and last until the next dump.
type hpGoroutine struct{ id, parent, state, calls, creator string }

var hpDump []byte
var hpDumped []hpGoroutine

// hpGoroutines lists all but the caller.
func hpGoroutines() []hpGoroutine {
	size := runtime.Stack(hpDump, true)
	for size == len(hpDump) && size < 256<<20 {
		hpDump = make([]byte, max(16<<10, 4*size))
		size = runtime.Stack(hpDump, true)
	}
	hpDumped = hpDumped[:0]
	_, rest, _ := strings.Cut(unsafe.String(&hpDump[0], size), "\n\n")
	for rest != "" {
		var g hpGoroutine
		var block string
		block, rest, _ = strings.Cut(rest, "\n\n")
		head, body, _ := strings.Cut(block, "\n")
		g.id, head, _ = strings.Cut(strings.TrimPrefix(head, "goroutine "), " ")
		_, head, _ = strings.Cut(head, "[")
		g.state = head[:max(0, strings.IndexAny(head, ",]"))]
		g.calls, g.creator, _ = strings.Cut(body, "\ncreated by ")
		_, g.parent, _ = strings.Cut(g.creator, " in goroutine ")
		g.parent, _, _ = strings.Cut(g.parent, "\n")
		if g.state == "runnable" && strings.HasPrefix(g.calls, "time.Sleep(") {
			g.state = "sleep" // Its timer fired together with ours.
		}
		hpDumped = append(hpDumped, g)
	}
	return hpDumped
}

// hpFrames turns a part of the dump into a stack of the report.
func hpFrames(dumped string) string {
	var text strings.Builder
	lines := strings.Split(dumped, "\n")
	for n := 1; n < len(lines); n++ {
		place, isPlace := strings.CutPrefix(lines[n], "\t")
		place, _, _ = strings.Cut(place, " +0x")
		if colon := strings.LastIndex(place, ":"); isPlace && colon > 0 {
			name, _, _ := strings.Cut(lines[n-1], " in goroutine ")
			if strings.HasSuffix(name, ")") {
				name = name[:strings.LastIndex(name, "(")]
			}
			text.WriteString("\t" + name + "\t" + place[:colon] + "\t" + place[colon+1:])
		}
	}
	return text.String()
}

var hpStandard = func() string {
	_, file, _, _ := runtime.Caller(0)
	folder, _, _ := strings.Cut(file, "runtime/pprof/haltpoint_")
	return "\n\t" + folder
}()

func (g hpGoroutine) has(text string) bool { return strings.Contains(g.calls, text) }
func (g hpGoroutine) accepts() bool        { return g.has("poll.(*FD).Accept(") }

func (g hpGoroutine) isStandard() bool {
	return strings.Count(g.calls, "\n\t") == strings.Count(g.calls, hpStandard)+strings.Count(g.calls, "\t_testmain.go")
}

// Whether it waits for the clock or the system, rather than for another goroutine.
func (g hpGoroutine) waitsOutside() bool {
	return g.state == "sleep" || g.state == "IO wait" || g.state == "syscall"
}

func (g hpGoroutine) isTest() bool {
	isParent := strings.HasPrefix(g.calls, "testing.")
	return !isParent && (g.has("\ntesting.tRunner(") || g.has("\ntesting.(*B).runN("))
}

type hpWait struct{ state, stack string }

// Time that a goroutine waited for, and that is put down to a helper which it started.
type hpShare struct{ helper, waiter hpWait }

var hpWaits = struct {
	last    time.Duration
	samples int
	seconds map[hpWait]float64
	settled map[hpShare]float64
	// By the helper's id. One that never finishes is background work.
	unsettled map[string]map[hpShare]float64
}{seconds: map[hpWait]float64{}, settled: map[hpShare]float64{}, unsettled: map[string]map[hpShare]float64{}}

func (g hpGoroutine) wait() hpWait { return hpWait{strings.Clone(g.state), hpFrames(g.calls)} }

// hpSampleWaits counts the time since the last sample as waiting, if no goroutine computes.
func hpSampleWaits(now time.Duration, isEnd bool) {
	seconds := (now - hpWaits.last).Seconds()
	hpWaits.last = now
	all := hpGoroutines()
	hpSettle(all, isEnd)
	for _, g := range all {
		if isEnd || g.state == "running" || g.state == "runnable" || g.state == "preempted" || strings.HasPrefix(g.state, "GC ") {
			return
		}
	}
	waiters := hpWaiters(all)
	helpers := map[string][]hpGoroutine{}
	for _, g := range all {
		if g.waitsOutside() && !g.accepts() && !g.isStandard() {
			helpers[g.parent] = append(helpers[g.parent], g)
		}
	}
	hpWaits.samples += min(1, len(waiters))
	for _, g := range waiters {
		part, waiter, own := seconds/float64(len(waiters)), g.wait(), helpers[g.id]
		if g.waitsOutside() || len(own) == 0 || !strings.HasPrefix(g.calls, "sync.") && g.state != "chan receive" && g.state != "chan send" {
			hpWaits.seconds[waiter] += part
			continue
		}
		for _, helper := range own {
			if hpWaits.unsettled[helper.id] == nil {
				hpWaits.unsettled[strings.Clone(helper.id)] = map[hpShare]float64{}
			}
			hpWaits.unsettled[helper.id][hpShare{helper.wait(), waiter}] += part / float64(len(own))
		}
	}
}

// hpWaiters gives those that someone waits for: requests being served, else tests, else main unless it serves.
func hpWaiters(all []hpGoroutine) []hpGoroutine {
	var handlers, tests, main []hpGoroutine
	serves := slices.ContainsFunc(all, hpGoroutine.accepts)
	for _, g := range all {
		switch {
		case g.accepts() || g.isStandard():
		case g.has(".ServeHTTP(") || g.has(").processUnaryRPC("):
			handlers = append(handlers, g)
		case g.isTest():
			tests = append(tests, g)
		case g.id == "1" && !strings.HasPrefix(g.calls, "testing.") && (!serves || g.waitsOutside() || g.has("\nnet/http.(*Client)")):
			main = append(main, g)
		}
	}
	if len(handlers) > 0 {
		return handlers
	}
	if len(tests) > 0 {
		return tests
	}
	return main
}

// hpSettle charges the helpers that have ended, or have gone back to wait for more work.
func hpSettle(all []hpGoroutine, isEnd bool) {
	if len(hpWaits.unsettled) == 0 {
		return
	}
	busy := map[string]bool{}
	for _, g := range all {
		busy[g.id] = g.waitsOutside() || !isEnd && strings.HasPrefix(g.state, "run")
	}
	for id, shares := range hpWaits.unsettled {
		if !busy[id] {
			for share, seconds := range shares {
				hpWaits.settled[share] += seconds
			}
			delete(hpWaits.unsettled, id)
		}
	}
}

func hpWriteWaits(out io.Writer) {
	fmt.Fprintf(out, "samples\t\t%d\n", hpWaits.samples)
	write := func(wait hpWait, seconds float64) {
		fmt.Fprintf(out, "wait\t%s\t%f%s\n", wait.state, seconds, wait.stack)
	}
	for wait, seconds := range hpWaits.seconds {
		write(wait, seconds)
	}
	settled, unsettled := map[hpWait]float64{}, map[hpWait]float64{}
	for share, seconds := range hpWaits.settled {
		settled[share.waiter] += seconds
	}
	for _, shares := range hpWaits.unsettled {
		for share, seconds := range shares {
			unsettled[share.waiter] += seconds
		}
	}
	// The helpers that finished take over the others' shares, up to as much again as their own.
	for share, seconds := range hpWaits.settled {
		write(share.helper, seconds*(1+min(1, unsettled[share.waiter]/settled[share.waiter])))
	}
	for waiter, seconds := range unsettled {
		if seconds > settled[waiter] {
			write(waiter, seconds-settled[waiter])
		}
	}
}
