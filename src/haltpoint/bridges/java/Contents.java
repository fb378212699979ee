package haltpoint;

import com.sun.jdi.*;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.function.BiPredicate;
import java.util.function.Consumer;
import java.util.function.Predicate;

/**
 * What an array, a collection or a map holds, fetched only as far as it is looked at.
 * `size` is -1 if only a walk would tell it.
 */
record Contents(Kind kind, int size, Walk walk) {
    enum Kind { ARRAY, LIST, COLLECTION, MAP }

    /** Gives each key (null outside maps) and value from `start` on to `more`, until that answers false. */
    interface Walk {
        void from(int start, BiPredicate<Value, Value> more);
    }

    /** Passes a walk's items on, after skipping some, and tells when to stop. */
    static final class Cursor {
        /** So that a vast and empty table, or a chain that a race made into a ring, is given up. */
        private static final int MOST_IDLE_STEPS = 300_000;
        private final BiPredicate<Value, Value> more;
        private final int start;
        private final int size;
        private int seen;
        private int idleSteps;
        private boolean refused;

        private Cursor(int start, int size, BiPredicate<Value, Value> more) {
            this.start = start;
            this.size = size;
            this.more = more;
        }

        boolean goesOn() {
            return !refused && seen != size && idleSteps++ < MOST_IDLE_STEPS;
        }

        void give(Value key, Value value) {
            idleSteps = 0;
            if (goesOn() && seen++ >= start) {
                refused = !more.test(key, value);
            }
        }

        /** Visits a table's slots that are in use. */
        void table(Value table, Consumer<Value> visit) {
            if (table instanceof ArrayReference slots) {
                scan(slots, 0, slots.length(), slot -> {
                    if (slot != null) {
                        visit.accept(slot);
                    }
                    return goesOn();
                });
            }
        }

        /** Visits linked nodes. A node that links to itself has been taken out. */
        void chain(Value first, String link, Consumer<Fields> visit) {
            for (Value at = first; at != null && goesOn();) {
                Fields node = new Fields(at);
                visit.accept(node);
                at = at.equals(node.get(link)) ? null : node.get(link);
                idleSteps += 100;
            }
        }

        /** Visits a binary tree's nodes in order. */
        void tree(Value root, Consumer<Fields> visit) {
            Deque<Fields> above = new ArrayDeque<>();
            for (Value at = root; (at != null || !above.isEmpty()) && goesOn();) {
                if (at != null) {
                    above.push(new Fields(at));
                    at = above.peek().get("left");
                    idleSteps += 100;
                } else {
                    visit.accept(above.peek());
                    at = above.pop().get("right");
                }
            }
        }
    }

    /** Contents that can only be walked from their beginning. */
    static Contents sequence(Kind kind, int size, Consumer<Cursor> walk) {
        return new Contents(kind, size, (start, more) -> {
            if (size != 0) {
                walk.accept(new Cursor(start, size, more));
            }
        });
    }

    static Contents of(Kind kind, Value... values) {
        return sequence(kind, values.length, cursor -> {
            for (Value value : values) {
                cursor.give(null, value);
            }
        });
    }

    static Contents whole(Kind kind, ArrayReference array) {
        return ring(kind, array, 0, array.length());
    }

    /** `size` elements of an array from `first` on, which may wrap around its end. */
    static Contents ring(Kind kind, ArrayReference array, int first, int size) {
        int length = array.length();
        if (size < 0 || size > length) {
            throw new Fields.Unexpected("size");
        }
        return new Contents(kind, size, (start, more) -> {
            Predicate<Value> each = value -> more.test(null, value);
            if (scan(array, first + start, Math.min(first + size, length), each)) {
                scan(array, Math.max(0, first + start - length), first + size - length, each);
            }
        });
    }

    /** Whether it reached the end. It reads in growing batches, as most walks stop early. */
    static boolean scan(ArrayReference array, int from, int to, Predicate<Value> more) {
        for (int batch = 64; from < to; from += batch, batch = Math.min(batch * 4, 16_384)) {
            for (Value value : array.getValues(from, Math.min(batch, to - from))) {
                if (!more.test(value)) {
                    return false;
                }
            }
        }
        return true;
    }

    Contents keys() {
        return new Contents(Kind.COLLECTION, size, (start, more) -> walk.from(start, (k, v) -> more.test(null, k)));
    }

    Contents values() {
        return new Contents(Kind.COLLECTION, size, (start, more) -> walk.from(start, (k, v) -> more.test(null, v)));
    }

    Contents slice(int offset, int length) {
        return new Contents(kind, length, (start, more) -> {
            int[] left = {length - start};
            walk.from(offset + start, (key, value) -> left[0]-- > 0 && more.test(key, value));
        });
    }
}
