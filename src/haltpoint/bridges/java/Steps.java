package haltpoint;

import com.sun.jdi.IncompatibleThreadStateException;
import com.sun.jdi.Location;
import com.sun.jdi.ThreadReference;
import com.sun.jdi.VoidValue;
import com.sun.jdi.event.Event;
import com.sun.jdi.event.EventSet;
import com.sun.jdi.event.MethodExitEvent;
import com.sun.jdi.event.StepEvent;
import com.sun.jdi.request.EventRequestManager;
import com.sun.jdi.request.MethodExitRequest;
import com.sun.jdi.request.StepRequest;
import java.util.Collection;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.TimeUnit;

/** The step that is under way, and the value that it returns with. */
final class Steps {
    /** Each exit from a method of the same class is a round trip, so a long run gives up the return value. */
    private static final int MAX_EXITS = 300;

    /** The opcodes from ireturn to return. */
    private static final int FIRST_RETURN = 0xac;

    private static final int LAST_RETURN = 0xb1;
    private static final long INSTRUCTION_MILLIS = 500;

    /** Where the events at the end of a single instruction are handed to the worker, which waits for them. */
    private record Handover(BlockingQueue<EventSet> queue) {}

    private final EventRequestManager requests;
    private final Callbacks callbacks;
    private StepRequest step;
    private StepRequest interrupted;
    private Location origin;
    private String reason;
    private boolean skipsJdk;
    private boolean isDetour;
    private MethodExitRequest exit;
    private int wanted;
    private int frameCount;
    private int exits;
    private MethodExitEvent returned;

    Steps(EventRequestManager requests) {
        this.requests = requests;
        callbacks = new Callbacks(requests);
    }

    void begin(ThreadReference thread, int depth, boolean intoLibraries) throws IncompatibleThreadStateException {
        if (thread.frameCount() == 0) {
            throw new Refusal("This thread runs no Java code, so it cannot step. Select another.");
        }
        reason = "step";
        isDetour = false;
        skipsJdk = !intoLibraries;
        Location here = thread.frame(0).location();
        origin = here;
        wanted = depth;
        frameCount = thread.frameCount();
        if ((depth == StepRequest.STEP_OUT || mayReturn(here)) && here.virtualMachine().canGetMethodReturnValues()) {
            exits = 0;
            exit = requests.createMethodExitRequest();
            exit.addThreadFilter(thread);
            exit.addClassFilter(here.declaringType());
            Events.enable(exit);
        }
        request(thread, StepRequest.STEP_LINE, depth);
    }

    /** Speeds up a step in that is taking long inside the JDK. */
    void hurry() throws IncompatibleThreadStateException {
        if (step == null || step.depth() != StepRequest.STEP_INTO || !skipsJdk) {
            return;
        }
        ThreadReference thread = step.thread();
        thread.suspend();
        try {
            int deeper = thread.frameCount() - frameCount;
            if (deeper > 0 && !Threads.isInProgram(thread.frames(0, deeper))
                    && callbacks.set(thread, origin.declaringType())) {
                requests.deleteEventRequest(step);
                carryOn(thread);
            }
        } finally {
            thread.resume();
        }
    }

    /** Whether the rest of a line has a byte that reads as a return. An operand may look like one, at no harm. */
    private static boolean mayReturn(Location here) {
        if (here.method().isNative() || !here.virtualMachine().canGetBytecodes()) {
            return false;
        }
        byte[] code = here.method().bytecodes();
        for (int at = (int) here.codeIndex(); at < code.length; at++) {
            int opcode = Byte.toUnsignedInt(code[at]);
            boolean returns = opcode >= FIRST_RETURN && opcode <= LAST_RETURN;
            if (returns && here.method().locationOfCodeIndex(at).lineNumber() == here.lineNumber()) {
                return true;
            }
        }
        return false;
    }

    /** Makes the call again whose frame has been popped. */
    void reenter(ThreadReference thread) {
        reason = "restart";
        skipsJdk = false;
        request(thread, StepRequest.STEP_MIN, StepRequest.STEP_INTO);
    }

    /** The body of a stopped event, if the step ends with these events. */
    Body examine(List<Event> events) throws IncompatibleThreadStateException {
        if (interrupted != null) {
            ThreadReference thread = interrupted.thread();
            interrupted = null;
            return carryOn(thread);
        }
        Body stop = null;
        for (Event event : events) {
            if (event instanceof MethodExitEvent left && event.request() == exit) {
                onExit(left);
            } else if (callbacks.caused(event)) {
                return Body.of("reason", reason);
            } else if (event instanceof StepEvent landed && event.request() == step) {
                Location place = landed.location();
                if (place.method().isBridge() || place.method().name().startsWith("access$")) {
                    requests.deleteEventRequest(step);
                    request(landed.thread(), StepRequest.STEP_LINE, StepRequest.STEP_INTO);
                } else if (step.depth() == StepRequest.STEP_OUT && isDetour) {
                    requests.deleteEventRequest(step);
                    stop = carryOn(landed.thread());
                } else {
                    stop = Body.of("reason", reason);
                }
            }
        }
        return stop;
    }

    /** Takes up a step from wherever the thread is now. Gives the body of a stopped event if it is over. */
    private Body carryOn(ThreadReference thread) throws IncompatibleThreadStateException {
        int deeper = thread.frameCount() - frameCount;
        Location here = thread.frame(0).location();
        isDetour = deeper > 0 || (deeper == 0 && wanted == StepRequest.STEP_OUT);
        if (isDetour || (deeper == 0 && here.lineNumber() == origin.lineNumber())) {
            request(thread, StepRequest.STEP_LINE, isDetour ? StepRequest.STEP_OUT : wanted);
            return null;
        }
        step = null;
        return Body.of("reason", reason);
    }

    /** Ends the step. Gives the exit from the method that it left, if that returned a value. */
    MethodExitEvent finish() {
        if (step != null) {
            requests.deleteEventRequest(step);
            step = null;
        }
        forgetExit();
        callbacks.clear();
        MethodExitEvent result = returned;
        returned = null;
        return result;
    }

    /** Moves a thread that is suspended once by one bytecode, and gives the events that it meets there. */
    Collection<Event> runInstruction(ThreadReference thread) throws InterruptedException {
        if (step != null && step.thread().equals(thread)) {
            return runInstructionOfStep(thread);
        }
        Handover handover = new Handover(new SynchronousQueue<>());
        StepRequest request = requests.createStepRequest(thread, StepRequest.STEP_MIN, StepRequest.STEP_INTO);
        request.putProperty(Handover.class, handover);
        Events.enable(request);
        thread.resume();
        EventSet events = handover.queue().poll(INSTRUCTION_MILLIS, TimeUnit.MILLISECONDS);
        if (events == null) {
            thread.suspend();
        }
        requests.deleteEventRequest(request);
        return events == null ? List.of() : events;
    }

    /** A thread has one step at a time, so the one under way is given up. {@link #examine} takes it up again. */
    private Collection<Event> runInstructionOfStep(ThreadReference thread) throws InterruptedException {
        interrupted = step;
        requests.deleteEventRequest(step);
        step = null;
        return runInstruction(thread);
    }

    /** Hands events to {@link #runInstruction}, if they are what it waits for. */
    static boolean completesInstruction(EventSet events) {
        for (Event event : events) {
            if (event.request() != null && event.request().getProperty(Handover.class) instanceof Handover to) {
                try {
                    return to.queue().offer(events, INSTRUCTION_MILLIS, TimeUnit.MILLISECONDS);
                } catch (InterruptedException interrupted) {
                    Thread.currentThread().interrupt();
                }
            }
        }
        return false;
    }

    private void request(ThreadReference thread, int size, int depth) {
        step = requests.createStepRequest(thread, size, depth);
        for (String pattern : skipsJdk ? Jdk.PATTERNS : List.<String>of()) {
            step.addClassExclusionFilter(pattern);
        }
        Events.enable(step);
    }

    private void onExit(MethodExitEvent event) throws IncompatibleThreadStateException {
        int count = event.thread().frameCount();
        // A lambda's source does not say that it returns nothing.
        if (count == frameCount && (event.method().isSynthetic() || !(event.returnValue() instanceof VoidValue))) {
            returned = event;
        }
        if (count <= frameCount || ++exits > MAX_EXITS) {
            forgetExit();
        }
    }

    private void forgetExit() {
        if (exit != null) {
            requests.deleteEventRequest(exit);
            exit = null;
        }
    }
}
