package haltpoint;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The text of a source file in a language of the JVM, without its comments. */
final class SourceFile {
    private static final Pattern PACKAGE = Pattern.compile("(?m)^[\\s\\uFEFF]*package\\s+([^\\s;]+)");

    private final String name;
    private final String packageName;
    private final List<String> lines;

    SourceFile(Path path) {
        name = String.valueOf(path.getFileName());
        String text = withoutComments(read(path));
        Matcher declared = PACKAGE.matcher(text);
        packageName = declared.find() ? declared.group(1).replace("`", "") : "";
        lines = text.lines().toList();
    }

    String name() {
        return name;
    }

    String packageName() {
        return packageName;
    }

    /** False for a file that could not be read, whose package is therefore unknown. */
    boolean isRead() {
        return !lines.isEmpty();
    }

    /** A line's code, counting from 1. */
    String line(int number) {
        return number >= 1 && number <= lines.size() ? lines.get(number - 1).strip() : "";
    }

    /** The first line from this one on that is neither blank nor a comment; this one if there is none. */
    int firstWritten(int number) {
        for (int each = number; each <= lines.size(); each++) {
            if (!line(each).isEmpty()) {
                return each;
            }
        }
        return number;
    }

    private static String read(Path path) {
        try {
            return new String(Files.readAllBytes(path), StandardCharsets.UTF_8);
        } catch (IOException unreadable) {
            return "";
        }
    }

    private static String withoutComments(String text) {
        StringBuilder code = new StringBuilder();
        String closer = null;
        for (int at = 0; at < text.length(); ) {
            char each = text.charAt(at);
            boolean inComment = "\n".equals(closer) || "*/".equals(closer);
            int length = 1;
            if (closer == null && (text.startsWith("//", at) || text.startsWith("/*", at))) {
                closer = text.charAt(at + 1) == '/' ? "\n" : "*/";
                inComment = true;
                length = 2;
            } else if (closer == null && (each == '"' || each == '\'')) {
                closer = text.startsWith("\"\"\"", at) ? "\"\"\"" : String.valueOf(each);
                length = closer.length();
            } else if (closer != null && (text.startsWith(closer, at) || (each == '\n' && closer.length() == 1))) {
                length = closer.length();
                closer = null;
            } else if (closer != null && !inComment && each == '\\') {
                length = Math.min(2, text.length() - at);
            }
            if (!inComment || each == '\n') {
                code.append(text, at, at + length);
            }
            at += length;
        }
        return code.toString();
    }
}
