package haltpoint;

import com.sun.jdi.*;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** Shows the program's values by their contents, without running any of its code. */
final class Values {
    /** `expression` is what to append to the parent's expression, such as `.name` or `[3]`, or null. */
    record Member(String name, Value value, String expression) {}

    private static final int MOST_MEMBERS = 10_000;
    private static final int MOST_COUNTED = 1000;
    private static final int KEY_ROOM = 80;

    private Values() {}

    /** One line of about `room` characters at most. */
    static String text(Value value, int room) {
        return ValueText.of(value, room);
    }

    /** How many elements or entries a value has. -1 if it is no collection, or a long one that keeps no count. */
    static int size(Value value) {
        try {
            Contents contents = Layouts.contents(value);
            if (contents == null || contents.size() >= 0) {
                return contents == null ? -1 : contents.size();
            }
            int[] count = {0};
            contents.walk().from(0, (key, element) -> ++count[0] <= MOST_COUNTED);
            return count[0] <= MOST_COUNTED ? count[0] : -1;
        } catch (ObjectCollectedException | Fields.Unexpected unreadable) {
            return -1;
        }
    }

    static boolean hasMembers(Value value) {
        try {
            if (!(value instanceof ObjectReference object) || isText(object) || Scalars.unboxed(object) != null
                || Scalars.isScalar(object) || object instanceof ClassObjectReference) {
                return false;
            }
            Contents contents = Layouts.contents(object);
            return contents != null && contents.size() != 0 || !fieldsBeside(contents, object).isEmpty();
        } catch (ObjectCollectedException gone) {
            return false;
        }
    }

    /** Elements or entries, then fields, from `start` on. A `count` of 0 asks for all, up to a limit. */
    static List<Member> members(Value value, int start, int count) {
        List<Member> members = new ArrayList<>();
        if (!(value instanceof ObjectReference object)) {
            return members;
        }
        int most = count > 0 ? Math.min(count, MOST_MEMBERS) : MOST_MEMBERS;
        Contents contents = Layouts.contents(object);
        if (contents != null) {
            try {
                contents.walk().from(start, (key, element) ->
                    members.add(item(contents.kind(), start + members.size(), key, element)) && members.size() < most);
            } catch (Fields.Unexpected otherLayout) {
                members.clear();
                return fields(object, shownFields(object.referenceType()), start, most);
            }
        }
        int skipped = contents == null ? start : Math.max(0, start - Math.max(contents.size(), 0));
        members.addAll(fields(object, fieldsBeside(contents, object), skipped, most - members.size()));
        return members;
    }

    private static Member item(Contents.Kind kind, int index, Value key, Value element) {
        String name = "[" + (kind == Contents.Kind.MAP ? text(key, KEY_ROOM) : index) + "]";
        return new Member(name, element, switch (kind) {
            case ARRAY -> name;
            case LIST -> ".get(" + index + ")";
            case COLLECTION -> null;
            case MAP -> lookup(key, name.substring(1, name.length() - 1));
        });
    }

    private static String lookup(Value key, String text) {
        PrimitiveValue boxed = Scalars.unboxed(key);
        boolean literal = key instanceof StringReference && text.endsWith("\"")
            || boxed instanceof IntegerValue || boxed instanceof CharValue || boxed instanceof BooleanValue;
        return literal ? ".get(" + text + ")" : boxed instanceof LongValue ? ".get(" + text + "L)" : null;
    }

    private static List<Member> fields(ObjectReference object, List<Field> all, int start, int count) {
        List<Field> fields = all.stream().skip(start).limit(count).toList();
        Map<Field, Value> values = fields.isEmpty() ? Map.of() : object.getValues(fields);
        return fields.stream().map(field -> {
            String name = fieldName(field, object.referenceType());
            return new Member(name, values.get(field), name.contains(".") ? null : "." + field.name());
        }).toList();
    }

    /** Of a collection or an enum, only those that the program's own class adds. */
    private static List<Field> fieldsBeside(Contents contents, ObjectReference object) {
        List<Field> fields = shownFields(object.referenceType());
        boolean ownOnly = contents != null || isA(object, "java.lang.Enum");
        return ownOnly ? fields.stream().filter(field -> !Fields.isJdk(field.declaringType())).toList() : fields;
    }

    /** Without what coverage tools add, and a Throwable's copy of the stack in the JVM's own format. */
    static List<Field> shownFields(ReferenceType type) {
        return Fields.instanceFields(type).stream()
            .filter(field -> !field.name().startsWith("$jacoco"))
            .filter(field -> !(field.declaringType().name().equals("java.lang.Throwable")
                && List.of("backtrace", "depth", "stackTrace").contains(field.name())))
            .toList();
    }

    /** A field that another of `type` hides has its class before it. */
    static String fieldName(Field field, ReferenceType type) {
        boolean hidden = !field.declaringType().equals(type) && !field.equals(type.fieldByName(field.name()));
        return hidden ? simpleName(field.declaringType().name()) + "." + field.name() : fieldName(field);
    }

    /** A variable that an inner class captured goes by its name in the source. */
    static String fieldName(Field field) {
        return field.name().startsWith("val$") ? field.name().substring("val$".length()) : field.name();
    }

    /** `Line` for `shop.Order$Line`. An anonymous class or a lambda keeps its outer class's name. */
    static String simpleName(String className) {
        int lambda = className.indexOf("$$Lambda");
        String name = lambda < 0 ? className : className.substring(0, lambda);
        name = name.substring(name.lastIndexOf('.') + 1).replaceFirst("^.+\\$\\d*(?=[^\\d$])", "");
        return lambda < 0 ? name : name + "$Lambda";
    }

    static boolean isText(ObjectReference object) {
        return object instanceof StringReference || object.referenceType().name().equals("java.lang.StringBuilder")
            || object.referenceType().name().equals("java.lang.StringBuffer");
    }

    /** Whether the object's class is this one, or extends it. */
    static boolean isA(ObjectReference object, String className) {
        for (Type type = object.referenceType(); type instanceof ClassType each; type = each.superclass()) {
            if (each.name().equals(className)) {
                return true;
            }
        }
        return false;
    }
}
