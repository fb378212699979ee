package haltpoint;

import com.sun.jdi.*;
import com.sun.source.tree.*;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;

/** Works out what names, dots and indexes in an expression select: a place, a class or a method. */
final class Selections {
    /** The variables of `instanceof` patterns. */
    final Map<String, Operand> bound = new HashMap<>();
    private final FrameNames names;
    private final Function<ExpressionTree, Operand> evaluate;

    /** What stands before a dot: a value or a class. With neither, it can only be a package. */
    private record Qualifier(Operand operand, ReferenceType type) {}

    Selections(FrameNames names, Function<ExpressionTree, Operand> evaluate) {
        this.names = names;
        this.evaluate = evaluate;
    }

    /** The value of a name, of `a.b` or of `a[i]`. */
    Operand read(ExpressionTree tree) {
        Qualifier found = tree instanceof ArrayAccessTree ? new Qualifier(place(tree).read(), null) : qualifier(tree);
        if (found.type != null) {
            throw new EvaluationError(tree + " is a class, and has no value. Name a member, or write " + tree
                + ".class.");
        }
        return required(found, tree).operand;
    }

    Place place(ExpressionTree tree) {
        if (tree instanceof ParenthesizedTree inner) {
            return place(inner.getExpression());
        } else if (tree instanceof ArrayAccessTree access) {
            return element(access);
        } else if (tree instanceof MemberSelectTree select) {
            return field(required(qualifier(select.getExpression()), select.getExpression()), select);
        } else if (!(tree instanceof IdentifierTree)) {
            throw new EvaluationError(tree + " is no variable, field or array element, so it cannot be assigned.");
        }
        Place place = named(tree.toString());
        if (place == null) {
            throw names.unknown(tree.toString());
        }
        return place;
    }

    /** The name of a type, as JDI spells it. */
    String typeName(Tree tree) {
        if (tree instanceof PrimitiveTypeTree) {
            return tree.toString();
        }
        return tree instanceof ArrayTypeTree array ? typeName(array.getType()) + "[]" : type(tree).name();
    }

    ReferenceType type(Tree tree) {
        ReferenceType type = typeOrNull(tree);
        if (type == null) {
            throw new EvaluationError("No class " + tree + " is found. Give it with its package.");
        }
        return type;
    }

    Operand call(MethodInvocationTree call) {
        Overloads overloads = new Overloads(names.conversions());
        if (!(call.getMethodSelect() instanceof MemberSelectTree select)) {
            String name = call.getMethodSelect().toString();
            FrameNames.Owner owner = names.methodOwner(name);
            return overloads.call(List.of(owner.type()), owner.instance(), name, arguments(call.getArguments()), true);
        }
        String name = select.getIdentifier().toString();
        Qualifier before = required(qualifier(select.getExpression()), select.getExpression());
        ObjectReference target = before.type != null ? null : object(before.operand, select);
        List<Operand> arguments = arguments(call.getArguments());
        Operand known = target == null ? null : Shortcuts.call(target, name, arguments);
        boolean virtual = !select.getExpression().toString().equals("super");
        return known != null ? known : overloads.call(searched(before), target, name, arguments, virtual);
    }

    List<Operand> arguments(List<? extends ExpressionTree> trees) {
        return trees.stream().map(evaluate).toList();
    }

    private ReferenceType typeOrNull(Tree tree) {
        if (tree instanceof ParameterizedTypeTree generic) {
            return typeOrNull(generic.getType());
        } else if (tree instanceof MemberSelectTree select) {
            ReferenceType outer = typeOrNull(select.getExpression());
            return outer != null ? names.types.member(outer, select.getIdentifier().toString()) : inPackage(select);
        }
        return tree instanceof IdentifierTree ? names.types.simple(tree.toString()) : null;
    }

    private ReferenceType inPackage(MemberSelectTree select) {
        return Character.isUpperCase(select.getIdentifier().charAt(0)) ? names.types.binary(select.toString()) : null;
    }

    private Qualifier qualifier(ExpressionTree tree) {
        if (tree instanceof MemberSelectTree select) {
            return selected(select);
        } else if (!(tree instanceof IdentifierTree)) {
            return new Qualifier(evaluate.apply(tree), null);
        }
        String name = tree.toString();
        if (name.equals("this") || name.equals("super")) {
            FrameNames.Owner self = names.self(null);
            ReferenceType type = name.equals("super") && self.type() instanceof ClassType own
                && own.superclass() != null
                ? own.superclass() : self.type();
            return new Qualifier(new Operand(self.instance(), type.name()), null);
        } else if (bound.containsKey(name)) {
            return new Qualifier(bound.get(name), null);
        }
        Place place = named(name);
        return place != null ? new Qualifier(place.read(), null) : new Qualifier(null, names.types.simple(name));
    }

    private Qualifier selected(MemberSelectTree select) {
        String name = select.getIdentifier().toString();
        if (name.equals("class")) {
            return new Qualifier(Operand.of(classObject(select.getExpression())), null);
        } else if (name.equals("this")) {
            FrameNames.Owner outer = names.self(select.getExpression().toString());
            return new Qualifier(new Operand(outer.instance(), outer.type().name()), null);
        }
        Qualifier before = qualifier(select.getExpression());
        if (before.operand == null && before.type == null) {
            return new Qualifier(null, inPackage(select));
        } else if (before.type != null && names.invoker.linked(before.type).fieldByName(name) == null) {
            ReferenceType member = names.types.member(before.type, name);
            if (member != null) {
                return new Qualifier(null, member);
            }
        } else if (before.type == null && before.operand.value() instanceof ArrayReference array
            && name.equals("length")) {
            return new Qualifier(Operand.of(names.invoker.vm.mirrorOf(array.length())), null);
        }
        return new Qualifier(field(before, select).read(), null);
    }

    private Value classObject(Tree tree) {
        if (tree instanceof PrimitiveTypeTree) {
            ReferenceType box = names.invoker.jdkClass(Conversions.boxOf(tree.toString()));
            return field(box.fieldByName("TYPE"), null).reader().get();
        }
        return (tree instanceof ArrayTypeTree ? names.types.binary(typeName(tree)) : type(tree)).classObject();
    }

    private Qualifier required(Qualifier found, ExpressionTree tree) {
        if (found.operand != null || found.type != null) {
            return found;
        }
        String dotted = tree.toString();
        throw dotted.matches("(java|javax|com|org)\\..*") ? new EvaluationError("No class is found in " + dotted + ".")
            : names.unknown(dotted.split("\\.")[0]);
    }

    private Place named(String name) {
        Place variable = names.variable(name);
        FrameNames.Owner owner = variable == null ? names.fieldOwner(name) : null;
        if (owner == null) {
            return variable;
        }
        Field field = owner.type().fieldByName(name);
        if (!field.isStatic() && owner.instance() == null) {
            throw new EvaluationError(name + " belongs to an object, and there is none here" + names.whyNoThis());
        }
        return field(field, owner.instance());
    }

    private Place field(Qualifier before, MemberSelectTree select) {
        String name = select.getIdentifier().toString();
        ObjectReference object = before.type != null ? null : object(before.operand, select);
        List<ReferenceType> types = searched(before);
        for (ReferenceType type : types) {
            Field field = type.fieldByName(name) != null ? type.fieldByName(name) : type.fieldByName("val$" + name);
            if (field != null && !field.isStatic() && object == null) {
                throw new EvaluationError(name + " is not static. Read it from an object.");
            } else if (field != null) {
                return field(field, object);
            }
        }
        ReferenceType type = types.get(types.size() - 1);
        String advice = object instanceof ArrayReference ? " An array has only length, which cannot be assigned."
            : !Overloads.named(type, name).isEmpty() ? " It is a method: write " + select + "()."
            : name.equals("length") && Values.size(object) >= 0 ? " Write " + select.getExpression() + ".size()."
            : FrameNames.choices("It has", type.visibleFields().stream().map(Values::fieldName).toList(), name);
        throw new EvaluationError(Values.simpleName(type.name()) + " has no field " + name + "." + advice);
    }

    private Place field(Field field, ObjectReference object) {
        // A frame of a class that is being initialized sees its statics as they are.
        if (field.isStatic() && !field.declaringType().equals(names.location.declaringType())) {
            names.invoker.initialize(field.declaringType());
        }
        return Place.of(field, object);
    }

    /** The declared type decides which member is meant. One that only the object's class has needs no cast. */
    private List<ReferenceType> searched(Qualifier before) {
        if (before.type != null) {
            return List.of(names.invoker.linked(before.type));
        }
        ReferenceType own = ((ObjectReference) before.operand.value()).referenceType();
        List<ReferenceType> types = new ArrayList<>();
        Conversions.supertypes(own).stream().filter(type -> type.name().equals(before.operand.type()))
            .forEach(types::add);
        types.add(own);
        return types;
    }

    private static ObjectReference object(Operand operand, MemberSelectTree select) {
        if (operand.value() instanceof ObjectReference object) {
            return object;
        }
        throw new EvaluationError(operand.value() == null
            ? "The expression throws NullPointerException: " + select.getExpression() + " is null."
            : select.getExpression() + " is " + operand.describe() + ", which has no " + select.getIdentifier() + ".");
    }

    private Place element(ArrayAccessTree access) {
        Operand whole = evaluate.apply(access.getExpression());
        if (!(whole.value() instanceof ArrayReference array)) {
            String method = whole.value() instanceof StringReference ? ".charAt(" : ".get(";
            throw new EvaluationError(access.getExpression() + " is " + whole.describe() + ", not an array."
                + (whole.value() instanceof ObjectReference
                ? " Write " + access.getExpression() + method + access.getIndex() + ")." : ""));
        }
        int index = ((IntegerValue) names.conversions().assigned(evaluate.apply(access.getIndex()), "int")).value();
        if (index < 0 || index >= array.length()) {
            throw new EvaluationError("The expression throws ArrayIndexOutOfBoundsException: index " + index
                + ", length " + array.length() + ".");
        }
        String type = whole.type().endsWith("[]") ? whole.type() : array.type().name();
        return new Place(Signatures.component(type), null, () -> array.getValue(index),
            value -> array.setValue(index, value));
    }
}
