package haltpoint;

import com.sun.jdi.Value;

/** A value with the name of its declared type, which chooses among overloads. That is null for `null` itself. */
record Operand(Value value, String type) {
    /** For a value whose declared type is its own, or is unknown. */
    static Operand of(Value value) {
        return new Operand(value, value == null ? null : value.type().name());
    }

    /** A type variable was erased, so the value's own class says more than the declaration does. */
    static Operand declared(Value value, String type, String genericSignature) {
        return genericSignature != null && genericSignature.matches("\\[*T.*") ? of(value) : new Operand(value, type);
    }

    String describe() {
        return value == null ? "null" : Values.simpleName(value.type().name());
    }
}
