package haltpoint;

import com.sun.jdi.*;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** The fields of one of the JDK's objects, by name, read in one round trip. */
final class Fields {
    /** An object is not laid out as expected: it is half built, or its JDK is another. */
    static final class Unexpected extends RuntimeException {
        private static final long serialVersionUID = 1;

        Unexpected(String field) {
            super(field, null, false, false);
        }
    }

    private final Map<String, Value> values = new HashMap<>();

    Fields(Value value) {
        if (!(value instanceof ObjectReference object)) {
            throw new Unexpected("this");
        }
        // A program's subclass may have a field of the same name as the JDK's class.
        ReferenceType type = object.referenceType();
        while (!isJdk(type) && type instanceof ClassType subclass) {
            type = subclass.superclass();
        }
        List<Field> fields = instanceFields(type);
        Map<Field, Value> read = fields.isEmpty() ? Map.of() : object.getValues(fields);
        for (Field field : fields) {
            if (!values.containsKey(field.name())) {
                values.put(field.name(), read.get(field));
            }
        }
    }

    static boolean isJdk(ReferenceType type) {
        String name = type.name();
        return name.startsWith("java.") || name.startsWith("jdk.") || name.startsWith("sun.")
            || type.classLoader() == null;
    }

    /** The class's own fields first, then those that it inherits. */
    static List<Field> instanceFields(ReferenceType type) {
        return type.allFields().stream().filter(field -> !field.isStatic()).toList();
    }

    static Value ofClass(VirtualMachine vm, String className, String name) {
        for (ReferenceType type : vm.classesByName(className)) {
            if (type.fieldByName(name) != null) {
                return type.getValue(type.fieldByName(name));
            }
        }
        throw new Unexpected(name);
    }

    boolean has(String name) {
        return values.containsKey(name);
    }

    Value get(String name) {
        if (!has(name)) {
            throw new Unexpected(name);
        }
        return values.get(name);
    }

    Fields object(String name) {
        return new Fields(get(name));
    }

    ArrayReference array(String name) {
        return get(name, ArrayReference.class);
    }

    String string(String name) {
        return get(name, StringReference.class).value();
    }

    long number(String name) {
        return get(name, PrimitiveValue.class).longValue();
    }

    int integer(String name) {
        return (int) number(name);
    }

    private <T> T get(String name, Class<T> kind) {
        if (!kind.isInstance(get(name))) {
            throw new Unexpected(name);
        }
        return kind.cast(get(name));
    }
}
