package haltpoint;

import com.sun.jdi.*;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.function.Predicate;
import java.util.stream.Stream;

/** What a plain name means in a frame: a local, a captured variable, or a member of a class around it. */
final class FrameNames {
    /** A class whose members can be named. `instance` is null where only the static ones can. */
    record Owner(ReferenceType type, ObjectReference instance) {}

    final Invoker invoker;
    final Location location;
    final TypeNames types;
    private final int frameIndex;
    private List<Owner> owners;

    FrameNames(Invoker invoker, int frameIndex) {
        this.invoker = invoker;
        this.frameIndex = frameIndex;
        this.location = frame().location();
        this.types = new TypeNames(invoker, location.declaringType());
    }

    Conversions conversions() {
        return new Conversions(invoker, types);
    }

    /** A local, or a variable that an inner class captured. Null if the name is neither. */
    Place variable(String name) {
        for (LocalVariable local : locals()) {
            if (local.name().equals(name)) {
                return new Place(local.typeName(), local.genericSignature(), () -> frame().getValue(local),
                    value -> frame().setValue(local, value));
            }
        }
        for (Owner owner : owners()) {
            if (owner.type.fieldByName(name) != null) {
                return null;
            }
            Field captured = owner.type.fieldByName("val$" + name);
            if (captured != null && owner.instance != null) {
                return Place.of(captured, owner.instance);
            }
        }
        return null;
    }

    void write(Place place, Value value) {
        invoker.loading(types.loader(), () -> {
            place.writer().write(value);
            return null;
        });
    }

    /** The innermost class around the frame that passes the test, or null. */
    Owner owner(Predicate<ReferenceType> test) {
        return owners().stream().filter(owner -> test.test(owner.type)).findFirst().orElse(null);
    }

    /** Where an unqualified field is, or null. A class of that name comes before a static import. */
    Owner fieldOwner(String name) {
        Owner owner = owner(type -> type.fieldByName(name) != null);
        Predicate<ReferenceType> hasIt = type -> type.fieldByName(name) != null && isImportable(type.fieldByName(name));
        if (owner == null && name.length() > 1 && name.equals(name.toUpperCase(Locale.ROOT))) {
            owner = imported(hasIt, false); // It reads as a constant, which spares the search for a class.
        }
        return owner != null || types.simple(name) != null ? owner
            : imported(hasIt, Character.isUpperCase(name.charAt(0)));
    }

    Owner methodOwner(String name) {
        Owner owner = owner(type -> !Overloads.named(type, name).isEmpty());
        owner = owner != null ? owner
            : imported(type -> Overloads.named(type, name).stream().anyMatch(this::isImportable), true);
        if (owner == null) {
            throw new EvaluationError("No method " + name
                + " is here. Name its class or object, as in Math.abs(x) or list.size().");
        }
        return owner;
    }

    /** `this`, or with a class's name `Outer.this`. */
    Owner self(String className) {
        Owner owner = owner(type -> className == null
            || Values.simpleName(type.name()).equals(Values.simpleName(className)));
        if (owner == null || owner.instance == null) {
            throw new EvaluationError("There is no " + (className == null ? "" : className + ".") + "this here"
                + whyNoThis());
        }
        return owner;
    }

    String whyNoThis() {
        return isLambda() ? ": the lambda does not capture it. Evaluate in the frame that made the lambda."
            : ": the code is static.";
    }

    EvaluationError unknown(String name) {
        try {
            location.method().variables();
        } catch (AbsentInformationException absent) {
            return new EvaluationError(name
                + " is unknown: the class has no names for its locals. Compile it with javac -g.");
        }
        if (Character.isUpperCase(name.charAt(0))) {
            return new EvaluationError(name + " is no variable or class here. Give a class with its package.");
        }
        Stream<String> fields = owners().stream().flatMap(owner -> owner.type.fields().stream()
            .filter(field -> field.isStatic() || owner.instance != null)).map(Values::fieldName);
        List<String> known = Stream.concat(locals().stream().map(LocalVariable::name), fields)
            .filter(each -> !each.contains("$")).distinct().toList();
        return new EvaluationError(name + " is not in scope"
            + (isLambda() ? " (a lambda has only the variables that it uses)." : ".")
            + choices("In scope", known, name));
    }

    /** A sentence that lists a few names, those most like `wanted` first. */
    static String choices(String label, List<String> names, String wanted) {
        List<String> sorted = new ArrayList<>(names);
        sorted.sort(Comparator.comparingLong(name -> -likeness(name, wanted)));
        return names.isEmpty()
            ? "" : " " + label + ": " + String.join(", ", sorted.subList(0, Math.min(8, names.size())))
            + (names.size() > 8 ? ", " + Strings.CUT : ".");
    }

    private static long likeness(String name, String wanted) {
        long shared = 0;
        for (int i = 0; i + 2 <= wanted.length(); i++) {
            shared += name.toLowerCase(Locale.ROOT).contains(wanted.substring(i, i + 2).toLowerCase(Locale.ROOT))
                ? 1 : 0;
        }
        return shared * 100 - Math.abs(name.length() - wanted.length());
    }

    /** From the frame's class outwards. */
    List<Owner> owners() {
        if (owners == null) {
            List<Owner> found = new ArrayList<>();
            for (Owner at = new Owner(location.declaringType(), frame().thisObject()); at != null; at = around(at)) {
                found.add(at);
            }
            owners = found;
        }
        return owners;
    }

    private Owner around(Owner inner) {
        String name = Signatures.outer(inner.type.name());
        ReferenceType outer = name == null || inner.type.name().contains("/") ? null : types.binary(name);
        if (outer == null) {
            return null;
        }
        Field link = inner.type.fields().stream().filter(field -> field.name().startsWith("this$")).findFirst()
            .orElse(null);
        Value instance = link == null || inner.instance == null ? null : inner.instance.getValue(link);
        return new Owner(invoker.linked(outer), (ObjectReference) instance);
    }

    private Owner imported(Predicate<ReferenceType> hasIt, boolean mayLoad) {
        ReferenceType type = types.withStatic(hasIt, false);
        type = type == null && mayLoad && invoker.canCall() ? types.withStatic(hasIt, true) : type;
        return type == null ? null : new Owner(type, null);
    }

    private boolean isImportable(TypeComponent member) {
        return member.isStatic() && (member.isPublic() || !member.isPrivate() && !Fields.isJdk(member.declaringType()));
    }

    private boolean isLambda() {
        return location.method().name().startsWith("lambda$");
    }

    private List<LocalVariable> locals() {
        try {
            return frame().visibleVariables();
        } catch (AbsentInformationException | NativeMethodException absent) {
            return List.of();
        }
    }

    /** Fetched at each use, as every call into the program makes the last one stale. */
    private StackFrame frame() {
        try {
            return invoker.thread.frame(frameIndex);
        } catch (IncompatibleThreadStateException | IndexOutOfBoundsException running) {
            throw new EvaluationError("The frame is gone, or its thread runs. Pause, and ask for the stack again.");
        }
    }
}
