package haltpoint.profile;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import jdk.jfr.consumer.RecordedClass;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordedObject;

/** The heap's size after each collection, and the sampled objects that were alive. */
final class Heap {
    private static final Map<String, Integer> ELEMENTS = Map.of("[B", 1, "[Z", 1, "[C", 2, "[S", 2, "[J", 8, "[D", 8);
    private final Map<Integer, double[]> after = new TreeMap<>();
    private final Map<Integer, Boolean> isWhole = new HashMap<>();
    private final Map<String, Long> sizes = new HashMap<>();
    private final List<RecordedEvent> alive = new ArrayList<>();

    void add(RecordedEvent event, double at) {
        switch (event.getEventType().getName()) {
            case "jdk.GCHeapSummary":
                if ("After GC".equals(event.getString("when"))) {
                    after.put(event.getInt("gcId"), new double[] {at, event.getLong("heapUsed")});
                }
                break;
            case "jdk.GarbageCollection":
                if (event.getString("name").matches("G1Full|SerialOld|ParallelOld|Z|ZGC Major|Shenandoah")) {
                    isWhole.put(event.getInt("gcId"), true);
                }
                break;
            case "jdk.ObjectCount":
                String name = event.getClass("objectClass").getName();
                Reader.row("class", event.getInt("gcId"), at, name, event.getLong("totalSize"));
                sizes.put(name, event.getLong("totalSize") / event.getLong("count"));
                break;
            case "jdk.OldObjectSample":
                alive.add(event);
                break;
            default:
        }
    }

    void write() {
        after.forEach((id, point) -> {
            if (isWhole.containsKey(id)) Reader.row("heap", point[0], (long) point[1]);
        });
        for (RecordedEvent event : alive) {
            RecordedObject object = event.getValue("object");
            RecordedClass type = object == null ? null : object.getClass("type");
            if (type == null) continue;
            long elements = event.getInt("arrayElements");
            long size = event.hasField("objectSize") ? event.getLong("objectSize")
                : elements >= 0 ? 16 + elements * ELEMENTS.getOrDefault(type.getName(), 4)
                : sizes.getOrDefault(type.getName(), 0L);
            double at = Reader.seconds(event.getStartTime());
            Reader.row("alive", at, type.getName(), size, chain(object, event.getValue("root")), Reader.stack(event.getStackTrace()));
        }
    }

    private static String name(RecordedObject object) {
        return object.getClass("type").getName().replace(";", "");
    }

    /** From the root to the object, as `CLASS FIELD;…`. A static field's class is written `static:CLASS`. */
    private static String chain(RecordedObject object, RecordedObject root) {
        if (root == null) return "";
        StringBuilder text = new StringBuilder(name(object) + " ");
        RecordedObject reference = object.getValue("referrer");
        for (int steps = 0; reference != null && steps < 300; steps++) {
            RecordedObject holder = reference.getValue("object"), field = reference.getValue("field");
            if (holder == null) break;
            String name = field == null ? "" : field.getString("name"), said = holder.getString("description");
            if (said != null && said.startsWith("Class Name: ")) return "static:" + said.substring(12) + " " + name + ";" + text;
            text.insert(0, name(holder) + " " + name + ";");
            reference = holder.getValue("referrer");
        }
        return text.toString();
    }
}
