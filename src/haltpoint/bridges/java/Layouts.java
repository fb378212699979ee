package haltpoint;

import static haltpoint.Contents.Kind.ARRAY;
import static haltpoint.Contents.Kind.COLLECTION;
import static haltpoint.Contents.Kind.LIST;
import static haltpoint.Contents.Kind.MAP;

import com.sun.jdi.*;
import java.util.List;
import java.util.stream.IntStream;

/** Where each of the JDK's collections keeps its contents. */
final class Layouts {
    private static final String PACKAGE = "java.util.";

    private Layouts() {}

    /** Null for anything else, and for a collection whose fields are not as expected. */
    static Contents contents(Value value) {
        if (value instanceof ArrayReference array) {
            return Contents.whole(ARRAY, array);
        }
        if (!(value instanceof ObjectReference object) || value instanceof StringReference) {
            return null;
        }
        try {
            for (ClassType type = (ClassType) object.referenceType(); type != null; type = type.superclass()) {
                if (type.name().startsWith(PACKAGE)) {
                    Layout layout = layout(type.name().substring(PACKAGE.length()).replace("concurrent.", ""));
                    if (layout != null) {
                        return layout.read(new Fields(object), object.virtualMachine());
                    }
                }
            }
            return null;
        } catch (Fields.Unexpected unknown) {
            return null;
        }
    }

    private interface Layout {
        Contents read(Fields fields, VirtualMachine vm);
    }

    private static Layout layout(String name) {
        return switch (name) {
            case "ArrayList" -> (f, vm) -> Contents.ring(LIST, f.array("elementData"), 0, f.integer("size"));
            case "Vector" -> (f, vm) -> Contents.ring(LIST, f.array("elementData"), 0, f.integer("elementCount"));
            case "Arrays$ArrayList" -> (f, vm) -> Contents.whole(LIST, f.array("a"));
            case "CopyOnWriteArrayList" -> (f, vm) -> Contents.whole(LIST, f.array("array"));
            case "ImmutableCollections$ListN" -> (f, vm) -> Contents.whole(LIST, f.array("elements"));
            case "ImmutableCollections$List12" -> (f, vm) -> oneOrTwo(LIST, f, vm);
            case "ImmutableCollections$Set12" -> (f, vm) -> oneOrTwo(COLLECTION, f, vm);
            case "ArrayList$SubList", "AbstractList$SubList", "ImmutableCollections$SubList" ->
                (f, vm) -> inner(f, "root").slice(f.integer("offset"), f.integer("size"));
            case "LinkedList" -> (f, vm) -> linked(LIST, f.integer("size"), f.get("first"));
            case "Collections$EmptyList" -> (f, vm) -> Contents.of(LIST);
            case "Collections$EmptySet" -> (f, vm) -> Contents.of(COLLECTION);
            case "Collections$EmptyMap" -> (f, vm) -> Contents.of(MAP);
            case "Collections$SingletonList" -> (f, vm) -> Contents.of(LIST, f.get("element"));
            case "Collections$SingletonSet" -> (f, vm) -> Contents.of(COLLECTION, f.get("element"));
            case "Collections$CopiesList" -> (f, vm) -> copies(f);
            case "atomic.AtomicIntegerArray", "atomic.AtomicLongArray", "atomic.AtomicReferenceArray" ->
                (f, vm) -> Contents.whole(LIST, f.array("array"));

            case "PriorityQueue", "PriorityBlockingQueue" ->
                (f, vm) -> Contents.ring(COLLECTION, f.array("queue"), 0, f.integer("size"));
            case "ArrayDeque" -> (f, vm) -> Contents.ring(COLLECTION, f.array("elements"), f.integer("head"),
                Math.floorMod(f.integer("tail") - f.integer("head"), f.array("elements").length()));
            case "ArrayBlockingQueue" ->
                (f, vm) -> Contents.ring(COLLECTION, f.array("items"), f.integer("takeIndex"), f.integer("count"));
            case "LinkedBlockingQueue" ->
                (f, vm) -> linked(COLLECTION, f.object("count").integer("value"), f.object("head").get("next"));
            case "LinkedBlockingDeque" -> (f, vm) -> linked(COLLECTION, f.integer("count"), f.get("first"));
            case "ConcurrentLinkedQueue", "ConcurrentLinkedDeque", "LinkedTransferQueue" -> (f, vm) -> lockFree(f);

            case "HashMap" -> (f, vm) -> hashed(f, f.integer("size"));
            case "Hashtable" -> (f, vm) -> hashed(f, f.integer("count"));
            case "LinkedHashMap" -> (f, vm) -> Contents.sequence(MAP, f.integer("size"),
                c -> c.chain(f.get("head"), "after", node -> c.give(node.get("key"), node.get("value"))));
            case "TreeMap" -> (f, vm) -> Contents.sequence(MAP, f.integer("size"),
                c -> c.tree(f.get("root"), node -> c.give(node.get("key"), node.get("value"))));
            case "WeakHashMap" -> Layouts::weak;
            case "EnumMap" -> Layouts::enumMap;
            case "IdentityHashMap" -> (f, vm) -> pairs(f, Fields.ofClass(vm, PACKAGE + name, "NULL_KEY"));
            case "ImmutableCollections$MapN" -> (f, vm) -> pairs(f, null);
            case "ImmutableCollections$Map1" ->
                (f, vm) -> Contents.sequence(MAP, 1, c -> c.give(f.get("k0"), f.get("v0")));
            case "Collections$SingletonMap" ->
                (f, vm) -> Contents.sequence(MAP, 1, c -> c.give(f.get("k"), f.get("v")));
            case "ConcurrentHashMap" -> (f, vm) -> concurrent(f);
            case "ConcurrentSkipListMap" -> (f, vm) -> skipList(f);

            case "ImmutableCollections$SetN" -> (f, vm) -> Contents.sequence(COLLECTION, f.integer("size"),
                c -> c.table(f.get("elements"), element -> c.give(null, element)));
            case "RegularEnumSet", "JumboEnumSet" -> (f, vm) -> enumSet(f);
            case "HashSet", "ConcurrentHashMap$KeySetView" -> (f, vm) -> inner(f, "map").keys();
            case "TreeSet", "TreeMap$KeySet", "ConcurrentSkipListSet", "Collections$SetFromMap" ->
                (f, vm) -> inner(f, "m").keys();
            case "HashMap$KeySet", "LinkedHashMap$LinkedKeySet", "EnumMap$KeySet" -> (f, vm) -> viewed(f).keys();
            case "HashMap$Values", "LinkedHashMap$LinkedValues", "TreeMap$Values", "EnumMap$Values" ->
                (f, vm) -> viewed(f).values();
            case "ConcurrentHashMap$ValuesView" -> (f, vm) -> inner(f, "map").values();
            case "HashMap$EntrySet", "LinkedHashMap$LinkedEntrySet", "TreeMap$EntrySet", "EnumMap$EntrySet" ->
                (f, vm) -> viewed(f);

            case "Collections$UnmodifiableCollection", "Collections$SynchronizedCollection",
                "Collections$CheckedCollection" -> (f, vm) -> inner(f, "c");
            case "Collections$UnmodifiableMap", "Collections$SynchronizedMap", "Collections$CheckedMap" ->
                (f, vm) -> inner(f, "m");
            case "Properties", "ConcurrentHashMap$EntrySetView" -> (f, vm) -> inner(f, "map");
            case "DelayQueue", "Collections$AsLIFOQueue" -> (f, vm) -> inner(f, "q");
            case "CopyOnWriteArraySet" -> (f, vm) -> inner(f, "al").values();
            default -> null;
        };
    }

    private static Contents inner(Fields wrapper, String field) {
        Contents contents = contents(wrapper.get(field));
        if (contents == null) {
            throw new Fields.Unexpected(field);
        }
        return contents;
    }

    private static Contents viewed(Fields view) {
        if (view.has("reversed") && view.number("reversed") != 0) {
            throw new Fields.Unexpected("reversed");
        }
        return inner(view, "this$0");
    }

    private static Contents oneOrTwo(Contents.Kind kind, Fields fields, VirtualMachine vm) {
        Value second = fields.get("e1");
        boolean single = second == null || second.type().name().equals("java.lang.Object")
            && second.equals(Fields.ofClass(vm, PACKAGE + "ImmutableCollections", "EMPTY"));
        return single ? Contents.of(kind, fields.get("e0")) : Contents.of(kind, fields.get("e0"), second);
    }

    private static Contents copies(Fields list) {
        return Contents.sequence(LIST, list.integer("n"), cursor -> {
            while (cursor.goesOn()) {
                cursor.give(null, list.get("element"));
            }
        });
    }

    private static Contents linked(Contents.Kind kind, int size, Value first) {
        return Contents.sequence(kind, size, c -> c.chain(first, "next", node -> c.give(null, node.get("item"))));
    }

    private static Contents lockFree(Fields queue) {
        return Contents.sequence(COLLECTION, -1, cursor -> {
            Value first = queue.get("head");
            // A deque's head lags behind what was added in front of it.
            while (first != null && cursor.goesOn()) {
                Fields node = new Fields(first);
                if (!node.has("prev") || node.get("prev") == null || first.equals(node.get("prev"))) {
                    break;
                }
                first = node.get("prev");
            }
            cursor.chain(first, "next", node -> {
                if (node.get("item") != null && (!node.has("isData") || node.number("isData") != 0)) {
                    cursor.give(null, node.get("item"));
                }
            });
        });
    }

    private static Contents hashed(Fields map, int size) {
        return Contents.sequence(MAP, size, c -> c.table(map.get("table"),
            bin -> c.chain(bin, "next", node -> c.give(node.get("key"), node.get("value")))));
    }

    private static Contents weak(Fields map, VirtualMachine vm) {
        Value nullKey = Fields.ofClass(vm, PACKAGE + "WeakHashMap", "NULL_KEY");
        return Contents.sequence(MAP, -1, c -> c.table(map.get("table"), bin -> c.chain(bin, "next", node -> {
            if (node.get("referent") != null) {
                c.give(unmasked(node.get("referent"), nullKey), node.get("value"));
            }
        })));
    }

    /** A table in which keys and values alternate. */
    private static Contents pairs(Fields map, Value nullKey) {
        ArrayReference table = map.array("table");
        return Contents.sequence(MAP, map.integer("size"), cursor -> {
            Value[] pair = new Value[2];
            int[] slot = {0};
            Contents.scan(table, 0, table.length(), value -> {
                pair[slot[0]++ % 2] = value;
                if (slot[0] % 2 == 0 && pair[0] != null) {
                    cursor.give(unmasked(pair[0], nullKey), pair[1]);
                }
                return cursor.goesOn();
            });
        });
    }

    private static Contents enumMap(Fields map, VirtualMachine vm) {
        Value nullValue = Fields.ofClass(vm, PACKAGE + "EnumMap", "NULL");
        return Contents.sequence(MAP, map.integer("size"), cursor -> {
            List<Value> keys = map.array("keyUniverse").getValues();
            List<Value> values = map.array("vals").getValues();
            for (int i = 0; i < keys.size(); i++) {
                if (values.get(i) != null) {
                    cursor.give(keys.get(i), unmasked(values.get(i), nullValue));
                }
            }
        });
    }

    private static Contents enumSet(Fields set) {
        Value bits = set.get("elements");
        List<Value> words = bits instanceof ArrayReference array ? array.getValues() : List.of(bits);
        List<Value> universe = set.array("universe").getValues();
        return Contents.of(COLLECTION, IntStream.range(0, universe.size())
            .filter(i -> (((LongValue) words.get(i / 64)).value() >>> i & 1) != 0)
            .mapToObj(universe::get).toArray(Value[]::new));
    }

    private static Contents concurrent(Fields map) {
        if (map.get("nextTable") != null) {
            throw new Fields.Unexpected("nextTable"); // In mid-resize, the entries are spread over two tables.
        }
        int size = (int) Scalars.striped(map, "baseCount", "counterCells");
        return Contents.sequence(MAP, Math.max(size, 0), c -> c.table(map.get("table"), bin -> {
            Value first = bin.type().name().endsWith("$TreeBin") ? new Fields(bin).get("first") : bin;
            c.chain(first, "next", node -> giveIfLive(c, node));
        }));
    }

    private static Contents skipList(Fields map) {
        if (map.get("head") == null) {
            return Contents.of(MAP);
        }
        int size = map.get("adder") == null ? 0 : (int) Scalars.striped(map.object("adder"), "base", "cells");
        return Contents.sequence(MAP, size,
            c -> c.chain(map.object("head").get("node"), "next", node -> giveIfLive(c, node)));
    }

    private static void giveIfLive(Contents.Cursor cursor, Fields node) {
        if (node.get("key") != null && node.get("val") != null) {
            cursor.give(node.get("key"), node.get("val"));
        }
    }

    private static Value unmasked(Value value, Value standsForNull) {
        return value.equals(standsForNull) ? null : value;
    }
}
