package haltpoint;

import com.sun.jdi.Field;
import com.sun.jdi.Location;
import com.sun.jdi.ObjectReference;
import com.sun.jdi.ReferenceType;
import com.sun.jdi.Value;
import java.util.List;

/** Tells the runtime's own classes from the program's, and reads their fields. */
final class Jdk {
    /** As JDI's class filters take them. */
    static final List<String> PATTERNS = List.of("java.*", "javax.*", "jdk.*", "sun.*", "com.sun.*", "kotlin.*");

    private Jdk() {}

    static boolean owns(ReferenceType type) {
        return owns(type.name());
    }

    static boolean owns(String className) {
        for (String pattern : PATTERNS) {
            if (className.regionMatches(0, pattern, 0, pattern.length() - 1)) {
                return true;
            }
        }
        return false;
    }

    /** Also true of the classes that the JVM makes for lambdas. */
    static boolean owns(Location place) {
        return owns(place.declaringType()) || isGenerated(place.declaringType());
    }

    static boolean isGenerated(ReferenceType type) {
        return type.name().contains("$$Lambda") || type.name().startsWith("java.lang.invoke.LambdaForm$");
    }

    /** A field that a class of the JDK declares, whatever a subclass hides it with. Null if there is none. */
    static Value field(ObjectReference object, String name) {
        for (Field each : object.referenceType().allFields()) {
            if (each.name().equals(name) && owns(each.declaringType())) {
                return object.getValue(each);
            }
        }
        return null;
    }
}
