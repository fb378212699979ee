package haltpoint;

import com.sun.jdi.ObjectCollectedException;
import com.sun.jdi.VMDisconnectedException;
import com.sun.jdi.VirtualMachine;
import com.sun.jdi.event.ClassPrepareEvent;
import com.sun.jdi.event.Event;
import com.sun.jdi.event.EventSet;
import com.sun.jdi.event.LocatableEvent;
import com.sun.jdi.event.VMDeathEvent;
import com.sun.jdi.event.VMStartEvent;
import com.sun.jdi.request.EventRequest;
import java.util.concurrent.Executor;

/**
 * Takes events from the JVM until it ends.
 *
 * <p>This thread never runs the program's code and never waits for the worker. So a call that the worker has
 * made always gets past the classes that it loads and the breakpoints that it meets.
 */
final class Events extends Thread {
    private final VirtualMachine vm;
    private final Executor worker;
    private final Breakpoints breakpoints;
    private final Exceptions exceptions;
    private final Control control;
    private final Unseen unseen;

    Events(VirtualMachine vm, Executor worker, Breakpoints breakpoints, Exceptions exceptions,
            Control control, Unseen unseen) {
        super("events");
        this.vm = vm;
        this.worker = worker;
        this.breakpoints = breakpoints;
        this.exceptions = exceptions;
        this.control = control;
        this.unseen = unseen;
    }

    /** Enables a request. Each of ours suspends only its own thread, and {@link Control} the others. */
    static <T extends EventRequest> T enable(T request) {
        request.setSuspendPolicy(EventRequest.SUSPEND_EVENT_THREAD);
        request.enable();
        return request;
    }

    @Override
    public void run() {
        try {
            while (true) {
                take(vm.eventQueue().remove());
            }
        } catch (VMDisconnectedException | InterruptedException ended) {
            worker.execute(control::ended);
        }
    }

    private void take(EventSet events) {
        Event first = events.isEmpty() ? null : events.eventIterator().nextEvent();
        events.forEach(unseen::examine);
        if (first instanceof VMStartEvent) {
            worker.execute(() -> control.holdUntilConfigured(events));
        } else if (first instanceof LocatableEvent located && !Evaluator.isInvoking(located.thread())) {
            if (!Steps.completesInstruction(events)) {
                worker.execute(() -> control.decide(new Control.Arrival(located.thread(), events)));
            }
        } else if (first instanceof VMDeathEvent) {
            vm.dispose(); // Otherwise the JVM waits 300 ms for its agent's threads before it exits.
        } else {
            if (first instanceof ClassPrepareEvent prepared) {
                bind(prepared);
            }
            events.resume();
        }
    }

    private void bind(ClassPrepareEvent event) {
        try {
            breakpoints.bind(event.referenceType());
            unseen.onClass(event.referenceType());
            exceptions.onClass(event.referenceType());
        } catch (ObjectCollectedException unloaded) {
            // Nothing of it can run.
        }
    }
}
