package haltpoint;

import com.sun.jdi.VirtualMachine;
import com.sun.jdi.event.EventSet;
import com.sun.jdi.request.StepRequest;
import java.util.concurrent.ScheduledExecutorService;

/** The parts that serve one JVM, and which of them answers each request. */
final class Debuggee {
    private final Threads threads;
    private final Breakpoints breakpoints;
    private final Exceptions exceptions;
    private final Frames frames;
    private final Variables variables;
    private final Watches watches;
    private final Control control;

    Debuggee(VirtualMachine vm, Wire wire, ScheduledExecutorService worker, Body arguments, EventSet held) {
        Sources sources = new Sources(arguments.list("sourcePaths", String.class), arguments.text("cwd"));
        threads = new Threads(vm);
        breakpoints = new Breakpoints(vm, wire, sources);
        exceptions = new Exceptions(vm, wire);
        frames = new Frames(sources);
        variables = new Variables(wire, frames);
        watches = new Watches(vm, frames, variables);
        control = new Control(vm, wire, worker, threads, breakpoints, exceptions, variables);
        if (arguments.flag("stopOnEntry") && held != null) {
            breakpoints.stopOnEntry();
        }
        control.holdUntilConfigured(held);
        new Events(vm, worker, breakpoints, exceptions, control, new Unseen(vm, wire)).start();
    }

    Body carryOut(String command, Body arguments) throws Exception {
        return switch (command) {
            case "setBreakpoints" -> breakpoints.setLines(arguments);
            case "setFunctionBreakpoints" -> breakpoints.setFunctions(arguments);
            case "setDataBreakpoints" -> breakpoints.setFields(arguments, watches);
            case "setExceptionBreakpoints" -> exceptions.set(arguments);
            case "configurationDone" -> control.begin();
            case "threads" -> threads.list();
            case "continue" -> control.resume();
            case "pause" -> control.pause();
            default -> carryOutStopped(command, arguments);
        };
    }

    private Body carryOutStopped(String command, Body arguments) throws Exception {
        if (command.equals("monitors")) {
            return control.whileSuspended(() -> Monitors.describe(threads.all()));
        }
        control.requireStop();
        long thread = arguments.number("threadId");
        boolean intoLibraries = arguments.flag("intoLibraries");
        return switch (command) {
            case "next" -> control.step(threads.get(thread), StepRequest.STEP_OVER, intoLibraries);
            case "stepIn" -> control.step(threads.get(thread), StepRequest.STEP_INTO, intoLibraries);
            case "stepOut" -> control.step(threads.get(thread), StepRequest.STEP_OUT, intoLibraries);
            case "restartFrame" -> control.restart(frames.get(arguments.integer("frameId")));
            case "stackTrace" -> frames.list(threads.get(thread), arguments);
            case "scopes" -> variables.scopes(arguments);
            case "variables" -> variables.list(arguments);
            case "evaluate" -> variables.evaluate(arguments);
            case "setVariable" -> variables.setVariable(arguments);
            case "setExpression" -> variables.setExpression(arguments);
            case "dataBreakpointInfo" -> watches.info(arguments);
            case "exceptionInfo" -> exceptions.info(threads.get(thread));
            default -> throw new Refusal("The Java bridge has no request " + command + ".");
        };
    }
}
