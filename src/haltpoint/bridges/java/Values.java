package haltpoint;

import com.sun.jdi.*;
import java.util.List;
import java.util.stream.IntStream;

/** Shows the program's values by their contents, without running any of its code. */
final class Values {
    /** `expression` is what to append to the parent's expression, such as `.name` or `[3]`, or null. */
    record Member(String name, Value value, String expression) {}

    private Values() {}

    /** One line of about `room` characters at most. */
    static String text(Value value, int room) {
        String text = String.valueOf(value);
        return text.length() > room ? text.substring(0, room) + "\u2026" : text;
    }

    /** How many elements or entries a value has, or -1 if it is no array, collection or map. */
    static int size(Value value) {
        return value instanceof ArrayReference array ? array.length() : -1;
    }

    static boolean hasMembers(Value value) {
        return value instanceof ObjectReference && !(value instanceof StringReference) && size(value) != 0;
    }

    /** Elements, entries or fields from `start` on. A `count` of 0 asks for all. */
    static List<Member> members(Value value, int start, int count) {
        long limit = count > 0 ? count : Long.MAX_VALUE;
        if (value instanceof ArrayReference array) {
            return IntStream.range(start, array.length()).limit(limit)
                .mapToObj(i -> new Member("[" + i + "]", array.getValue(i), "[" + i + "]")).toList();
        }
        ObjectReference object = (ObjectReference) value;
        return object.referenceType().visibleFields().stream().filter(f -> !f.isStatic()).skip(start).limit(limit)
            .map(f -> new Member(f.name(), object.getValue(f), "." + f.name())).toList();
    }
}
