package haltpoint;

import com.sun.jdi.BooleanValue;
import com.sun.jdi.ObjectReference;
import com.sun.jdi.StringReference;
import com.sun.jdi.ThreadReference;
import com.sun.jdi.Value;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** A breakpoint's condition, hit condition and log message, and how often it was reached, matched and fired. */
final class Trigger {
    private static final Pattern HITS = Pattern.compile("(==|[<>]=?|%)?\\s*(\\d{1,18})");
    private static final int LOGGED_CHARS = 1000;

    private final String condition;
    private final String message;
    private String sign = ">";
    private long number;
    private long reached;
    private long matched;
    private long fired;

    Trigger(Body asked) {
        condition = asked.text("condition");
        message = asked.text("logMessage");
        String hits = asked.text("hitCondition").strip();
        if (!hits.isEmpty()) {
            Matcher parts = HITS.matcher(hits);
            if (!parts.matches()) {
                throw new Refusal("Cannot use the hit condition " + hits + ". Use one such as 5, >3 or %2.");
            }
            sign = parts.group(1) == null ? "==" : parts.group(1);
            number = Long.parseLong(parts.group(2));
        }
    }

    Body tally() {
        return Body.of("reached", reached).with("matched", matched).with("fired", fired);
    }

    /** Counts one pass, and logs it if that is due. Returns whether to stop, as a failed condition always does. */
    boolean stops(ThreadReference thread, Wire wire) {
        reached++;
        try {
            if (!condition.isBlank() && !isTrue(Evaluator.evaluate(condition, thread, 0))) {
                return false;
            }
        } catch (Evaluator.Failure | Refusal failure) {
            wire.note("The condition `" + condition + "` failed: " + failure.getMessage());
            fired++;
            return true;
        }
        matched++;
        if (!isDue()) {
            return false;
        }
        fired++;
        if (!message.isEmpty()) {
            wire.event("output", Body.of("category", "stdout").with("output", logLine(thread) + "\n"));
        }
        return message.isEmpty();
    }

    private static boolean isTrue(Value value) {
        if (value instanceof ObjectReference boxed && boxed.referenceType().name().equals("java.lang.Boolean")) {
            return isTrue(Jdk.field(boxed, "value"));
        }
        if (value instanceof BooleanValue truth) {
            return truth.value();
        }
        throw new Refusal("it is " + (value == null ? "null" : "of type " + value.type().name()) + ", not a boolean.");
    }

    private boolean isDue() {
        return switch (sign) {
            case ">" -> matched > number;
            case ">=" -> matched >= number;
            case "<" -> matched < number;
            case "<=" -> matched <= number;
            case "%" -> number > 0 && matched % number == 0;
            default -> matched == number;
        };
    }

    private String logLine(ThreadReference thread) {
        StringBuilder line = new StringBuilder();
        int depth = 0;
        int start = 0;
        for (int at = 0; at < message.length(); at++) {
            char each = message.charAt(at);
            if (each == '{' && depth++ == 0) {
                line.append(message, start, at);
                start = at + 1;
            } else if (each == '}' && depth > 0 && --depth == 0) {
                line.append(logged(message.substring(start, at), thread));
                start = at + 1;
            }
        }
        return line.append(message, start, message.length()).toString();
    }

    private static String logged(String expression, ThreadReference thread) {
        try {
            Value value = Evaluator.evaluate(expression, thread, 0);
            String text = Values.text(value, LOGGED_CHARS);
            boolean isWhole = value instanceof StringReference && text.endsWith("\"") && !text.contains("…");
            return isWhole ? ((StringReference) value).value() : text;
        } catch (Evaluator.Failure failure) {
            return "<" + failure.getMessage() + ">";
        }
    }
}
