package haltpoint;

import com.sun.jdi.*;
import java.util.List;

/** Reads no more of the program's strings than is shown, and writes them as Java literals. */
final class Strings {
    static final String CUT = "\u2026";

    /** The first characters of a text, and the length of the whole. */
    record Beginning(String text, int length) {
        boolean covers(int room) {
            return text.length() >= Math.min(room, length);
        }
    }

    private static final Recent<ObjectReference, Beginning> SEEN = new Recent<>(2048);
    private static final int SHORT = 4096;

    private Strings() {}

    /** Of a String, a StringBuilder or a StringBuffer. */
    static Beginning beginning(ObjectReference object, int room) {
        Beginning known = SEEN.get(object);
        if (known != null && known.covers(room)) {
            return known;
        }
        Fields fields = new Fields(object);
        ArrayReference units = fields.array("value");
        int width = fields.has("coder") ? 1 + fields.integer("coder") : 1;
        int length = fields.has("count") ? fields.integer("count") : units.length() / width;
        if (!(object instanceof StringReference string)) {
            return new Beginning(decode(units, Math.min(length, room), width), length);
        }
        // JDWP's own transfer is quicker, but sends the whole, and garbles half a surrogate pair.
        String text = length <= SHORT && width == 1 ? string.value() : decode(units, Math.min(length, room), width);
        Beginning read = new Beginning(text, length);
        if (text.length() <= SHORT) {
            SEEN.put(object, read);
        }
        return read;
    }

    /** A JVM keeps UTF-16 in its machine's byte order, which is taken to be little-endian. */
    private static String decode(ArrayReference units, int length, int width) {
        List<Value> read = length == 0 ? List.of() : units.getValues(0, Math.min(length * width, units.length()));
        StringBuilder text = new StringBuilder();
        for (int i = 0; i + width <= read.size(); i += width) {
            int low = read.get(i) instanceof CharValue unit ? unit.value() : ((ByteValue) read.get(i)).value() & 0xff;
            text.append((char) (width == 1 ? low : low | ((ByteValue) read.get(i + 1)).value() << 8));
        }
        return text.toString();
    }

    /** In quotes. One that is cut ends with how many characters are left out. */
    static String literal(ObjectReference object, int room) {
        Beginning whole = beginning(object, room);
        StringBuilder shown = new StringBuilder("\"");
        int at = 0;
        int most = whole.length() <= room - 2 ? room : Math.max(room - 10, 8);
        while (at < whole.text().length() && shown.length() < most) {
            int point = whole.text().codePointAt(at);
            shown.append(escaped(point, '"'));
            at += Character.charCount(point);
        }
        return shown + (at < whole.length() ? "\"" + CUT + "+" + (whole.length() - at) : "\"");
    }

    static String escaped(int point, char quote) {
        int named = "\n\t\r\b\f\\".indexOf(point);
        if (named >= 0 || point == quote) {
            return "\\" + (named >= 0 ? "ntrbf\\".charAt(named) : quote);
        }
        boolean unseen = switch (Character.getType(point)) {
            case Character.CONTROL, Character.FORMAT, Character.SURROGATE, Character.LINE_SEPARATOR,
                Character.PARAGRAPH_SEPARATOR, Character.SPACE_SEPARATOR -> point != ' ' && point <= 0xffff;
            default -> false;
        };
        return unseen ? String.format("\\u%04x", point) : Character.toString(point);
    }

    static String cut(String text, int room) {
        if (text.length() <= room) {
            return text;
        }
        int end = Math.max(room - 1, 1);
        return text.substring(0, Character.isHighSurrogate(text.charAt(end - 1)) ? end - 1 : end) + CUT;
    }
}
