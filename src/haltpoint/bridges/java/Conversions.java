package haltpoint;

import com.sun.jdi.*;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;

/** Java's rules for which value may stand for which type, and the conversions that go with them. */
record Conversions(Invoker invoker, TypeNames types) {
    static final String OBJECT = "java.lang.Object";
    static final String STRING = "java.lang.String";
    private static final List<String> WIDENING = List.of("byte", "short", "int", "long", "float", "double");
    private static final int MOST_CHARACTERS = 1 << 20;

    static boolean isPrimitive(String type) {
        return type != null && Signatures.PRIMITIVES.contains(type);
    }

    static String boxOf(String primitive) {
        return "java.lang." + switch (primitive) {
            case "int" -> "Integer";
            case "char" -> "Character";
            default -> Character.toUpperCase(primitive.charAt(0)) + primitive.substring(1);
        };
    }

    /** The primitive type that this one is or boxes, else null. */
    static String primitiveOf(String type) {
        return Signatures.PRIMITIVES.stream().filter(each -> each.equals(type) || boxOf(each).equals(type))
            .findFirst().orElse(null);
    }

    /** The type itself, its superclasses, and then its interfaces. */
    static Set<ReferenceType> supertypes(ReferenceType type) {
        Set<ReferenceType> all = new LinkedHashSet<>(List.of(type));
        if (type instanceof ClassType start) {
            for (ClassType each = start; each != null; each = each.superclass()) {
                all.add(each);
            }
            all.addAll(type.isPrepared() ? start.allInterfaces() : List.of());
        } else if (type instanceof InterfaceType start && type.isPrepared()) {
            start.superinterfaces().forEach(each -> all.addAll(supertypes(each)));
        }
        return all;
    }

    /** Whether `from` can stand for `to` without boxing. A null `from` is the type of `null`. */
    boolean isSubtype(String from, String to) {
        if (from == null || from.equals(to)) {
            return from != null || !isPrimitive(to);
        } else if (isPrimitive(from) || isPrimitive(to)) {
            int rank = WIDENING.indexOf(from.equals("char") ? "short" : from);
            return rank >= 0 && WIDENING.indexOf(to) > rank;
        } else if (to.equals(OBJECT)) {
            return true;
        } else if (from.endsWith("[]")) {
            return to.endsWith("[]")
                ? !isPrimitive(Signatures.component(from))
                && isSubtype(Signatures.component(from), Signatures.component(to))
                : to.equals("java.lang.Cloneable") || to.equals("java.io.Serializable");
        }
        ReferenceType type = types.binary(from);
        return type != null && supertypes(invoker.linked(type)).stream().anyMatch(each -> each.name().equals(to));
    }

    boolean isInstance(Value value, String type) {
        if (!(value instanceof ObjectReference object)) {
            return false;
        }
        return object instanceof ArrayReference ? isSubtype(object.type().name(), type)
            : supertypes(object.referenceType()).stream().anyMatch(each -> each.name().equals(type));
    }

    /** Whether an argument suits a parameter. */
    boolean fits(Operand argument, String to, boolean boxing) {
        String from = argument.type();
        if (argument.value() instanceof ObjectReference object && object.type().name().equals(from)
            ? isInstance(object, to) : isSubtype(from, to)) {
            return true;
        } else if (!boxing || primitiveOf(from) == null || from.equals("void")) {
            return false;
        }
        return isSubtype(isPrimitive(from) ? boxOf(from) : primitiveOf(from), to);
    }

    /** The value as an assignment converts it. A whole number may also go into any type that holds it. */
    Value assigned(Operand operand, String to) {
        PrimitiveValue primitive = Scalars.unboxed(operand.value());
        String target = primitiveOf(to);
        if (operand.value() == null ? !isPrimitive(to) : isInstance(operand.value(), to)) {
            return operand.value();
        } else if (primitive != null && target != null) {
            PrimitiveValue converted = Operators.cast(primitive, target);
            if (isSubtype(primitive.type().name(), target)
                || primitive instanceof IntegerValue && converted.intValue() == primitive.intValue()) {
                return isPrimitive(to) ? converted : boxed(converted);
            }
        } else if (operand.value() instanceof PrimitiveValue && isSubtype(boxOf(primitive.type().name()), to)) {
            return boxed(primitive);
        }
        throw new EvaluationError(operand.describe() + " cannot be assigned to " + Values.simpleName(to) + "."
            + (primitive != null && target != null ? " Cast it: (" + target + ") x." : ""));
    }

    Operand cast(Operand operand, String to) {
        PrimitiveValue primitive = Scalars.unboxed(operand.value());
        if (isPrimitive(to) && primitive != null) {
            return Operand.of(Operators.cast(primitive, to));
        }
        Value value = operand.value() instanceof PrimitiveValue ? boxed(primitive) : operand.value();
        if (value == null ? isPrimitive(to) : !isInstance(value, to)) {
            throw new EvaluationError(operand.describe() + " cannot be cast to " + Values.simpleName(to) + ".");
        }
        return new Operand(value, to);
    }

    Value boxed(PrimitiveValue value) {
        return invoker.callJdk(boxOf(value.type().name()), null, "valueOf(" + value.type().signature() + ")", value);
    }

    /** The value as `+` writes it into a string. */
    String text(Value value) {
        PrimitiveValue primitive = Scalars.unboxed(value);
        if (value == null || primitive != null) {
            return String.valueOf(primitive);
        } else if (value instanceof VoidValue) {
            throw new EvaluationError("A void method has no value.");
        } else if (value instanceof StringReference string) {
            Strings.Beginning read = Strings.beginning(string, MOST_CHARACTERS);
            return read.text().length() == read.length() ? read.text() : string.value();
        }
        return text(invoker.callJdk(STRING, null, "valueOf(Ljava/lang/Object;)", value));
    }
}
