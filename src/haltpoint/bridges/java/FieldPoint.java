package haltpoint;

import com.sun.jdi.Field;
import com.sun.jdi.ReferenceType;
import com.sun.jdi.event.Event;
import com.sun.jdi.event.ModificationWatchpointEvent;
import com.sun.jdi.event.WatchpointEvent;
import com.sun.jdi.request.EventRequestManager;
import com.sun.jdi.request.WatchpointRequest;

/** A breakpoint on the writes or reads of a field, in one object or in all. */
final class FieldPoint extends Point {
    private static final int CHANGE_CHARS = 60;

    private final Watches.Watched watched;
    private final String access;

    FieldPoint(EventRequestManager requests, Body asked, Watches.Watched watched) {
        super(requests, asked);
        this.watched = watched;
        access = asked.text("accessType");
        if (watched == null) {
            problem = "its object belongs to another run. Set it again";
        }
    }

    /** What an event does to a field. Null for any other event. */
    static String change(Event event) {
        if (!(event instanceof WatchpointEvent access)) {
            return null;
        }
        String before = access.field().name() + ": " + Values.text(access.valueCurrent(), CHANGE_CHARS);
        return event instanceof ModificationWatchpointEvent write
                ? before + " -> " + Values.text(write.valueToBe(), CHANGE_CHARS)
                : before + " is read";
    }

    @Override
    String reason() {
        return "data breakpoint";
    }

    @Override
    void awaitClasses() {
        if (watched != null) {
            awaitClass(watched.className());
        }
    }

    @Override
    boolean mayBeIn(ReferenceType type) {
        return watched != null && type.name().equals(watched.className());
    }

    @Override
    void bindIn(ReferenceType type) {
        Field field = type.fieldByName(watched.field());
        if (field == null) {
            problem = type.name() + " has no field " + watched.field();
            return;
        }
        if (!access.equals("read")) {
            watch(requests.createModificationWatchpointRequest(field));
        }
        if (access.startsWith("read")) {
            watch(requests.createAccessWatchpointRequest(field));
        }
    }

    private void watch(WatchpointRequest request) {
        if (watched.object() != null) {
            request.addInstanceFilter(watched.object());
        }
        own(request);
    }
}
