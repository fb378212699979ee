package haltpoint;

import com.sun.jdi.AbsentInformationException;
import com.sun.jdi.ArrayType;
import com.sun.jdi.Method;
import com.sun.jdi.ReferenceType;
import com.sun.jdi.request.ClassPrepareRequest;
import com.sun.jdi.request.EventRequestManager;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * A breakpoint at the start of the function that is written on some lines: {@code shop.total@Cart.java:10-14}.
 *
 * <p>That tells overloads apart, and reaches lambdas, which go by {@code lambda}, and anonymous classes.
 */
final class EntryPoint extends Point {
    private static final Pattern FORM = Pattern.compile("(.*\\.|)([^.@]+)@(.+):(\\d{1,9})-(\\d{1,9})");

    private final String prefix;
    private final String name;
    private final String file;
    private final int first;
    private final int last;

    private EntryPoint(EventRequestManager requests, Body asked, Matcher parts) {
        super(requests, asked);
        prefix = parts.group(1);
        name = parts.group(2);
        file = parts.group(3);
        first = Integer.parseInt(parts.group(4));
        last = Integer.parseInt(parts.group(5));
        problem = "no loaded class has such a method";
    }

    /** The point that a function breakpoint asks for, by lines or by name. */
    static Point orByName(EventRequestManager requests, Body asked) {
        Matcher parts = FORM.matcher(asked.text("name"));
        return parts.matches()
                ? new EntryPoint(requests, asked, parts)
                : new FunctionPoint(requests, asked, "function breakpoint");
    }

    @Override
    String reason() {
        return "function breakpoint";
    }

    @Override
    void awaitClasses() {
        ClassPrepareRequest request = requests.createClassPrepareRequest();
        request.addClassFilter(prefix + "*");
        if (requests.virtualMachine().canUseSourceNameFilters()) {
            request.addSourceNameFilter(file);
        }
        own(request);
        awaitClass(mainClass()); // It may have no source name.
    }

    @Override
    boolean mayBeIn(ReferenceType type) {
        boolean isInPackage = type.name().startsWith(prefix) && type.name().indexOf('.', prefix.length()) < 0;
        return isInPackage && !(type instanceof ArrayType) && !Jdk.isGenerated(type);
    }

    @Override
    void bindIn(ReferenceType type) {
        try {
            if (!type.sourceName().equals(file)) {
                return;
            }
            type.allLineLocations();
        } catch (AbsentInformationException absent) {
            unreadable = type.name().equals(mainClass()) ? type.name() : unreadable;
            return;
        }
        List<Method> fitting = type.methods().stream().filter(this::fits).toList();
        // A lambda may hold others, which begin later.
        int start = fitting.stream().mapToInt(each -> each.location().lineNumber()).min().orElse(0);
        for (Method method : fitting) {
            if (method.location().lineNumber() == start) {
                own(requests.createBreakpointRequest(method.location()));
            }
        }
    }

    private String mainClass() {
        return prefix + file.replaceFirst("\\.\\w+$", "");
    }

    private boolean fits(Method method) {
        boolean isNamed = name.equals("lambda") && method.name().startsWith("lambda$")
                || method.name().equals(name)
                || method.isConstructor() && FunctionPoint.names(name, method.declaringType().name());
        if (!isNamed || method.isBridge() || method.isAbstract() || method.isNative()) {
            return false;
        }
        return first <= method.location().lineNumber() && method.location().lineNumber() <= last;
    }
}
