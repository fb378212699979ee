package haltpoint;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** A JSON object of a DAP message. A key that is missing reads as empty, zero or false. */
final class Body {
    private final Map<String, Object> values = new LinkedHashMap<>();

    static Body of(String key, Object value) {
        return new Body().with(key, value);
    }

    /** Sets a key, unless the value is null. */
    Body with(String key, Object value) {
        if (value != null) {
            values.put(key, value);
        }
        return this;
    }

    Set<Map.Entry<String, Object>> entries() {
        return values.entrySet();
    }

    String text(String key) {
        return values.get(key) instanceof String text ? text : "";
    }

    long number(String key) {
        return values.get(key) instanceof Number number ? number.longValue() : 0;
    }

    int integer(String key) {
        return (int) Math.min(number(key), Integer.MAX_VALUE);
    }

    boolean flag(String key) {
        return Boolean.TRUE.equals(values.get(key));
    }

    Body body(String key) {
        return values.get(key) instanceof Body body ? body : new Body();
    }

    <T> List<T> list(String key, Class<T> type) {
        List<T> found = new ArrayList<>();
        if (values.get(key) instanceof List<?> list) {
            for (Object each : list) {
                found.add(type.cast(each));
            }
        }
        return found;
    }
}
