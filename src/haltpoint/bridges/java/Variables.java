package haltpoint;

import com.sun.jdi.AbsentInformationException;
import com.sun.jdi.ArrayReference;
import com.sun.jdi.ArrayType;
import com.sun.jdi.ByteValue;
import com.sun.jdi.ClassNotLoadedException;
import com.sun.jdi.Field;
import com.sun.jdi.IncompatibleThreadStateException;
import com.sun.jdi.IntegerValue;
import com.sun.jdi.InvalidTypeException;
import com.sun.jdi.LocalVariable;
import com.sun.jdi.LongValue;
import com.sun.jdi.ObjectReference;
import com.sun.jdi.ReferenceType;
import com.sun.jdi.ShortValue;
import com.sun.jdi.StackFrame;
import com.sun.jdi.ThreadReference;
import com.sun.jdi.Value;
import com.sun.jdi.VoidValue;
import com.sun.jdi.event.MethodExitEvent;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** Scopes, their values and the members of those: listing, evaluating and changing them. */
final class Variables {
    private static final int LISTED_CHARS = 150;
    private static final int EVALUATED_CHARS = 3900;

    enum Kind { LOCALS, STATICS, VALUE }

    /** What a reference stands for. A value has the expression that gives it again, if one does so harmlessly. */
    record Container(Kind kind, Frames.Frame frame, Value value, String expression) {}

    private final Wire wire;
    private final Frames frames;
    private final Handles<Container> handles = new Handles<>("variablesReference");
    private Frames.Frame returnedTo;
    private Value returned;
    private boolean hasWarned;

    Variables(Wire wire, Frames frames) {
        this.wire = wire;
        this.frames = frames;
    }

    Container container(int reference) {
        return handles.get(reference);
    }

    void showReturned(ThreadReference thread, MethodExitEvent exit) {
        if (exit != null && exit.thread().equals(thread)) {
            returnedTo = new Frames.Frame(thread, isInGenerated(thread) ? 1 : 0);
            returned = exit.returnValue();
        }
    }

    /** A lambda returns to a class that the JVM has made, whose frame is not listed. */
    private static boolean isInGenerated(ThreadReference thread) {
        try {
            return Jdk.isGenerated(thread.frame(0).location().declaringType());
        } catch (IncompatibleThreadStateException running) {
            return false;
        }
    }

    /** The program is about to move. */
    void forget() {
        Evaluator.release();
        handles.clear();
        frames.forget();
        returnedTo = null;
    }

    Body scopes(Body arguments) throws IncompatibleThreadStateException {
        Frames.Frame frame = frames.get(arguments.integer("frameId"));
        List<Body> scopes = new ArrayList<>();
        scopes.add(scope("Locals", Kind.LOCALS, frame).with("presentationHint", "locals"));
        if (!staticFields(frame.read().location().declaringType()).isEmpty()) {
            scopes.add(scope("Statics", Kind.STATICS, frame));
        }
        return Body.of("scopes", scopes);
    }

    private Body scope(String name, Kind kind, Frames.Frame frame) {
        return Body.of("name", name).with("variablesReference", handles.add(new Container(kind, frame, null, "")));
    }

    Body list(Body arguments) throws IncompatibleThreadStateException {
        Container parent = handles.get(arguments.integer("variablesReference"));
        String filter = arguments.text("filter");
        List<Body> listed = new ArrayList<>();
        for (Values.Member each : members(parent, arguments.integer("start"), arguments.integer("count"))) {
            if (filter.isEmpty() || filter.equals("indexed") == each.name().startsWith("[")) {
                listed.add(describe("value", each.value(), parent.frame(), path(parent, each), arguments)
                        .with("name", each.name()));
            }
        }
        return Body.of("variables", listed);
    }

    Body evaluate(Body arguments) throws Evaluator.Failure {
        return evaluate("result", arguments.text("expression"), frames.get(arguments.integer("frameId")), arguments);
    }

    Body setExpression(Body arguments) throws Evaluator.Failure {
        String assignment = arguments.text("expression") + " = " + arguments.text("value");
        return evaluate("value", assignment, frames.get(arguments.integer("frameId")), arguments);
    }

    Body setVariable(Body arguments) throws Evaluator.Failure, IncompatibleThreadStateException {
        Container parent = handles.get(arguments.integer("variablesReference"));
        Frames.Frame frame = parent.frame();
        String name = arguments.text("name");
        String value = arguments.text("value");
        Values.Member member = members(parent, 0, 0).stream()
                .filter(each -> each.name().equals(name) || each.name().equals("[" + name + "]"))
                .findFirst()
                .orElseThrow(() -> new Refusal("There is no variable " + name + " here."));
        String access = member.expression() == null ? "" : member.expression();
        if (parent.value() instanceof ObjectReference object && access.matches("\\[\\d+]|\\.[^(]+")) {
            return describe("value", store(object, access, value, frame), frame, path(parent, member), arguments);
        }
        String path = path(parent, member);
        if (path == null || (parent.kind() == Kind.VALUE
                && !parent.value().equals(Evaluator.evaluate(parent.expression(), frame.thread(), frame.index())))) {
            throw new Refusal("No expression is known to lead to " + name + ". Evaluate an assignment or a call.");
        }
        if (parent.kind() != Kind.VALUE) {
            return evaluate("value", path + " = " + value, frame, arguments);
        }
        String key = access.substring(".get(".length(), access.length() - 1);
        String setter = Layouts.contents(parent.value()).kind() == Contents.Kind.MAP ? ".put(" : ".set(";
        Evaluator.evaluate(parent.expression() + setter + key + ", " + value + ")", frame.thread(), frame.index());
        return evaluate("value", path, frame, arguments);
    }

    /** Sets an array's element or an object's field, however the object was reached. */
    private static Value store(ObjectReference object, String access, String source, Frames.Frame frame)
            throws Evaluator.Failure {
        try {
            if (object instanceof ArrayReference array) {
                String type = ((ArrayType) array.type()).componentTypeName();
                Value value = Evaluator.evaluateAs(type, source, frame.thread(), frame.index());
                array.setValue(Integer.parseInt(access.substring(1, access.length() - 1)), value);
                return value;
            }
            Field field = object.referenceType().fieldByName(access.substring(1));
            if (field.isFinal()) {
                throw new Refusal(field.name() + " is final.");
            }
            Value value = Evaluator.evaluateAs(field.typeName(), source, frame.thread(), frame.index());
            object.setValue(field, value);
            return value;
        } catch (InvalidTypeException | ClassNotLoadedException error) {
            throw new Refusal("The value does not fit: " + error.getMessage());
        }
    }

    private Body evaluate(String key, String source, Frames.Frame frame, Body arguments) throws Evaluator.Failure {
        Value value = Evaluator.evaluate(source, frame.thread(), frame.index());
        String expression = source.matches("[\\w$.\\[\\]]+") ? source : null;
        return describe(key, value, frame, expression, arguments);
    }

    private static String path(Container parent, Values.Member member) {
        return parent.expression() == null || member.expression() == null
                ? null
                : parent.expression() + member.expression();
    }

    private List<Values.Member> members(Container parent, int start, int count)
            throws IncompatibleThreadStateException {
        if (parent.kind() == Kind.VALUE) {
            return Values.members(parent.value(), start, count);
        }
        List<Values.Member> all = parent.kind() == Kind.LOCALS ? locals(parent.frame()) : statics(parent.frame());
        int from = Math.min(start, all.size());
        return all.subList(from, count == 0 ? all.size() : from + Math.min(count, all.size() - from));
    }

    private List<Values.Member> locals(Frames.Frame frame) throws IncompatibleThreadStateException {
        StackFrame read = frame.read();
        List<Values.Member> locals = new ArrayList<>();
        if (frame.equals(returnedTo)) {
            locals.add(new Values.Member("(return)", returned, null));
        }
        if (read.location().method().isNative()) {
            return locals;
        }
        try {
            List<LocalVariable> visible = read.visibleVariables();
            Map<LocalVariable, Value> values = read.getValues(visible);
            for (LocalVariable each : visible.stream().sorted().toList()) {
                if (!each.name().startsWith("$i$") && !each.name().endsWith("$iv")) { // Of code that Kotlin inlined.
                    locals.add(new Values.Member(each.name(), values.get(each), each.name()));
                }
            }
        } catch (AbsentInformationException absent) {
            List<Value> passed = read.getArgumentValues();
            for (int index = 0; index < passed.size(); index++) {
                locals.add(new Values.Member("arg" + index, passed.get(index), null));
            }
            warnOfNames(read);
        }
        if (read.thisObject() != null) {
            locals.add(new Values.Member("this", read.thisObject(), "this"));
        }
        return locals;
    }

    /** A method with no variables has no table of them either, so only one with arguments proves the lack. */
    private void warnOfNames(StackFrame frame) {
        boolean hasArguments = !frame.location().method().argumentTypeNames().isEmpty();
        if (!hasWarned && !Jdk.owns(frame.location()) && (hasArguments || frame.thisObject() != null)) {
            hasWarned = true;
            wire.note(frame.location().declaringType().name() + " was compiled without the names of its variables, "
                    + "so only arguments and fields show. Compile it with javac -g.");
        }
    }

    private static List<Values.Member> statics(Frames.Frame frame) throws IncompatibleThreadStateException {
        ReferenceType type = frame.read().location().declaringType();
        List<Field> fields = staticFields(type);
        Map<Field, Value> values = type.getValues(fields);
        String owner = type.name() + ".";
        return fields.stream().map(each -> new Values.Member(each.name(), values.get(each), owner + each.name()))
                .toList();
    }

    private static List<Field> staticFields(ReferenceType type) {
        return type.fields().stream().filter(each -> each.isStatic() && !each.isSynthetic()).toList();
    }

    private Body describe(String key, Value value, Frames.Frame frame, String expression, Body arguments) {
        int room = key.equals("result") ? EVALUATED_CHARS : LISTED_CHARS;
        String hex = arguments.body("format").flag("hex") ? hex(value) : null;
        Body body = Body.of(key, hex != null ? hex : Values.text(value, room)).with("variablesReference", 0);
        if (value == null || value instanceof VoidValue) {
            return body;
        }
        body.with("type", Values.simpleName(value.type().name()));
        if (Values.hasMembers(value)) {
            int size = Values.size(value);
            body.with("variablesReference", handles.add(new Container(Kind.VALUE, frame, value, expression)))
                    .with("indexedVariables", size > 0 ? size : null);
        }
        return body;
    }

    private static String hex(Value value) {
        if (value instanceof LongValue number) {
            return "0x" + Long.toHexString(number.value());
        }
        if (value instanceof IntegerValue number) {
            return "0x" + Integer.toHexString(number.value());
        }
        if (value instanceof ShortValue number) {
            return "0x" + Integer.toHexString(Short.toUnsignedInt(number.value()));
        }
        return value instanceof ByteValue number ? "0x" + Integer.toHexString(Byte.toUnsignedInt(number.value())) : null;
    }
}
