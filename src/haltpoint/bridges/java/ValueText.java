package haltpoint;

import static haltpoint.Strings.CUT;

import com.sun.jdi.*;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** Writes one value on one line, and stops reading the program when the room is used up. */
final class ValueText {
    private static final int OPEN_OBJECTS = 2;
    private static final int OPEN_LEVELS = 4;
    /** The least room that an item is begun with. */
    private static final int LEAST = 12;

    private final StringBuilder out = new StringBuilder();
    private final List<ObjectReference> enclosing = new ArrayList<>();
    private int openObjects;

    private ValueText() {}

    static String of(Value value, int room) {
        ValueText text = new ValueText();
        text.write(value, Math.max(room, LEAST), null);
        return text.out.toString();
    }

    /** `end` is the length to stay within. A class's name is left out where it is the `implied` one. */
    private void write(Value value, int end, String implied) {
        int mark = out.length();
        try {
            PrimitiveValue primitive = Scalars.unboxed(value);
            if (primitive != null) {
                out.append(Scalars.text(primitive));
            } else if (value instanceof ObjectReference object) {
                reference(object, Math.max(end, mark + LEAST), implied);
            } else {
                out.append(value == null ? "null" : "void");
            }
        } catch (ObjectCollectedException gone) {
            out.replace(mark, out.length(), "<collected>");
        }
    }

    private void reference(ObjectReference object, int end, String implied) {
        int mark = out.length();
        boolean closed = enclosing.contains(object) || enclosing.size() >= OPEN_LEVELS;
        enclosing.add(object);
        try {
            if (!known(object, end, closed)) {
                fields(object, end, implied, closed);
            }
        } catch (Fields.Unexpected otherLayout) {
            out.setLength(mark);
            fields(object, end, implied, closed);
        } finally {
            enclosing.remove(enclosing.size() - 1);
        }
    }

    /** Writes an object of a kind that has a better form than its fields. False if it is none. */
    private boolean known(ObjectReference object, int end, boolean closed) {
        int room = end - out.length();
        String word = word(object, room);
        if (word != null) {
            out.append(word);
            return true;
        }
        Contents contents = Layouts.contents(object);
        if (contents != null) {
            contents(contents, closed ? 0 : end);
            return true;
        }
        return !closed && holder(object, end);
    }

    private static String word(ObjectReference object, int room) {
        if (Values.isText(object)) {
            return Strings.literal(object, room);
        }
        String word;
        if (object instanceof ClassObjectReference type) {
            word = Values.simpleName(type.reflectedType().name()) + ".class";
        } else if (object instanceof ThreadReference thread) {
            word = thread.name().isEmpty() ? "Thread#" + thread.uniqueID() : "Thread(" + thread.name() + ")";
        } else if (Values.isA(object, "java.lang.Enum")) {
            word = new Fields(object).string("name");
        } else {
            word = Scalars.text(object);
        }
        // A number or a date that is cut says little, so it may run over.
        return word == null ? null : Strings.cut(word, Math.max(room, 48));
    }

    /** Writes an object that stands for the one or two values in it. */
    private boolean holder(ObjectReference object, int end) {
        String name = object.referenceType().name();
        switch (name) {
            case "java.util.Optional", "java.util.OptionalInt", "java.util.OptionalLong",
                "java.util.OptionalDouble" -> {
                Fields fields = new Fields(object);
                out.append(Values.simpleName(name));
                if (fields.has("isPresent") ? fields.number("isPresent") == 0 : fields.get("value") == null) {
                    out.append(".empty");
                } else {
                    out.append('[');
                    write(fields.get("value"), end - 1, null);
                    out.append(']');
                }
            }
            case "java.util.concurrent.atomic.AtomicReference" -> write(new Fields(object).get("value"), end, null);
            case "java.util.HashMap$Node", "java.util.HashMap$TreeNode", "java.util.LinkedHashMap$Entry",
                "java.util.TreeMap$Entry", "java.util.KeyValueHolder", "java.util.AbstractMap$SimpleEntry",
                "java.util.AbstractMap$SimpleImmutableEntry", "java.util.concurrent.ConcurrentHashMap$MapEntry" -> {
                Fields entry = new Fields(object);
                write(entry.get("key"), (out.length() + end) / 2, null);
                out.append('=');
                write(entry.get(entry.has("val") ? "val" : "value"), end, null);
            }
            default -> {
                if (!Values.isA(object, "java.lang.Throwable")) {
                    return false;
                }
                throwable(object, end);
            }
        }
        return true;
    }

    private void throwable(ObjectReference thrown, int end) {
        Fields fields = new Fields(thrown);
        out.append(Values.simpleName(thrown.referenceType().name()));
        if (fields.get("detailMessage") != null) {
            out.append('(');
            write(fields.get("detailMessage"), end - 1, null);
            out.append(')');
        }
        if (fields.get("cause") != null && !thrown.equals(fields.get("cause"))) {
            out.append(" caused by ");
            if (end - out.length() < LEAST) {
                out.append(CUT);
            } else {
                write(fields.get("cause"), end, null);
            }
        }
    }

    private void contents(Contents contents, int end) {
        boolean map = contents.kind() == Contents.Kind.MAP;
        out.append(map ? '{' : '[');
        int[] shown = {0};
        boolean[] cut = {end == 0 && contents.size() != 0};
        String[] previous = {null};
        if (!cut[0]) {
            contents.walk().from(0, (key, value) -> {
                cut[0] = shown[0] > 0 && end - out.length() < LEAST;
                if (cut[0]) {
                    return false;
                }
                out.append(shown[0] > 0 ? ", " : "");
                int share = share(end, contents.size() - shown[0]++);
                if (map) {
                    write(key, share, null);
                    out.append(": ");
                }
                write(value, share, previous[0]);
                previous[0] = value instanceof ObjectReference && !(value instanceof StringReference)
                    ? value.type().name() : null;
                return true;
            });
        }
        if (cut[0] || shown[0] < contents.size()) {
            out.append(shown[0] > 0 ? ", " : "").append(CUT);
            out.append(contents.size() > shown[0] ? "+" + (contents.size() - shown[0]) : "");
        }
        out.append(map ? '}' : ']');
    }

    private void fields(ObjectReference object, int end, String implied, boolean closed) {
        ReferenceType type = object.referenceType();
        List<Field> fields = Values.shownFields(type);
        boolean shut = closed || openObjects >= OPEN_OBJECTS || openObjects > 0 && Fields.isJdk(type);
        if (shut || fields.isEmpty() || !type.name().equals(implied)) {
            out.append(Values.simpleName(type.name()));
        }
        if (fields.isEmpty()) {
            // Nothing else tells two such objects apart, and they are often locks.
            out.append('#').append(object.uniqueID());
            return;
        }
        out.append('{');
        if (shut) {
            out.append(CUT);
        } else {
            openObjects++;
            try {
                eachField(type, fields, object.getValues(fields), end);
            } finally {
                openObjects--;
            }
        }
        out.append('}');
    }

    private void eachField(ReferenceType type, List<Field> fields, Map<Field, Value> values, int end) {
        for (int i = 0; i < fields.size(); i++) {
            Field field = fields.get(i);
            out.append(i > 0 ? ", " : "");
            if (i > 0 && end - out.length() < field.name().length() + 4) {
                out.append(CUT);
                return;
            }
            out.append(Values.fieldName(field, type)).append('=');
            write(values.get(field), share(end, fields.size() - i), field.typeName());
        }
    }

    /** Where an item must end, so that a long one leaves room for those that follow it. */
    private int share(int end, int itemsLeft) {
        int room = end - out.length();
        return itemsLeft == 1 ? end - 1 : out.length() + Math.max(room * 2 / 3, Math.min(room - 8, 40));
    }
}
