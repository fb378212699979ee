package haltpoint;

import com.sun.jdi.*;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.BiPredicate;

/**
 * Answers the commonest calls on the JDK's own strings and collections from their fields. That is quicker in a
 * condition, takes no lock, and works in a thread that was only paused.
 */
final class Shortcuts {
    private static final int SHORT = 4096;
    private static final Map<String, BiPredicate<String, String>> TESTS = Map.of("equals", String::equals,
        "contains", String::contains, "startsWith", String::startsWith, "endsWith", String::endsWith);
    /** Views and wrappers may throw or lock where their contents say nothing of it. */
    private static final Set<String> PLAIN =
        Set.of("java.util.ArrayList", "java.util.ArrayDeque", "java.util.LinkedList",
        "java.util.HashMap", "java.util.LinkedHashMap", "java.util.TreeMap", "java.util.HashSet",
            "java.util.LinkedHashSet",
        "java.util.Arrays$ArrayList", "java.util.ImmutableCollections$ListN", "java.util.ImmutableCollections$List12",
        "java.util.concurrent.ConcurrentHashMap", "java.util.concurrent.LinkedBlockingQueue",
        "java.util.concurrent.ArrayBlockingQueue", "java.util.Vector", "java.util.Hashtable");

    private Shortcuts() {}

    /** Null if the call has to be made. */
    static Operand call(ObjectReference target, String name, List<Operand> arguments) {
        VirtualMachine vm = target.virtualMachine();
        Value first = arguments.size() == 1 ? arguments.get(0).value() : null;
        if (target instanceof StringReference) {
            Value answer = onString(target, name, arguments.size(), first);
            return answer == null ? null : Operand.of(answer);
        }
        boolean counts = (name.equals("size") || name.equals("isEmpty")) && arguments.isEmpty();
        boolean gets = name.equals("get") && first instanceof IntegerValue;
        Contents contents = (counts || gets) && PLAIN.contains(target.type().name()) ? Layouts.contents(target) : null;
        if (contents == null) {
            return null;
        } else if (counts) {
            return Operand.of(name.equals("size") ? vm.mirrorOf(contents.size()) : vm.mirrorOf(contents.size() == 0));
        }
        int index = ((IntegerValue) first).value();
        boolean slow = index > 100 && target.type().name().equals("java.util.LinkedList");
        return contents.kind() != Contents.Kind.LIST || index < 0 || index >= contents.size() || slow ? null
            : Operand.of(Values.members(target, index, 1).get(0).value());
    }

    private static Value onString(ObjectReference target, String name, int arguments, Value first) {
        VirtualMachine vm = target.virtualMachine();
        if (arguments == 0 && (name.equals("length") || name.equals("isEmpty"))) {
            int length = Strings.beginning(target, 0).length();
            return name.equals("length") ? vm.mirrorOf(length) : vm.mirrorOf(length == 0);
        }
        if (!(first instanceof StringReference other) || !TESTS.containsKey(name)) {
            return null;
        }
        Strings.Beginning own = Strings.beginning(target, SHORT);
        Strings.Beginning given = Strings.beginning(other, SHORT);
        return Math.max(own.length(), given.length()) > SHORT ? null
            : vm.mirrorOf(TESTS.get(name).test(own.text(), given.text()));
    }
}
