package haltpoint;

import com.sun.jdi.BooleanValue;
import com.sun.jdi.ClassObjectReference;
import com.sun.jdi.IncompatibleThreadStateException;
import com.sun.jdi.IntegerValue;
import com.sun.jdi.ObjectReference;
import com.sun.jdi.ThreadReference;
import com.sun.jdi.Value;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Answers the request {@code monitors}: what each thread waits for, and who owns that.
 *
 * <p>Each of its {@code threads} has {@code id}, {@code name}, {@code state} (running, sleeping, blocked or
 * waiting), {@code timed}, {@code daemon}, {@code virtual}, {@code hasFrames}, the monitors that it
 * {@code holds}, how many of them its top frame has {@code entered}, and perhaps {@code waitsFor}.
 * An object has {@code id} and {@code type}. One that is waited for also has {@code kind} (monitor, notify, join,
 * lock or park), and {@code owner} if a thread holds it or is being joined.
 */
final class Monitors {
    /** JVMTI_THREAD_STATE_WAITING_WITH_TIMEOUT, which JDI does not pass on. */
    private static final int TIMED = 0x20;

    private Monitors() {}

    static Body describe(List<ThreadReference> threads) throws IncompatibleThreadStateException {
        // JDI does not name a virtual thread as a monitor's owner, so owners come from what each thread holds.
        Map<ObjectReference, ThreadReference> owners = new HashMap<>();
        for (ThreadReference thread : threads) {
            for (ObjectReference monitor : thread.ownedMonitors()) {
                owners.put(monitor, thread);
            }
        }
        List<Body> described = new ArrayList<>();
        for (ThreadReference thread : threads) {
            described.add(Body.of("id", thread.uniqueID())
                    .with("name", Threads.name(thread))
                    .with("state", state(thread))
                    .with("timed", isTimed(thread))
                    .with("hasFrames", thread.frameCount() > 0)
                    .with("entered", thread.ownedMonitorsAndFrames().stream().filter(m -> m.stackDepth() == 0).count())
                    .with("daemon", isDaemon(thread))
                    .with("virtual", Threads.isVirtual(thread))
                    .with("holds", thread.ownedMonitors().stream().map(Monitors::object).toList())
                    .with("waitsFor", awaited(thread, owners)));
        }
        return Body.of("threads", described);
    }

    private static String state(ThreadReference thread) {
        return switch (thread.status()) {
            case ThreadReference.THREAD_STATUS_MONITOR -> "blocked";
            case ThreadReference.THREAD_STATUS_WAIT -> "waiting";
            case ThreadReference.THREAD_STATUS_SLEEPING -> "sleeping";
            default -> "running";
        };
    }

    private static boolean isDaemon(ThreadReference thread) {
        return Threads.isVirtual(thread) || (held(thread, "daemon") instanceof BooleanValue is && is.value());
    }

    private static boolean isTimed(ThreadReference thread) throws IncompatibleThreadStateException {
        if (!Threads.isVirtual(thread)) {
            return held(thread, "threadStatus") instanceof IntegerValue status && (status.value() & TIMED) != 0;
        }
        return Jdk.field(thread, "timedWaiting") instanceof BooleanValue timed && timed.value()
                || thread.frames().stream().limit(4).anyMatch(f -> f.location().method().name().equals("parkNanos"));
    }

    private static Value held(ThreadReference thread, String field) {
        return Jdk.field(Jdk.field(thread, "holder") instanceof ObjectReference since19 ? since19 : thread, field);
    }

    private static Body awaited(ThreadReference thread, Map<ObjectReference, ThreadReference> owners)
            throws IncompatibleThreadStateException {
        ObjectReference monitor = thread.currentContendedMonitor();
        if (monitor != null && thread.status() == ThreadReference.THREAD_STATUS_MONITOR) {
            return awaited(monitor, "monitor", owners.get(monitor));
        }
        if (thread.status() != ThreadReference.THREAD_STATUS_WAIT) {
            return null;
        }
        if (Jdk.field(thread, "parkBlocker") instanceof ObjectReference blocker) {
            ThreadReference owner = Jdk.field(blocker, "exclusiveOwnerThread") instanceof ThreadReference t ? t : null;
            return awaited(blocker, owner == null ? "park" : "lock", owner);
        }
        for (var frame : thread.frames(0, Math.min(4, thread.frameCount()))) {
            var method = frame.location().method();
            // Since JDK 23, a monitor that is waited on does not count as contended.
            if (!method.isNative() && Jdk.owns(method.declaringType()) && monitor == null) {
                monitor = method.name().equals("wait") ? frame.thisObject() : null;
            }
        }
        if (monitor instanceof ThreadReference joined) {
            return awaited(joined, "join", joined);
        }
        return monitor == null ? null : awaited(monitor, "notify", null);
    }

    private static Body awaited(ObjectReference object, String kind, ThreadReference owner) {
        Body body = object(object).with("kind", kind);
        return owner == null ? body : body.with("owner", owner.uniqueID())
                .with("ownerName", Threads.name(owner))
                .with("ownerEnded", owner.status() == ThreadReference.THREAD_STATUS_ZOMBIE);
    }

    private static Body object(ObjectReference object) {
        String type = object instanceof ClassObjectReference mirror
                ? mirror.reflectedType().name() + ".class"
                : object.referenceType().name();
        return Body.of("id", object.uniqueID()).with("type", type);
    }
}
