package haltpoint;

import com.sun.jdi.*;
import java.util.List;
import java.util.Set;

/**
 * Answers the commonest calls on the JDK's own strings and collections from their fields. That is quicker in a
 * condition, takes no lock, and works in a thread that was only paused.
 */
final class Shortcuts {
    private static final int SHORT = 4096;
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
            if (name.equals("length") && arguments.isEmpty()) {
                return Operand.of(vm.mirrorOf(Strings.beginning(target, 0).length()));
            } else if (name.equals("equals") && first instanceof StringReference other) {
                Strings.Beginning own = Strings.beginning(target, SHORT);
                return own.length() > SHORT
                    ? null : Operand.of(vm.mirrorOf(own.equals(Strings.beginning(other, SHORT))));
            }
            return null;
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
}
