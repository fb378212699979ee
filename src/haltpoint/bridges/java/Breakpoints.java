package haltpoint;

import com.sun.jdi.ObjectCollectedException;
import com.sun.jdi.ReferenceType;
import com.sun.jdi.ThreadReference;
import com.sun.jdi.VirtualMachine;
import com.sun.jdi.event.Event;
import com.sun.jdi.request.EventRequestManager;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;

/** All the breakpoints. {@link Events} binds them too, so the lock is never held while the program's code runs. */
final class Breakpoints {
    private static final String ENTRY = "entry";

    private final VirtualMachine vm;
    private final EventRequestManager requests;
    private final Wire wire;
    private final Sources sources;

    /** A group is what one request replaces. */
    private final Map<String, List<Point>> groups = new HashMap<>();

    private final Map<Point, String> reported = new HashMap<>();
    private int lastId;

    Breakpoints(VirtualMachine vm, Wire wire, Sources sources) {
        this.vm = vm;
        this.wire = wire;
        this.sources = sources;
        requests = vm.eventRequestManager();
    }

    Body setLines(Body arguments) {
        String path = arguments.body("source").text("path");
        SourceFile file = sources.open(Path.of(path));
        return replace("file " + path, arguments, asked -> new LinePoint(requests, file, asked));
    }

    Body setFunctions(Body arguments) {
        return replace("functions", arguments, asked -> EntryPoint.orByName(requests, asked));
    }

    Body setFields(Body arguments, Watches watches) {
        return replace("fields", arguments, asked -> new FieldPoint(requests, asked, watches.get(asked.text("dataId"))));
    }

    void stopOnEntry() {
        Body main = Body.of("breakpoints", List.of(Body.of("name", "main")));
        replace(ENTRY, main, asked -> new FunctionPoint(requests, asked, ENTRY));
    }

    /** Binds in a class that has just been loaded. */
    synchronized void bind(ReferenceType type) {
        for (List<Point> group : groups.values()) {
            for (Point point : group) {
                point.offer(type);
            }
        }
    }

    /** Tells the client of each breakpoint that has bound or been passed since it last heard. */
    synchronized void report() {
        for (Map.Entry<Point, String> each : reported.entrySet()) {
            if (each.getKey().unreadable != null) {
                String lack = each.getKey().unreadable + " has no debug information: compile it with javac -g";
                wire.event("unseen", Body.of("kind", "code").with("text", lack));
                each.getKey().unreadable = null;
            }
            Body now = each.getKey().describe();
            String text = Json.write(now);
            if (!text.equals(each.setValue(text))) {
                wire.event("breakpoint", Body.of("reason", "changed").with("breakpoint", now));
            }
        }
    }

    /** The body of a stopped event, if a breakpoint among these events fires. */
    Body examine(ThreadReference thread, List<Event> events) {
        Body stop = null;
        List<Integer> ids = new ArrayList<>();
        for (Event event : events) {
            if (event.request() != null && event.request().getProperty(Point.class) instanceof Point point
                    && !point.isRemoved() && point.trigger.stops(thread, wire)) {
                if (point.reason().equals(ENTRY)) {
                    replace(ENTRY, new Body(), null);
                } else {
                    ids.add(point.id);
                }
                stop = stop != null ? stop : Body.of("reason", point.reason());
            }
        }
        return stop == null ? null : stop.with("hitBreakpointIds", ids);
    }

    /** Replaces a group. A point that is asked for again stays, with its counts. */
    private synchronized Body replace(String group, Body arguments, Function<Body, Point> create) {
        List<Point> before = groups.getOrDefault(group, List.of());
        List<Point> points = new ArrayList<>();
        for (Body asked : arguments.list("breakpoints", Body.class)) {
            Point kept = null;
            for (Point each : before) {
                kept = each.isAskedFor(asked) && !points.contains(each) ? each : kept;
            }
            points.add(kept == null ? create.apply(asked) : kept);
        }
        for (Point point : before) {
            if (!points.contains(point)) {
                point.remove();
                reported.remove(point);
            }
        }
        groups.put(group, points);
        List<Body> answers = new ArrayList<>();
        for (Point point : points) {
            if (point.id == 0) {
                start(point);
            }
            Body answer = point.describe();
            answers.add(answer);
            reported.put(point, Json.write(answer));
        }
        return Body.of("breakpoints", answers);
    }

    private void start(Point point) {
        point.id = ++lastId;
        point.awaitClasses();
        for (ReferenceType type : vm.allClasses()) {
            try {
                point.offer(type);
            } catch (ObjectCollectedException unloaded) {
                // Nothing of it can run.
            }
        }
    }
}
