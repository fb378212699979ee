package haltpoint;

import com.sun.jdi.Field;
import com.sun.jdi.IncompatibleThreadStateException;
import com.sun.jdi.ObjectReference;
import com.sun.jdi.ReferenceType;
import com.sun.jdi.StackFrame;
import com.sun.jdi.VirtualMachine;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Finds the field that a name means, and gives it the id that a data breakpoint takes. */
final class Watches {
    /** Without an object, it is a static field, or that field of every object. */
    record Watched(String className, String field, ObjectReference object) {}

    private static final String ONLY_FIELDS = "the JVM watches only fields, such as this.total or Cart.count. "
            + "For a local or an element, use a conditional breakpoint";

    private final VirtualMachine vm;
    private final Frames frames;
    private final Variables variables;
    private final Map<String, Watched> ofObjects = new HashMap<>();

    Watches(VirtualMachine vm, Frames frames, Variables variables) {
        this.vm = vm;
        this.frames = frames;
        this.variables = variables;
    }

    /** Null for the field of an object that this run does not have. */
    Watched get(String id) {
        int dot = id.lastIndexOf('.');
        return id.contains("@") || dot < 0
                ? ofObjects.get(id)
                : new Watched(id.substring(0, dot), id.substring(dot + 1), null);
    }

    Body info(Body arguments) throws IncompatibleThreadStateException, Evaluator.Failure {
        String name = arguments.text("name").strip();
        int reference = arguments.integer("variablesReference");
        if (reference != 0) {
            Variables.Container parent = variables.container(reference);
            if (parent.kind() == Variables.Kind.STATICS) {
                return describe(parent.frame().read().location().declaringType(), name, null);
            }
            return parent.value() instanceof ObjectReference object
                    ? describe(object.referenceType(), name, object)
                    : Body.of("description", ONLY_FIELDS);
        }
        Frames.Frame frame = frames.get(arguments.integer("frameId"));
        int dot = name.lastIndexOf('.');
        if (dot < 0) {
            StackFrame read = frame.read();
            return describe(read.location().declaringType(), name, read.thisObject());
        }
        return member(name.substring(0, dot), name.substring(dot + 1), frame);
    }

    private Body member(String owner, String name, Frames.Frame frame) throws Evaluator.Failure {
        try {
            return Evaluator.evaluate(owner, frame.thread(), frame.index()) instanceof ObjectReference object
                    ? describe(object.referenceType(), name, object)
                    : Body.of("description", owner + " is no object");
        } catch (Evaluator.Failure noValue) {
            for (ReferenceType type : vm.allClasses()) {
                if (FunctionPoint.names(owner, type.name()) && type.isPrepared() && type.fieldByName(name) != null) {
                    return describe(type, name, null);
                }
            }
            throw noValue;
        }
    }

    private Body describe(ReferenceType type, String name, ObjectReference object) {
        Field field = type.fieldByName(name);
        if (field == null) {
            return Body.of("description", type.name() + " has no such field, and " + ONLY_FIELDS);
        }
        String owner = field.declaringType().name();
        String id = owner + "." + name;
        String description = field.isStatic() ? id : id + (object == null ? " of every object" : " of one object");
        if (object != null && !field.isStatic()) {
            id += "@" + object.uniqueID() + "-" + ProcessHandle.current().pid();
            ofObjects.put(id, new Watched(owner, name, object));
        }
        return Body.of("dataId", id)
                .with("description", description)
                .with("accessTypes", List.of("read", "write", "readWrite"));
    }
}
