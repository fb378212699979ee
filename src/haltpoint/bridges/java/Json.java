package haltpoint;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** Reads and writes JSON. Objects are {@link Body}, arrays are lists, and whole numbers are longs. */
final class Json {
    private final String text;
    private int at;

    private Json(String text) {
        this.text = text;
    }

    static Body parse(String text) {
        return (Body) new Json(text).value();
    }

    static String write(Object value) {
        StringBuilder out = new StringBuilder();
        write(value, out);
        return out.toString();
    }

    private static void write(Object value, StringBuilder out) {
        String separator = "";
        if (value instanceof Body body) {
            out.append('{');
            for (Map.Entry<String, Object> entry : body.entries()) {
                quote(entry.getKey(), out.append(separator));
                write(entry.getValue(), out.append(':'));
                separator = ",";
            }
            out.append('}');
        } else if (value instanceof List<?> list) {
            out.append('[');
            for (Object each : list) {
                write(each, out.append(separator));
                separator = ",";
            }
            out.append(']');
        } else if (value instanceof String string) {
            quote(string, out);
        } else {
            out.append(value);
        }
    }

    /** A lone surrogate, which a Java string may hold, becomes "?" when the message is encoded. */
    private static void quote(String string, StringBuilder out) {
        out.append('"');
        for (char each : string.toCharArray()) {
            if (each == '"' || each == '\\') {
                out.append('\\').append(each);
            } else if (each < ' ') {
                out.append(each < 16 ? "\\u000" : "\\u00").append(Integer.toHexString(each));
            } else {
                out.append(each);
            }
        }
        out.append('"');
    }

    private Object value() {
        if (takes('{')) {
            Body body = new Body();
            while (!takes('}')) {
                String key = (String) value();
                takes(':');
                body.with(key, value());
                takes(',');
            }
            return body;
        }
        if (takes('[')) {
            List<Object> list = new ArrayList<>();
            while (!takes(']')) {
                list.add(value());
                takes(',');
            }
            return list;
        }
        return takes('"') ? string() : word();
    }

    private Object word() {
        int start = at;
        while (",]} \t\r\n".indexOf(text.charAt(at)) < 0) {
            at++;
        }
        String word = text.substring(start, at);
        if (word.equals("null")) {
            return null;
        }
        if (word.equals("true") || word.equals("false")) {
            return Boolean.valueOf(word);
        }
        try {
            return Long.valueOf(word);
        } catch (NumberFormatException notWhole) {
            return Double.valueOf(word);
        }
    }

    private String string() {
        StringBuilder out = new StringBuilder();
        for (char each = text.charAt(at++); each != '"'; each = text.charAt(at++)) {
            if (each != '\\') {
                out.append(each);
            } else if (text.charAt(at++) == 'u') {
                out.append((char) Integer.parseInt(text, at, at + 4, 16));
                at += 4;
            } else {
                out.append("\"\\/\b\f\n\r\t".charAt("\"\\/bfnrt".indexOf(text.charAt(at - 1))));
            }
        }
        return out.toString();
    }

    private boolean takes(char wanted) {
        while (Character.isWhitespace(text.charAt(at))) {
            at++;
        }
        if (text.charAt(at) != wanted) {
            return false;
        }
        at++;
        return true;
    }
}
