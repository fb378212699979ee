package haltpoint;

import com.sun.jdi.AbsentInformationException;
import com.sun.jdi.ArrayType;
import com.sun.jdi.Location;
import com.sun.jdi.Method;
import com.sun.jdi.ReferenceType;
import com.sun.jdi.request.ClassPrepareRequest;
import com.sun.jdi.request.EventRequestManager;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.regex.Pattern;

/** A breakpoint on a line, in every class that comes from a file of that name and package. */
final class LinePoint extends Point {
    /** Lines that javac gives no code of their own, though what follows them runs next. */
    private static final Pattern OPENER =
            Pattern.compile("(}\\s*)?(try|else|finally|do|static|while\\s*\\(true\\))?\\s*\\{|(case\\b.*|default\\s*):");

    /** Lines whose later places are passes of their own: a loop's next turn, or a copy of a finally block. */
    private static final Pattern REPEATED = Pattern.compile("(}|(for|while|if)\\b).*|.*[;}]");

    private static final int MAX_HEADER_LINES = 8;

    private final SourceFile file;
    private final String prefix;
    private final String mainClass;
    private final int written;
    private int line;

    LinePoint(EventRequestManager requests, SourceFile file, Body asked) {
        super(requests, asked);
        this.file = file;
        written = file.firstWritten(asked.integer("line"));
        line = written;
        prefix = file.packageName().isEmpty() ? "" : file.packageName() + ".";
        mainClass = prefix + file.name().replaceFirst("\\.\\w+$", "");
    }

    @Override
    String reason() {
        return "breakpoint";
    }

    @Override
    void awaitClasses() {
        if (!requests.virtualMachine().canUseSourceNameFilters()) {
            awaitClass(prefix + "*");
            return;
        }
        ClassPrepareRequest request = requests.createClassPrepareRequest();
        request.addClassFilter(prefix + "*");
        request.addSourceNameFilter(file.name());
        own(request);
        awaitClass(mainClass); // It may have no source name.
    }

    @Override
    boolean mayBeIn(ReferenceType type) {
        String name = type.name();
        boolean isInPackage = name.startsWith(prefix) && name.indexOf('.', prefix.length()) < 0;
        return (file.isRead() ? isInPackage : !Jdk.owns(type)) && !(type instanceof ArrayType);
    }

    @Override
    void bindIn(ReferenceType type) {
        try {
            if (!type.sourceNames(null).contains(file.name())) {
                return;
            }
            List<Location> places = placesOf(type, written);
            if (places.isEmpty()) {
                places = placesAfter(type);
            }
            if (places.isEmpty()) {
                type.allLineLocations();
                problem = "no class of this file that is loaded has code at this line";
            }
            Set<Method> methods = new HashSet<>();
            for (Location place : places) {
                boolean isWanted = methods.add(place.method()) || REPEATED.matcher(file.line(written)).matches();
                if (isWanted && !place.method().isBridge()) {
                    line = place.lineNumber();
                    own(requests.createBreakpointRequest(place));
                }
            }
        } catch (AbsentInformationException absent) {
            if (type.name().equals(mainClass)) {
                unreadable = mainClass;
                problem = mainClass + " was compiled without line numbers. Compile it with javac -g, "
                        + "or break on a function";
            }
        }
    }

    /** The client asks for a point that has moved by its new line. */
    @Override
    boolean isAskedFor(Body again) {
        Body moved = Json.parse(Json.write(asked)).with("line", (long) line);
        return super.isAskedFor(again) || moved.entries().equals(again.entries());
    }

    @Override
    Body describe() {
        return super.describe().with("line", line);
    }

    private List<Location> placesOf(ReferenceType type, int number) throws AbsentInformationException {
        return type.locationsOfLine(null, file.name(), number);
    }

    /** The code that a method's header or a block's opening leads to. Other lines may be of a class yet to load. */
    private List<Location> placesAfter(ReferenceType type) throws AbsentInformationException {
        String header = file.line(written);
        for (int next = written + 1; next <= written + MAX_HEADER_LINES; next++) {
            List<Location> places = placesOf(type, next);
            if (!places.isEmpty()) {
                Location first = places.get(0);
                boolean isHeader = first.codeIndex() == 0 && !header.contains(";")
                        && Pattern.compile("\\b" + Pattern.quote(first.method().name()) + "\\s*\\(")
                                .matcher(header).find();
                boolean isOpener = OPENER.matcher(header).matches() && file.firstWritten(written + 1) == next;
                return isHeader ? List.of(first) : isOpener ? places : List.of();
            }
            header += file.line(written).startsWith("@") ? " " + file.line(next) : "";
        }
        return List.of();
    }
}
