package haltpoint;

import com.sun.jdi.*;
import com.sun.source.tree.Tree.Kind;
import java.util.List;
import java.util.Locale;

/** Java's operators on primitives, worked out here and not in the program. */
final class Operators {
    private Operators() {}

    static PrimitiveValue cast(PrimitiveValue value, String to) {
        if (value instanceof BooleanValue != to.equals("boolean") || to.equals("void")) {
            throw new EvaluationError(value.type().name() + " cannot be converted to " + to + ".");
        }
        VirtualMachine vm = value.virtualMachine();
        return switch (to) {
            case "byte" -> vm.mirrorOf(value.byteValue());
            case "short" -> vm.mirrorOf(value.shortValue());
            case "char" -> vm.mirrorOf(value.charValue());
            case "int" -> vm.mirrorOf(value.intValue());
            case "long" -> vm.mirrorOf(value.longValue());
            case "float" -> vm.mirrorOf(value.floatValue());
            case "double" -> vm.mirrorOf(value.doubleValue());
            default -> value;
        };
    }

    /** The type that arithmetic on these values is done in. */
    static String promoted(PrimitiveValue left, PrimitiveValue right) {
        for (String type : List.of("double", "float", "long")) {
            if (left.type().name().equals(type) || right.type().name().equals(type)) {
                return type;
            }
        }
        return "int";
    }

    static PrimitiveValue unary(Kind operator, PrimitiveValue value) {
        VirtualMachine vm = value.virtualMachine();
        if (value instanceof BooleanValue != (operator == Kind.LOGICAL_COMPLEMENT)) {
            throw unsuited(operator, value.type().name());
        }
        return switch (operator) {
            case LOGICAL_COMPLEMENT -> vm.mirrorOf(!value.booleanValue());
            case BITWISE_COMPLEMENT -> binary(Kind.XOR, value, vm.mirrorOf(-1));
            default -> binary(Kind.MULTIPLY, value, vm.mirrorOf(operator == Kind.UNARY_MINUS ? -1 : 1));
        };
    }

    static PrimitiveValue binary(Kind operator, PrimitiveValue left, PrimitiveValue right) {
        String type = promoted(left, right);
        PrimitiveValue result;
        if (left instanceof BooleanValue || right instanceof BooleanValue) {
            result = left.type().equals(right.type()) ? logical(operator, left, right.booleanValue()) : null;
        } else if (type.equals("double") || type.equals("float")) {
            result = floating(operator, cast(left, type).doubleValue(), cast(right, type).doubleValue(),
                left.virtualMachine());
        } else {
            type = operator.name().endsWith("SHIFT") ? promoted(left, left) : type;
            result = whole(operator, left.longValue(), right.longValue(), type.equals("long"), left.virtualMachine());
        }
        if (result == null) {
            throw unsuited(operator, left.type().name() + " and " + right.type().name());
        }
        return result instanceof BooleanValue ? result : cast(result, type);
    }

    static EvaluationError unsuited(Kind operator, String types) {
        return new EvaluationError("The operator `" + operator.name().toLowerCase(Locale.ROOT).replace('_', ' ')
            + "` does not take " + types + ".");
    }

    private static PrimitiveValue logical(Kind operator, PrimitiveValue left, boolean b) {
        VirtualMachine vm = left.virtualMachine();
        boolean a = left.booleanValue();
        return switch (operator) {
            case AND -> vm.mirrorOf(a & b);
            case OR -> vm.mirrorOf(a | b);
            case XOR, NOT_EQUAL_TO -> vm.mirrorOf(a != b);
            case EQUAL_TO -> vm.mirrorOf(a == b);
            default -> null;
        };
    }

    private static PrimitiveValue floating(Kind operator, double a, double b, VirtualMachine vm) {
        return switch (operator) {
            case PLUS -> vm.mirrorOf(a + b);
            case MINUS -> vm.mirrorOf(a - b);
            case MULTIPLY -> vm.mirrorOf(a * b);
            case DIVIDE -> vm.mirrorOf(a / b);
            case REMAINDER -> vm.mirrorOf(a % b);
            default -> compared(operator, a < b, a == b, a > b, vm);
        };
    }

    private static PrimitiveValue whole(Kind operator, long a, long b, boolean wide, VirtualMachine vm) {
        if (b == 0 && (operator == Kind.DIVIDE || operator == Kind.REMAINDER)) {
            throw new EvaluationError("The expression throws ArithmeticException: / by zero.");
        }
        long distance = b & (wide ? 63 : 31);
        return switch (operator) {
            case PLUS -> vm.mirrorOf(a + b);
            case MINUS -> vm.mirrorOf(a - b);
            case MULTIPLY -> vm.mirrorOf(a * b);
            case DIVIDE -> vm.mirrorOf(a / b);
            case REMAINDER -> vm.mirrorOf(a % b);
            case AND -> vm.mirrorOf(a & b);
            case OR -> vm.mirrorOf(a | b);
            case XOR -> vm.mirrorOf(a ^ b);
            case LEFT_SHIFT -> vm.mirrorOf(a << distance);
            case RIGHT_SHIFT -> vm.mirrorOf(a >> distance);
            case UNSIGNED_RIGHT_SHIFT -> vm.mirrorOf((wide ? a : a & 0xffffffffL) >>> distance);
            default -> compared(operator, a < b, a == b, a > b, vm);
        };
    }

    private static PrimitiveValue compared(Kind operator, boolean less, boolean equal, boolean greater,
        VirtualMachine vm) {
        return switch (operator) {
            case LESS_THAN -> vm.mirrorOf(less);
            case LESS_THAN_EQUAL -> vm.mirrorOf(less || equal);
            case GREATER_THAN -> vm.mirrorOf(greater);
            case GREATER_THAN_EQUAL -> vm.mirrorOf(greater || equal);
            case EQUAL_TO -> vm.mirrorOf(equal);
            case NOT_EQUAL_TO -> vm.mirrorOf(!equal);
            default -> null;
        };
    }
}
