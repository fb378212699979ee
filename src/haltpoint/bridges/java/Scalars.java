package haltpoint;

import com.sun.jdi.*;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.time.*;
import java.util.List;
import java.util.Set;
import java.util.UUID;
import java.util.function.Function;

/** Values that read as one word: numbers, dates, paths. Each is rebuilt here from its fields, and printed. */
final class Scalars {
    private static final Set<String> BOXES = Set.of("java.lang.Boolean", "java.lang.Byte", "java.lang.Character",
        "java.lang.Short", "java.lang.Integer", "java.lang.Long", "java.lang.Float", "java.lang.Double");
    private static final Recent<ObjectReference, PrimitiveValue> UNBOXED = new Recent<>(4096);
    private static final int MOST_WORDS = 2048;

    private Scalars() {}

    /** The primitive that a value is or boxes, else null. */
    static PrimitiveValue unboxed(Value value) {
        if (!(value instanceof ObjectReference box)) {
            return value instanceof PrimitiveValue primitive ? primitive : null;
        }
        if (value instanceof StringReference || !BOXES.contains(box.referenceType().name())) {
            return null;
        }
        PrimitiveValue inside = UNBOXED.get(box);
        if (inside == null) {
            inside = (PrimitiveValue) box.getValue(box.referenceType().fieldByName("value"));
            // A zero may be that of a box whose constructor has yet to run.
            if (inside.doubleValue() != 0) {
                UNBOXED.put(box, inside);
            }
        }
        return inside;
    }

    static String text(PrimitiveValue value) {
        return value instanceof CharValue letter ? "'" + Strings.escaped(letter.value(), '\'') + "'" : value.toString();
    }

    static boolean isScalar(ObjectReference object) {
        return reader(object.referenceType().name()) != null;
    }

    /** Null if the object is of another kind, or its fields are not as expected. */
    static String text(ObjectReference object) {
        try {
            return isScalar(object) ? rebuilt(object).toString() : null;
        } catch (Fields.Unexpected | DateTimeException | NumberFormatException halfBuilt) {
            return null;
        }
    }

    /** The sum that a LongAdder, or a counter like it, spreads over cells. */
    static long striped(Fields counter, String base, String cells) {
        long sum = counter.number(base);
        if (counter.get(cells) instanceof ArrayReference array) {
            for (Value cell : array.getValues()) {
                sum += cell == null ? 0 : new Fields(cell).number("value");
            }
        }
        return sum;
    }

    private static Object rebuilt(Value value) {
        Function<Fields, Object> reader = value == null ? null : reader(value.type().name());
        if (reader == null) {
            throw new Fields.Unexpected("this");
        }
        return reader.apply(new Fields(value));
    }

    private static Function<Fields, Object> reader(String className) {
        return switch (className) {
            case "java.math.BigInteger" -> Scalars::bigInteger;
            case "java.math.BigDecimal" -> Scalars::bigDecimal;
            case "java.util.concurrent.atomic.AtomicInteger", "java.util.concurrent.atomic.AtomicLong" ->
                f -> f.number("value");
            case "java.util.concurrent.atomic.AtomicBoolean" -> f -> f.number("value") != 0;
            case "java.util.concurrent.atomic.LongAdder" -> f -> striped(f, "base", "cells");
            case "java.time.LocalDate" -> f -> LocalDate.of(f.integer("year"), f.integer("month"), f.integer("day"));
            case "java.time.LocalTime" ->
                f -> LocalTime.of(f.integer("hour"), f.integer("minute"), f.integer("second"), f.integer("nano"));
            case "java.time.LocalDateTime" -> f -> rebuilt(f.get("date")) + "T" + rebuilt(f.get("time"));
            case "java.time.OffsetDateTime" -> f -> rebuilt(f.get("dateTime")) + "" + rebuilt(f.get("offset"));
            case "java.time.OffsetTime" -> f -> rebuilt(f.get("time")) + "" + rebuilt(f.get("offset"));
            case "java.time.ZonedDateTime" -> f -> rebuilt(f.get("dateTime")) + "" + rebuilt(f.get("offset"))
                + (f.get("offset").equals(f.get("zone")) ? "" : "[" + rebuilt(f.get("zone")) + "]");
            case "java.time.ZoneOffset", "java.time.ZoneRegion" -> f -> f.string("id");
            case "java.time.Instant" -> f -> Instant.ofEpochSecond(f.number("seconds"), f.number("nanos"));
            case "java.time.Duration" -> f -> Duration.ofSeconds(f.number("seconds"), f.number("nanos"));
            case "java.time.Period" -> f -> Period.of(f.integer("years"), f.integer("months"), f.integer("days"));
            case "java.time.YearMonth" -> f -> YearMonth.of(f.integer("year"), f.integer("month"));
            case "java.time.MonthDay" -> f -> MonthDay.of(f.integer("month"), f.integer("day"));
            case "java.time.Year" -> f -> f.integer("year");
            case "java.util.Date" -> Scalars::date;
            case "java.util.UUID" -> f -> new UUID(f.number("mostSigBits"), f.number("leastSigBits"));
            case "java.util.regex.Pattern" -> f -> "Pattern(" + oneLine(f.string("pattern")) + ")";
            case "java.net.URI" -> f -> f.string("string");
            case "java.io.File", "sun.nio.fs.WindowsPath" -> f -> "Path(" + oneLine(f.string("path")) + ")";
            case "sun.nio.fs.UnixPath" -> f -> "Path(" + oneLine(utf8(f.array("path"))) + ")";
            default -> null;
        };
    }

    private static BigInteger bigInteger(Fields number) {
        ArrayReference words = number.array("mag");
        if (words.length() > MOST_WORDS) {
            throw new Fields.Unexpected("mag");
        }
        ByteBuffer bytes = ByteBuffer.allocate(4 * words.length());
        words.getValues().forEach(word -> bytes.putInt(((IntegerValue) word).value()));
        return new BigInteger(number.integer("signum"), bytes.array());
    }

    private static BigDecimal bigDecimal(Fields number) {
        long compact = number.number("intCompact");
        BigInteger digits = compact == Long.MIN_VALUE ? bigInteger(number.object("intVal"))
            : BigInteger.valueOf(compact);
        return new BigDecimal(digits, number.integer("scale"));
    }

    private static Instant date(Fields date) {
        // After a setter, the time is in the calendar alone.
        if (date.get("cdate") != null && date.object("cdate").number("normalized") == 0) {
            throw new Fields.Unexpected("cdate");
        }
        return Instant.ofEpochMilli(date.number("fastTime"));
    }

    private static String utf8(ArrayReference array) {
        List<Value> values = array.getValues();
        ByteBuffer bytes = ByteBuffer.allocate(values.size());
        values.forEach(value -> bytes.put(((ByteValue) value).value()));
        return new String(bytes.array(), StandardCharsets.UTF_8);
    }

    private static String oneLine(String text) {
        return text.replace("\n", "\\n").replace("\r", "\\r");
    }
}
