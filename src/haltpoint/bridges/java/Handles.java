package haltpoint;

import java.util.HashMap;
import java.util.Map;

/** Numbers things for the client. Equal things share a number, and no number is used again. */
final class Handles<T> {
    private final String kind;
    private final Map<Integer, T> items = new HashMap<>();
    private final Map<T, Integer> numbers = new HashMap<>();
    private int last;

    Handles(String kind) {
        this.kind = kind;
    }

    int add(T item) {
        if (!numbers.containsKey(item)) {
            numbers.put(item, ++last);
            items.put(last, item);
        }
        return numbers.get(item);
    }

    T get(int number) {
        if (!items.containsKey(number)) {
            throw new Refusal("There is no " + kind + " " + number + " at this stop.");
        }
        return items.get(number);
    }

    void clear() {
        items.clear();
        numbers.clear();
    }
}
