package haltpoint;

import com.sun.jdi.ArrayType;
import com.sun.jdi.Method;
import com.sun.jdi.ReferenceType;
import com.sun.jdi.ThreadReference;
import com.sun.jdi.event.Event;
import com.sun.jdi.request.BreakpointRequest;
import com.sun.jdi.request.EventRequestManager;
import java.util.ArrayList;
import java.util.List;

/**
 * Breakpoints that catch a thread as the JDK calls back into the program.
 *
 * <p>A step into the JDK has the agent examine every call, which makes it some hundred times slower. These cost
 * nothing until they are hit, but cover only the loaded classes whose packages begin as the caller's does.
 */
final class Callbacks {
    private static final int MAX_METHODS = 2000;

    private final EventRequestManager requests;
    private final List<BreakpointRequest> traps = new ArrayList<>();

    Callbacks(EventRequestManager requests) {
        this.requests = requests;
    }

    /** False if there would be too many. */
    boolean set(ThreadReference thread, ReferenceType caller) {
        if (!traps.isEmpty()) {
            return true;
        }
        String prefix = caller.name().replaceFirst("^((?:[^.]+\\.){0,2}).*", "$1");
        List<Method> methods = new ArrayList<>();
        for (ReferenceType type : thread.virtualMachine().allClasses()) {
            if (type.name().startsWith(prefix) && !(type instanceof ArrayType) && !Jdk.owns(type)
                    && !Jdk.isGenerated(type) && type.isPrepared()) {
                methods.addAll(type.methods());
            }
            if (methods.size() > MAX_METHODS) {
                return false;
            }
        }
        for (Method method : methods) {
            if (!method.isAbstract() && !method.isNative() && !method.isBridge()) {
                BreakpointRequest trap = requests.createBreakpointRequest(method.location());
                trap.addThreadFilter(thread);
                traps.add(Events.enable(trap));
            }
        }
        return true;
    }

    boolean caused(Event event) {
        return traps.contains(event.request());
    }

    void clear() {
        requests.deleteEventRequests(traps);
        traps.clear();
    }
}
