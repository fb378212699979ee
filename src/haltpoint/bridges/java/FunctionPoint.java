package haltpoint;

import com.sun.jdi.ArrayType;
import com.sun.jdi.Method;
import com.sun.jdi.ReferenceType;
import com.sun.jdi.request.ClassPrepareRequest;
import com.sun.jdi.request.EventRequestManager;
import java.util.Arrays;
import java.util.List;

/** A breakpoint at the start of methods: {@code total}, {@code Cart.total} or {@code shop.Cart#total(int)}. */
final class FunctionPoint extends Point {
    private final String reason;
    private final String owner;
    private final String name;

    /** Null stands for every overload. */
    private final List<String> parameters;

    FunctionPoint(EventRequestManager requests, Body asked, String reason) {
        super(requests, asked);
        this.reason = reason;
        String[] parts = asked.text("name").replace("::", ".").replace('#', '.').split("[()]", -1);
        String path = parts[0].strip();
        owner = path.substring(0, Math.max(0, path.lastIndexOf('.')));
        name = path.substring(path.lastIndexOf('.') + 1);
        parameters = parts.length == 1 ? null : Arrays.stream(parts[1].replaceAll("<.*>", "").split(","))
                .map(each -> each.strip().replace("...", "[]"))
                .filter(each -> !each.isEmpty())
                .toList();
        problem = "no loaded class has such a method";
    }

    /** Whether a name, whole or without its package or outer classes, is that of a class. */
    static boolean names(String written, String className) {
        return ("." + className.replace('$', '.')).endsWith("." + written.replace('$', '.'));
    }

    @Override
    String reason() {
        return reason;
    }

    @Override
    void awaitClasses() {
        if (!owner.isEmpty()) {
            awaitClass("*" + owner.substring(owner.lastIndexOf('.') + 1).replace("*", ""));
            awaitClass("*" + name.replace("*", ""));
            return;
        }
        ClassPrepareRequest request = requests.createClassPrepareRequest();
        Jdk.PATTERNS.forEach(request::addClassExclusionFilter);
        own(request);
    }

    @Override
    boolean mayBeIn(ReferenceType type) {
        if (type instanceof ArrayType || Jdk.isGenerated(type)) {
            return false;
        }
        return owner.isEmpty() ? !Jdk.owns(type) : names(owner, type.name()) || names(owner + "." + name, type.name());
    }

    @Override
    void bindIn(ReferenceType type) {
        boolean isOwner = owner.isEmpty() || names(owner, type.name());
        boolean meansConstructor = name.equals("new") || names(name, type.name());
        for (Method method : type.methods()) {
            boolean isNamed = (isOwner && method.name().equals(name)) || (meansConstructor && method.isConstructor());
            if (!isNamed || method.isBridge() || !takesParameters(method)) {
                continue;
            }
            if (method.isAbstract() || method.isNative()) {
                problem = type.name() + "." + name + " is " + (method.isNative()
                        ? "native. Break in its caller"
                        : "abstract. Name a class that implements it, or the method alone");
            } else {
                own(requests.createBreakpointRequest(method.location()));
            }
        }
    }

    private boolean takesParameters(Method method) {
        if (parameters == null) {
            return true;
        }
        List<String> types = method.argumentTypeNames();
        boolean fits = types.size() == parameters.size();
        for (int index = 0; fits && index < types.size(); index++) {
            fits = names(parameters.get(index), types.get(index));
        }
        return fits;
    }
}
