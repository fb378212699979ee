package haltpoint;

import com.sun.jdi.*;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** Chooses among methods of one name as the compiler does, and calls the choice. */
record Overloads(Conversions conversions) {
    private enum Phase { EXACT, BOXING, VARARGS }

    private record Choice(Method method, Phase phase) {
        String parameter(int index) {
            List<String> declared = method.argumentTypeNames();
            return phase == Phase.VARARGS && index >= declared.size() - 1
                ? Signatures.component(declared.get(declared.size() - 1)) : declared.get(index);
        }
    }

    private static final Recent<List<Object>, List<Method>> NAMED = new Recent<>(512);

    /** The methods of that name that a type has or inherits, without those that it overrides. */
    static List<Method> named(ReferenceType type, String name) {
        List<Method> known = NAMED.get(List.of(type, name));
        if (known != null) {
            return known;
        }
        Map<List<String>, Method> found = new LinkedHashMap<>();
        List<ReferenceType> owners = new ArrayList<>(name.equals("<init>") ? List.of(type)
            : Conversions.supertypes(type));
        if (!(type instanceof ClassType)) {
            owners.addAll(type.virtualMachine().classesByName(Conversions.OBJECT));
        }
        for (ReferenceType owner : owners) {
            for (Method method : owner.methods()) {
                boolean inherited = owner.equals(type) || !(owner instanceof InterfaceType && method.isStatic());
                if (method.name().equals(name) && !method.isBridge() && inherited) {
                    found.putIfAbsent(method.argumentTypeNames(), method);
                }
            }
        }
        known = List.copyOf(found.values());
        NAMED.put(List.of(type, name), known);
        return known;
    }

    /**
     * Calls a method, or `<init>`, of the first of `types` that has one for these arguments. Where their declared
     * types fit none, their own classes are tried, which spares the user casts.
     */
    Operand call(List<ReferenceType> types, ObjectReference target, String name, List<Operand> arguments,
        boolean virtual) {
        for (ReferenceType type : types) {
            List<Method> methods = named(type, name);
            // The JDK's private overloads must not take a call from its public ones.
            List<Method> open = methods.stream().filter(each -> each.isPublic() || !Fields.isJdk(each.declaringType()))
                .toList();
            Choice choice = choose(open, arguments);
            choice = choice != null ? choice
                : choose(methods, arguments.stream().map(each -> Operand.of(each.value())).toList());
            if (choice != null) {
                return invoke(choice, target, arguments, virtual);
            }
        }
        throw noneFits(types.get(types.size() - 1), name, arguments);
    }

    private Choice choose(List<Method> methods, List<Operand> arguments) {
        for (Phase phase : Phase.values()) {
            List<Choice> fitting = methods.stream().map(method -> new Choice(method, phase))
                .filter(choice -> fits(choice, arguments)).toList();
            if (!fitting.isEmpty()) {
                int compared = phase == Phase.VARARGS ? arguments.size() + 1 : arguments.size();
                return fitting.stream().filter(one -> fitting.stream().allMatch(other -> one == other
                        || IntStream.range(0, compared)
                        .allMatch(i -> conversions.isSubtype(one.parameter(i), other.parameter(i)))))
                    .findFirst().orElseThrow(() -> new EvaluationError("The call is ambiguous between "
                        + list(fitting.stream().map(Choice::method).toList()) + ". Cast an argument."));
            }
        }
        return null;
    }

    private boolean fits(Choice choice, List<Operand> arguments) {
        int declared = choice.method.argumentTypeNames().size();
        boolean counts = choice.phase == Phase.VARARGS
            ? choice.method.isVarArgs() && arguments.size() >= declared - 1 : arguments.size() == declared;
        return counts && IntStream.range(0, arguments.size())
            .allMatch(i -> conversions.fits(arguments.get(i), choice.parameter(i), choice.phase != Phase.EXACT));
    }

    private Operand invoke(Choice choice, ObjectReference target, List<Operand> arguments, boolean virtual) {
        Method method = choice.method;
        if (target == null && !method.isStatic() && !method.isConstructor()) {
            throw new EvaluationError(method.name() + "() is not static, and there is no "
                + Values.simpleName(method.declaringType().name()) + " here to call it on.");
        }
        List<Value> values = new ArrayList<>();
        for (Operand argument : arguments) {
            values.add(conversions.assigned(argument, choice.parameter(values.size())));
        }
        if (choice.phase == Phase.VARARGS) {
            int last = method.argumentTypeNames().size() - 1;
            List<Value> rest = values.subList(last, values.size());
            Value packed = conversions.invoker().array(method.argumentTypeNames().get(last),
                method.declaringType().classLoader(), new ArrayList<>(rest));
            rest.clear();
            values.add(packed);
        }
        Value result = conversions.invoker().call(target, method, values, virtual);
        String generic = method.genericSignature();
        return method.isConstructor() || target instanceof ArrayReference ? Operand.of(result)
            : Operand.declared(result, method.returnTypeName(), generic == null
            ? null : generic.substring(generic.indexOf(')') + 1));
    }

    private static EvaluationError noneFits(ReferenceType type, String name, List<Operand> arguments) {
        String owner = Values.simpleName(type.name());
        if (named(type, name).isEmpty()) {
            List<String> others = type.allMethods().stream()
                .filter(each -> each.isPublic() || !Fields.isJdk(each.declaringType()))
                .map(Method::name).filter(each -> each.matches("\\w+")).distinct().toList();
            return new EvaluationError(owner + " has no method " + name + "." + (type.fieldByName(name) != null
                ? " It is a field: leave out the brackets." : FrameNames.choices("It has", others, name)));
        }
        return new EvaluationError(owner + " has " + Strings.cut(list(named(type, name)), 200) + ", but none for ("
            + arguments.stream().map(Operand::describe).collect(Collectors.joining(", ")) + ").");
    }

    private static String list(List<Method> methods) {
        return methods.stream()
            .map(method -> (method.isConstructor() ? Values.simpleName(method.declaringType().name()) : method.name())
                + method.argumentTypeNames().stream().map(Values::simpleName)
                .collect(Collectors.joining(", ", "(", ")")))
            .collect(Collectors.joining(", "));
    }
}
