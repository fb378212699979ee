package haltpoint;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** Turns the JVM's spellings of types, descriptors and generic signatures, into those of source code. */
final class Signatures {
    static final List<String> PRIMITIVES =
        List.of("boolean", "char", "byte", "short", "int", "long", "float", "double", "void");
    private static final String LETTERS = "ZCBSIJFDV";

    private final String text;
    private final Set<String> known;
    private final Set<String> unknown = new HashSet<>();
    private int at;

    private Signatures(String text, Set<String> known) {
        this.text = text;
        this.known = known;
    }

    /** `[Ljava/lang/String;` for `java.lang.String[]`. */
    static String descriptor(String typeName) {
        if (typeName.endsWith("[]")) {
            return "[" + descriptor(component(typeName));
        }
        int primitive = PRIMITIVES.indexOf(typeName);
        return primitive >= 0 ? LETTERS.substring(primitive, primitive + 1) : "L" + typeName.replace('.', '/') + ";";
    }

    static String component(String arrayType) {
        return arrayType.substring(0, arrayType.length() - "[]".length());
    }

    /** Whether source code has no name for a class: it is local or anonymous, or within such a one. */
    static boolean isLocal(String className) {
        return className.matches(".*\\$[\\d$].*");
    }

    /** The binary name of the class that this one is written in, or null. */
    static String outer(String className) {
        int dollar = className.lastIndexOf('$');
        return dollar > className.lastIndexOf('.') + 1 ? className.substring(0, dollar) : null;
    }

    /** A local class keeps its binary name, under which ClassStubs shows it to the compiler. */
    static String sourceName(String className) {
        return isLocal(className) ? className : className.replaceAll("(?<=\\w)\\$(?=\\w)", ".");
    }

    /** A type as in source. A type variable that is not `known` becomes Object. */
    static String type(String signature, Set<String> known) {
        return new Signatures(signature, known).type();
    }

    /** The type parameters of a class or a method, by name: `T extends java.lang.Number` for `T`. */
    static Map<String, String> parameters(String signature, Set<String> known) {
        if (signature == null) {
            return Map.of();
        }
        Set<String> all = new HashSet<>(known);
        all.addAll(new Signatures(signature, known).parameters().keySet());
        return new Signatures(signature, all).parameters();
    }

    /** Whether a signature uses no type variables but its own and the `known` ones. */
    static boolean isClosed(String signature, Set<String> known) {
        Signatures reader = new Signatures(signature, known);
        Set<String> own = reader.parameters().keySet();
        while (reader.at < signature.length()) {
            if (!reader.skip('(') && !reader.skip(')') && !reader.skip('^')) {
                reader.type();
            }
        }
        return own.containsAll(reader.unknown);
    }

    private Map<String, String> parameters() {
        Map<String, String> parameters = new LinkedHashMap<>();
        if (skip('<')) {
            while (!skip('>')) {
                String name = until(":");
                List<String> bounds = new ArrayList<>();
                while (skip(':')) {
                    skip(':');
                    bounds.add(type());
                }
                parameters.put(name, name + " extends " + String.join(" & ", bounds));
            }
        }
        return parameters;
    }

    private String type() {
        char letter = text.charAt(at++);
        return switch (letter) {
            case '[' -> type() + "[]";
            case '*' -> "?";
            case '+' -> "? extends " + type();
            case '-' -> "? super " + type();
            case 'T' -> variable();
            case 'L' -> classType();
            default -> PRIMITIVES.get(LETTERS.indexOf(letter));
        };
    }

    private String variable() {
        String name = until(";");
        at++;
        if (known.contains(name)) {
            return name;
        }
        unknown.add(name);
        return "java.lang.Object";
    }

    private String classType() {
        StringBuilder name = new StringBuilder(sourceName(until("<.;").replace('/', '.')));
        while (!skip(';')) {
            if (skip('<')) {
                List<String> arguments = new ArrayList<>();
                while (!skip('>')) {
                    arguments.add(type());
                }
                name.append('<').append(String.join(", ", arguments)).append('>');
            } else {
                name.append(text.charAt(at++)).append(until("<.;"));
            }
        }
        return name.toString();
    }

    private String until(String stops) {
        int start = at;
        while (stops.indexOf(text.charAt(at)) < 0) {
            at++;
        }
        return text.substring(start, at);
    }

    private boolean skip(char expected) {
        boolean there = at < text.length() && text.charAt(at) == expected;
        at += there ? 1 : 0;
        return there;
    }
}
