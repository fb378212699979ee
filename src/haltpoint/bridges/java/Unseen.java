package haltpoint;

import com.sun.jdi.ArrayReference;
import com.sun.jdi.IncompatibleThreadStateException;
import com.sun.jdi.Method;
import com.sun.jdi.ReferenceType;
import com.sun.jdi.StringReference;
import com.sun.jdi.VirtualMachine;
import com.sun.jdi.event.BreakpointEvent;
import com.sun.jdi.event.Event;
import com.sun.jdi.request.ClassPrepareRequest;
import com.sun.jdi.request.EventRequest;
import java.util.stream.Collectors;

/** Tells the client of the child processes that the program starts, since their code runs unwatched. */
final class Unseen {
    private static final String STARTER = "java.lang.ProcessImpl";
    private static final int MAX_WORDS = 8;
    private static final int MAX_CHARS = 80;

    private final VirtualMachine vm;
    private final Wire wire;

    Unseen(VirtualMachine vm, Wire wire) {
        this.vm = vm;
        this.wire = wire;
        ClassPrepareRequest request = vm.eventRequestManager().createClassPrepareRequest();
        request.addClassFilter(STARTER);
        Events.enable(request);
        vm.classesByName(STARTER).forEach(this::onClass);
    }

    void onClass(ReferenceType type) {
        if (type.name().equals(STARTER) && type.isPrepared()) {
            for (Method start : type.methodsByName("start")) {
                EventRequest request = vm.eventRequestManager().createBreakpointRequest(start.location());
                request.putProperty(Unseen.class, this);
                Events.enable(request);
            }
        }
    }

    /** Reports the command, if an event is the start of a process. */
    void examine(Event event) {
        if (event instanceof BreakpointEvent hit && hit.request().getProperty(Unseen.class) != null) {
            wire.event("unseen", Body.of("kind", "process").with("text", command(hit) + " was started, and not entered"));
        }
    }

    private static String command(BreakpointEvent hit) {
        try {
            if (hit.thread().frame(0).getArgumentValues().get(0) instanceof ArrayReference words) {
                String line = words.getValues(0, Math.min(words.length(), MAX_WORDS)).stream()
                        .map(each -> each instanceof StringReference word ? word.value() : "")
                        .collect(Collectors.joining(" "));
                boolean isCut = words.length() > MAX_WORDS || line.length() > MAX_CHARS;
                return "`" + line.substring(0, Math.min(line.length(), MAX_CHARS)) + (isCut ? "…`" : "`");
            }
        } catch (IncompatibleThreadStateException resumed) {
            // It is reported without its name.
        }
        return "a process";
    }
}
