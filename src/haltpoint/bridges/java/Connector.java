package haltpoint;

import com.sun.jdi.Bootstrap;
import com.sun.jdi.VMDisconnectedException;
import com.sun.jdi.VirtualMachine;
import com.sun.jdi.connect.AttachingConnector;
import com.sun.jdi.connect.Connector.Argument;
import com.sun.jdi.connect.IllegalConnectorArgumentsException;
import com.sun.jdi.connect.ListeningConnector;
import com.sun.jdi.event.ClassPrepareEvent;
import com.sun.jdi.event.EventSet;
import com.sun.jdi.request.ClassPrepareRequest;
import com.sun.jdi.request.EventRequestManager;
import java.io.IOException;
import java.util.List;
import java.util.Map;

/** Gets a JDWP connection: from a JVM that dials us on loopback, or to one that listens. */
final class Connector {
    private ListeningConnector listener;
    private Map<String, Argument> listening;
    private EventSet held;

    /** The port that a JVM's agent is to dial. */
    int listen() throws IOException, IllegalConnectorArgumentsException {
        listener = named(Bootstrap.virtualMachineManager().listeningConnectors(), "com.sun.jdi.SocketListen");
        listening = listener.defaultArguments();
        listening.get("localAddress").setValue("127.0.0.1");
        listening.get("port").setValue("0");
        String address = listener.startListening(listening);
        return Integer.parseInt(address.substring(address.lastIndexOf(':') + 1));
    }

    /** The JVM that has dialled, held at its start. */
    VirtualMachine accept() throws IOException, IllegalConnectorArgumentsException, InterruptedException {
        VirtualMachine vm = listener.accept(listening);
        listener.stopListening(listening);
        held = vm.eventQueue().remove();
        return vm;
    }

    VirtualMachine attach(String host, int port, int timeoutMillis) throws IllegalConnectorArgumentsException {
        AttachingConnector connector =
                named(Bootstrap.virtualMachineManager().attachingConnectors(), "com.sun.jdi.SocketAttach");
        Map<String, Argument> arguments = connector.defaultArguments();
        arguments.get("hostname").setValue(host);
        arguments.get("port").setValue(Integer.toString(port));
        arguments.get("timeout").setValue(Integer.toString(timeoutMillis));
        try {
            return connector.attach(arguments);
        } catch (IOException error) {
            throw new Refusal("Cannot attach to " + host + ":" + port + ": " + error.getMessage()
                    + ". Check that no other debugger is attached, and that the JVM was started with "
                    + "-agentlib:jdwp=transport=dt_socket,server=y,suspend=n,address=" + port);
        }
    }

    /** Runs the JVM until it loads one of the classes, and holds it there. False if it ends first. */
    boolean awaitClass(VirtualMachine vm, List<String> names) throws InterruptedException {
        try {
            EventRequestManager requests = vm.eventRequestManager();
            for (String name : names) {
                ClassPrepareRequest request = requests.createClassPrepareRequest();
                request.addClassFilter(name);
                request.enable();
            }
            do {
                held.resume();
                held = vm.eventQueue().remove();
            } while (!(held.eventIterator().nextEvent() instanceof ClassPrepareEvent));
            requests.deleteEventRequests(List.copyOf(requests.classPrepareRequests()));
            return true;
        } catch (VMDisconnectedException ended) {
            return false;
        }
    }

    /** The event that holds the JVM until its breakpoints are set, if it dialled us. */
    EventSet held() {
        return held;
    }

    private static <T extends com.sun.jdi.connect.Connector> T named(List<T> connectors, String name) {
        for (T each : connectors) {
            if (each.name().equals(name)) {
                return each;
            }
        }
        throw new Refusal("This JDK has no " + name + " connector. Use another JDK.");
    }
}
