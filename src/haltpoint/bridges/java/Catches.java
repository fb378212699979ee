package haltpoint;

import com.sun.jdi.IncompatibleThreadStateException;
import com.sun.jdi.Location;
import com.sun.jdi.StackFrame;
import com.sun.jdi.event.ExceptionEvent;
import java.util.List;
import java.util.stream.Stream;

/** Where a thrown exception is going. JDI's own answer is wrong where native code or the JDK stands between. */
final class Catches {
    private static final String POOL = "java.util.concurrent.ThreadPoolExecutor";

    /** Classes that catch whatever the program leaves uncaught, only to report it or throw it on. */
    static final List<String> WRAPPERS = List.of(Threads.VIRTUAL, POOL, "com.sun.tools.javac.launcher.SourceLauncher");

    /** Once one of these is loaded, an exception that is caught may count as uncaught. */
    static final List<String> CATCHERS = Stream.concat(WRAPPERS.stream(), TestFailures.CALLERS.stream()).toList();

    private Catches() {}

    static boolean isUncaught(ExceptionEvent event) throws IncompatibleThreadStateException {
        if (TestFailures.includes(event)) {
            return true;
        }
        Location catcher = event.catchLocation();
        if (catcher != null) {
            String type = catcher.declaringType().name();
            if (type.equals(Threads.VIRTUAL) || type.equals(POOL)) {
                return catcher.method().name().equals(type.equals(POOL) ? "runWorker" : "run");
            }
            return type.startsWith("jdk.internal.reflect.") && isCalledByLauncher(event.thread().frames(), catcher);
        }
        List<StackFrame> frames = event.thread().frames();
        // The JVM turns this into a NoClassDefFoundError, and reflection wraps what it meets. Either may be caught.
        if (event.exception().referenceType().name().equals("java.lang.ClassNotFoundException")
                && event.location().method().name().equals("loadClass")) {
            return false;
        }
        for (int index = 1; index < frames.size(); index++) {
            if (frames.get(index).location().method().isNative()) {
                return !Threads.isInProgram(frames.subList(index, frames.size()))
                        && Threads.isInProgram(frames.subList(0, index));
            }
        }
        return true;
    }

    /** False for an exception that the JDK throws and catches within one call of the program's. */
    static boolean reachesProgram(ExceptionEvent event) throws IncompatibleThreadStateException {
        Location catcher = event.catchLocation();
        if (!Jdk.owns(event.location()) || (catcher != null && !Jdk.owns(catcher))) {
            return true;
        }
        for (StackFrame frame : event.thread().frames()) {
            if (!Jdk.owns(frame.location())) {
                return true;
            }
            if (catcher != null && frame.location().method().equals(catcher.method())) {
                break;
            }
        }
        return false;
    }

    private static boolean isCalledByLauncher(List<StackFrame> frames, Location catcher) {
        int index = 0;
        while (index < frames.size() && !frames.get(index).location().method().equals(catcher.method())) {
            index++;
        }
        return WRAPPERS.contains(frames.get(frames.size() - 1).location().declaringType().name())
                && Threads.isInProgram(frames.subList(0, index))
                && !Threads.isInProgram(frames.subList(index, frames.size()));
    }
}
