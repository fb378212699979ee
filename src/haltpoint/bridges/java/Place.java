package haltpoint;

import com.sun.jdi.*;
import java.util.function.Supplier;

/** A variable, a field or an array's element. `genericSignature` may be null. */
record Place(String type, String genericSignature, Supplier<Value> reader, Writer writer) {
    interface Writer {
        void write(Value value) throws InvalidTypeException, ClassNotLoadedException;
    }

    /** `object` is ignored if the field is static. */
    static Place of(Field field, ObjectReference object) {
        ReferenceType owner = field.declaringType();
        return new Place(field.typeName(), field.genericSignature(),
            () -> field.isStatic() ? owner.getValue(field) : object.getValue(field),
            value -> {
                if (field.isFinal()) {
                    throw new EvaluationError(Values.fieldName(field) + " is final, so it cannot be assigned.");
                } else if (field.isStatic()) {
                    ((ClassType) owner).setValue(field, value);
                } else {
                    object.setValue(field, value);
                }
            });
    }

    Operand read() {
        return Operand.declared(reader.get(), type, genericSignature);
    }
}
