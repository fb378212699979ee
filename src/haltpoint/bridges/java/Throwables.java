package haltpoint;

import com.sun.jdi.ArrayReference;
import com.sun.jdi.IncompatibleThreadStateException;
import com.sun.jdi.IntegerValue;
import com.sun.jdi.ObjectReference;
import com.sun.jdi.StackFrame;
import com.sun.jdi.StringReference;
import com.sun.jdi.ThreadReference;
import com.sun.jdi.Value;
import java.util.ArrayList;
import java.util.List;

/** Reads an exception. It calls only what the JDK computes on demand, and nothing that a program can override. */
final class Throwables {
    private static final String NULL_POINTER = "java.lang.NullPointerException";
    private static final int MAX_CAUSES = 8;
    private static final int MAX_FRAMES = 40;

    private Throwables() {}

    /** An exception and its causes. One without a cause has itself in that field. */
    static List<ObjectReference> chain(ObjectReference exception) {
        List<ObjectReference> chain = new ArrayList<>();
        Value next = exception;
        while (next instanceof ObjectReference each && !chain.contains(each) && chain.size() < MAX_CAUSES) {
            chain.add(each);
            next = Jdk.field(each, "target") instanceof ObjectReference wrapped ? wrapped : Jdk.field(each, "cause");
        }
        return chain;
    }

    /** As DAP's ExceptionDetails. */
    static Body details(ObjectReference exception, ThreadReference thread) {
        List<ObjectReference> chain = chain(exception);
        Body details = null;
        for (int index = chain.size() - 1; index >= 0; index--) {
            details = Body.of("typeName", chain.get(index).referenceType().name())
                    .with("message", message(chain.get(index), thread))
                    .with("innerException", details == null ? null : List.of(details));
        }
        return details;
    }

    /** The program's line that made an exception, if the thread has left it since, as for a finally block. */
    static String lostOrigin(ObjectReference exception, ThreadReference thread)
            throws IncompatibleThreadStateException {
        if (!(call("java.lang.Throwable", exception, "getOurStackTrace()", thread) instanceof ArrayReference trace)) {
            return null;
        }
        for (int index = 0; index < Math.min(trace.length(), MAX_FRAMES); index++) {
            ObjectReference call = (ObjectReference) trace.getValue(index);
            String owner = text(Jdk.field(call, "declaringClass"));
            int line = ((IntegerValue) Jdk.field(call, "lineNumber")).value();
            if (!Jdk.owns(owner) && !owner.startsWith("org.junit.")) { // Its failures come from a builder.
                String place = owner + "." + text(Jdk.field(call, "methodName"))
                        + " (" + text(Jdk.field(call, "fileName")) + ":" + line + ")";
                return line < 0 || isAt(thread, owner, line) ? null : place;
            }
        }
        return null;
    }

    private static boolean isAt(ThreadReference thread, String owner, int line)
            throws IncompatibleThreadStateException {
        for (StackFrame frame : thread.frames(0, Math.min(thread.frameCount(), MAX_FRAMES))) {
            if (frame.location().declaringType().name().equals(owner) && frame.location().lineNumber("Java") == line) {
                return true;
            }
        }
        return false;
    }

    /** The message as it is stored, or the JVM's own account of a null pointer. */
    private static String message(ObjectReference exception, ThreadReference thread) {
        Value message = Jdk.field(exception, "detailMessage");
        if (message == null && exception.referenceType().name().equals(NULL_POINTER)) {
            message = call(NULL_POINTER, exception, "getMessage()", thread);
        }
        return text(message);
    }

    /** Null if it fails. A thread that is out of stack or memory is not asked. */
    private static Value call(String owner, ObjectReference exception, String method, ThreadReference thread) {
        if (Values.isA(exception, "java.lang.VirtualMachineError")) {
            return null;
        }
        Invoker invoker = new Invoker(thread);
        Value result = null;
        try {
            result = invoker.callJdk(owner, exception, method);
        } catch (EvaluationError failed) {
            return null;
        } finally {
            invoker.releaseAllBut(result);
        }
        return result;
    }

    private static String text(Value value) {
        return value instanceof StringReference text ? text.value() : null;
    }
}
