package haltpoint;

import com.sun.jdi.IncompatibleThreadStateException;
import com.sun.jdi.ObjectCollectedException;
import com.sun.jdi.ObjectReference;
import com.sun.jdi.ReferenceType;
import com.sun.jdi.StackFrame;
import com.sun.jdi.ThreadReference;
import com.sun.jdi.VirtualMachine;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** The program's threads, virtual ones too, by the ids that DAP knows them by. */
final class Threads {
    static final String VIRTUAL = "java.lang.VirtualThread";

    private final VirtualMachine vm;
    private final Map<Long, ThreadReference> known = new HashMap<>();
    private ThreadReference stopped;

    Threads(VirtualMachine vm) {
        this.vm = vm;
    }

    void remember(ThreadReference thread) {
        stopped = thread;
        known.put(thread.uniqueID(), thread);
    }

    void forget() {
        stopped = null;
        known.clear();
    }

    ThreadReference get(long id) {
        if (!known.containsKey(id)) {
            all();
        }
        if (!known.containsKey(id)) {
            throw new Refusal("There is no thread " + id + ". Call threads.");
        }
        return known.get(id);
    }

    Body list() {
        List<Body> listed = new ArrayList<>();
        for (ThreadReference each : all()) {
            try {
                listed.add(Body.of("id", each.uniqueID()).with("name", name(each)));
            } catch (ObjectCollectedException ended) {
                // It ended while the program ran on.
            }
        }
        return Body.of("threads", listed);
    }

    /** All but the JVM's own. The agent lists no virtual thread, so those are found on the heap. */
    List<ThreadReference> all() {
        Set<ThreadReference> found = new LinkedHashSet<>(vm.allThreads());
        for (ReferenceType type : vm.classesByName(VIRTUAL)) {
            for (ObjectReference each : vm.canGetInstanceInfo() ? type.instances(0) : List.<ObjectReference>of()) {
                found.add((ThreadReference) each);
            }
        }
        found.removeIf(each -> !isOfProgram(each));
        if (stopped != null) {
            found.add(stopped);
        }
        for (ThreadReference each : found) {
            known.put(each.uniqueID(), each);
        }
        return List.copyOf(found);
    }

    /** The thread to show at a pause: the first that runs the program's code, else the first that is in it. */
    ThreadReference mostTelling() throws IncompatibleThreadStateException {
        ThreadReference best = null;
        int bestRank = -1;
        for (ThreadReference each : all()) {
            int rank = !isInProgram(each.frames()) ? 0 : isRunningJava(each) ? 2 : 1;
            if (rank > bestRank) {
                best = each;
                bestRank = rank;
            }
        }
        return best != null ? best : vm.allThreads().get(0);
    }

    static boolean isRunningJava(ThreadReference thread) throws IncompatibleThreadStateException {
        return thread.status() == ThreadReference.THREAD_STATUS_RUNNING
                && thread.frameCount() > 0
                && !thread.frame(0).location().method().isNative();
    }

    static boolean isInProgram(List<StackFrame> frames) {
        for (StackFrame each : frames) {
            if (!Jdk.owns(each.location())) {
                return true;
            }
        }
        return false;
    }

    static boolean isVirtual(ThreadReference thread) {
        return thread.referenceType().name().equals(VIRTUAL);
    }

    static String name(ThreadReference thread) {
        String name = thread.name();
        return name.isEmpty() && isVirtual(thread) ? "virtual #" + Jdk.field(thread, "tid") : name;
    }

    private static boolean isOfProgram(ThreadReference thread) {
        try {
            int status = thread.status();
            if (status == ThreadReference.THREAD_STATUS_ZOMBIE || status == ThreadReference.THREAD_STATUS_NOT_STARTED) {
                return false;
            }
            String type = thread.referenceType().name();
            if (type.startsWith("jdk.internal.misc.")) { // Cleaners, and the carriers of virtual threads.
                return false;
            }
            boolean isSystem = thread.threadGroup() != null && thread.threadGroup().parent() == null;
            return !isSystem || (thread.isSuspended() && isInProgram(thread.frames()));
        } catch (ObjectCollectedException | IncompatibleThreadStateException ended) {
            return false;
        }
    }
}
