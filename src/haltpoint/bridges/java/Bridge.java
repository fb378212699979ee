package haltpoint;

import com.sun.jdi.ObjectCollectedException;
import com.sun.jdi.VMDisconnectedException;
import com.sun.jdi.VirtualMachine;
import java.io.IOException;
import java.util.List;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;

/**
 * A DAP adapter for one JVM, on standard input and output.
 *
 * <p>It has three threads. The main one reads requests, and serves only those that must get through while the
 * worker is busy. The worker serves the rest, and decides on events. {@link Events} takes events from the JVM.
 */
public final class Bridge {
    private static final List<String> CAPABILITIES = List.of(
            "supportsConfigurationDoneRequest",
            "supportsFunctionBreakpoints",
            "supportsConditionalBreakpoints",
            "supportsHitConditionalBreakpoints",
            "supportsLogPoints",
            "supportsDataBreakpoints",
            "supportsExceptionFilterOptions",
            "supportsExceptionInfoRequest",
            "supportsSetVariable",
            "supportsSetExpression",
            "supportsRestartFrame",
            "supportsValueFormattingOptions",
            "supportsEvaluateForHovers",
            "supportTerminateDebuggee",
            "pagesVariables");

    private final Wire wire = new Wire(System.in, System.out);
    private final ScheduledExecutorService worker = Executors.newSingleThreadScheduledExecutor();
    private final Connector connector = new Connector();
    private volatile VirtualMachine vm;
    private volatile Debuggee debuggee;

    private Bridge() {}

    public static void main(String[] arguments) throws IOException {
        Bridge bridge = new Bridge();
        System.setOut(System.err);
        try {
            bridge.serve();
        } finally {
            bridge.leave(false);
        }
        Runtime.getRuntime().halt(0);
    }

    private void serve() throws IOException {
        for (Body request = wire.read(); request != null; request = wire.read()) {
            if (request.text("command").equals("disconnect")) {
                leave(request.body("arguments").flag("terminateDebuggee"));
                wire.answer(request, null);
                return;
            }
            Body asked = request;
            worker.execute(() -> respond(asked));
        }
    }

    private void respond(Body request) {
        String command = request.text("command");
        try {
            wire.answer(request, carryOut(command, request.body("arguments")));
        } catch (Refusal | Evaluator.Failure refusal) {
            wire.refuse(request, refusal.getMessage());
        } catch (VMDisconnectedException ended) {
            wire.refuse(request, "The program has ended.");
        } catch (ObjectCollectedException collected) {
            wire.refuse(request, "The object has been garbage collected.");
        } catch (Exception | LinkageError | StackOverflowError | InternalError error) {
            error.printStackTrace();
            wire.refuse(request, command + " failed: " + error);
        }
    }

    private Body carryOut(String command, Body arguments) throws Exception {
        switch (command) {
            case "initialize":
                return capabilities();
            case "listen":
                return Body.of("port", connector.listen());
            case "accept":
                vm = connector.accept();
                return null;
            case "awaitClass":
                return Body.of("loaded", connector.awaitClass(vm, arguments.list("names", String.class)));
            case "launch", "attach":
                if (vm == null) {
                    vm = connector.attach(
                            arguments.text("hostName"), arguments.integer("port"), arguments.integer("timeout"));
                }
                debuggee = new Debuggee(vm, wire, worker, arguments, connector.held());
                wire.event("initialized", null);
                return null;
            default:
                if (debuggee == null) {
                    throw new Refusal("No JVM is connected. Send launch or attach first.");
                }
                return debuggee.carryOut(command, arguments);
        }
    }

    private static Body capabilities() {
        Body capabilities = Body.of("exceptionBreakpointFilters", Exceptions.filters());
        for (String each : CAPABILITIES) {
            capabilities.with(each, true);
        }
        return capabilities;
    }

    /** The JVM's agent removes our requests and resumes every thread when we leave. */
    private void leave(boolean terminate) {
        try {
            if (vm != null && terminate) {
                vm.exit(1);
            } else if (vm != null) {
                vm.dispose();
            }
        } catch (VMDisconnectedException ended) {
            // There is nothing to leave.
        }
    }
}
