package haltpoint;

import com.sun.jdi.*;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import java.util.regex.Pattern;

/**
 * Finds the class that a name means in a frame. Imports are not in a class file, but the classes that it uses
 * are, so no source is needed. The JDK's common packages count as imported.
 */
final class TypeNames {
    private static final List<String> COMMON = List.of("java.lang.", "java.util.", "java.util.stream.",
        "java.util.function.", "java.util.concurrent.", "java.util.concurrent.atomic.", "java.util.regex.",
            "java.math.",
        "java.time.", "java.nio.file.", "java.nio.charset.", "java.io.");
    private static final Pattern IN_DESCRIPTOR =
        Pattern.compile("(?:^|[(\\[;<)+-])[\\[BCDFIJSZ]*L([^;<>()\\s.]+)(?=[;<])");
    private static final Recent<List<Object>, Optional<ReferenceType>> FOUND = new Recent<>(1024);
    private static final Recent<ReferenceType, Set<String>> USED = new Recent<>(64);

    private final Invoker invoker;
    private final ReferenceType here;

    TypeNames(Invoker invoker, ReferenceType here) {
        this.invoker = invoker;
        this.here = here;
    }

    ClassLoaderReference loader() {
        return here.classLoader();
    }

    /** With its final dot, or empty. */
    static String packageOf(String className) {
        return className.substring(0, className.lastIndexOf('.') + 1);
    }

    /** The class with this binary name, loaded if need be, or null. */
    ReferenceType binary(String name) {
        List<Object> key = List.of(here, name);
        Optional<ReferenceType> known = FOUND.get(key);
        if (known == null) {
            ReferenceType loaded = loaded(name);
            known = Optional.ofNullable(loaded != null ? loaded : invoker.load(name, loader(), false));
            FOUND.put(key, known);
        }
        return known.orElse(null);
    }

    /** The class that a simple name means, or null. */
    ReferenceType simple(String name) {
        List<Object> key = List.of(here, name, "simple");
        Optional<ReferenceType> known = FOUND.get(key);
        if (known == null) {
            known = Optional.ofNullable(search(name));
            known.ifPresent(type -> FOUND.put(key, Optional.of(type)));
        }
        return known.orElse(null);
    }

    /** A member class, perhaps inherited, or null. */
    ReferenceType member(ReferenceType owner, String name) {
        for (ReferenceType type : Conversions.supertypes(owner)) {
            ReferenceType member = type.name().equals("java.lang.Object") ? null : binary(type.name() + "$" + name);
            if (member != null) {
                return member;
            }
        }
        return null;
    }

    /** The class that the frame's code may have imported a static member from, or null. */
    ReferenceType withStatic(Predicate<ReferenceType> hasIt, boolean mayLoad) {
        for (String name : used()) {
            ReferenceType type = mayLoad ? binary(name) : loaded(name);
            if (type != null && hasIt.test(invoker.linked(type))) {
                return type;
            }
        }
        return null;
    }

    private ReferenceType search(String name) {
        Predicate<String> named = each -> Values.simpleName(each).equals(name);
        String own = packageOf(here.name());
        List<String> candidates = new ArrayList<>();
        List<String> used = used().stream().filter(named).toList();
        used.stream().filter(each -> each.startsWith(here.name().split("\\$")[0] + "$")).forEach(candidates::add);
        used.stream().filter(each -> Signatures.outer(each) == null).forEach(candidates::add);
        candidates.addAll(used);
        if (Character.isUpperCase(name.charAt(0))) {
            candidates.add(own + name);
            COMMON.forEach(prefix -> candidates.add(prefix + name));
        }
        // A thread that was only paused can load nothing, but may still name what is loaded.
        for (String candidate : candidates) {
            ReferenceType type = invoker.canCall() ? binary(candidate) : loaded(candidate);
            if (type != null) {
                return type;
            }
        }
        if (!Character.isUpperCase(name.charAt(0))) {
            return null;
        }
        List<ReferenceType> anywhere = invoker.vm.allClasses().stream()
            .filter(type -> type.name().endsWith(name) && named.test(type.name()) && !Fields.isJdk(type)).toList();
        return anywhere.size() == 1 ? anywhere.get(0) : null;
    }

    private ReferenceType loaded(String name) {
        List<ReferenceType> all = invoker.vm.classesByName(name);
        return all.stream().filter(type -> all.size() == 1 || loader() != null && loader().equals(type.classLoader()))
            .findFirst().orElse(null);
    }

    /** The binary names of the classes that the frame's class and those around it mention. */
    private Set<String> used() {
        Set<String> names = USED.get(here);
        if (names == null) {
            names = new LinkedHashSet<>(mentioned(here));
            for (String outer = Signatures.outer(here.name()); outer != null; outer = Signatures.outer(outer)) {
                ReferenceType type = loaded(outer);
                names.addAll(type == null ? List.of() : mentioned(type));
            }
            USED.put(here, names);
        }
        return names;
    }

    private static List<String> mentioned(ReferenceType type) {
        if (!type.virtualMachine().canGetConstantPool()) {
            return List.of(type.name());
        }
        ByteBuffer pool = ByteBuffer.wrap(type.constantPool());
        String[] texts = new String[type.constantPoolCount()];
        List<Integer> classes = new ArrayList<>();
        List<String> described = new ArrayList<>();
        for (int index = 1; pool.hasRemaining(); index++) {
            switch (pool.get()) {
                case 1 -> {
                    byte[] text = new byte[pool.getChar()];
                    pool.get(text);
                    texts[index] = new String(text, StandardCharsets.UTF_8);
                    IN_DESCRIPTOR.matcher(texts[index]).results().forEach(found -> described.add(found.group(1)));
                }
                case 7 -> classes.add((int) pool.getChar());
                case 5, 6 -> {
                    pool.getLong();
                    index++;
                }
                case 8, 16, 19, 20 -> pool.getChar();
                case 15 -> pool.position(pool.position() + 3);
                default -> pool.getInt();
            }
        }
        List<String> names = new ArrayList<>(classes.stream().map(index -> texts[index]).toList());
        names.addAll(described);
        return names.stream().filter(name -> !name.startsWith("[")).map(name -> name.replace('/', '.')).toList();
    }
}
