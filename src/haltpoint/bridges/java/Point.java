package haltpoint;

import com.sun.jdi.ReferenceType;
import com.sun.jdi.request.ClassPrepareRequest;
import com.sun.jdi.request.EventRequest;
import com.sun.jdi.request.EventRequestManager;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/** A breakpoint of any kind: the classes that it waits for, and its requests in those that are loaded. */
abstract class Point {
    final EventRequestManager requests;
    final Trigger trigger;
    final Body asked;
    int id;

    /** Why it is not bound. */
    String problem = "its class is not loaded yet";

    /** A class in which it may belong, but that has no line numbers, until that has been reported. */
    String unreadable;

    private final List<EventRequest> owned = new ArrayList<>();
    private final Set<ReferenceType> seen = new HashSet<>();
    private boolean isBound;
    private boolean isRemoved;

    Point(EventRequestManager requests, Body asked) {
        this.requests = requests;
        this.asked = asked;
        trigger = new Trigger(asked);
    }

    /** The reason of the stops that it causes. */
    abstract String reason();

    /** Asks to hear of the classes that it may bind in. */
    abstract void awaitClasses();

    /** Whether a class may concern it, by the name alone. */
    abstract boolean mayBeIn(ReferenceType type);

    abstract void bindIn(ReferenceType type);

    boolean isAskedFor(Body again) {
        return asked.entries().equals(again.entries());
    }

    final void offer(ReferenceType type) {
        if (mayBeIn(type) && type.isPrepared() && seen.add(type)) {
            bindIn(type);
        }
    }

    final void awaitClass(String pattern) {
        ClassPrepareRequest request = requests.createClassPrepareRequest();
        request.addClassFilter(pattern);
        own(request);
    }

    final void own(EventRequest request) {
        request.putProperty(Point.class, this);
        owned.add(Events.enable(request));
        isBound |= !(request instanceof ClassPrepareRequest);
    }

    final void remove() {
        isRemoved = true;
        requests.deleteEventRequests(owned);
    }

    final boolean isRemoved() {
        return isRemoved;
    }

    Body describe() {
        return Body.of("id", id)
                .with("verified", isBound)
                .with("message", isBound ? null : problem)
                .with("tally", isBound ? trigger.tally() : null);
    }
}
