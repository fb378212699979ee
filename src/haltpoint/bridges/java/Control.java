package haltpoint;

import com.sun.jdi.IncompatibleThreadStateException;
import com.sun.jdi.InvalidStackFrameException;
import com.sun.jdi.NativeMethodException;
import com.sun.jdi.ThreadReference;
import com.sun.jdi.VMDisconnectedException;
import com.sun.jdi.VirtualMachine;
import com.sun.jdi.event.Event;
import com.sun.jdi.event.EventSet;
import com.sun.jdi.event.ModificationWatchpointEvent;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;

/**
 * Stops and resumes the JVM. It runs on the worker alone.
 *
 * <p>While stopped, every thread is suspended exactly once, since a thread suspended twice cannot run a call.
 * While running, only the threads of the arrivals that have yet to be decided are suspended.
 */
final class Control {
    /** How long a step may take before other threads' breakpoints may interrupt it. */
    private static final long STEP_MILLIS = 500;

    private static final long TALLY_MILLIS = 250;

    /** A thread, suspended by the events that it met at one place. */
    record Arrival(ThreadReference thread, EventSet events) {}

    private final VirtualMachine vm;
    private final Wire wire;
    private final ScheduledExecutorService worker;
    private final Threads threads;
    private final Breakpoints breakpoints;
    private final Exceptions exceptions;
    private final Variables variables;
    private final Steps steps;
    private final List<Arrival> waiting = new ArrayList<>();
    private EventSet start;
    private boolean isConfigured;
    private boolean isStopped;
    private ThreadReference favoured;
    private long moves;

    Control(VirtualMachine vm, Wire wire, ScheduledExecutorService worker, Threads threads,
            Breakpoints breakpoints, Exceptions exceptions, Variables variables) {
        this.vm = vm;
        this.wire = wire;
        this.worker = worker;
        this.threads = threads;
        this.breakpoints = breakpoints;
        this.exceptions = exceptions;
        this.variables = variables;
        steps = new Steps(vm.eventRequestManager());
        worker.scheduleWithFixedDelay(breakpoints::report, TALLY_MILLIS, TALLY_MILLIS, TimeUnit.MILLISECONDS);
    }

    void holdUntilConfigured(EventSet events) {
        start = events;
        if (isConfigured) {
            begin();
        }
    }

    Body begin() {
        isConfigured = true;
        if (start != null) {
            start.resume();
            start = null;
        }
        return null;
    }

    void ended() {
        breakpoints.report();
        wire.event("terminated", null);
    }

    void requireStop() {
        if (!isStopped) {
            throw new Refusal("notStopped");
        }
    }

    Body whileSuspended(Callable<Body> read) throws Exception {
        vm.suspend();
        try {
            return read.call();
        } finally {
            vm.resume();
        }
    }

    /** Stops for an arrival, lets its thread go on, or keeps it until another thread's turn is over. */
    void decide(Arrival arrival) {
        ThreadReference thread = arrival.thread();
        try {
            if (isStopped || (favoured != null && !favoured.equals(thread))) {
                waiting.add(arrival);
                if (isStopped) {
                    thread.resume();
                }
                return;
            }
            Body stop = examine(arrival);
            if (stop != null) {
                suspendAll();
                announce(thread, stop);
            } else {
                Evaluator.release();
                thread.resume();
            }
        } catch (VMDisconnectedException ended) {
            // Events reports the end.
        }
    }

    private void suspendAll() {
        vm.suspend();
        for (Arrival each : waiting) {
            each.thread().resume();
        }
    }

    /** The body of the stopped event that an arrival calls for, or null. */
    private Body examine(Arrival arrival) {
        ThreadReference thread = arrival.thread();
        List<Event> events = new ArrayList<>(arrival.events());
        try {
            String change = FieldPoint.change(events.get(0));
            if (events.get(0) instanceof ModificationWatchpointEvent) { // It comes before the write.
                events.addAll(steps.runInstruction(thread));
            }
            Body thrown = exceptions.examine(events);
            Body hit = breakpoints.examine(thread, events);
            Body stepped = steps.examine(events);
            return thrown != null ? thrown : hit != null ? hit.with("description", change) : stepped;
        } catch (VMDisconnectedException ended) {
            throw ended;
        } catch (IncompatibleThreadStateException | InterruptedException | RuntimeException error) {
            wire.note("Could not tell whether to stop here: " + error);
            return Body.of("reason", "pause");
        }
    }

    /** Reports a stop of a thread that its event has suspended besides. */
    private void announce(ThreadReference thread, Body stop) {
        thread.resume();
        isStopped = true;
        favoured = null;
        variables.showReturned(thread, steps.finish());
        threads.remember(thread);
        breakpoints.report();
        wire.event("stopped", stop.with("threadId", thread.uniqueID()).with("allThreadsStopped", true));
    }

    Body pause() throws IncompatibleThreadStateException, InterruptedException {
        if (isStopped) {
            return null;
        }
        suspendAll();
        steps.finish();
        ThreadReference thread = threads.mostTelling();
        // Only a thread that an event has suspended can run the calls in an expression.
        if (Threads.isRunningJava(thread) && waiting.stream().noneMatch(each -> each.thread().equals(thread))) {
            steps.runInstruction(thread);
        }
        thread.suspend();
        announce(thread, Body.of("reason", "pause"));
        return null;
    }

    Body resume() {
        if (isStopped) {
            isStopped = false;
            moves++;
            variables.forget();
            threads.forget();
            for (Arrival each : waiting) {
                each.thread().suspend();
            }
            vm.resume();
            if (favoured == null) {
                worker.execute(this::decideWaiting);
            }
        }
        return Body.of("allThreadsContinued", true);
    }

    Body step(ThreadReference thread, int depth, boolean intoLibraries) throws IncompatibleThreadStateException {
        steps.begin(thread, depth, intoLibraries);
        return resumeFor(thread);
    }

    Body restart(Frames.Frame frame) throws IncompatibleThreadStateException {
        try {
            frame.thread().popFrames(frame.read());
        } catch (NativeMethodException | InvalidStackFrameException | UnsupportedOperationException
                | IncompatibleThreadStateException error) {
            throw new Refusal("The JVM cannot restart this frame: it is the thread's first, or native code is "
                    + "above it or calls it. Choose another, or restart.");
        }
        steps.reenter(frame.thread());
        return resumeFor(frame.thread());
    }

    private Body resumeFor(ThreadReference thread) {
        waiting.removeIf(each -> each.thread().equals(thread));
        favoured = thread;
        resume();
        checkLater(moves);
        return null;
    }

    /** Looks after a step that has not ended soon. */
    private void checkLater(long move) {
        worker.schedule(() -> {
            if (move == moves && !isStopped) {
                favoured = null;
                decideWaiting();
                steps.hurry();
                checkLater(move);
            }
            return null;
        }, STEP_MILLIS, TimeUnit.MILLISECONDS);
    }

    private void decideWaiting() {
        while (!isStopped && favoured == null && !waiting.isEmpty()) {
            decide(waiting.remove(0));
        }
    }
}
