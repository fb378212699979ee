package haltpoint;

import com.sun.jdi.*;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ThreadLocalRandom;
import javax.lang.model.type.TypeKind;

/** Runs an expression as a class in the program, whose fields stand for the frame's variables. */
final class Snippet {
    /** Where the class is defined. `packageName` has its final dot, or is empty. */
    record Home(ClassLoaderReference loader, String packageName) {}

    private record Defined(ReferenceType type, TypeKind kind) {}

    private static final Recent<List<Object>, Defined> DEFINED = new Recent<>(256);
    private static final int SAMPLE = 16;
    private static final int DEEPEST = 2;
    private static final Set<String> ONE_ELEMENT_TYPE =
        Set.of("Iterable", "Collection", "List", "ArrayList", "LinkedList",
        "Set", "HashSet", "TreeSet", "Queue", "Deque");
    private static final Set<String> MAPS = Set.of("Map", "HashMap", "LinkedHashMap", "TreeMap", "ConcurrentHashMap");

    private Snippet() {}

    static synchronized Operand run(Expression expression, FrameNames names) {
        FreeNames free = new FreeNames(expression, names);
        Map<String, Value> given = new HashMap<>();
        free.captured.forEach((name, place) -> given.put(name, place.reader().get()));
        Defined defined = defined(free.text(), declarations(free.captured, given, names), names);

        Invoker invoker = names.invoker;
        ReferenceType type = defined.type;
        ObjectReference snippet =
            (ObjectReference) invoker.call(null, type.methodsByName("<init>").get(0), List.of(), true);
        given.forEach((name, value) -> invoker.loading(type.classLoader(), () -> {
            snippet.setValue(type.fieldByName(name), value);
            return null;
        }));
        Value result = invoker.call(snippet, type.methodsByName("$run").get(0), List.of(), true);
        given.forEach((name, before) -> {
            Value after = snippet.getValue(type.fieldByName(name));
            // A NaN does not equal itself.
            boolean same = Objects.equals(before, after)
                || before instanceof PrimitiveValue && before.toString().equals(after.toString());
            if (!same) {
                names.write(free.captured.get(name), after);
            }
        });
        return Operand.of(defined.kind == TypeKind.VOID ? invoker.vm.mirrorOfVoid()
            : defined.kind.isPrimitive() ? Scalars.unboxed(result) : result);
    }

    private static Defined defined(String expression, String declarations, FrameNames names) {
        Home home = home(names);
        List<Object> key = List.of(home, declarations, expression);
        if (DEFINED.get(key) != null) {
            return DEFINED.get(key);
        }
        // An earlier debugger may have left its classes in the same JVM.
        String className = "$Expression" + Long.toUnsignedString(ThreadLocalRandom.current().nextLong(), 36);
        SnippetCompiler.Compiled compiled;
        try {
            compiled = new SnippetCompiler(names, home, className, declarations).compile(expression);
        } catch (IOException unreadable) {
            throw new EvaluationError("The program's class path cannot be read: " + unreadable.getMessage());
        }
        Map<String, ReferenceType> types = new HashMap<>();
        compiled.classes()
            .forEach((name, bytes) -> types.put(name, define(name, bytes.toByteArray(), home, names.invoker)));
        Defined defined = new Defined(names.invoker.linked(types.get(home.packageName + className)), compiled.kind());
        defined.type.classObject().disableCollection();
        DEFINED.put(key, defined);
        return defined;
    }

    private static ReferenceType define(String name, byte[] bytes, Home home, Invoker invoker) {
        List<Value> values = new ArrayList<>();
        for (byte each : bytes) {
            values.add(invoker.vm.mirrorOf(each));
        }
        Value type = invoker.callJdk("java.lang.ClassLoader", home.loader, "defineClass(Ljava/lang/String;[BII)",
            invoker.string(name), invoker.array("byte[]", null, values), invoker.vm.mirrorOf(0),
                invoker.vm.mirrorOf(bytes.length));
        return ((ClassObjectReference) type).reflectedType();
    }

    /** Beside the frame's class, for what its package can see. No class can be added to the JDK's packages. */
    private static Home home(FrameNames names) {
        ReferenceType here = names.location.declaringType();
        if (!Fields.isJdk(here)) {
            return new Home(here.classLoader(), TypeNames.packageOf(here.name()));
        }
        return new Home((ClassLoaderReference) names.invoker.callJdk("java.lang.ClassLoader", null,
            "getSystemClassLoader()"), "");
    }

    private static String declarations(Map<String, Place> captured, Map<String, Value> given, FrameNames names) {
        Map<String, String> parameters = new LinkedHashMap<>();
        List<FrameNames.Owner> owners = new ArrayList<>(names.owners());
        Collections.reverse(owners);
        owners.forEach(owner ->
            parameters.putAll(Signatures.parameters(owner.type().genericSignature(), parameters.keySet())));
        parameters.putAll(Signatures.parameters(names.location.method().genericSignature(), parameters.keySet()));
        StringBuilder text = new StringBuilder(parameters.isEmpty()
            ? " {" : "<" + String.join(", ", parameters.values()) + "> {");
        captured.forEach((name, place) -> text.append("\n").append(place.genericSignature() != null
            ? Signatures.type(place.genericSignature(), parameters.keySet())
            : Signatures.sourceName(place.type())
            + typeArguments(place.type(), given.get(name), names.conversions(), 0))
            .append(" ").append(name).append(";"));
        return text.toString();
    }

    /** The type arguments of a captured variable are not kept, so those of a collection are told from its contents. */
    private static String typeArguments(String type, Value value, Conversions conversions, int depth) {
        String name = type.startsWith("java.") ? Values.simpleName(type) : "";
        Contents contents = ONE_ELEMENT_TYPE.contains(name) || MAPS.contains(name) ? Layouts.contents(value) : null;
        if (contents == null) {
            return "";
        }
        return "<" + (MAPS.contains(name) ? commonType(contents.keys(), conversions, depth) + ", " : "")
            + commonType(contents, conversions, depth) + ">";
    }

    private static String commonType(Contents contents, Conversions conversions, int depth) {
        List<Value> sample = new ArrayList<>();
        contents.walk().from(0, (key, value) -> sample.add(value) && sample.size() < SAMPLE);
        sample.removeIf(Objects::isNull);
        if (sample.isEmpty()) {
            return Conversions.OBJECT;
        }
        List<String> candidates = new ArrayList<>(List.of("java.util.List", "java.util.Set", "java.util.Map"));
        candidates.addAll(Conversions.supertypes(((ObjectReference) sample.get(0)).referenceType()).stream()
            .filter(type -> !type.name().contains("/") && (!Fields.isJdk(type) || type.isPublic()))
            .map(ReferenceType::name).filter(name -> !Set.of(Conversions.OBJECT, "java.lang.Record").contains(name))
            .toList());
        return candidates.stream().filter(name -> sample.stream().allMatch(each -> conversions.isInstance(each, name)))
            .findFirst()
            .map(name -> Signatures.sourceName(name)
            + (depth < DEEPEST ? typeArguments(name, sample.get(0), conversions, depth + 1) : ""))
            .orElse(Conversions.OBJECT);
    }
}
