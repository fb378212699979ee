package haltpoint;

import com.sun.jdi.ClassType;
import com.sun.jdi.IncompatibleThreadStateException;
import com.sun.jdi.Location;
import com.sun.jdi.Method;
import com.sun.jdi.ObjectReference;
import com.sun.jdi.ReferenceType;
import com.sun.jdi.ThreadReference;
import com.sun.jdi.VirtualMachine;
import com.sun.jdi.event.BreakpointEvent;
import com.sun.jdi.event.Event;
import com.sun.jdi.event.ExceptionEvent;
import com.sun.jdi.request.ClassPrepareRequest;
import com.sun.jdi.request.EventRequest;
import com.sun.jdi.request.EventRequestManager;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;

/** The exception filters, and the exception that each thread last stopped for. */
final class Exceptions {
    private static final String ALL = "all";
    private static final String UNCAUGHT = "uncaught";
    private static final Pattern CLASS_NAME = Pattern.compile("[\\p{L}\\p{N}_$.]+");

    private static final int MAX_CAUGHT = 1000;

    private record Thrown(ObjectReference exception, Location place, boolean isUncaught) {}

    private final VirtualMachine vm;
    private final Wire wire;
    private final EventRequestManager requests;
    private final Map<ThreadReference, Thrown> last = new HashMap<>();
    private final Set<String> searched = new HashSet<>();
    private final List<EventRequest> owned = new ArrayList<>();

    /** The classes that each filter is for. An empty list stands for all. */
    private Map<String, List<String>> filters = Map.of();

    private EventRequest caught;
    private boolean needsCaught;
    private int caughtCount;

    Exceptions(VirtualMachine vm, Wire wire) {
        this.wire = wire;
        this.vm = vm;
        requests = vm.eventRequestManager();
    }

    static List<Body> filters() {
        return List.of(
                Body.of("filter", ALL).with("label", "All exceptions").with("supportsCondition", true),
                Body.of("filter", UNCAUGHT).with("label", "Uncaught exceptions").with("supportsCondition", true));
    }

    synchronized Body set(Body arguments) {
        Map<String, List<String>> chosen = new HashMap<>();
        for (Body option : arguments.list("filterOptions", Body.class)) {
            List<String> names = List.of(option.text("condition").strip().split("\\s*[,|]\\s*"));
            if (!names.stream().allMatch(CLASS_NAME.asMatchPredicate())) {
                throw new Refusal("In Java, a filter's condition names classes, as in 'IOException, shop.Refused'.");
            }
            for (String name : names) {
                if (searched.add(name) && !ClassSearch.exists(vm, name)) {
                    wire.note("No class " + name + " was found in the JDK or on the class path. Check its spelling: "
                            + "the filter stops for it only if the program loads it from elsewhere.");
                }
            }
            chosen.computeIfAbsent(option.text("filterId"), key -> new ArrayList<>()).addAll(names);
        }
        for (String filter : arguments.list("filters", String.class)) {
            chosen.put(filter, List.of());
        }
        filters = chosen;
        requests.deleteEventRequests(owned);
        owned.clear();
        caught = null;
        needsCaught = chosen.containsKey(ALL);
        caughtCount = 0;
        if (!chosen.isEmpty()) {
            listen();
        }
        return null;
    }

    private void listen() {
        own(requests.createExceptionRequest(null, false, true));
        for (Method last : vm.classesByName("java.lang.Thread").get(0).methodsByName("dispatchUncaughtException")) {
            own(requests.createBreakpointRequest(last.location()));
        }
        if (filters.containsKey(ALL)) {
            hearCaught();
            return;
        }
        for (String name : Catches.CATCHERS) {
            ClassPrepareRequest request = requests.createClassPrepareRequest();
            request.addClassFilter(name);
            own(request);
            for (ReferenceType type : vm.classesByName(name)) {
                onClass(type);
            }
        }
    }

    /** Every caught exception costs a round trip, so they are heard only where the JDK catches uncaught ones. */
    synchronized void onClass(ReferenceType type) {
        if (!filters.isEmpty() && Catches.CATCHERS.contains(type.name()) && type.isPrepared()) {
            needsCaught |= !Catches.WRAPPERS.contains(type.name());
            hearCaught();
        }
    }

    private void hearCaught() {
        if (caught == null) {
            caught = requests.createExceptionRequest(null, true, false);
            own(caught);
        }
        caught.setEnabled(needsCaught || caughtCount < MAX_CAUGHT);
    }

    /** A program that throws a lot is spared. What a wrapper catches then stops later, as its thread ends. */
    private synchronized void countCaught() {
        if (caught != null && ++caughtCount == MAX_CAUGHT) {
            hearCaught();
        }
    }

    private void own(EventRequest request) {
        request.putProperty(Exceptions.class, this);
        owned.add(Events.enable(request));
    }

    /** The body of a stopped event, if these events are of an exception that the filters want. */
    Body examine(List<Event> events) throws IncompatibleThreadStateException {
        for (Event event : events) {
            if (event.request() == null || event.request().getProperty(Exceptions.class) == null) {
                continue;
            }
            if (event instanceof ExceptionEvent thrown) {
                countCaught();
                boolean isUncaught = Catches.isUncaught(thrown);
                boolean isWanted = (isUncaught && wants(UNCAUGHT, thrown.exception()))
                        || (wants(ALL, thrown.exception()) && (isUncaught || Catches.reachesProgram(thrown)));
                return isWanted
                        ? stop(thrown.thread(), new Thrown(thrown.exception(), thrown.location(), isUncaught))
                        : null;
            }
            if (event instanceof BreakpointEvent dying // The thread ends of one that no throw showed as uncaught.
                    && dying.thread().frame(0).getArgumentValues().get(0) instanceof ObjectReference exception
                    && (wants(UNCAUGHT, exception) || wants(ALL, exception))) {
                return stop(dying.thread(), new Thrown(exception, dying.location(), true));
            }
        }
        return null;
    }

    /** Null for an exception that is only thrown on, or wrapped on its way out, after it has stopped the thread. */
    private Body stop(ThreadReference thread, Thrown thrown) throws IncompatibleThreadStateException {
        Thrown before = last.get(thread);
        boolean isThrownAnew = thrown.equals(before) && !thrown.isUncaught(); // A program may keep one to throw.
        if (before != null && !isThrownAnew && before.isUncaught() == thrown.isUncaught()) {
            boolean isWrapped = before.isUncaught() && Throwables.chain(thrown.exception()).contains(before.exception());
            if (isWrapped || before.exception().equals(thrown.exception())) {
                return null;
            }
        }
        boolean isFirst = before == null || !before.exception().equals(thrown.exception());
        String origin = isFirst && thrown.isUncaught() ? Throwables.lostOrigin(thrown.exception(), thread) : null;
        if (origin != null) {
            wire.note("The exception began at " + origin + ". To stop there, use the exception filter all.");
        }
        last.put(thread, thrown);
        return Body.of("reason", "exception").with("text", thrown.exception().referenceType().name());
    }

    private boolean wants(String filter, ObjectReference exception) {
        List<String> names = filters.get(filter);
        if (names == null || names.isEmpty()) {
            return names != null;
        }
        for (ClassType type = (ClassType) exception.referenceType(); type != null; type = type.superclass()) {
            for (String name : names) {
                if (FunctionPoint.names(name, type.name())) {
                    return true;
                }
            }
        }
        return false;
    }

    Body info(ThreadReference thread) {
        Thrown thrown = last.get(thread);
        if (thrown == null) {
            throw new Refusal("This thread has not stopped for an exception.");
        }
        Body details = Throwables.details(thrown.exception(), thread);
        return Body.of("exceptionId", details.text("typeName"))
                .with("description", details.text("message"))
                .with("breakMode", thrown.isUncaught() ? "unhandled" : "always")
                .with("details", details);
    }
}
