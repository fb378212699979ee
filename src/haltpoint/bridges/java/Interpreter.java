package haltpoint;

import com.sun.jdi.*;
import com.sun.source.tree.*;
import com.sun.source.tree.Tree.Kind;
import com.sun.source.util.SimpleTreeVisitor;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;

/** Evaluates an expression's tree over JDI. It runs code in the program only for calls, `new` and boxing. */
final class Interpreter extends SimpleTreeVisitor<Operand, Void> {
    private final FrameNames names;
    private final Invoker invoker;
    private final VirtualMachine vm;
    private final Conversions conversions;
    private final Selections selections;

    Interpreter(FrameNames names) {
        this.names = names;
        this.invoker = names.invoker;
        this.vm = invoker.vm;
        this.conversions = names.conversions();
        this.selections = new Selections(names, this::run);
    }

    Operand run(ExpressionTree tree) {
        boolean selects = tree instanceof IdentifierTree || tree instanceof MemberSelectTree
            || tree instanceof ArrayAccessTree;
        return selects ? selections.read(tree) : tree.accept(this, null);
    }

    @Override
    protected Operand defaultAction(Tree tree, Void unused) {
        throw new EvaluationError(tree + " has no value.");
    }

    @Override
    public Operand visitParenthesized(ParenthesizedTree tree, Void unused) {
        return run(tree.getExpression());
    }

    @Override
    public Operand visitLiteral(LiteralTree tree, Void unused) {
        Object value = tree.getValue();
        return Operand.of(switch (tree.getKind()) {
            case INT_LITERAL -> vm.mirrorOf((int) value);
            case LONG_LITERAL -> vm.mirrorOf((long) value);
            case FLOAT_LITERAL -> vm.mirrorOf((float) value);
            case DOUBLE_LITERAL -> vm.mirrorOf((double) value);
            case CHAR_LITERAL -> vm.mirrorOf((char) value);
            case BOOLEAN_LITERAL -> vm.mirrorOf((boolean) value);
            case STRING_LITERAL -> invoker.literal((String) value);
            default -> null;
        });
    }

    @Override
    public Operand visitMethodInvocation(MethodInvocationTree tree, Void unused) {
        return selections.call(tree);
    }

    @Override
    public Operand visitTypeCast(TypeCastTree tree, Void unused) {
        return conversions.cast(run(tree.getExpression()), selections.typeName(tree.getType()));
    }

    @Override
    public Operand visitInstanceOf(InstanceOfTree tree, Void unused) {
        Value value = run(tree.getExpression()).value();
        String type = selections.typeName(tree.getType());
        boolean matches = conversions.isInstance(value, type);
        if (matches && tree.getPattern() instanceof BindingPatternTree pattern) {
            selections.bound.put(pattern.getVariable().getName().toString(), new Operand(value, type));
        }
        return Operand.of(vm.mirrorOf(matches));
    }

    @Override
    public Operand visitConditionalExpression(ConditionalExpressionTree tree, Void unused) {
        boolean first = test(tree.getCondition());
        Operand taken = run(first ? tree.getTrueExpression() : tree.getFalseExpression());
        PrimitiveValue number = Scalars.unboxed(taken.value());
        PrimitiveValue other = number == null
            ? null : peek(first ? tree.getFalseExpression() : tree.getTrueExpression());
        if (other == null || Operators.promoted(number, other).equals("int")) {
            return taken;
        }
        return conversions.cast(taken, Operators.promoted(number, other));
    }

    /** The value of a branch that is not taken, if it is had without effects. Its type may widen the other's. */
    private PrimitiveValue peek(ExpressionTree tree) {
        try {
            boolean harmless = tree instanceof LiteralTree
                || !tree.toString().matches("(?s).*([\\w>]\\(|=|\\+\\+|--).*");
            return harmless && run(tree).value() instanceof PrimitiveValue primitive ? primitive : null;
        } catch (EvaluationError guardedByTheCondition) {
            return null;
        }
    }

    @Override
    public Operand visitUnary(UnaryTree tree, Void unused) {
        String kind = tree.getKind().name();
        if (!kind.endsWith("CREMENT")) {
            return Operand.of(Operators.unary(tree.getKind(), primitive(run(tree.getExpression()), tree.getKind())));
        }
        Place place = selections.place(tree.getExpression());
        Operand before = place.read();
        Operand after = update(place, before, kind.endsWith("INCREMENT") ? Kind.PLUS
            : Kind.MINUS, Operand.of(vm.mirrorOf(1)));
        return kind.startsWith("PREFIX") ? after : before;
    }

    @Override
    public Operand visitBinary(BinaryTree tree, Void unused) {
        ExpressionTree left = tree.getLeftOperand();
        ExpressionTree right = tree.getRightOperand();
        return switch (tree.getKind()) {
            case CONDITIONAL_AND -> Operand.of(vm.mirrorOf(test(left) && test(right)));
            case CONDITIONAL_OR -> Operand.of(vm.mirrorOf(test(left) || test(right)));
            case EQUAL_TO, NOT_EQUAL_TO -> binary(tree.getKind(), interned(left), interned(right));
            default -> binary(tree.getKind(), run(left), run(right));
        };
    }

    @Override
    public Operand visitAssignment(AssignmentTree tree, Void unused) {
        Place place = selections.place(tree.getVariable());
        ExpressionTree value = tree.getExpression();
        return store(place, value.getKind() == Kind.STRING_LITERAL && invoker.canCall() ? interned(value) : run(value));
    }

    @Override
    public Operand visitCompoundAssignment(CompoundAssignmentTree tree, Void unused) {
        Place place = selections.place(tree.getVariable());
        Kind operator = Kind.valueOf(tree.getKind().name().replace("_ASSIGNMENT", ""));
        return update(place, place.read(), operator, run(tree.getExpression()));
    }

    @Override
    public Operand visitNewClass(NewClassTree tree, Void unused) {
        ReferenceType type = invoker.linked(selections.type(tree.getIdentifier()));
        if (!(type instanceof ClassType) || type.isAbstract()) {
            throw new EvaluationError(tree.getIdentifier() + " is abstract. Name a class that implements it.");
        }
        List<Operand> arguments = new ArrayList<>();
        String outer = Signatures.outer(type.name());
        if (tree.getEnclosingExpression() != null) {
            arguments.add(run(tree.getEnclosingExpression()));
        } else if (outer != null && !type.isStatic() && Overloads.named(type, "<init>").stream()
            .allMatch(constructor -> constructor.argumentTypeNames().indexOf(outer) == 0)) {
            arguments.add(Operand.of(names.self(outer).instance()));
        }
        arguments.addAll(selections.arguments(tree.getArguments()));
        return new Overloads(conversions).call(List.of(type), null, "<init>", arguments, true);
    }

    @Override
    public Operand visitNewArray(NewArrayTree tree, Void unused) {
        String element = selections.typeName(tree.getType());
        if (tree.getInitializers() != null) {
            return filled(element + "[]", tree);
        }
        List<Value> lengths = tree.getDimensions().stream().map(each -> conversions.assigned(run(each), "int"))
            .toList();
        return Operand.of(empty(element + "[]".repeat(lengths.size()), lengths));
    }

    private Operand filled(String type, NewArrayTree tree) {
        if (!type.endsWith("[]")) {
            throw new EvaluationError("The braces are nested deeper than the array's type.");
        }
        String element = Signatures.component(type);
        List<Value> values = tree.getInitializers().stream().map(each -> conversions.assigned(
            each instanceof NewArrayTree inner && inner.getType() == null ? filled(element, inner)
                : run(each), element)).toList();
        return Operand.of(invoker.array(type, names.types.loader(), values));
    }

    private ArrayReference empty(String type, List<Value> lengths) {
        int length = ((IntegerValue) lengths.get(0)).value();
        if (lengths.size() == 1 || length <= 0) {
            return invoker.array(type, names.types.loader(), length);
        }
        List<Value> rows = new ArrayList<>();
        while (rows.size() < length) {
            rows.add(empty(Signatures.component(type), lengths.subList(1, lengths.size())));
        }
        return invoker.array(type, names.types.loader(), rows);
    }

    /** A literal in the program is interned, which `==` can tell. */
    private Operand interned(ExpressionTree tree) {
        Operand operand = run(tree);
        return tree.getKind() != Kind.STRING_LITERAL ? operand
            : Operand.of(invoker.callJdk(Conversions.STRING, (ObjectReference) operand.value(), "intern()"));
    }

    private Operand binary(Kind operator, Operand left, Operand right) {
        if (operator == Kind.PLUS && (isString(left) || isString(right))) {
            return Operand.of(invoker.string(conversions.text(left.value()) + conversions.text(right.value())));
        }
        boolean references = !(left.value() instanceof PrimitiveValue || right.value() instanceof PrimitiveValue);
        if (references && (operator == Kind.EQUAL_TO || operator == Kind.NOT_EQUAL_TO)) {
            return Operand.of(vm.mirrorOf(Objects.equals(left.value(), right.value()) == (operator == Kind.EQUAL_TO)));
        }
        return Operand.of(Operators.binary(operator, primitive(left, operator), primitive(right, operator)));
    }

    private Operand update(Place place, Operand before, Kind operator, Operand change) {
        Operand result = binary(operator, before, change);
        String primitive = Conversions.primitiveOf(before.type());
        return store(place, primitive == null ? result : conversions.cast(result, primitive));
    }

    private Operand store(Place place, Operand operand) {
        Value value = conversions.assigned(operand, place.type());
        names.write(place, value);
        return Operand.declared(value, place.type(), place.genericSignature());
    }

    private boolean test(ExpressionTree tree) {
        Operand operand = run(tree);
        if (Scalars.unboxed(operand.value()) instanceof BooleanValue truth) {
            return truth.value();
        }
        throw new EvaluationError(tree + " is " + operand.describe() + ", not a boolean. Compare it with something.");
    }

    private static boolean isString(Operand operand) {
        return operand.value() instanceof StringReference || Conversions.STRING.equals(operand.type());
    }

    private static PrimitiveValue primitive(Operand operand, Kind operator) {
        PrimitiveValue primitive = Scalars.unboxed(operand.value());
        if (primitive == null) {
            throw Operators.unsuited(operator, operand.describe()
                + (operand.value() instanceof ObjectReference ? ". Call a method, such as equals or compareTo" : ""));
        }
        return primitive;
    }
}
